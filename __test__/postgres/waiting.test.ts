// Nothing is left on the server, and nothing waits for ever.

import { PostgresSessionRepo } from "pi-session-sqlite";
import { SessionStore } from "pi-session-sqlite/store";
import { describe, expect, test } from "vitest";
import { query } from "../../scripts/postgres/servers.js";
import { chain, ids, said, user } from "../support/entries.js";
import { soon } from "../support/runs.js";
import { closing, newLocation, openStore } from "../support/scratch.js";
import { lockTables, ownCluster, ROUTES, schemaOf } from "../support/servers.js";

async function blockedIn(location) {
  const SQL =
    "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%\"' || $1 || '\"%'";
  return (await query(process.env.TEST_POSTGRES, SQL, [schemaOf(location)])).length;
}

const failureOf = (promise) =>
  promise.then(
    () => ({ code: "none", message: "" }),
    (error) => error.cause ?? error,
  );

describe.each(ROUTES)("%s", (_, route) => {
  test("an aborted call leaves no statement behind a lock", async () => {
    const store = await openStore(route(newLocation()), { busyTimeoutMs: 3_600_000 });
    await (await store.create({ cwd: "/", id: "s" })).appendEntries(chain(2));
    const unlock = await lockTables(store.path, "heads");
    for (const call of [
      (signal) => store.search("text", { signal }),
      (signal) => store.usage({ signal }),
      (signal) => store.check({ signal }),
      (signal) => store.redact("text 1", { signal }),
      (signal) => store.delete("s", { signal }),
      (signal) => store.prune({ olderThan: 0, signal }),
    ]) {
      const controller = new AbortController();
      const failure = failureOf(call(controller.signal));
      await soon(() => blockedIn(store.path)).toBe(1);
      controller.abort();
      expect(await failure).toMatchObject({ name: "AbortError" });
      await soon(() => blockedIn(store.path)).toBe(0);
    }
    await unlock();
    expect(await store.search("text")).toHaveLength(2);
  });

  test("a write that times out behind a lock is cancelled, and so is known not to be stored", async () => {
    const store = await openStore(route(newLocation()), { busyTimeoutMs: 100 });
    const session = await store.create({ cwd: "/" });
    const unlock = await lockTables(store.path, "entries");
    await expect(session.appendEntry(said("a", null))).rejects.toMatchObject({ code: "busy" });
    expect(await blockedIn(store.path)).toBe(0);
    await unlock();
    expect(await session.getEntries()).toEqual([]);
  });
});

test("against a frozen server every call ends, and those in a queue do not each wait anew", async () => {
  const cluster = await (await ownCluster(["fsync = off"])).start();
  const options = { busyTimeoutMs: 500, maxConnections: 2 };
  const store = await openStore(cluster.url, options);
  const sessions = await Promise.all(Array.from({ length: 30 }, () => store.create({ cwd: "/" })));
  await Promise.all(sessions.map((session) => session.journal.startRun()));
  const [repo, unconnected] = [0, 1].map(() =>
    closing(new PostgresSessionRepo({ url: cluster.url, ...options })),
  );
  const tree = await repo.create({ cwd: "/" });
  cluster.signal("SIGSTOP");

  const many = (call) => Array.from({ length: 30 }, (_, index) => failureOf(call(index)));
  const queues = [
    many(() => store.search("text")),
    many((index) => sessions[0].appendEntry(said(`${index}`, null))),
    many((index) => sessions[index].getEntries()),
    many(() => repo.list()),
    many(() => tree.appendMessage(user("text"))),
  ];
  const connecting = many(() => unconnected.list());
  await Promise.all([...sessions, store, repo].map((handle) => handle.close()));
  for (const queue of queues) {
    const failures = await Promise.all(queue);
    expect(failures.filter(({ code }) => code !== "busy" && code !== "io")).toEqual([]);
    expect(failures.filter(({ message }) => !message.includes("was not made")).length).toBeLessThanOrEqual(4);
  }
  expect(new Set(await Promise.all(connecting)).size).toBe(1);
});

test("600 calls that wait for a server hold up no other store", async () => {
  const store = await openStore(newLocation(), { busyTimeoutMs: 60_000 });
  await (await store.create({ cwd: "/", id: "s" })).appendEntries(chain(1));
  const sessions = await Promise.all(Array.from({ length: 600 }, () => store.session("s")));
  const unlock = await lockTables(store.path, "entries");
  let ended = 0;
  const reads = sessions.map((session) => session.getEntries().finally(() => ended++));
  await soon(() => blockedIn(store.path)).toBe(10);
  for (const other of [closing(await SessionStore.open(":memory:")), await openStore()])
    await other.create({ cwd: "/" });
  expect(ended).toBe(0);
  await unlock();
  expect(new Set((await Promise.all(reads)).flatMap(ids))).toEqual(new Set(["e0"]));
});
