import type { Message } from "../store/types.js";
import { onAbort } from "../support/abort.js";
import { StoreError } from "../support/errors.js";
import type { AgentClass, Gate, LoopContext, ToolCallBlock, ToolHooks } from "./pi-shapes.js";
import type { Recorder } from "./recorder.js";

/** What it takes to run tools as the agent or harness would. */
export interface ToolRunner extends ToolHooks {
  Agent: AgentClass;
  /** Its tools are the guard's wrapped ones. */
  context: LoopContext;
}

/**
 * Runs calls through pi's own loop, so that argument validation, the host's gates and its result hooks
 * apply exactly as in a turn. A scratch agent is told the calls by a stand-in for the model.
 */
export async function runCalls(
  recorder: Recorder,
  host: ToolRunner,
  response: Message,
  calls: ToolCallBlock[],
  signal: AbortSignal | undefined,
): Promise<Message[]> {
  if (calls.length === 0) return [];
  signal?.throwIfAborted();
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
    if (host.toolExecution === "sequential" && recorder.calls.isHeld(event.toolCallId))
      for (const { id } of calls) recorder.calls.hold(id);
    // Thrown here, it would end the loop with the other calls still running.
    await recorder.calls.finish(event, "never").catch((error) => {
      failure ??= error;
    });
  });
  const running = scratch.prompt("Recover");
  const stopListening = onAbort(signal, () => scratch.abort());
  await running.finally(stopListening);
  signal?.throwIfAborted();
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
