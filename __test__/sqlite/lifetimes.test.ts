// Closing, and what happens without it.

import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SqliteSessionRepo, SqliteSessionStorage } from "pi-session-sqlite";
import { expect, test } from "vitest";
import { chain, header, jsonl, said } from "../support/entries.js";
import { nodeArguments, run } from "../support/processes.js";
import { openStore, scratch } from "../support/scratch.js";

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
    const session = await (await SessionStore.open(workerData, { durability: "process" })).create({ cwd: "/a" });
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

test("a worker that is terminated while it hears of progress gives its import up", async () => {
  const folder = scratch();
  writeFileSync(
    join(folder, "s.jsonl"),
    jsonl(
      header("s"),
      chain(3000, () => "x".repeat(8000)),
    ),
  );
  const work = `
    import { parentPort, workerData } from "node:worker_threads";
    function onProgress({ done, total }) { if (done / total > 0.8) { parentPort.postMessage(0); for (;;); } }
    await (await SessionStore.open(workerData + "/s.db")).importJsonl(workerData, { onProgress });`;
  const source = `
    import { once } from "node:events";
    import { readdirSync } from "node:fs";
    import { setTimeout } from "node:timers/promises";
    import { Worker } from "node:worker_threads";
    const worker = new Worker(args[1], { eval: true, workerData: args[0] });
    await once(worker, "message");
    const isImporting = () => readdirSync(args[0]).some((name) => name.includes("-lock-"));
    say(isImporting());
    await worker.terminate();
    while (isImporting()) await setTimeout(10);`;
  expect(await run(source, [folder, nodeArguments(work)[2]])).toEqual([true]);
  expect(await (await openStore(join(folder, "s.db"))).check()).toMatchObject({ ok: true, sessions: 0 });
});

test("close folds the log in, even while another store has the file open", async () => {
  const store = await openStore();
  await openStore(store.path);
  await (await store.create({ cwd: "/a" })).appendEntries(chain(50));
  expect(statSync(`${store.path}-wal`).size).toBeGreaterThan(0);
  await store.close();
  expect(statSync(`${store.path}-wal`).size).toBe(0);
});

test.each(["", "process.exit()"])(
  "a process that ends without closing leaves only the database (%j)",
  async (end) => {
    const folder = scratch();
    const source = `
    globalThis.kept = await (await SessionStore.open(args[0])).create({ cwd: "/a", id: "s" });
    for (let i = 0; i < 200; i++) await kept.appendEntry(said("e" + i, null));
    // Exiting never waits for the tidying that a first write sets off.
    await new Promise((resolve) => setTimeout(resolve, 300));
    ${end}`;
    await run(source, [join(folder, "s.db")]);
    expect(readdirSync(folder)).toEqual(["s.db"]);
    expect(await (await openStore(join(folder, "s.db"))).list()).toMatchObject([{ entryCount: 200 }]);
  },
);

test("closing a repo closes a session that it opened from a database of its own", async () => {
  const folder = scratch();
  const single = await SqliteSessionStorage.create(undefined, join(folder, "s.db"), {
    cwd: "/a",
    sessionId: "s",
  });
  const metadata = await single.getMetadata();
  await single.close();
  const repo = new SqliteSessionRepo({ sessionsRoot: scratch() });
  const session = await repo.open(metadata);
  expect(await session.getMetadata()).toEqual(metadata);
  await repo.close();
  await expect(session.getEntries()).rejects.toMatchObject({ cause: { code: "closed" } });
  expect(readdirSync(folder)).toEqual(["s.db"]);
});

test("a run in a store in memory needs no lock file", async () => {
  const { journal } = await (await openStore(":memory:")).create({ cwd: "/shop" });
  const started = await journal.startRun();
  expect(await journal.getOpenRuns()).toEqual([started]);
});
