import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const TIME = "2026-03-02T09:00:00.000Z";

export const inputs = fileURLToPath(new URL("../fixtures/inputs", import.meta.url));

const corpusFolder = fileURLToPath(new URL("../../../shared/corpus", import.meta.url));

/** Recorded sessions that lie beside some checkouts. Tests that need them are skipped without. */
export const corpus = existsSync(corpusFolder)
  ? readdirSync(corpusFolder)
      .filter((name) => name.endsWith(".jsonl"))
      .map((name) => join(corpusFolder, name))
  : [];

export function user(text) {
  return { role: "user", content: [{ type: "text", text }], timestamp: 1 };
}

export function usage(input, cost = 0) {
  return { input, output: 2, cacheRead: 3, cacheWrite: 4, totalTokens: input + 9, cost: { total: cost } };
}

export function assistant(text, fields = {}) {
  return {
    ...user(text),
    role: "assistant",
    provider: "p",
    model: "m",
    usage: usage(1),
    stopReason: "stop",
    ...fields,
  };
}

export function entry(type, id, parentId, fields = {}) {
  return { type, id, parentId, timestamp: TIME, ...fields };
}

export function said(id, parentId, text = id) {
  return entry("message", id, parentId, { message: user(text) });
}

/** Entries `e<from>`, `e<from + 1>` and so on, each the child of the one before. */
export function chain(count, text = (index) => `text ${index}`, from = 0) {
  return Array.from({ length: count }, (_, offset) => {
    const index = from + offset;
    return said(`e${index}`, index ? `e${index - 1}` : null, text(index));
  });
}

export function header(id, fields = {}) {
  return { type: "session", version: 3, id, timestamp: TIME, cwd: "/shop", ...fields };
}

export function jsonl(...records) {
  return records
    .flat()
    .map((record) => `${JSON.stringify(record)}\n`)
    .join("");
}

export function ids(entries) {
  return entries.map(({ id }) => id);
}

export function textOf(message) {
  return (
    message.summary ?? (typeof message.content === "string" ? message.content : message.content[0]?.text)
  );
}
