// Other code in the process that opens the store's files.

import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import { hasNewerNode, onNewerNode } from "../support/newer-node.js";
import { root, run, start } from "../support/processes.js";
import { newLocation, openStore, scratch } from "../support/scratch.js";

const SQLITES = {
  "node:sqlite": 'const { DatabaseSync: Database } = await import("node:sqlite");',
  "better-sqlite3": 'const { default: Database } = await import("better-sqlite3");',
};
const APPEND = `
  let count = 0;
  async function append(session, more) { while (more-- > 0) await session.appendEntry(said("e" + count++, null)); }
  const store = await SessionStore.open(args[0]);
  const session = await store.create({ cwd: "/a", id: "s" });
  await append(session, 10);`;
const DIE = 'process.kill(process.pid, "SIGKILL");';

async function keptAfter(source, wrapper) {
  const path = newLocation();
  const { signal, stderr, values } = await start(source, [path], wrapper).done;
  expect(signal, stderr).toBe("SIGKILL");
  const { ok, entries } = await (await openStore(path)).check();
  return { ok, entries, values };
}

describe.skipIf(!["linux", "darwin"].includes(process.platform))("on Linux and macOS", () => {
  describe.skipIf(!hasNewerNode).each(Object.keys(SQLITES))("%s (needs Node 22)", (name) => {
    test("may open, read and close a live store", async () => {
      const source = `${SQLITES[name]} ${APPEND}
        const other = new Database(args[0]);
        say(other.prepare("SELECT length FROM logs").get().length);
        other.close();
        await append(session, 100); ${DIE}`;
      expect(await keptAfter(source, onNewerNode)).toEqual({ ok: true, entries: 110, values: [10] });
    });

    test("may stay open while the store is closed and opened again", async () => {
      const source = `${SQLITES[name]} ${APPEND}
        const other = new Database(args[0]);
        const look = () => say(other.prepare("SELECT length FROM logs").get().length);
        look();
        await store.close();
        for (let round = 0; round < 2; round++) {
          const again = await SessionStore.open(args[0]);
          await append(await again.session("s"), 50);
          await again.close();
          look();
        }
        other.close(); ${DIE}`;
      expect(await keptAfter(source, onNewerNode)).toEqual({ ok: true, entries: 110, values: [10, 60, 110] });
    });
  });

  test("fs may read a live store's files, and another process then open and close it", async () => {
    const source = `${APPEND}
      const [{ readFile }, { execFileSync }] = [await import("node:fs/promises"), await import("node:child_process")];
      for (const suffix of ["", "-wal", "-shm"]) await readFile(args[0] + suffix);
      const visit = 'import { SessionStore } from "pi-session-sqlite/store"; await (await SessionStore.open(process.argv[1])).close()';
      execFileSync(process.execPath, ["--input-type=module", "-e", visit, args[0]]);
      await append(session, 100); ${DIE}`;
    expect(await keptAfter(source)).toMatchObject({ ok: true, entries: 110 });
  });

  test("two installed copies of the package may write to one file at once", async () => {
    const copy = scratch();
    for (const name of readdirSync(root).filter((name) =>
      /^(dist|.*\.cjs|package\.json|.*\.node)$/.test(name),
    ))
      cpSync(join(root, name), join(copy, name), { recursive: true });
    const source = `
      const copy = await import("${pathToFileURL(join(copy, "dist/store.js"))}");
      await Promise.all([SessionStore, copy.SessionStore].map(async (Store, id) => {
        const session = await (await Store.open(args[0])).create({ cwd: "/a", id: "s" + id });
        // Large entries are written on other threads, so the two copies really overlap.
        for (let i = 0; i < 1000; i++) await session.appendEntry(said("e" + i, null, "x".repeat(i % 5 ? 9 : 140000)));
      })); ${DIE}`;
    expect(await keptAfter(source)).toMatchObject({ ok: true, entries: 2000 });
  });

  test("a child process that outlives a killed owner holds none of its locks", async () => {
    const path = newLocation();
    const owner = start(
      `${APPEND} await session.journal.startRun({ id: "r" });
      say((await import("node:child_process")).spawn("sleep", ["600"], { stdio: "ignore" }).pid); ${DIE}`,
      [path],
    );
    const [sleeper] = (await owner.done).values;
    try {
      // Leaving the write-ahead log needs the database to oneself.
      const store = await openStore(path, { journalMode: "rollback" });
      expect((await (await store.session("s")).attach()).status).toMatchObject({ deadRuns: ["r"] });
    } finally {
      process.kill(sleeper);
    }
  });

  test("opening and closing a store that another process has open costs no more descriptors each time", async () => {
    const store = await openStore();
    await store.create({ cwd: "/a", id: "s" });
    const source = `
      const { readdirSync } = await import("node:fs");
      for (let round = 0; round < 200; round++) {
        const store = await SessionStore.open(args[0]);
        await (await store.session("s")).appendEntry(said("e" + round, null));
        await store.close();
        if (round % 100 === 99) say(readdirSync("/dev/fd").length);
      }`;
    const [halfway, atEnd] = await run(source, [store.path]);
    expect(atEnd - halfway).toBeLessThan(4);
  });
});
