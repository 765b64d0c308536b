// From format version 1, which has no index of metadata and no record of who paid for a deleted session.

import { execFileSync } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { assistant, entry, ids, usage } from "../support/entries.js";
import { start } from "../support/processes.js";
import { newLocation, openStore } from "../support/scratch.js";

function sql(path, script) {
  const program =
    "import sqlite3,sys; c=sqlite3.connect(sys.argv[1]); c.executescript(sys.argv[2]); print(c.execute('pragma user_version').fetchone()[0]); c.close()";
  return Number(execFileSync("python3", ["-c", program, path, script], { encoding: "utf8" }));
}

const versionOf = (path) => sql(path, "");

/** Version 2 only adds tables and columns, so without them a store is what version 1 would have written. */
async function version1(fill) {
  const path = newLocation();
  const store = await openStore(path);
  await fill(store);
  await store.close();
  sql(
    path,
    `DROP TABLE waiters; DROP TABLE metadata_terms; DROP TABLE payers; DROP TABLE kept_spend; DROP TABLE tombstones;
     DROP TABLE search_profiles; DROP TABLE journal_blocks;
     ALTER TABLE spend DROP fingerprints; DROP INDEX sources_by_opening; ALTER TABLE sources DROP opening;
     PRAGMA user_version = 1`,
  );
  return path;
}

const paid = (id, parentId, cost) =>
  entry("message", id, parentId, { message: assistant("a teapot", { usage: usage(1, cost) }) });

async function twoUsers(store) {
  for (const [id, user, cost] of [
    ["a", "ada", 1],
    ["b", "bert", 10],
    ["gone", "ada", 100],
  ])
    await (await store.create({ cwd: "/shop", id, metadata: { user } })).appendEntry(paid("e0", null, cost));
  await store.fork("gone", { id: "fork" });
  await store.delete("gone");
}

async function expectAda(store) {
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

test("filters answer the same before and after the migration", async () => {
  const path = await version1(twoUsers);
  const [bytes, reader] = [readFileSync(path), await openStore(path, { readOnly: true })];
  await expectAda(reader);
  expect(readFileSync(path).equals(bytes)).toBe(true);

  const writer = await openStore(path);
  await expectAda(writer);
  await writer.delete("fork", { keepUsage: true });
  expect(await reader.usage({ metadata: { user: "ada" } })).toMatchObject([{ costTotal: 101 }]);
  expect(versionOf(path)).toBe(3);
});

test("with readOnly an older file shows what its release writes later, and its backup is not migrated", async () => {
  const path = await version1(twoUsers);
  const reader = await openStore(path, { readOnly: true });
  const session = await reader.session("a");
  sql(path, "DELETE FROM sessions WHERE id = 'a'");
  expect(ids(await reader.list())).toEqual(["fork", "b"]);
  await expect(session.getEntries()).rejects.toMatchObject({ code: "not_found" });
  await expect(reader.create({ cwd: "/" })).rejects.toMatchObject({ code: "read_only" });
  const { file } = await reader.backup(newLocation());
  expect([versionOf(path), versionOf(file)]).toEqual([1, 1]);
});

test("a kill during the migration leaves version 1, whole, and the next start migrates", async () => {
  // So many keys that the migration writes to the log long before it commits.
  const keys = Object.fromEntries(Array.from({ length: 1000 }, (_, key) => [key, key]));
  const path = await version1(async (store) => {
    for (let made = 0; made < 400; made++) await store.create({ cwd: "/shop", metadata: { ...keys, made } });
    await twoUsers(store);
  });
  const migration = start("await SessionStore.open(args[0]);", [path]);
  await vi.waitFor(() => expect(statSync(`${path}-wal`).size).toBeGreaterThan(0), {
    timeout: 30_000,
    interval: 1,
  });
  await migration.kill();
  expect(versionOf(path)).toBe(1);
  for (const readOnly of [true, false]) {
    const store = await openStore(path, { readOnly });
    await expectAda(store);
    expect(await store.list({ metadata: { 999: 999 } })).toHaveLength(400);
  }
}, 120_000);

test("check finds a session that the index of metadata has lost, and damaged kept spend", async () => {
  const path = newLocation();
  const store = await openStore(path);
  await twoUsers(store);
  await store.delete("b", { keepUsage: true });
  sql(path, "DELETE FROM metadata_terms; UPDATE kept_spend SET tally = replace(tally, '10.0', '11.0')");
  await expect(store.usage()).rejects.toMatchObject({ code: "corrupt" });
  expect((await store.check()).problems).toHaveLength(4);
  expect(await store.check({ repair: true })).toMatchObject({ ok: true });
  await expectAda(store);
});

test("after a user is pruned, optimize leaves no trace of them", async () => {
  const path = newLocation();
  const store = await openStore(path);
  const metadata = { user: "ada@example.com" };
  await (await store.create({ cwd: "/shop", id: "a", metadata })).appendEntry(paid("e0", null, 1));
  await store.fork("a", { metadata: { user: "bert" } });
  await store.delete("a", { keepUsage: true });
  await store.optimize();
  expect(readFileSync(path).includes(metadata.user)).toBe(true);
  await store.prune({ metadata });
  await store.optimize();
  expect(readFileSync(path).includes(metadata.user)).toBe(false);
});
