// A repo on a folder that the JSONL repo has been using.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { SqliteSessionRepo, SqliteSessionStorage } from "pi-session-sqlite";
import { expect, test } from "vitest";
import { ids, user } from "../support/entries.js";
import { closing, openStore } from "../support/scratch.js";
import { swapped } from "../support/swap.js";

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

test.each(["its file", "its place in the database"])(
  "what a file gained before its session was deleted by %s does not bring it back",
  async (way) => {
    const { repo, saved, old, options } = await swapped();
    const stored = await (await repo.open(saved)).getMetadata();
    await old.appendMessage(user("later"));
    await repo.delete(way === "its file" ? saved : stored);
    const store = await openStore(join(options.sessionsRoot, "sessions.db"));
    expect(await store.importJsonl(options.sessionsRoot)).toMatchObject({ imported: [], failed: [] });
  },
);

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
