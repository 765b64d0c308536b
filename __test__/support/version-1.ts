// Stores in SQLite's format version 1, with two users.

import { execFileSync } from "node:child_process";
import { expect } from "vitest";
import { assistant, entry, ids, usage } from "./entries.js";
import { newLocation, openStore } from "./scratch.js";

export function sql(path, script) {
  const program =
    "import sqlite3,sys; c=sqlite3.connect(sys.argv[1]); c.executescript(sys.argv[2]); print(c.execute('pragma user_version').fetchone()[0]); c.close()";
  return Number(execFileSync("python3", ["-c", program, path, script], { encoding: "utf8" }));
}

export const versionOf = (path) => sql(path, "");

/** Later versions only add tables and columns, so without them a store is what version 1 would have written. */
export async function version1(fill) {
  const path = newLocation();
  const store = await openStore(path);
  await fill(store);
  await store.close();
  sql(
    path,
    `DROP TABLE waiters; DROP TABLE metadata_terms; DROP TABLE payers; DROP TABLE kept_spend; DROP TABLE tombstones;
     DROP TABLE search_profiles; DROP TABLE journal_blocks; DROP TABLE copies; DROP TABLE redactions;
     DROP TABLE items; DROP TABLE deltas; DROP TABLE latest_deltas; DROP INDEX records_by_list; ALTER TABLE records DROP list; ALTER TABLE records DROP since;
     ALTER TABLE logs DROP rewrites; ALTER TABLE logs DROP copies_from;
     ALTER TABLE spend DROP fingerprints; DROP INDEX sources_by_opening; ALTER TABLE sources DROP opening;
     PRAGMA user_version = 1`,
  );
  return path;
}

export const paid = (id, parentId, cost) =>
  entry("message", id, parentId, { message: assistant("a teapot", { usage: usage(1, cost) }) });

export async function twoUsers(store) {
  for (const [id, user, cost] of [
    ["a", "ada", 1],
    ["b", "bert", 10],
    ["gone", "ada", 100],
  ])
    await (await store.create({ cwd: "/shop", id, metadata: { user } })).appendEntry(paid("e0", null, cost));
  await store.fork("gone", { id: "fork" });
  await store.delete("gone", { keepUsage: false });
}

export async function expectAda(store) {
  const metadata = { user: "ada" };
  expect(ids(await store.list({ metadata }))).toEqual(["fork", "a"]);
  expect((await store.search("teapot", { metadata })).map(({ sessionId }) => sessionId).sort()).toEqual([
    "a",
    "fork",
  ]);
  expect(await store.usage({ metadata, by: "session" })).toMatchObject([
    { key: "a", costTotal: 1 },
    { key: "fork", costTotal: 100 },
  ]);
  expect(ids(await store.prune({ metadata, dryRun: true }))).toEqual(["fork", "a"]);
  expect(await store.check()).toMatchObject({ ok: true });
}
