import { closeSync, existsSync, mkdirSync, openSync, readdirSync, readFileSync, writeSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { fauxAssistantMessage } from "@earendil-works/pi-ai";
import type { StoredSession } from "pi-session-sqlite/store";

export const COMPACT_EVERY = 400;
export const SUMMARY = "What has happened so far. ".repeat(80);

const corpusFolder = fileURLToPath(new URL("../../shared/corpus", import.meta.url));

/** Two recorded pi sessions that lie beside some checkouts. */
export const corpus: string[] = existsSync(corpusFolder)
  ? readdirSync(corpusFolder)
      .filter((name) => name.endsWith(".jsonl"))
      .map((name) => join(corpusFolder, name))
  : [];

/** Seeded text with a recorded session's sizes: median 0.8 KB, 90th percentile 4 KB, a few over 50 KB. */
function generate(): AgentMessage[] {
  let seed = 1;
  const random = (): number => {
    seed = (seed * 48271) % 2147483647;
    return seed / 2147483647;
  };
  const words = Array.from({ length: 4000 }, () =>
    random()
      .toString(36)
      .slice(2, 4 + random() * 8),
  );
  return Array.from({ length: 2000 }, (_, index) => {
    const normal = Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
    const bytes = index % 500 === 499 ? 60_000 : 620 * Math.exp(1.4 * normal);
    const text = Array.from(
      { length: Math.ceil(bytes / 7) },
      () => words[Math.floor(words.length ** random()) - 1],
    ).join(" ");
    return index % 2
      ? fauxAssistantMessage(text, { timestamp: 0 })
      : { role: "user", content: [{ type: "text", text }], timestamp: 0 };
  });
}

export const messages: AgentMessage[] =
  corpus.length > 0
    ? corpus.flatMap((file) =>
        readFileSync(file, "utf8")
          .trim()
          .split("\n")
          .flatMap((line) => JSON.parse(line).message ?? []),
      )
    : generate();

export function messageAt(index: number): AgentMessage {
  return messages[index % messages.length] as AgentMessage;
}

export async function appendTo(session: StoredSession, index: number): Promise<void> {
  const [id, parentId] = [await session.createEntryId(), await session.getLeafId()];
  const timestamp = new Date().toISOString();
  await session.appendEntry({ type: "message", id, parentId, timestamp, message: messageAt(index) });
}

export function isCompaction(index: number): boolean {
  return index > 0 && index % COMPACT_EVERY === 0;
}

export function tailBefore(index: number, messageOf = messageAt): AgentMessage[] {
  return Array.from({ length: 10 }, (_, offset) => messageOf(index - 10 + offset));
}

const messageTexts = messages.map((message) => JSON.stringify(message));

/** Writes a version 3 session file, a second between entries. `marker` is said once, in the middle. */
export function writeSessionFile(
  file: string,
  id: string,
  entries: number,
  start = Date.UTC(2026, 0, 1),
  { marker, messageOf }: { marker?: string; messageOf?: typeof messageAt } = {},
): void {
  mkdirSync(dirname(file), { recursive: true });
  const output = openSync(file, "w");
  const time = (index: number): string => new Date(start + index * 1000).toISOString();
  const idOf = (index: number): string =>
    (Math.imul(index + 1, 2654435761) >>> 0).toString(16).padStart(8, "0");
  let lines = `${JSON.stringify({ type: "session", version: 3, id, timestamp: time(0), cwd: "/bench" })}\n`;
  for (let index = 0; index < entries; index++) {
    const common = `"id":"${idOf(index)}","parentId":${index ? `"${idOf(index - 1)}"` : null},"timestamp":"${time(index)}"`;
    const message =
      marker && index === (entries >> 1) + 1
        ? `{"role":"user","content":"${marker}"}`
        : messageOf
          ? JSON.stringify(messageOf(index))
          : messageTexts[index % messages.length];
    lines += isCompaction(index)
      ? `{"type":"compaction",${common},"summary":"${SUMMARY}","tokensBefore":1,"retainedTail":${JSON.stringify(tailBefore(index, messageOf))}}\n`
      : `{"type":"message",${common},"message":${message}}\n`;
    if (lines.length > 1 << 20) {
      writeSync(output, lines);
      lines = "";
    }
  }
  writeSync(output, lines);
  closeSync(output);
}
