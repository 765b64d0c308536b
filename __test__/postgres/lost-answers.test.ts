// Whatever becomes of a connection, a write that resolves is stored exactly once.

import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { chain, entry, ids, said } from "../support/entries.js";
import { CUTS, newProxy } from "../support/proxy.js";
import { newLocation, openStore } from "../support/scratch.js";
import { ownCluster, ROUTES, sqlAt } from "../support/servers.js";

/** One of each kind of write, and what each returns. */
async function writeEverything(store, id) {
  const session = await store.create({ cwd: "/a", id });
  const { journal } = session;
  const ref = { entryId: "e1", callId: "call" };
  await session.appendEntry(said("e0", null));
  await session.appendEntries([said("e1", "e0"), entry("label", "l", "e1", { targetId: "e0", label: "L" })], {
    expectedSeq: 1,
  });
  await session.setLeafId("e1");
  const { isGranted } = await journal.claim("run");
  await journal.startTurn("run", { id: "turn" });
  const seq = await journal.appendEvent("turn", "event");
  const cleared = await journal.clearEvents();
  await journal.requestTool({ ...ref, toolName: "pay" });
  const { attempts } = await journal.startTool(ref);
  await journal.finishTool(ref, "paid");
  await journal.endRun("run", "completed");
  await store.update(id, { name: "Name" });
  await store.fork(id, { id: `${id} fork` });
  await store.fork(id, { id: `${id} gone` });
  await store.delete(`${id} gone`);
  return { isGranted, seq, cleared, attempts };
}

describe.each(ROUTES)("%s", (_, route) => {
  test.each(CUTS)(
    "a connection that is cut %s, for each request in turn, changes no outcome",
    async (cut) => {
      const location = newLocation();
      const [direct, proxy] = [await openStore(location), await newProxy(route(location))];
      const store = await openStore(proxy.url);
      // Every request is cut once, and gets through when it is made again.
      let last = "";
      proxy.fault = (_, request) => {
        const isRepeat = request === last;
        last = isRepeat ? "" : request;
        return isRepeat ? undefined : cut;
      };
      expect(await writeEverything(store, "s")).toEqual({ isGranted: true, seq: 1, cleared: 1, attempts: 1 });
      expect(proxy.cuts).toBeGreaterThan(40);

      expect((await direct.list()).map(({ id, name, entryCount }) => [id, name, entryCount])).toEqual([
        ["s fork", "Name", 4],
        ["s", "Name", 4],
      ]);
      const { journal } = await direct.session("s");
      expect(await journal.getToolCall({ callId: "call" })).toMatchObject({ attempts: 1, result: "paid" });
      expect(await journal.getOpenRuns()).toEqual([]);
      expect(await direct.check()).toMatchObject({ ok: true, problems: [] });
    },
  );

  test.each(["before it", "before the answer"])(
    "a redaction that is cut %s, at any one request, is finished by itself or by a repeat",
    async (cut) => {
      const location = newLocation();
      const [direct, proxy] = [await openStore(location), await newProxy(route(location))];
      const store = await openStore(proxy.url);
      for (let at = 0; proxy.cuts === at; at++) {
        await (await direct.create({ cwd: "/a", id: `s${at}` })).appendEntries(chain(2));
        const fork = await store.fork(`s${at}`);
        let requests = 0;
        proxy.fault = () => (requests++ === at ? cut : undefined);
        const redacted = await fork.redact("e0").catch((error) => {
          expect(error).toMatchObject({
            code: "busy",
            message: expect.stringMatching(/closed\)\. Repeat the call/),
          });
          return fork.redact("e0");
        });
        expect(redacted).toEqual({ sessions: 1, entries: 1 });
        proxy.fault = () => undefined;
        expect(await fork.getEntry("e0")).toEqual(said("e0", null, "[redacted]"));
        expect(await (await direct.session(`s${at}`)).getEntries()).toEqual(chain(2));
      }
      expect(proxy.cuts).toBeGreaterThan(10);
      expect(await direct.check()).toMatchObject({ ok: true, problems: [] });
    },
  );

  test("a write whose answer is lost is found again behind another handle's", async () => {
    const location = newLocation();
    const [other, proxy] = [
      await (await openStore(location)).create({ cwd: "/a", id: "s" }),
      await newProxy(route(location)),
    ];
    const session = await (await openStore(proxy.url)).session("s");
    proxy.fault = () => (proxy.cuts === 0 ? "before the answer" : undefined);
    proxy.afterCut = async () => {
      await other.refresh();
      for (const one of chain(3, undefined, 1)) await other.appendEntry(one);
    };
    await session.appendEntries(chain(1), { expectedSeq: 0 });
    expect(ids(await other.getEntries())).toEqual(["e0", "e1", "e2", "e3"]);
  });
});

test("an append is one round trip", async () => {
  const proxy = await newProxy(newLocation());
  const session = await (await openStore(proxy.url)).create({ cwd: "/a" });
  await session.appendEntry(said("first", null));
  const before = proxy.requests;
  for (let count = 0; count < 100; count++)
    await session.appendEntry(said(await session.createEntryId(), await session.getLeafId()));
  expect(proxy.requests - before).toBe(100);
});

test("past the timeout, the error tells whether the outcome is unknown, and the handle goes on", async () => {
  const proxy = await newProxy(newLocation());
  const session = await (await openStore(proxy.url, { busyTimeoutMs: 300 })).create({ cwd: "/a" });
  proxy.fault = () => "before the answer";
  proxy.afterCut = () => {
    proxy.isDown = true;
  };
  const [first, second] = chain(2);
  await expect(session.appendEntry(first)).rejects.toMatchObject({
    code: "io",
    message: expect.stringContaining("outcome is unknown"),
  });
  await expect(session.appendEntry(second)).rejects.toMatchObject({
    code: "busy",
    message: expect.stringContaining("Nothing was stored"),
  });
  Object.assign(proxy, { isDown: false, fault: () => undefined });
  await session.appendEntry(first);
  await session.appendEntry(second);
  expect(await session.getEntries()).toEqual([first, second]);
});

test("a request that goes silent is made again, and is not stored twice if it arrives after all", async () => {
  const location = newLocation();
  const proxy = await newProxy(location);
  const { journal } = await (await openStore(proxy.url, { busyTimeoutMs: 12_000 })).create({ cwd: "/a" });
  await journal.startRun({ id: "run" });
  await journal.startTurn("run", { id: "turn" });
  // Another handle's turn refuses the repeats, and ends just as the first attempt arrives.
  await sqlAt(location, "UPDATE heads SET turn = 1, turn_ends = now() + interval '1 hour'");
  let writes = 0;
  proxy.fault = (_, request) => (request.includes("advance") && writes++ === 0 ? "held" : undefined);
  const appending = journal.appendEvent("turn", "once");
  await expect.poll(() => writes, { timeout: 60_000, interval: 1 }).toBeGreaterThan(2);
  await sqlAt(location, "UPDATE heads SET turn = NULL");
  await proxy.release();
  expect([await appending, await journal.countEvents()]).toEqual([1, 1]);
});

const STOPS = process.env.STRESS === "full" ? 50 : 5;

test(`across ${STOPS} immediate stops of the server, every write succeeds and is there once`, async () => {
  const cluster = await (await ownCluster()).start();
  const store = await openStore(cluster.url, { busyTimeoutMs: 120_000, leaseMs: 120_000 });
  let isDone = false;
  async function write(id) {
    const session = await store.create({ cwd: "/a", id });
    await session.journal.startRun({ id: "run" });
    await session.journal.startTurn("run", { id: "turn" });
    let count = 0;
    for (; !isDone; count++) {
      await session.appendEntries(chain(1, undefined, count), { expectedSeq: count });
      expect(await session.journal.appendEvent("turn", count)).toBe(count + 1);
    }
    return { session, count };
  }
  const writing = Promise.all(["a", "b", "c", "d"].map(write));
  writing.catch(() => {});
  for (let stop = 0; stop < STOPS; stop++) {
    await sleep(400 + 13 * stop);
    await cluster.stop();
    await cluster.start();
  }
  isDone = true;
  for (const { session, count } of await writing) {
    expect(count).toBeGreaterThan(0);
    expect(await session.getEntries()).toEqual(chain(count));
    expect(await session.journal.countEvents()).toBe(count);
  }
  expect(await store.check()).toMatchObject({ ok: true });
});
