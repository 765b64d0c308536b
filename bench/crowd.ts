// Many sessions of one process at once.

import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type OpenOptions, SessionStore, type StoredSession } from "pi-session-sqlite/store";
import { appendTo } from "./data.js";
import {
  againstTarget,
  figure,
  heading,
  interleave,
  median,
  newFolder,
  quantile,
  row,
  spread,
  time,
  verdict,
} from "./measure.js";

const SESSIONS = 500;

/** One by one, since a burst of calls leaves a few idle threads behind, which would be counted. */
async function createMany(store: SessionStore, count: number): Promise<StoredSession[]> {
  const sessions: StoredSession[] = [];
  while (sessions.length < count) sessions.push(await store.create({ cwd: "/bench" }));
  return sessions;
}

/** Only Linux tells. */
function threads(): number {
  return process.platform === "linux" ? readdirSync("/proc/self/task").length : Number.NaN;
}

async function appends(work: string, total: number, options: OpenOptions, target: number): Promise<void> {
  const latencies: number[] = [];
  let mostThreads = 0;
  async function spreadOver(count: number): Promise<number> {
    await using store = await SessionStore.open(`${newFolder()}/sessions.db`, options);
    const sessions = await createMany(store, count);
    let next = 0;
    async function write(session: StoredSession): Promise<void> {
      while (next < total) {
        const latency = await time(() => appendTo(session, next++));
        if (count > 1) latencies.push(latency);
      }
    }
    const elapsed = await time(() => Promise.all(sessions.map(write)));
    // A thread stays for ten seconds after its last work.
    mostThreads = Math.max(mostThreads, threads());
    return elapsed;
  }
  const [alone, together] = await interleave([1, SESSIONS], 5, spreadOver);
  const ratio = median(alone) / median(together);
  row(
    work,
    spread(alone),
    spread(together),
    `${figure(quantile(latencies, 0.99))} ms`,
    verdict(`${mostThreads}, at most 16`, mostThreads <= 16),
    againstTarget(ratio, target),
  );
}

async function watchers(): Promise<void> {
  const file = `${newFolder()}/sessions.db`;
  await using store = await SessionStore.open(file);
  await using other = await SessionStore.open(file);
  const [sessions, stop] = [await createMany(store, 1000), new AbortController()];
  let delivered = (): void => {};
  const watching = sessions.map(async (session) => {
    for await (const _ of session.watch({ signal: AbortSignal.any([stop.signal]) })) delivered();
  });
  await sleep(1000);
  const before = process.cpuUsage();
  const elapsed = await time(() => sleep(5000));
  const { user, system } = process.cpuUsage(before);
  const share = (user + system) / 10 / elapsed;
  const delays: number[] = [];
  for (const { id } of sessions.slice(0, 51)) {
    await sleep(Math.random() * 40);
    const delivery = new Promise<void>((resolve) => {
      delivered = resolve;
    });
    await appendTo(await other.session(id), 0);
    delays.push(await time(() => delivery));
  }
  stop.abort();
  await Promise.all(watching);
  heading("1,000 idle `watch()` calls", "Share of a core", "Delivery of another handle's entry", "Target");
  row(`${figure(share)}%`, spread(delays), verdict("3%", share <= 3));
}

export async function crowd(): Promise<void> {
  heading(
    "Many sessions at once",
    "Work",
    "On one session",
    `Over ${SESSIONS}`,
    "99th percentile of an append there",
    "Threads of the process",
    "Speed against one",
  );
  await appends("4,000 appends, each synced (the default)", 4000, {}, 4);
  await appends('20,000 appends, `"process"`', 20_000, { durability: "process" }, 1);
  await watchers();
}
