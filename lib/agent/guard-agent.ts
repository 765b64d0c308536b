// Puts a guard around a bare agent's runs and tools.

import { StoreError } from "../support/errors.js";
import type { Attachment } from "./attachment.js";
import type { Guard } from "./guard.js";
import { type Agent, baseClassOf, type Tool } from "./pi-shapes.js";
import type { ToolRunner } from "./run-calls.js";
import type { RunGate } from "./run-gate.js";

/** Starts a run through the gate. `moveLeaf` is called once the run has caught up with the session. */
export type StartRun = (
  method: "prompt" | "continue",
  args: unknown[],
  moveLeaf?: () => Promise<void>,
) => Promise<void>;

export function guardRuns(agent: Agent, gate: RunGate, guard: Guard, attachment: Attachment): StartRun {
  const [abort, waitForIdle] = [agent.abort.bind(agent), agent.waitForIdle.bind(agent)];
  const unguarded = { prompt: agent.prompt.bind(agent), continue: agent.continue.bind(agent) };

  const startRun: StartRun = async (method, args, moveLeaf) => {
    attachment.signal.throwIfAborted();
    if (!guard.betweenRuns.isIdle) {
      const message =
        "The agent's history is still being loaded. Await persistAgent, recover, rewind or replaceHistory first";
      throw new StoreError("conflict", message);
    }
    if (moveLeaf) attachment.requireIdle(agent.state.isStreaming);
    const owesAnswer = agent.state.messages.at(-1)?.role !== "assistant" && !agent.hasQueuedMessages();
    const start = async (signal?: AbortSignal): Promise<void> => {
      attachment.signal.throwIfAborted();
      const running = unguarded[method](...args);
      if (signal?.aborted) abort();
      return running;
    };
    const prompts = method === "prompt";
    return gate.pass(start, { prompts, answers: !prompts && owesAnswer && !moveLeaf, moveLeaf });
  };
  attachment.replace(agent, "prompt", (...args) => startRun("prompt", args));
  attachment.replace(agent, "continue", (...args) => startRun("continue", args));
  attachment.replace(agent, "abort", () => {
    gate.abort();
    guard.abortLateTools();
    abort();
  });
  attachment.replace(agent, "waitForIdle", () => gate.idle().then(waitForIdle));
  attachment.onDetach(() => gate.abort(attachment.signal.reason));
  return startRun;
}

/** Wraps the agent's tools, also those that the host sets later. `afterGate` runs once a call has been judged. */
export function guardTools(
  agent: Agent,
  guard: Guard,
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
        tools.map((tool) => guard.tools.wrap(tool)),
      );
    };
    Object.defineProperty(state, "tools", { ...original, get });
    attachment.onDetach(() => {
      Object.defineProperty(state, "tools", original);
      state.tools = state.tools.map((tool) => guard.tools.unwrap(tool));
    });
  }
  // A tool that a hook puts straight into a turn is not wrapped, so it counts as started once let through.
  attachment.wrapHook(agent, "beforeToolCall", (gate) => async (call, signal) => {
    const verdict = await gate?.(call, signal);
    if (afterGate) await afterGate();
    const tool = call.context.tools?.find(({ name }) => name === call.toolCall.name);
    if (tool && !guard.tools.isWrapper(tool) && !verdict?.block)
      await guard.calls.start(call.toolCall.id, tool);
    return verdict;
  });
}

export function toolRunnerOf(agent: Agent): ToolRunner {
  const { messages, tools, systemPrompt } = agent.state;
  const { beforeToolCall, afterToolCall, toolExecution } = agent;
  return {
    Agent: baseClassOf(agent),
    context: { messages, tools, systemPrompt },
    beforeToolCall,
    afterToolCall,
    toolExecution,
  };
}
