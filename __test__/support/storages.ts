import { openDurableStorage } from "pi-session-sqlite/durable";
import { onTestFinished } from "vitest";
import { context, openHarness } from "./durable.js";

export { commitWrites } from "@earendil-works/pi-durable/testing";

/** What a child process needs to open a Harness. */
export const DURABLE = `
  import { openDurableStorage, runUntilIdle } from "pi-session-sqlite/durable";
  import { context, openHarness, playAll, totalsOf } from "${new URL("durable.js", import.meta.url)}";`;

export async function openStorage(store, options = {}) {
  const storage = await openDurableStorage(store, { id: "s", ...options });
  onTestFinished(() => storage.close(context));
  return storage;
}

/** A Harness on the storage "s". */
export async function openChat(store, { id = "s", ...options } = {}) {
  const storage = await openStorage(store, { id, readOnly: options.readOnly });
  const chat = await openHarness(storage, options);
  onTestFinished(chat.close);
  return { ...chat, storage };
}

export function task(id, state, more = {}) {
  const value = {
    id,
    conversationId: 1,
    kind: "test",
    version: 1,
    input: null,
    background: false,
    abortRequested: false,
  };
  return { type: "task", value: { ...value, state, ...more } };
}

export function note(id, data = id) {
  return { type: "entry", value: { id, conversationId: 1, kind: "note", data } };
}

export const ROOT = { type: "conversation", value: { id: 1 } };

async function all(scan) {
  const items = [];
  for (let page = await scan(); page; page = page.next && (await scan(page.next))) items.push(...page.items);
  return items;
}

/** All that a storage tells of itself, with the history of its documents at these commits. */
export async function contentsOf(storage, points = []) {
  const scan = (name, query = {}) => all((cursor) => storage[name](query, 7, cursor, context));
  const [conversations, tasks] = [await scan("scanConversations"), await scan("scanTasks")];
  const [entries, documents] = [[], []];
  for (const { id } of conversations)
    for (const entry of await scan("scanEntries", { conversationId: id }))
      entries.push([entry, (await storage.entry(entry.id, context)).commitSeq]);
  const scopes = [
    { kind: "session" },
    ...conversations.map(({ id }) => ({ kind: "conversation", conversationId: id })),
    ...tasks.map(({ id }) => ({ kind: "task", taskId: id })),
  ];
  for (const scope of scopes)
    for (const at of ["current", ...points])
      for (const { id } of await scan("scanDocuments", { scope, at }))
        documents.push(await storage.document(id, at, context).catch(({ name }) => name));
  return { conversations, entries, tasks, submissions: await scan("scanSubmissions"), documents };
}
