// Session files as the real `pi` writes them, with a model whose every response has a price.

import { readFileSync, writeFileSync } from "node:fs";
// The package's own entry needs Node 22. This one module does not.
import { SessionManager } from "../../node_modules/@earendil-works/pi-coding-agent/dist/core/session-manager.js";
import { assistant, jsonl, textOf, usage, user } from "./entries.js";

export { SessionManager };

/** One prompt and its response, which costs `cost`. */
export function exchange(text, cost) {
  return [user(`${text}?`), assistant(`${text}!`, { usage: usage(1, cost) })];
}

export function talk(manager, text, cost) {
  for (const message of exchange(text, cost)) manager.appendMessage(message);
  return manager;
}

/** A file of format version 1, whose entries have no ids. */
export function writeVersion1(file, id, messages) {
  const at = (second) => new Date(Date.UTC(2025, 0, 1, 0, 0, second)).toISOString();
  const entries = messages.map((message, index) => ({ type: "message", timestamp: at(index + 1), message }));
  writeFileSync(file, jsonl({ type: "session", id, timestamp: at(0), cwd: "/shop" }, entries));
  return file;
}

export function recordsOf(file) {
  return readFileSync(file, "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
}

export async function spent(store, options) {
  return (await store.usage(options)).reduce((sum, row) => sum + row.costTotal, 0);
}

export async function spentBySession(store) {
  return Object.fromEntries((await store.usage({ by: "session" })).map((row) => [row.key, row.costTotal]));
}

export async function contextOf(store, id) {
  return (await (await store.session(id)).getContext()).map(({ message }) => textOf(message));
}

/** The text of every message of a session, on any branch. */
export async function textsOf(store, id) {
  return (await (await store.session(id)).getEntries()).flatMap(({ message }) =>
    message ? [textOf(message)] : [],
  );
}
