// A repo on a folder that the JSONL repo has been using.

import { readFileSync } from "node:fs";
import { JsonlSessionRepo } from "@earendil-works/pi-agent-core";
import { NodeExecutionEnv } from "@earendil-works/pi-agent-core/node";
import { SqliteSessionRepo, SqliteSessionStorage } from "pi-session-sqlite";
import { expect, test } from "vitest";
import { ids, user } from "./support/entries.js";
import { closing, scratch } from "./support/scratch.js";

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

test("opening a JSONL file as a database says what it is and what to do", async () => {
  const { options, saved } = await swapped();
  await expect(SqliteSessionStorage.open(options.fs, saved.path)).rejects.toThrow(
    /JSONL session file.*importJsonl/,
  );
});
