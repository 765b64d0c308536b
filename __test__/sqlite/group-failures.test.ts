// What a commit that many sessions share does when the database fails it.

import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { ids, said } from "../support/entries.js";
import { holdLock } from "../support/processes.js";
import { newLocation, openStore } from "../support/scratch.js";

async function crowd(count, options) {
  const path = newLocation();
  const store = await openStore(path, { durability: "power", ...options });
  return {
    path,
    store,
    sessions: await Promise.all(Array.from({ length: count }, () => store.create({ cwd: "/a" }))),
  };
}

const appendToEach = async (sessions, id) =>
  (await Promise.allSettled(sessions.map((session) => session.appendEntry(said(id, null))))).map(
    ({ reason }) => reason?.code,
  );

test.each(["ABORT", "ROLLBACK"])(
  "a write that fails halfway (%s) leaves no part behind, and fails no other",
  async (how) => {
    const { path, store, sessions } = await crowd(10, { onConflict: "reject" });
    // The head is written after the entry.
    const trigger = `CREATE TRIGGER fault BEFORE UPDATE ON logs WHEN new.key = 5 BEGIN SELECT raise(${how}, 'fault'); END`;
    execFileSync("python3", [
      "-c",
      "import sqlite3,sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])",
      path,
      trigger,
    ]);
    const codes = await appendToEach(sessions, "a");
    expect(codes.map(Boolean)).toEqual(sessions.map((_, at) => at === 4));
    for (const [at, session] of sessions.entries())
      expect([ids(await session.getEntries()), await session.getLeafId()]).toEqual(
        at === 4 ? [[], null] : [["a"], "a"],
      );
    expect(await store.check()).toMatchObject({ ok: true, entries: 9 });
  },
);

test("a lock that is held too long fails every waiting write as busy, and the next succeed", async () => {
  const { path, sessions } = await crowd(300, { busyTimeoutMs: 100 });
  const holder = await holdLock(path);
  expect(new Set(await appendToEach(sessions, "a"))).toEqual(new Set(["busy"]));
  await holder.kill();
  expect(new Set(await appendToEach(sessions, "a"))).toEqual(new Set([undefined]));
});
