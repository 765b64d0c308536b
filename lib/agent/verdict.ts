import * as is from "../arguments.js";
import type { ToolCall } from "../store/journal-types.js";
import type { Guard } from "./guard.js";
import { errorResult, resultFields } from "./messages.js";
import type { Tool, ToolCallBlock } from "./pi-shapes.js";
import type { RecoveredCall, ToolResult } from "./types.js";

/** What to do with a call that has no result. Without a `result`, `ran` means that it is to be run. */
export interface Verdict {
  action: RecoveredCall["action"];
  result?: ToolResult;
}

const UNKNOWN =
  "The process stopped while this tool call may have been running, so its outcome is unknown. " +
  "It was not run again. Check whether it took effect before you repeat it.";

export function errorVerdict(action: Verdict["action"], text: string): Verdict {
  return { action, result: errorResult(text) };
}

export async function judge(
  guard: Guard,
  entryId: string,
  call: ToolCallBlock,
  tools: readonly Tool[],
): Promise<Verdict> {
  const { journal } = guard.session;
  const ref = { entryId, callId: call.id };
  const record = await journal.getToolCall(ref);
  switch (record?.status) {
    case "finished":
      return { action: "replayed", result: toResult(record.result) };
    case "awaiting_approval":
      return { action: "awaiting_approval" };
    case "denied":
      return errorVerdict("refused", record.reason || "The tool call was not approved");
    case "requested":
    case "approved":
      return { action: "ran" };
    case "started":
      await journal.interruptTool(ref);
  }
  // With no record the call was made without the guard, or in a fork's source, and so may have run.
  const verdict = await judgeInterrupted(guard, entryId, call, tools, record);
  if (verdict.action === "ran" && !record) {
    // Recorded as cut off, so that a kill from here on does not make it look as if it had never started.
    await journal.recordAll([
      { requestTool: { ...ref, toolName: call.name } },
      { startTool: { call: ref, idempotent: false } },
      { interruptTool: { call: ref } },
    ]);
  } else if (verdict.action === "resolved" && verdict.result && record && !guard.hasTwin(call.id)) {
    await journal.finishTool(ref, resultFields(verdict.result));
  }
  return verdict;
}

async function judgeInterrupted(
  guard: Guard,
  entryId: string,
  call: ToolCallBlock,
  tools: readonly Tool[],
  record: ToolCall | undefined,
): Promise<Verdict> {
  const isDeclared = record?.idempotent && record.toolName === call.name;
  if (isDeclared || guard.isIdempotent(call.name, tools)) return { action: "ran" };
  const { id: callId, name: toolName } = call;
  const found = await guard.options.resolveInterrupted?.({
    entryId,
    callId,
    toolName,
    arguments: call.arguments,
    operationId: record?.operationId,
  });
  if (found === "retry") return { action: "ran" };
  if (found === undefined || found === null) return errorVerdict("unknown", UNKNOWN);
  is.check("resolveInterrupted().content", found.content, is.arrayOf(is.object));
  return { action: "resolved", result: found };
}

/** A host that journals its own calls may have recorded any JSON value. */
function toResult(recorded: unknown): ToolResult {
  const result = recorded as Partial<ToolResult> | null;
  if (Array.isArray(result?.content)) return result as ToolResult;
  if (result?.isError !== undefined) return { ...result, content: [] };
  return {
    content: [{ type: "text", text: typeof recorded === "string" ? recorded : JSON.stringify(recorded) }],
  };
}
