import { randomUUID } from "node:crypto";
import type { ContextMessage, Message } from "../store/types.js";
import type { Guard } from "./guard.js";
import { appendMessages, resultFields } from "./messages.js";
import { type ToolCallBlock, toolCallsOf } from "./pi-shapes.js";
import { type Host, runCalls } from "./run-calls.js";
import type { RecoveredCall, Recovery, ToolResult } from "./types.js";
import { errorVerdict, judge, type Verdict } from "./verdict.js";

/** A response whose calls do not all have a result. */
interface Unanswered extends ContextMessage {
  calls: ToolCallBlock[];
}

interface Outcome {
  recovery: Recovery;
  /** The session's context, if recovery has read it and appended nothing since. */
  context?: ContextMessage[];
}

/**
 * Settles what a crash left open. Recovery is itself a run, so a second process leaves it alone, and
 * each step is journalled, so a kill in the middle of it loses nothing.
 */
export async function recover(
  guard: Guard,
  getHost: (context: ContextMessage[]) => Promise<Host>,
): Promise<Outcome> {
  const { session } = guard;
  await guard.abandonRun();
  await session.refresh();
  const context = await session.getContext();
  const open = findUnanswered(context);
  if (!open && (await session.journal.getOpenRuns()).length === 0)
    return {
      context,
      recovery: { recovered: [], interruptedRuns: [], liveRuns: [], canContinue: awaitsModel(context) },
    };

  const runId = randomUUID();
  const claim = await session.journal.claim(runId);
  if (claim.liveRuns.length > 0) {
    const recovered = open?.calls.map((call) => report(open, call, "still_running")) ?? [];
    return { context, recovery: { ...claim, recovered, canContinue: false } };
  }
  try {
    // The last owner may have got further before it stopped.
    await session.refresh();
    const latest = await session.getContext();
    const unanswered = findUnanswered(latest);
    const recovered = unanswered ? await settle(guard, await getHost(latest), unanswered) : [];
    await session.journal.endRun(runId, "completed");
    const canContinue = unanswered
      ? recovered.every(({ action }) => action !== "awaiting_approval")
      : awaitsModel(latest);
    return { context: unanswered ? undefined : latest, recovery: { ...claim, recovered, canContinue } };
  } catch (error) {
    await session.journal.endRun(runId, "interrupted").catch(() => {});
    throw error;
  } finally {
    guard.forgetCalls();
  }
}

function awaitsModel(context: ContextMessage[]): boolean {
  const role = context.at(-1)?.message.role;
  return role === "user" || role === "toolResult";
}

/** Results must follow their response directly, so only the last one can still be answered. */
function findUnanswered(context: ContextMessage[]): Unanswered | undefined {
  const at = context.findLastIndex(({ message }) => message.role !== "toolResult");
  const response = context[at];
  const calls = toolCallsOf(response?.message);
  for (const { message } of context.slice(at + 1)) {
    const answered = calls.findIndex((call) => call.id === message.toolCallId);
    if (answered >= 0) calls.splice(answered, 1);
  }
  return response && calls.length > 0 ? { ...response, calls } : undefined;
}

async function settle(guard: Guard, host: Host, open: Unanswered): Promise<RecoveredCall[]> {
  const tools = host.context.tools ?? [];
  const isSequential =
    host.toolExecution === "sequential" ||
    toolCallsOf(open.message).some((call) =>
      tools.some((tool) => tool.name === call.name && tool.executionMode === "sequential"),
    );
  guard.expect(open.entryId, toolCallsOf(open.message));
  const verdicts = new Map<ToolCallBlock, Verdict>();
  let isHeldUp = false;
  for (const call of open.calls) {
    const verdict: Verdict = isHeldUp
      ? { action: "awaiting_approval" }
      : open.message.stopReason === "length"
        ? errorVerdict(
            "refused",
            "The response was cut off, so this tool call may be incomplete and was not run",
          )
        : await judge(guard, open.entryId, call, tools);
    isHeldUp = isSequential && verdict.action === "awaiting_approval";
    verdicts.set(call, verdict);
  }

  const toRun = open.calls.filter((call) => verdicts.get(call)?.action === "ran");
  const outputs = await runCalls(
    guard,
    { ...host, toolExecution: isSequential ? "sequential" : "parallel" },
    open.message,
    toRun,
  );
  const results = [...verdicts].flatMap(([call, { result }]) =>
    result ? toMessage(call, result) : (outputs[toRun.indexOf(call)] ?? []),
  );
  await appendMessages(guard.session, results);
  return [...verdicts].map(([call, { action }]) =>
    report(open, call, action === "ran" && !guard.wasStarted(call.id) ? "refused" : action),
  );
}

function toMessage(call: ToolCallBlock, result: ToolResult): Message {
  const names = { toolCallId: call.id, toolName: call.name };
  return { role: "toolResult", ...names, ...resultFields(result), timestamp: Date.now() };
}

function report(
  { entryId }: Unanswered,
  call: ToolCallBlock,
  action: RecoveredCall["action"],
): RecoveredCall {
  return { entryId, callId: call.id, toolName: call.name, action };
}
