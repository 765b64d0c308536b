import assert from "node:assert/strict";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { type SearchHit, SessionStore, StoreError } from "pi-session-sqlite/store";

const file = join(mkdtempSync("store-"), "sessions.db");
const first = await SessionStore.open(file);
const session = await first.create({ cwd: "/shop", id: "one" });
const message = { role: "user", content: "Where is the invoice?" };
const entry = { type: "message", id: "a", parentId: null, timestamp: new Date().toISOString(), message };
await session.appendEntry(entry);
await first.close();

// Left open, since a program that never closes its store still has to exit.
const store = await SessionStore.open(file);
assert.deepEqual(await (await store.session("one")).getEntries(), [entry]);
const hits: SearchHit[] = await store.search("invoice");
assert.equal(hits[0]?.entryId, "a");
assert.equal((await store.check()).ok, true);
await assert.rejects(
  store.session("two"),
  (error) => error instanceof StoreError && error.code === "not_found",
);
console.log("passed");
