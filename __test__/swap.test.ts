// A repo on a folder that the JSONL repo has been using.

import { cpSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { JsonlSessionRepo } from "@earendil-works/pi-agent-core";
import { NodeExecutionEnv } from "@earendil-works/pi-agent-core/node";
import { SqliteSessionRepo, SqliteSessionStorage } from "pi-session-sqlite";
import { expect, test } from "vitest";
import { ids, user } from "./support/entries.js";
import { closing, openStore, scratch } from "./support/scratch.js";

async function swapped() {
  const options = { fs: new NodeExecutionEnv({ cwd: "/" }), sessionsRoot: scratch() };
  const old = await new JsonlSessionRepo(options).create({ cwd: "/shop", id: "old", metadata: { a: 1 } });
  await old.appendMessage(user("before"));
  return { options, old, saved: await old.getMetadata(), repo: closing(new SqliteSessionRepo(options)) };
}

test("old sessions are listed once, and open from metadata saved before the swap", async () => {
  const { repo, saved } = await swapped();
  const bytes = readFileSync(saved.path);
  expect(await repo.list()).toStrictEqual([saved]);
  await (await repo.open(saved)).appendMessage(user("after"));
  await repo.create({ cwd: "/other", id: "new" });
  expect(ids(await repo.list())).toEqual(["new", "old"]);
  for (const metadata of [saved, (await repo.list({ cwd: "/shop" }))[0]]) {
    expect((await (await repo.open(metadata)).buildContext()).messages).toEqual([
      user("before"),
      user("after"),
    ]);
  }
  expect(readFileSync(saved.path)).toEqual(bytes);
});

test("an old session can be forked, and what its file gains later comes in", async () => {
  const { repo, saved, old } = await swapped();
  const fork = await repo.fork(saved, { cwd: "/fork" });
  expect(await fork.getMetadata()).toMatchObject({ parentSessionPath: saved.path, metadata: { a: 1 } });
  await old.appendMessage(user("later"));
  expect(await (await repo.open((await repo.list({ cwd: "/shop" }))[0])).getEntries()).toHaveLength(2);
  expect(await fork.getEntries()).toHaveLength(1);
});

test.each([true, false])(
  "a deleted session stays deleted and its file stays (opened first: %s)",
  async (opens) => {
    const { repo, saved, old, options } = await swapped();
    if (opens) await repo.open(saved);
    await repo.delete((await repo.list())[0]);
    await old.appendMessage(user("later"));
    const again = closing(new SqliteSessionRepo(options));
    expect(await again.list()).toEqual([]);
    await expect(again.open(saved)).rejects.toMatchObject({ code: "not_found" });
    expect(readFileSync(saved.path, "utf8")).toContain("before");
  },
);

test.each([
  ["moved", renameSync],
  ["copied", (from, to) => cpSync(from, to, { recursive: true })],
])("a folder that is %s keeps its sessions single, and its deleted ones deleted", async (_, relocate) => {
  const { repo, saved, options } = await swapped();
  await (await repo.open(saved)).appendMessage(user("after"));
  for (const id of ["opened", "unopened"]) {
    const doomed = await new JsonlSessionRepo(options).create({ cwd: "/shop", id });
    await doomed.appendMessage(user("secret"));
    if (id === "opened") await repo.open(await doomed.getMetadata());
    await repo.delete(await doomed.getMetadata());
  }
  await repo.close();
  const sessionsRoot = join(scratch(), "elsewhere");
  relocate(options.sessionsRoot, sessionsRoot);

  const there = closing(new SqliteSessionRepo({ sessionsRoot }));
  expect(ids(await there.list())).toEqual(["old"]);
  const file = { ...saved, path: saved.path.replace(options.sessionsRoot, sessionsRoot) };
  await (await new JsonlSessionRepo({ ...options, sessionsRoot }).open(file)).appendMessage(user("later"));
  expect(await (await there.open((await there.list())[0])).getSessionStats()).toMatchObject({
    messageCount: 3,
  });
  const store = await openStore(join(sessionsRoot, "sessions.db"));
  expect(await store.importJsonl(sessionsRoot)).toMatchObject({ imported: [], failed: [] });
});

test("a deleted session stays deleted when pi's files move away from the store", async () => {
  const [{ options }, store, elsewhere] = [await swapped(), await openStore(), join(scratch(), "elsewhere")];
  await store.importJsonl(options.sessionsRoot);
  await store.delete("old");
  renameSync(options.sessionsRoot, elsewhere);
  expect(await store.importJsonl(elsewhere)).toMatchObject({ imported: [], unchanged: [{ id: "old" }] });
});

test("the id of an old session is taken before it is first opened, and free once it is deleted", async () => {
  const { repo, saved } = await swapped();
  const other = await (await repo.create({ cwd: "/a", id: "other" })).getMetadata();
  const twin = { cwd: "/a", id: "old" };
  await expect(repo.create(twin)).rejects.toMatchObject({ cause: { code: "already_exists" } });
  await expect(repo.fork(other, twin)).rejects.toMatchObject({ cause: { code: "already_exists" } });
  await repo.delete(saved);
  await repo.create(twin);
  expect(ids(await repo.list())).toEqual(["old", "other"]);
});

test("opening a JSONL file as a database says what it is and what to do", async () => {
  const { options, saved } = await swapped();
  await expect(SqliteSessionStorage.open(options.fs, saved.path)).rejects.toThrow(
    /JSONL session file.*importJsonl/,
  );
});
