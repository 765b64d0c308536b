import type { Entry, Message } from "../../store.js";
import { bold, cyan, dim, green, red, yellow } from "./colour.js";
import { when } from "./format.js";
import { clip, columns, wrap } from "./layout.js";
import { oneLine, printable } from "./printable.js";

const OUTPUT_LINES = 6;

interface Part {
  text: string;
  /** Shortened unless the whole is asked for. */
  isDetail: boolean;
}

/** An entry as a person reads it. Nothing about a stored entry's shape can be assumed. */
export function describe(entry: Entry): { title: string; parts: Part[] } {
  const told = (title: string, ...values: unknown[]) => ({
    title,
    parts: [{ text: values.map(printable).filter(Boolean).join(" "), isDetail: false }],
  });
  switch (entry.type) {
    case "message":
      return describeMessage({ role: "message", ...(entry.message as object) });
    case "custom_message":
      return describeMessage({ role: "custom", content: entry.content });
    case "compaction":
      return told("compaction", entry.summary);
    case "branch_summary":
      return told("branch summary", entry.summary);
    case "model_change":
      return told("model", entry.provider, entry.modelId);
    case "thinking_level_change":
      return told("thinking", entry.thinkingLevel);
    case "active_tools_change":
      return told("tools", entry.activeToolNames);
    case "session_info":
      return told("name", entry.name);
    case "label":
      return told("label", entry.targetId, entry.label ?? "(cleared)");
    default:
      return told(oneLine(entry.type), entry.customType ?? entry.targetId);
  }
}

function describeMessage(message: Message): { title: string; parts: Part[] } {
  const isOutput = message.role === "toolResult" || message.role === "bashExecution";
  const blocks: unknown[] = Array.isArray(message.content) ? message.content : [message.content];
  const parts = [...blocks, message.command, message.output, message.summary, message.errorMessage].flatMap(
    (block): Part[] => {
      if (typeof block === "string") return [{ text: printable(block), isDetail: isOutput }];
      if (typeof block !== "object" || block === null) return [];
      const { type, text, thinking, name, arguments: args } = block as Record<string, unknown>;
      if (type === "toolCall") return [{ text: `→ ${oneLine(name)} ${printable(args)}`, isDetail: true }];
      if (type === "thinking") return [{ text: `(thinking) ${printable(thinking)}`, isDetail: true }];
      return [{ text: text === undefined ? `[${oneLine(type)}]` : printable(text), isDetail: isOutput }];
    },
  );
  const title =
    message.role === "toolResult"
      ? `${oneLine(message.toolName)} ${message.isError ? "error" : "result"}`
      : oneLine(message.role);
  return { title, parts };
}

export function painter(title: string): (text: string) => string {
  if (title === "user") return green;
  if (title === "assistant") return cyan;
  if (title === "compaction" || title === "branch summary") return yellow;
  return title.endsWith(" error") ? red : dim;
}

/** A storage of pi-durable has the entries of all its conversations. Those of the first need no note. */
export function conversationOf({ conversationId = 1 }: Entry): string[] {
  return conversationId === 1 ? [] : [`conversation ${oneLine(conversationId)}`];
}

export function* transcribe(entry: Entry, isFull: boolean): Iterable<string> {
  const { title, parts } = describe(entry);
  const notes = [when(entry.timestamp), oneLine(entry.id), ...conversationOf(entry)];
  yield `${bold(painter(title)(title))}  ${dim(notes.join("  "))}`;
  for (const { text, isDetail } of parts.filter(({ text }) => text.trim() !== "")) {
    const lines = text.trimEnd().replaceAll("\t", "  ").split("\n");
    if (isDetail && !isFull) {
      for (const line of lines.slice(0, OUTPUT_LINES)) yield dim(`  ${clip(line, columns() - 2)}`);
      if (lines.length > OUTPUT_LINES) yield dim(`  … ${lines.length - OUTPUT_LINES} more lines`);
    } else {
      for (const line of lines) yield* indent(line);
    }
  }
  yield "";
}

/** Only a terminal's lines are broken, so that a file or a pipe gets the text as it is. */
function* indent(line: string): Iterable<string> {
  for (const row of process.stdout.isTTY ? wrap(line, Math.max(columns() - 2, 20)) : [line]) {
    yield `  ${row}`.trimEnd();
  }
}
