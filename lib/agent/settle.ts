import { sessionCall } from "../native/calls.js";
import type { OpenCall, PlannedCall } from "../native/generated.js";
import * as is from "../support/arguments.js";
import { resultFields } from "./messages.js";
import type { ToolCallBlock } from "./pi-shapes.js";
import type { Recorder } from "./recorder.js";
import { runCalls, type ToolRunner } from "./run-calls.js";
import type { RecoveredCall } from "./types.js";

/** What becomes of a call. `ran` has no message yet, and `awaiting_approval` gets none. */
interface Decision {
  call: OpenCall;
  block: ToolCallBlock;
  action: RecoveredCall["action"];
  message?: unknown;
}

/** What a recovery is made for. */
export interface Occasion {
  signal?: AbortSignal;
  /** A prompt overtakes the calls that await approval, so they are denied. */
  isBeforePrompt?: boolean;
}

const ACTIONS = {
  replay: "replayed",
  run: "ran",
  refuse: "refused",
  await_approval: "awaiting_approval",
  unknown: "unknown",
} as const;

/**
 * Carries out the core's plan for the calls that have no result. The recorder's run must hold the session. Each
 * step is journalled, so a kill in the middle of this loses nothing.
 */
export async function settleOpenCalls(
  recorder: Recorder,
  runner: ToolRunner,
  { signal, isBeforePrompt = false }: Occasion,
): Promise<RecoveredCall[]> {
  const tools = runner.context.tools ?? [];
  const options = {
    idempotentTools: recorder.calls.idempotentAmong(tools),
    sequentialTools: tools
      .filter(({ executionMode }) => executionMode === "sequential" || runner.toolExecution === "sequential")
      .map(({ name }) => name),
    isBeforePrompt,
  };
  const plan = await recorder.session.channel.call(sessionCall("planRecovery", { options }));
  if (!plan) return [];
  const response = plan.response.message;
  recorder.calls.expect(plan.response.entryId, response);
  const decisions: Decision[] = [];
  for (const planned of plan.calls) decisions.push(await decide(recorder, planned, plan.isCancelled));

  const toRun = decisions.filter(({ action }) => action === "ran");
  const toolExecution = plan.isSequential ? "sequential" : "parallel";
  const blocks = toRun.map(({ block }) => block);
  recorder.approvals.mayAsk = !isBeforePrompt;
  const outputs = await runCalls(recorder, { ...runner, toolExecution }, response, blocks, signal).finally(
    () => {
      recorder.approvals.mayAsk = true;
    },
  );
  for (const [index, decision] of toRun.entries()) {
    if (recorder.calls.isHeld(decision.call.callId)) decision.action = "awaiting_approval";
    else decision.message = outputs[index];
    if (decision.message && !recorder.calls.wasStarted(decision.call.callId)) decision.action = "refused";
  }
  const results = decisions.flatMap(({ message }) => message ?? []);
  await recorder.session.change(sessionCall("appendResults", { results }));
  return decisions.map(({ call, action }) => ({ ...call, action }));
}

/** Asks the host about a call whose outcome the journal does not know. */
async function decide(recorder: Recorder, planned: PlannedCall, isCancelled: boolean): Promise<Decision> {
  const { call, block, operationId, isInherited, verdict } = planned;
  const decision = { ...verdict, call, block: block as ToolCallBlock, action: ACTIONS[verdict.action] };
  if (verdict.action !== "unknown") return decision;
  const found = await recorder.options.resolveInterrupted?.({
    ...call,
    arguments: decision.block.arguments,
    operationId: operationId ?? undefined,
  });
  if (found === undefined || found === null) return decision;
  if (found === "retry") return isInherited || isCancelled ? decision : { ...decision, action: "ran" };
  is.check("resolveInterrupted().content", found.content, is.arrayOf(is.object));
  const result = resultFields(found);
  if (!isInherited && !recorder.calls.sharesItsId(call.callId))
    await recorder.session.journal.finishTool(call, result);
  return {
    ...decision,
    action: "resolved",
    message: Object.assign({}, verdict.message, result, { terminate: undefined }),
  };
}
