import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { chain, entry, ids, said } from "./support/entries.js";
import { can, nodeArguments, run, start } from "./support/processes.js";
import { openStore, scratch } from "./support/scratch.js";

const FILL = `
  const session = await (await SessionStore.open(args[0])).create({ cwd: "/a", id: "s" });
  const text = () => crypto.getRandomValues(Buffer.alloc(30000)).toString("base64");
  let count = 0, failure;
  while (!failure) await session.appendEntry(said("e" + count, count ? "e" + (count - 1) : null, text())).then(() => count++, (error) => (failure = error));
  say({ count, code: failure.code, message: failure.message, path: (await session.getPathToRoot(await session.getLeafId())).length });
  await new Promise((resolve) => process.stdin.once("data", resolve));
  await session.appendEntry(said("e" + count, "e" + (count - 1), text()));
  process.stdin.destroy();`;

async function fillsAndRecovers(path, wrapper, free, cause) {
  const writer = start(FILL, [path], wrapper);
  const { count, ...failure } = await writer.heard();
  expect(failure).toEqual({ code: "disk_full", message: expect.stringMatching(cause), path: count });
  free(writer.child.pid);
  writer.child.stdin.write("go\n");
  expect(await writer.done).toMatchObject({ code: 0 });
  const store = await openStore(path);
  expect(await store.check()).toMatchObject({ ok: true, entries: count + 1 });
  await store.close();
}

test.skipIf(!can("prlimit", "--version"))(
  "a file-size limit is named, changes nothing, and is survived (needs prlimit)",
  async () => {
    const lift = (pid) => execFileSync("prlimit", [`--pid=${pid}`, "--fsize=unlimited"]);
    await fillsAndRecovers(
      join(scratch(), "s.db"),
      ["prlimit", "--fsize=1000000:unlimited"],
      lift,
      /File too large/,
    );
  },
);

test("a full disk is named, changes nothing, and is survived (needs the right to mount)", async ({
  skip,
}) => {
  const disk = scratch();
  if (!can("mount", "-t", "tmpfs", "-o", "size=6m", "tmpfs", disk)) skip();
  onTestFinished(() => void execFileSync("umount", ["--lazy", disk]));
  writeFileSync(join(disk, "ballast"), Buffer.alloc(4 << 20));
  await fillsAndRecovers(join(disk, "s.db"), [], () => rmSync(join(disk, "ballast")), /no space left/i);
});

test.skipIf(!can("strace", "true")).each([
  ["power", 3],
  ["process", 0],
])(
  "in %s mode, %i of three appends are synced before they resolve (needs strace)",
  async (durability, expected) => {
    const folder = scratch();
    const source = `
    const session = await (await SessionStore.open(args[0], { durability: args[1] })).create({ cwd: "/a" });
    for (const id of ["a", "b", "c"]) { say("begin"); await session.appendEntry(said(id, null)); say("resolved"); }`;
    await run(
      source,
      [join(folder, "s.db"), durability],
      ["strace", "-fy", "-e", "trace=fsync,fdatasync,write,pwrite64", "-o", join(folder, "trace")],
    );
    const appends = [...readFileSync(join(folder, "trace"), "utf8").matchAll(/begin([\s\S]*?)resolved/g)].map(
      ([, calls]) => calls,
    );
    expect(appends).toHaveLength(3);
    expect(
      appends.filter((calls) => /sync\(\d+<[^>]*-wal>/.test(calls.slice(calls.lastIndexOf("pwrite64(")))),
    ).toHaveLength(expected);
  },
);

test.skipIf(!can("python3", "-c", "import sqlite3"))(
  "a locked database is waited out off the JavaScript thread, and then busy (needs python3)",
  async () => {
    const store = await openStore();
    const session = await store.create({ cwd: "/a", id: "s" });
    const hold =
      "import sqlite3,sys; c=sqlite3.connect(sys.argv[1]); c.execute('begin immediate'); print(1,flush=True); sys.stdin.read()";
    const holder = start("", [], ["sh", "-c", 'exec python3 -c "$0" "$1"', hold, store.path]);
    await holder.heard();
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

test.skipIf(process.platform === "win32")(
  "every file of a store is owner-only, and close leaves only the database",
  async () => {
    const store = await openStore(join(scratch(), "new", "s.db"));
    await (await store.create({ cwd: "/a" })).journal.startRun();
    await store.backup(`${store.path}.copy`);
    const folder = dirname(store.path);
    expect(readdirSync(folder).map((name) => statSync(join(folder, name)).mode & 0o777)).toEqual([
      0o600, 0o600, 0o600, 0o600, 0o600,
    ]);
    await store.close();
    expect(readdirSync(folder).toSorted()).toEqual(["s.db", "s.db.copy"]);
  },
);

test("readOnly writes nothing and creates nothing", async () => {
  const path = join(scratch(), "s.db");
  await expect(openStore(path, { readOnly: true })).rejects.toMatchObject({ code: "not_found" });
  await run(
    `await (await (await SessionStore.open(args[0])).create({ cwd: "/a", id: "s" })).appendEntry(said("a", null));`,
    [path],
  );
  const before = readFileSync(path);
  const store = await openStore(path, { readOnly: true });
  const session = await store.session("s");
  const writes = [
    session.appendEntry(said("b", "a")),
    session.journal.startRun(),
    store.create({ cwd: "/a" }),
    store.fork("s"),
    store.delete("s"),
    store.optimize(),
  ];
  expect((await Promise.allSettled(writes)).map(({ reason }) => reason?.code)).toEqual(
    writes.map(() => "read_only"),
  );
  expect([(await store.search("a")).length, (await store.usage()).length, (await store.check()).ok]).toEqual([
    1,
    1,
    true,
  ]);
  await store.close();
  expect([readdirSync(dirname(path)), readFileSync(path).equals(before)]).toEqual([["s.db"], true]);
});

test.each(["x", "some text of another program, ".repeat(99)])(
  "another program's file is refused and left alone",
  async (text) => {
    const file = join(scratch(), "notes");
    writeFileSync(file, text);
    await expect(openStore(file)).rejects.toMatchObject({ code: "not_a_store" });
    expect([readdirSync(dirname(file)), readFileSync(file, "utf8")]).toEqual([["notes"], text]);
  },
);

test.skipIf(process.platform === "win32")(
  "an append to a database that was removed is not acknowledged",
  async () => {
    const store = await openStore();
    const session = await store.create({ cwd: "/a" });
    rmSync(store.path);
    await expect(session.appendEntry(said("a", null))).rejects.toMatchObject({ code: "not_found" });
  },
);

test("a FUSE file system gets the rollback journal, and keeps it when opened locally (needs bindfs)", async ({
  skip,
}) => {
  const [local, remote] = [scratch(), join(scratch(), "mount")];
  mkdirSync(remote);
  if (!can("bindfs", local, remote)) skip();
  onTestFinished(() => void execFileSync("umount", ["--lazy", remote]));
  for (const folder of [remote, local]) {
    const store = await openStore(join(folder, "s.db"));
    await (await store.create({ cwd: "/a" })).appendEntry(said("a", null));
    expect(readdirSync(local)).toEqual(["s.db"]);
    await store.close();
  }
});

test("a backup taken under another process's writes is whole", async () => {
  const store = await openStore();
  await store.create({ cwd: "/a", id: "s" });
  const writer = start(
    `const s = await (await SessionStore.open(args[0])).session("s");
    for (let i = 0; ; i += 2) { await s.appendEntries([said("e" + i, null), said("e" + (i + 1), null)]); if (i === 500) say(i); }`,
    [store.path],
  );
  await writer.heard();
  const { file } = await store.backup(`${store.path}.copy`);
  await writer.kill();
  const { ok, entries } = await (await openStore(file)).check();
  expect([ok, entries > 500, entries % 2]).toEqual([true, true, 0]);
  await expect(store.backup(file)).rejects.toMatchObject({ code: "already_exists" });
});

test("128 MiB and 1,000 levels work, and more is too large", async () => {
  const store = await openStore();
  const session = await store.create({ cwd: "/a", id: "s" });
  const nested = (depth) => Array.from({ length: depth }).reduce((inner) => [inner], 0);
  const room = (128 << 20) - JSON.stringify(entry("custom", "big", null, { data: "" })).length;
  for (const data of [nested(1100), nested(100_000), "x".repeat(room + 1)]) {
    await expect(session.appendEntry(entry("custom", "big", null, { data }))).rejects.toMatchObject({
      code: "too_large",
    });
  }
  await session.appendEntries([
    entry("custom", "big", null, { data: "x".repeat(room) }),
    entry("custom", "deep", "big", { data: nested(1000) }),
  ]);
  const [big, deep] = await (await store.session("s")).getEntries();
  expect([big.data.length, JSON.stringify(deep.data)]).toEqual([room, JSON.stringify(nested(1000))]);
});

test("close drains queued writes, and later calls get closed", async () => {
  const store = await openStore(undefined, { durability: "power" });
  const session = await store.create({ cwd: "/a", id: "s" });
  for (const one of chain(50)) void session.appendEntry(one);
  const closed = store.close();
  for (const late of [session.getLeafId(), session.appendEntry(said("x", null)), store.list()])
    await expect(late).rejects.toMatchObject({ code: "closed" });
  await closed;
  expect(await (await (await openStore(store.path)).session("s")).getEntryCount()).toBe(50);
});

test("workers share a database, and terminating them mid-write neither hangs nor crashes", async () => {
  const path = join(scratch(), "s.db");
  const work = `
    import { parentPort, workerData } from "node:worker_threads";
    const session = await (await SessionStore.open(workerData)).create({ cwd: "/a" });
    for (let i = 0; ; i++) { await session.appendEntry(said("e" + i, null, "x".repeat(i % 2 ? 200000 : 9))); if (i === 9) parentPort.postMessage(0); }`;
  const source = `
    import { Worker } from "node:worker_threads";
    for (let round = 0; round < 3; round++) await Promise.all([1, 2, 3].map(async () => {
      const worker = new Worker(args[1], { eval: true, workerData: args[0] });
      await new Promise((resolve, reject) => worker.on("message", resolve).on("error", reject));
      await worker.terminate();
    }));`;
  await run(source, [path, nodeArguments(work)[2]]);
  const store = await openStore(path);
  expect((await store.list()).map(({ entryCount }) => entryCount >= 10)).toEqual(Array(9).fill(true));
  expect(await store.check()).toMatchObject({ ok: true });
});

test.skipIf(process.platform !== "linux")(
  "10,000 handles that are never closed hold few descriptors and threads",
  async () => {
    const source = `
    import { readdirSync } from "node:fs";
    const counts = () => ["fd", "task"].map((name) => readdirSync("/proc/self/" + name).length);
    const [before, kept] = [counts(), []];
    for (let i = 0; i < 10000; i++) {
      const store = await SessionStore.open(args[0] + "/" + (i < 100 ? i : 0) + ".db");
      kept.push(await (i < 100 ? store.create({ cwd: "/a", id: "s" }) : store.session("s")));
    }
    await kept[50].appendEntry(said("a", null));
    say(counts().map((count, index) => count - before[index]));`;
    const [[descriptors, threads]] = await run(source, [scratch()]);
    expect(descriptors).toBeLessThan(50);
    expect(threads).toBeLessThan(30);
  },
);
