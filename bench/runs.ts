// Runs that outlive their request: how soon a delta is elsewhere, and what the lists and an idle worker cost.

import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { SessionStore } from "pi-session-sqlite/store";
import { findProgram, newCluster, query } from "../scripts/postgres/servers.js";
import { figure, heading, interleave, median, newFolder, quantile, row, spread, time } from "./measure.js";

const [CHATS, SECONDS, TOKENS_PER_SECOND] = [200, 20, 50];
const SIZES = [1000, 100_000];
/** In each store so many runs are cut off, and so many calls await approval. */
const UNFINISHED = 50;
const IDLE_SECONDS = 20;

interface Engine {
  name: string;
  newLocation(name: string): string;
  open(location: string, isFilling?: boolean): Promise<SessionStore>;
  /** Lets the work of filling a store end. */
  settle(): Promise<unknown>;
}

async function deltas({ name, newLocation, open }: Engine): Promise<void> {
  const location = newLocation("streams");
  await using store = await open(location);
  const [delays, stop] = [[] as number[], new AbortController()];
  const readers: Promise<void>[] = [];
  async function read(events: AsyncIterable<{ type: string; text?: string }>): Promise<void> {
    for await (const { text = "" } of events)
      for (const token of text.split(" ").slice(0, -1)) delays.push(Date.now() - Number.parseInt(token, 36));
  }
  for (let index = 0; index < CHATS; index++)
    readers.push(read((await store.create({ cwd: "/", id: `${index}` })).follow({ signal: stop.signal })));
  const args = [location, CHATS, SECONDS, TOKENS_PER_SECOND].map(String);
  const [status] = await once(fork(new URL("streamer.ts", import.meta.url), args), "exit");
  if (status !== 0) throw new Error("The streaming process failed");
  stop.abort();
  await Promise.all(readers);
  row(name, figure(delays.length), ...[0.5, 0.99, 1].map((fraction) => `${quantile(delays, fraction)} ms`));
}

/** Every session has had a run, so that the journal grows with the store. */
async function fill(store: SessionStore, size: number): Promise<void> {
  let next = 0;
  async function addSessions(): Promise<void> {
    for (let index = next++; index < size; index = next++) {
      await using session = await store.create({ cwd: "/", metadata: { user: index % 100 } });
      const { id } = await session.journal.startRun();
      if (index % (size / UNFINISHED) !== 0) {
        await session.journal.endRun(id, "completed");
        continue;
      }
      const content = [{ type: "toolCall", id: "a", name: "pay", arguments: { order: index } }];
      const entryId = await session.append({ type: "message", message: { role: "assistant", content } });
      await session.journal.askApproval(
        await session.journal.requestTool({ entryId, callId: "a", toolName: "pay" }),
      );
    }
  }
  await Promise.all(Array.from({ length: 8 }, addSessions));
}

async function idleShare(store: SessionStore): Promise<number> {
  for (const { sessionId } of await store.runs()) {
    await using session = await store.session(sessionId);
    await session.cancel();
  }
  await sleep(1000);
  const before = process.cpuUsage();
  await store.resumeRuns(() => {}, { signal: AbortSignal.timeout(IDLE_SECONDS * 1000) });
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1e6 / IDLE_SECONDS;
}

async function lists({ name, newLocation, open, settle }: Engine): Promise<void> {
  const stores: SessionStore[] = [];
  for (const size of SIZES) {
    const location = newLocation(`of_${size}`);
    await using filling = await open(location, true);
    await fill(filling, size);
    stores.push(await open(location));
  }
  await settle();
  const calls: Record<string, (store: SessionStore) => Promise<unknown[]>> = {
    "`runs`": (store) => store.runs(),
    "`approvals`": (store) => store.approvals(),
    "A scope's `runs`": (store) => store.scope({ user: 0 }).runs({ limit: 10 }),
  };
  for (const [work, call] of Object.entries(calls)) {
    const samples = await interleave(stores, 51, (store) => time(() => call(store)));
    row(
      `${work}, ${name}`,
      ...samples.map((some) => spread(some)),
      `${figure(median(samples[1]) / median(samples[0]))}×`,
    );
  }
  const shares: string[] = [];
  for (const store of stores) shares.push(`${figure(100 * (await idleShare(store)))}% of a core`);
  row(`An idle worker, ${name}`, ...shares, "");
  await Promise.all(stores.map((store) => store.close()));
}

export async function runs(): Promise<void> {
  const engines: Engine[] = [
    {
      name: "SQLite",
      newLocation: () => `${newFolder()}/sessions.db`,
      open: (location, isFilling) => SessionStore.open(location, isFilling ? { durability: "process" } : {}),
      settle: async () => {},
    },
  ];
  const cluster = findProgram("initdb") ? await (await newCluster()).start() : undefined;
  if (cluster) {
    engines.push({
      name: "PostgreSQL",
      newLocation: (name) => `${cluster.url}?schema=${name}`,
      open: (location) => SessionStore.connect(location),
      settle: () => query(cluster.url, "VACUUM ANALYZE"),
    });
  } else console.log("\nLeft out: PostgreSQL, since `initdb` is not installed");
  try {
    heading(
      `From the model to a follower in another process, with ${CHATS} chats`,
      "Engine",
      "Tokens",
      "Median",
      "99th percentile",
      "Longest",
    );
    for (const engine of engines) await deltas(engine);
    heading(
      `With ${UNFINISHED} unfinished runs and approvals`,
      "Work",
      ...SIZES.map((size) => `${size.toLocaleString("en")} sessions`),
      "Ratio",
    );
    for (const engine of engines) await lists(engine);
  } finally {
    await cluster?.remove();
  }
}
