import { openDurableStorage } from "pi-session-sqlite/durable";
import { onTestFinished } from "vitest";
import { context, openHarness } from "./durable.js";

export { commitWrites } from "@earendil-works/pi-durable/testing";
export { contentsOf } from "./durable.js";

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
