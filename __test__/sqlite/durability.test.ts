// A write that resolves is stored, and one that fails changes nothing.

import { execFileSync } from "node:child_process";
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ids, said } from "../support/entries.js";
import { can, holdLock, run, start } from "../support/processes.js";
import { openStore, scratch } from "../support/scratch.js";

/** Only a write that need not sync is tried on the JavaScript thread, so each fails in its own way. */
const DURABILITIES = ["power", "process"];

const FILL = `
  const session = await (await SessionStore.open(args[0], { durability: args[1] })).create({ cwd: "/a", id: "s" });
  const text = () => crypto.getRandomValues(Buffer.alloc(30000)).toString("base64");
  let count = 0, failure;
  await session.getPathToRoot(null); // From here on the path is cached.
  while (!failure) await session.appendEntry(said("e" + count, count ? "e" + (count - 1) : null, text())).then(() => count++, (error) => (failure = error));
  say({ count, code: failure.code, message: failure.message, path: (await session.getPathToRoot(await session.getLeafId())).length });
  await new Promise((resolve) => process.stdin.once("data", resolve));
  await session.appendEntry(said("e" + count, "e" + (count - 1), text()));
  process.stdin.destroy();`;

async function fillsAndRecovers(path, durability, wrapper, free, cause) {
  const writer = start(FILL, [path, durability], wrapper);
  const { count, ...failure } = await writer.heard();
  expect(failure).toEqual({ code: "disk_full", message: expect.stringMatching(cause), path: count });
  free(writer.child.pid);
  writer.child.stdin.write("go\n");
  expect(await writer.done).toMatchObject({ code: 0 });
  const store = await openStore(path);
  expect(await store.check()).toMatchObject({ ok: true, entries: count + 1 });
  await store.close();
}

test.skipIf(!can("prlimit", "--version")).each(DURABILITIES)(
  "with %s, a file-size limit is named, changes nothing, and is survived (needs prlimit)",
  async (durability) => {
    const lift = (pid) => execFileSync("prlimit", [`--pid=${pid}`, "--fsize=unlimited"]);
    await fillsAndRecovers(
      join(scratch(), "s.db"),
      durability,
      ["prlimit", "--fsize=1000000:unlimited"],
      lift,
      /File too large/,
    );
  },
);

test.skipIf(!can("prlimit", "--version"))(
  "a create that finds no room leaves no file to block the next (needs prlimit)",
  async () => {
    const folder = scratch();
    const source = `
    import { SqliteSessionStorage } from "pi-session-sqlite";
    await SqliteSessionStorage.create(undefined, args[0], { cwd: "/a", sessionId: "s" }).catch((error) => say(error.cause.code));`;
    expect(await run(source, [join(folder, "s.db")], ["prlimit", "--fsize=10000"])).toEqual(["disk_full"]);
    expect(readdirSync(folder)).toEqual([]);
  },
);

test.skipIf(!can("prlimit", "--version"))(
  "a store that is cut off while its tables are made is made whole by the next opener (needs prlimit)",
  async () => {
    const path = join(scratch(), "s.db");
    const source = "await SessionStore.open(args[0]).catch((error) => say(error.code));";
    expect(await run(source, [path], ["prlimit", "--fsize=50000"])).toEqual(["disk_full"]);
    const store = await openStore(path);
    await (await store.create({ cwd: "/a" })).appendEntry(said("a", null));
    expect(await store.check()).toMatchObject({ ok: true, entries: 1 });
  },
);

test.skipIf(!can("prlimit", "--version")).each(DURABILITIES)(
  "with %s, a log that hits a size limit is folded in, so the next try works while the database has room (needs prlimit)",
  async (durability) => {
    const source = `
    const session = await (await SessionStore.open(args[0], { durability: args[1] })).create({ cwd: "/a" });
    for (let i = 0; i < 500; i++) {
      const append = () => session.appendEntry(said("e" + i, null));
      await append().catch((error) => { if (error.code !== "disk_full") throw error; return append(); });
    }
    say(await session.getEntryCount());
    say((await import("node:fs")).statSync(args[0] + "-wal").size);`;
    const path = () => join(scratch(), "s.db");
    const [, unlimitedLog] = await run(source, [path(), durability]);
    expect(unlimitedLog).toBeGreaterThan(1_000_000);
    const [entries] = await run(source, [path(), durability], ["prlimit", "--fsize=1000000"]);
    expect(entries).toBe(500);
  },
);

test("a full disk is named, changes nothing, and is survived (needs the right to mount)", async ({
  skip,
}) => {
  const disk = scratch();
  if (!can("mount", "-t", "tmpfs", "-o", "size=6m", "tmpfs", disk)) skip();
  onTestFinished(() => void execFileSync("umount", ["--lazy", disk]));
  writeFileSync(join(disk, "ballast"), Buffer.alloc(4 << 20));
  await fillsAndRecovers(
    join(disk, "s.db"),
    "power",
    [],
    () => rmSync(join(disk, "ballast")),
    /no space left/i,
  );
});

test.skipIf(!can("python3", "-c", "import sqlite3"))(
  "a locked database is waited out off the JavaScript thread, and then busy (needs python3)",
  async () => {
    const store = await openStore(undefined, { durability: "process" });
    const session = await store.create({ cwd: "/a", id: "s" });
    const holder = await holdLock(store.path);
    const patient = session.appendEntry(said("a", null));
    const hasty = await (await openStore(store.path, { busyTimeoutMs: 50 })).session("s");
    await expect(hasty.appendEntry(said("b", null))).rejects.toMatchObject({
      code: "busy",
      message: expect.stringContaining(store.path),
    });
    // This line is reached only if the patient append has left the thread free.
    holder.child.stdin.end();
    await patient;
    expect(ids(await session.getEntries())).toEqual(["a"]);
  },
);

test("a batch that fails halfway leaves nothing, on disk or in the handle", async () => {
  const store = await openStore();
  const session = await store.create({ cwd: "/a", id: "s" });
  await session.appendEntry(said("a", null));
  await session.getPathToRoot("a");
  await expect(session.appendEntries([said("b", "a"), said("a", null, "other")])).rejects.toMatchObject({
    code: "invalid_entry",
  });
  expect(await store.check()).toMatchObject({ ok: true, entries: 1 });
  await session.appendEntry(said("c", await session.getLeafId()));
  expect([ids(await session.getPathToRoot("c")), ids(await session.getEntries())]).toEqual([
    ["a", "c"],
    ["a", "c"],
  ]);
});
