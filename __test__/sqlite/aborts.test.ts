// Long calls that are held up by a lock, or killed.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { chain, inputs } from "../support/entries.js";
import { can, holdLock, start } from "../support/processes.js";
import { openStore, scratch } from "../support/scratch.js";

/** A store whose calls wait for good, as another process has locked it. In rollback mode, its reads wait too. */
async function lockedStore(journalMode) {
  const store = await openStore(undefined, { busyTimeoutMs: 3_600_000, journalMode });
  await (await store.create({ cwd: "/a", id: "s" })).appendEntries(chain(3));
  return { store, holder: await holdLock(store.path) };
}

describe.skipIf(!can("python3", "-c", "import sqlite3"))(
  "while the database is locked (needs python3)",
  () => {
    test.each([
      ["importJsonl", "wal", () => [join(inputs, "clean.jsonl")]],
      ["search", "wal", () => ["text"]],
      ["usage", "wal", () => []],
      ["optimize", "wal", () => []],
      ["check", "rollback", () => []],
      ["exportJsonl", "rollback", () => ["s", join(scratch(), "s.jsonl")]],
      ["backup", "rollback", () => [join(scratch(), "copy.db")]],
    ])("%s obeys its signal, and really stops", async (method, journalMode, args) => {
      const [{ store }, stop] = [await lockedStore(journalMode), new AbortController()];
      const waiting = store[method](...args(), { signal: stop.signal });
      await sleep(50);
      stop.abort();
      await expect(waiting).rejects.toMatchObject({ name: "AbortError" });
      // Closing waits for the call.
      await store.close();
    });

    test("a call that is queued behind another obeys its signal, and never runs", async () => {
      const [{ store, holder }, stop] = [await lockedStore("wal"), new AbortController()];
      const ahead = store.create({ cwd: "/a", id: "ahead" });
      const queued = store.importJsonl(join(inputs, "clean.jsonl"), { signal: stop.signal });
      stop.abort();
      await expect(queued).rejects.toMatchObject({ name: "AbortError" });
      await Promise.all([holder.kill(), ahead]);
      expect(await store.list()).toMatchObject([{ id: "ahead" }, { id: "s" }]);
    });

    test("the next backup clears away what a killed one left", async () => {
      const [store, folder] = [await openStore(undefined, { journalMode: "rollback" }), scratch()];
      const source = `
      const store = await SessionStore.open(args[0], { busyTimeoutMs: 3600000 });
      say("open");
      process.stdin.once("data", () => store.backup(args[1]));`;
      const backingUp = start(source, [store.path, join(folder, "killed.db")]);
      await backingUp.heard();
      const holder = await holdLock(store.path);
      backingUp.child.stdin.write("go\n");
      while (!readdirSync(folder, { recursive: true }).some((name) => /(data|\.tmp\w+)$/.test(name)))
        await setImmediate();
      await backingUp.kill();
      await holder.kill();
      await store.backup(join(folder, "copy.db"));
      expect(readdirSync(folder)).toEqual(["copy.db"]);
    });
  },
);
