// Paths that name a database, or a session in one.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { NodeExecutionEnv } from "@earendil-works/pi-agent-core/node";
import { loadSqliteSessionMetadata, SqliteSessionStorage } from "pi-session-sqlite";
import { SessionStore } from "pi-session-sqlite/store";
import { expect, test } from "vitest";
import { chain, ids, said } from "../support/entries.js";
import { newRepo } from "../support/repos.js";
import { closing, openStore, scratch } from "../support/scratch.js";

test("create refuses an existing file, and changes nothing", async () => {
  const file = join(scratch(), "notes");
  writeFileSync(file, "mine");
  await expect(SqliteSessionStorage.create(undefined, file, { cwd: "/a", sessionId: "s" })).rejects.toThrow(
    "already exists",
  );
  expect(readFileSync(file, "utf8")).toBe("mine");
});

test("listing a repo makes no database", async () => {
  const sessionsRoot = scratch();
  const repo = newRepo({ sessionsRoot });
  expect([await repo.list(), existsSync(join(sessionsRoot, "sessions.db"))]).toEqual([[], false]);
});

test.each([
  ["cwd", ""],
  ["sessionId", 3],
  ["metadata", []],
  ["parentSessionPath", null],
  ["durability", "forever"],
  ["readonly", true],
])("a bad %s is refused by name, and no file is made", async (name, value) => {
  const file = join(scratch(), "s.db");
  await expect(
    SqliteSessionStorage.create(undefined, file, { cwd: "/a", sessionId: "s", [name]: value }),
  ).rejects.toThrow(`\`${name}\``);
  expect(existsSync(file)).toBe(false);
});

test("a path names a database of its own or a session in a repo, whatever it holds of #", async () => {
  const fs = new NodeExecutionEnv({ cwd: scratch() });
  const single = closing(await SqliteSessionStorage.create(fs, "new/a#b.db", { cwd: "/a", sessionId: "s" }));
  await single.appendEntry(said("a", null));
  expect(await loadSqliteSessionMetadata(fs, "new/a#b.db")).toStrictEqual({
    ...(await single.getMetadata()),
    path: "new/a#b.db",
  });

  const fork = await newRepo({ fs, sessionsRoot: "c#d" }).fork(await single.getMetadata(), {
    cwd: "/b",
    id: "x#y",
  });
  const { path } = await fork.getMetadata();
  expect(path).toBe(`${join(fs.cwd, "c#d", "sessions.db")}#x#y`);
  expect(ids(await closing(await SqliteSessionStorage.open(fs, path)).getEntries())).toEqual(["a"]);
  await expect(SqliteSessionStorage.open(fs, "missing.db")).rejects.toMatchObject({ code: "not_found" });
});

test("a session's path makes no database of its own", async () => {
  const store = await openStore();
  const { path } = await (await store.create({ cwd: "/a", id: "s" })).getMetadata();
  await expect(SessionStore.open(path)).rejects.toThrow(`names a session. Open ${store.path},`);
  expect(existsSync(path)).toBe(false);
});

test("the store's own files are never read as sources", async () => {
  const store = await openStore();
  for (const file of [store.path, `${store.path}-shm`])
    expect((await store.importJsonl(file)).failed[0].message).toContain("it is a database");
});

test("an export never replaces a database", async () => {
  const store = await openStore();
  await (await store.create({ cwd: "/a", id: "s" })).appendEntries(chain(2));
  await expect(store.exportJsonl("s", store.path, { overwrite: true })).rejects.toMatchObject({
    code: "already_exists",
  });
});
