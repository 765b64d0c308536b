// Agents of many users, whose handles stay open while one server after another takes over.

import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { query } from "../../../scripts/postgres/servers.js";
import { call, createHost, HOSTS, messagesOf, shopTools, wordsOf } from "../../support/agents.js";
import { openStore } from "../../support/scratch.js";
import { ownCluster, ownStandby, promote } from "../../support/servers.js";

const FAILOVERS = process.env.STRESS === "full" ? 50 : 4;
const USERS = 8;
const CONNECTIONS = 4;
/** What a call may fail with, apart from the error of a failed run. */
const EXPECTED = ["conflict", "not_found", "busy", "io"];

const plans = fc.sample(
  fc.record({ beforeMs: fc.nat(300), behindMs: fc.integer({ min: 100, max: 700 }), newChats: fc.nat(60) }),
  { seed: 26, numRuns: FAILOVERS },
);

test(`through ${FAILOVERS} failovers no text crosses, nothing that the server kept is missing, and all resume`, async () => {
  let primary = await (await ownCluster(["fsync = off", "wal_retrieve_retry_interval = 100"])).start();
  let standby = await ownStandby(primary);
  const url = `postgres://test@127.0.0.1:${primary.port},127.0.0.1:${standby.port}/postgres?application_name=fleet`;
  const store = await openStore(url, { maxConnections: CONNECTIONS, leaseMs: 2000 });
  /** Each prompt starts with its chat's id, and so does the order that the model makes of it. */
  const [acknowledged, strays, errors, chats] = [[], [], [], new Map()];
  const noteStrays = (id, words) =>
    strays.push(...words.filter((word) => word.includes("/") && !word.includes(`${id}/`)));
  let [isDone, prompts, mostBackends] = [false, 0, 0];

  async function attach(user, id) {
    const session = await store.scope({ user }).openOrCreate({ cwd: "/", id });
    function script(request) {
      noteStrays(id, wordsOf(request));
      const { role, content } = request.at(-1);
      return role === "user" ? [call("pay", "call", { order: content[0].text })] : "Done";
    }
    const { agent, guard } = await createHost(HOSTS[user % HOSTS.length], session, {
      script,
      tools: shopTools(() => {}),
    });
    await guard();
    agent.subscribe(({ type, message }) => {
      if (type === "message_end" && message.role === "user") acknowledged.push(message.content[0].text);
    });
    return agent;
  }

  async function chat(user, id) {
    try {
      if (!chats.has(id)) chats.set(id, await attach(user, id));
      await chats.get(id).prompt(`${id}/${prompts++}`);
    } catch (error) {
      const { code } =
        [error, ...(error.cause?.errors ?? []), error.cause]
          .map((one) => one?.cause ?? one)
          .findLast((one) => one?.code) ?? {};
      errors.push(code ?? error);
      if (code === "not_found") chats.delete(id);
    }
  }

  const users = Array.from({ length: USERS }, async (_, user) => {
    // Each goes round among its last three chats, and starts another now and then.
    for (let step = 0; !isDone; step++)
      await chat(user, `<${user}.${Math.max(0, (step >> 3) - (step % 3))}>`);
  });
  const counting = (async () => {
    for (; !isDone; await sleep(50)) {
      const backends = await query(
        primary.url,
        "SELECT FROM pg_stat_activity WHERE application_name = 'fleet'",
      ).catch(() => []);
      mostBackends = Math.max(mostBackends, backends.length);
    }
  })();

  const waitFor = (server, condition) =>
    expect
      .poll(() => query(server.url, `SELECT WHERE ${condition}`), { timeout: 60_000, interval: 10 })
      .toHaveLength(1);
  async function requireStandby(names) {
    await query(primary.url, `ALTER SYSTEM SET synchronous_standby_names = '${names}'`);
    await query(primary.url, "SELECT pg_reload_conf()");
  }
  /** The prompts that the server was free to lose. */
  const atRisk = new Set();
  for (const [round, { beforeMs, behindMs, newChats }] of plans.entries()) {
    const isSynchronous = round % 2 === 1;
    await standby.start();
    if (isSynchronous) await requireStandby("*");
    await waitFor(
      primary,
      `EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = '${isSynchronous ? "sync" : "async"}')`,
    );
    await sleep(beforeMs);
    const safe = acknowledged.length;
    const [{ lsn }] = await query(primary.url, "SELECT pg_current_wal_flush_lsn() AS lsn");
    await waitFor(standby, `pg_last_wal_replay_lsn() >= '${lsn}'`);
    await standby.stop();
    const creating = Array.from({ length: newChats }, () =>
      store.create({ cwd: "/" }).catch(({ code }) => errors.push(code)),
    );
    await sleep(behindMs);
    await primary.stop();
    await standby.start();
    if (!isSynchronous) for (const text of acknowledged.slice(safe)) atRisk.add(text);
    for (const { data } of await query(
      standby.url,
      "SELECT data FROM pi_sessions.entries WHERE data LIKE '%\"user\"%'",
    ))
      atRisk.delete(JSON.parse(data).message.content[0].text);
    await promote(standby);
    const former = primary;
    primary = standby;
    await former.remove();
    await Promise.all(creating);
    if (round < FAILOVERS - 1) standby = await ownStandby(primary, former.port);
  }
  await sleep(500);
  isDone = true;
  await Promise.all([...users, counting]);

  const kept = new Set();
  for (const { id, metadata } of (await store.list()).filter(({ metadata }) => metadata)) {
    await (await attach(metadata.user, id)).prompt(`${id}/last`);
    const words = wordsOf(await messagesOf(await store.session(id)));
    expect(words.slice(-4)).toEqual([`${id}/last`, "calls", `pay ${id}/last`, "Done"]);
    noteStrays(id, words);
    for (const word of words.filter((word) => word.startsWith(id)))
      expect(kept.size).toBeLessThan(kept.add(word).size);
  }
  const missing = acknowledged.filter((text) => !kept.has(text));
  console.log(
    `${acknowledged.length} prompts, ${missing.length} lost by the server, ${errors.length} errors, ${mostBackends} backends`,
  );
  expect(strays).toEqual([]);
  expect(missing.filter((text) => !atRisk.has(text))).toEqual([]);
  expect(missing.length).toBeGreaterThan(0);
  expect(errors.filter((code) => !EXPECTED.includes(code))).toEqual([]);
  expect(mostBackends).toBeLessThanOrEqual(CONNECTIONS + 1);
  expect(await store.check()).toMatchObject({ ok: true, problems: [] });
});
