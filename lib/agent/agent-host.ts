// What is alike wherever the host is pi's `Agent`: bare, or inside a session of the SDK.

import type { Attachment } from "./attachment.js";
import type { Host } from "./host.js";
import { type Agent, baseClassOf, type Tool } from "./pi-shapes.js";
import type { Recorder } from "./recorder.js";

export function partsOf(agent: Agent): Pick<Host, "source" | "dispatch" | "loop" | "toolRunner"> {
  return {
    source: agent,
    dispatch: "processEvents",
    loop: () => agent.activeRun?.abortController,
    async toolRunner() {
      const { messages, tools, systemPrompt } = agent.state;
      const { beforeToolCall, afterToolCall, toolExecution } = agent;
      const context = { messages, tools, systemPrompt };
      return { Agent: baseClassOf(agent), context, beforeToolCall, afterToolCall, toolExecution };
    },
  };
}

/** Wraps the agent's tools, also those that the host sets later. `afterGate` runs once a call has been judged. */
export function guardTools(
  agent: Agent,
  { tools: wrappers, calls, approvals }: Recorder,
  attachment: Attachment,
  afterGate?: () => Promise<void>,
): void {
  const { state } = agent;
  const original = Object.getOwnPropertyDescriptor(state, "tools");
  if (original?.get) {
    const get = (): Tool[] => {
      const tools: Tool[] = original.get?.call(state);
      return Object.assign(
        tools,
        tools.map((tool) => wrappers.wrap(tool)),
      );
    };
    Object.defineProperty(state, "tools", { ...original, get });
    attachment.onDetach(() => {
      Object.defineProperty(state, "tools", original);
      state.tools = state.tools.map((tool) => wrappers.unwrap(tool));
    });
  }
  // A tool that a hook puts straight into a turn is not wrapped, so it counts as started once let through.
  attachment.wrapHook(agent, "beforeToolCall", (gate) => async (call, signal) => {
    if (calls.isHeld(call.toolCall.id)) return { block: true };
    let verdict = await gate?.(call, signal);
    if (afterGate) await afterGate();
    if (!verdict?.block && !signal?.aborted) verdict = (await approvals.judge(call)) ?? verdict;
    const tool = call.context.tools?.find(({ name }) => name === call.toolCall.name);
    if (tool && !wrappers.isWrapper(tool) && !verdict?.block) await calls.start(call.toolCall.id, tool);
    return verdict;
  });
}
