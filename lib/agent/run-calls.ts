import { StoreError } from "../errors.js";
import type { Message } from "../store/types.js";
import type { Guard } from "./guard.js";
import type { AgentClass, Gate, LoopContext, ToolCallBlock, ToolHooks } from "./pi-shapes.js";

/** What recovery needs of the agent or harness that it works for. */
export interface Host extends ToolHooks {
  Agent: AgentClass;
  /** Its tools are the guard's wrapped ones. */
  context: LoopContext;
}

/**
 * Runs calls through pi's own loop, so that argument validation, the host's gates and its result hooks
 * apply exactly as in a turn. A scratch agent is told the calls by a stand-in for the model.
 */
export async function runCalls(
  guard: Guard,
  host: Host,
  response: Message,
  calls: ToolCallBlock[],
): Promise<Message[]> {
  if (calls.length === 0) return [];
  const replies = [{ ...response, content: calls, stopReason: "toolUse" }];
  const inRealContext = (gate: Gate | undefined): Gate | undefined =>
    gate && ((call, signal) => gate({ ...call, assistantMessage: response, context: host.context }, signal));
  const streamFn = (): object => ({
    async *[Symbol.asyncIterator]() {},
    result: async () => replies.shift() ?? { ...response, content: [], stopReason: "aborted" },
  });
  const scratch = new host.Agent({
    initialState: { tools: host.context.tools },
    toolExecution: host.toolExecution,
    beforeToolCall: inRealContext(host.beforeToolCall),
    afterToolCall: inRealContext(host.afterToolCall),
    streamFn,
    // The same option, as 0.81.0 names it.
    streamFunction: streamFn,
  });
  let failure: unknown;
  scratch.subscribe(async (event) => {
    if (event.type !== "tool_execution_end") return;
    // Thrown here, it would end the loop with the other calls still running.
    await guard.onEvent(event).catch((error) => {
      failure ??= error;
    });
  });
  await scratch.prompt("Recover");
  const results = scratch.state.messages.filter((message) => message.role === "toolResult");
  if (failure) throw failure;
  if (results.length !== calls.length) {
    throw new StoreError(
      "io",
      `Recovery could not run the open tool calls: ${scratch.state.messages.at(-1)?.errorMessage}`,
    );
  }
  return results;
}
