// Work grows no faster than the job. These count statements and rows, and the benchmark has the times.

import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { createHost, messagesOf, wordsOf } from "../support/agents.js";
import { chain } from "../support/entries.js";
import { newProxy } from "../support/proxy.js";
import { newLocation, openStore } from "../support/scratch.js";
import { sqlAt } from "../support/servers.js";

test("of many prompts that wait for one chat only the first polls, and all are served in order", async () => {
  const location = newLocation();
  const [holder, proxy] = [
    await (await openStore(location)).create({ cwd: "/", id: "s" }),
    await newProxy(location),
  ];
  const store = await openStore(proxy.url);
  const names = Array.from({ length: 20 }, (_, index) => `${index}`);
  const hosts = [];
  for (const _ of names) {
    hosts.push(await createHost("Agent 1.10", await store.session("s")));
    await hosts.at(-1).guard();
  }
  await holder.journal.startRun({ id: "run" });
  const prompts = Promise.all(hosts.map(({ agent }, index) => agent.prompt(names[index])));
  await expect.poll(() => sqlAt(location, "SELECT FROM waiters"), { timeout: 60_000 }).toHaveLength(20);
  const [polls, start] = [new Set(), proxy.requests];
  proxy.fault = (_, request) => void (request.includes("waiters") && polls.add(request));
  while (proxy.requests < start + 200) await sleep(10);
  expect(polls.size).toBe(1);
  await holder.journal.endRun("run", "completed");
  await prompts;
  await holder.refresh();
  expect(wordsOf(await messagesOf(holder))).toEqual(names.flatMap((name) => [name, "Done"]));
});

test("one user's search reads no document of another's", async () => {
  const location = newLocation();
  const measured = `${location}&application_name=measured`;
  const writer = await openStore(measured);
  for (let number = 0; number < 20; number++)
    await (await writer.create({ cwd: "/", metadata: { user: "ada" } })).appendEntries(
      chain(2, () => "teapot"),
    );
  const others = await writer.create({ cwd: "/", metadata: { user: "bob" } });
  await others.appendEntries(chain(5000, (index) => `${index % 5 ? "" : "teapot"} w${index}`));
  await writer.search("teapot");
  await writer.close();
  await sqlAt(location, "VACUUM ANALYZE documents");

  /** A backend reports what it has read when it ends. */
  async function rowsRead() {
    await expect
      .poll(() => sqlAt(location, "SELECT FROM pg_stat_activity WHERE application_name = 'measured'"), {
        timeout: 30_000,
      })
      .toEqual([]);
    const SQL =
      "SELECT seq_tup_read + idx_tup_fetch AS n FROM pg_stat_user_tables WHERE relid = 'documents'::regclass";
    return Number((await sqlAt(location, SQL))[0].n);
  }
  const before = await rowsRead();
  const store = await openStore(measured);
  expect(await store.scope({ user: "ada" }).search("teapot", { limit: 100 })).toHaveLength(40);
  await store.close();
  await expect.poll(rowsRead, { timeout: 30_000 }).toBeGreaterThan(before);
  expect((await rowsRead()) - before).toBeLessThan(400);
});

test("a session too large to delete in one statement is cleared away, and so are those after it", async () => {
  const location = newLocation();
  const store = await openStore(location);
  await (await store.create({ cwd: "/", id: "large" })).appendEntries(chain(700));
  await (await store.create({ cwd: "/", id: "small" })).appendEntries(chain(2));
  await sqlAt(
    location,
    `CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
       AS 'BEGIN PERFORM pg_sleep(3600) FROM gone HAVING count(*) > 600; RETURN NULL; END';
     CREATE TRIGGER dawdle AFTER DELETE ON entries REFERENCING OLD TABLE AS gone EXECUTE FUNCTION dawdle()`,
  );
  const hurried = await openStore(`${location}&options=-c%20statement_timeout%3D4000`);
  await hurried.delete("large");
  expect(await sqlAt(location, "SELECT FROM entries")).toHaveLength(2);
  await hurried.delete("small");
  expect(await sqlAt(location, "SELECT FROM entries")).toEqual([]);
});

test("pruning a chain of forks asks who holds each log once, and keeps all its spend", async () => {
  const proxy = await newProxy(newLocation());
  const store = await openStore(proxy.url);
  let session = await store.create({ cwd: "/" });
  for (const entry of chain(40)) {
    await session.appendEntry(entry);
    session = await store.fork(session.id);
  }
  const sizes = [];
  proxy.fault = (_, request) =>
    void (request.includes("UNION ALL SELECT key, id, cwd") && sizes.push(request.length));
  expect(await store.prune({ olderThan: new Date(Date.now() + 3_600_000) })).toHaveLength(41);
  // Each log that a request names adds 12 bytes to each of its two lists.
  expect(sizes.length).toBeGreaterThan(40);
  expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThan(100);
  expect(await store.usage({ by: "cwd" })).toMatchObject([{ messageCount: 40 }]);
});
