// Ours beside the peers, through each one's public API.

import { writeFileSync } from "node:fs";
import { SqliteSessionRepo } from "pi-session-sqlite";
import { drawChart, type Series } from "./chart.js";
import {
  againstTarget,
  bytesIn,
  figure,
  heading,
  interleave,
  median,
  newFolder,
  probeMemory,
  repeat,
  row,
  spread,
  time,
  timeEach,
  verdict,
} from "./measure.js";
import { loadPeers } from "./peers/index.js";
import {
  append,
  type Durability,
  fill,
  type Handle,
  harnessPeers,
  type Peer,
  type Repo,
} from "./peers/peer.js";

interface Stored {
  peer: Peer;
  folder: string;
  reference: unknown;
}

/** How many times as fast ours is to be as the JSONL store, and as the faster hand-written one. */
interface Targets {
  jsonl?: number;
  handWritten?: number;
}

type Report = (work: string, samples: number[][], targets: Targets, unit?: string) => void;

function begin(title: string, peers: Peer[]): Report {
  heading(title, "Work", ...peers.map(({ name }) => name), "Against JSONL", "Against hand-written");
  return (work, samples, targets, unit = "ms") => {
    const [ours, jsonl] = [median(samples[0]), median(samples[1])];
    const handWritten = Math.min(...samples.filter((_, index) => peers[index]?.isHandWritten).map(median));
    row(
      work,
      ...samples.map((peer) => spread(peer, unit)),
      Number.isFinite(jsonl) ? againstTarget(jsonl / ours, targets.jsonl) : "–",
      Number.isFinite(handWritten) ? againstTarget(handWritten / ours, targets.handWritten) : "–",
    );
  };
}

async function inRepo<T>(peer: Peer, folder: string, work: (repo: Repo) => Promise<T>): Promise<T> {
  const repo = peer.repo(folder, "process");
  return work(repo).finally(() => repo.close());
}

async function store(peers: Peer[], entries: number): Promise<Stored[]> {
  const stored: Stored[] = [];
  for (const peer of peers) {
    const folder = newFolder();
    await inRepo(peer, folder, async (repo) => {
      const session = await repo.create();
      await fill(session, 0, entries);
      stored.push({ peer, folder, reference: session.reference });
    });
  }
  return stored;
}

/** Times making a repo, opening the session and `work`, but not closing. */
async function fromClosed(
  { peer, folder, reference }: Stored,
  work: (session: Handle) => Promise<unknown>,
): Promise<number> {
  const start = performance.now();
  return inRepo(peer, folder, async (repo) => {
    await work(await repo.open(reference));
    return performance.now() - start;
  });
}

const resume = (stored: Stored): Promise<number> => fromClosed(stored, (session) => session.buildContext());

export async function everyday(): Promise<void> {
  const peers = await loadPeers();
  /** A store that cannot sync as the others do is left out. */
  const inNewSession =
    (durability: Durability, work: (session: Handle) => Promise<void>) => async (peer: Peer) => {
      if (peer.syncs === (durability === "process" ? "always" : "never")) return Number.NaN;
      const repo = peer.repo(newFolder(), durability);
      const session = await repo.create();
      return time(() => work(session)).finally(() => repo.close());
    };
  const appends = (session: Handle): Promise<void> => fill(session, 0, 2000);
  async function turns(session: Handle): Promise<void> {
    for (let turn = 0; turn < 200; turn++) {
      await session.buildContext();
      await append(session, 2 * turn);
      await append(session, 2 * turn + 1);
      await session.buildContext();
    }
  }
  const report = begin("Everyday work", peers);
  report(
    "2,000 `appendMessage` calls, each synced (the default)",
    await interleave(peers, 7, inNewSession(undefined, appends)),
    {},
  );
  report(
    '2,000 `appendMessage` calls, `"process"`',
    await interleave(peers, 21, inNewSession("process", appends)),
    { jsonl: 2, handWritten: 1.2 },
  );
  report(
    "200 turns, each append synced (the default)",
    await interleave(peers, 11, inNewSession(undefined, turns)),
    {},
  );
  report('200 turns, `"process"`', await interleave(peers, 31, inNewSession("process", turns)), {
    jsonl: 1.5,
    handWritten: 1.2,
  });

  const open = (await store(peers, 100)).map(({ peer, folder, reference }) => ({
    repo: peer.repo(folder, "process"),
    reference,
  }));
  const reopen = await interleave(open, 101, async ({ repo, reference }) => {
    const start = performance.now();
    const session = await repo.open(reference);
    await session.buildContext();
    const elapsed = performance.now() - start;
    await session.release?.();
    return elapsed;
  });
  report("Open and `buildContext`, 100 entries, repo open", reopen, { jsonl: 1, handWritten: 1 });

  for (const { repo } of open)
    for (let count = 1; count < 2000; count++) await (await repo.create()).release?.();
  report("`list()` of 2,000 sessions", await interleave(open, 15, ({ repo }) => time(() => repo.list())), {
    jsonl: 30,
  });
  for (const { repo } of open) await repo.close();
}

export async function large(): Promise<void> {
  const peers = await loadPeers();
  const stored = await store(peers, 100_000);
  const [ours, jsonl] = stored as [Stored, Stored];
  const lean = stored.filter((one) => one !== jsonl);
  /** The JSONL store goes apart, or the garbage of its 100,000 entries would be collected on others' time. */
  async function apart(rounds: number, sample: (one: Stored) => Promise<number>): Promise<number[][]> {
    const [first = [], ...rest] = await interleave(lean, rounds, sample);
    return [first, ...(await interleave([jsonl], 5, sample)), ...rest];
  }
  const resumes = await apart(31, resume);
  const report = begin("A session of 100,000 entries", peers);
  report("Open and `buildContext`, new repo", resumes, { jsonl: 200, handWritten: 1 });
  report(
    "`getEntries()`, from closed",
    await interleave(stored, 3, (one) => fromClosed(one, (session) => session.getEntries())),
    { jsonl: 1 },
  );
  const stats = ({ peer, folder, reference }: Stored): Promise<number> =>
    inRepo(peer, folder, async (repo) => {
      const session = await repo.open(reference);
      return median(await timeEach(51, () => session.getStats()));
    });
  report("`getSessionStats`", await interleave(stored, 3, stats), { jsonl: 100 });
  const memory = ({ peer, folder, reference }: Stored): number =>
    harnessPeers.includes(peer)
      ? (probeMemory("resume", folder, peer.name, JSON.stringify(reference))[0] ?? 0)
      : Number.NaN;
  report(
    "Added memory after resuming",
    await interleave(stored, 3, async (one) => memory(one)),
    { jsonl: 20 },
    "MB",
  );
  const sizes = stored.map(({ folder }) => bytesIn(folder));
  row("On disk as appended (the text repeats)", ...sizes.map((size) => `${figure(size / 1e6)} MB`), "", "");
  const fork = ({ peer, folder, reference }: Stored): Promise<number> =>
    inRepo(peer, folder, async (repo) => (repo.fork ? time(() => repo.fork?.(reference)) : Number.NaN));
  report("Fork all of it (one run)", await interleave(stored, 1, fork), { jsonl: 50 });

  heading("Further targets", "Measure", "Result", "Target");
  const growth = bytesIn(ours.folder) / (sizes[0] ?? 0) - 1;
  row("Growth of the file by that fork", `${figure(growth * 100)}%`, verdict("under 10%", growth < 0.1));
  const repo = new SqliteSessionRepo({ sessionsRoot: ours.folder });
  const storage = (await repo.open(ours.reference as Parameters<typeof repo.open>[0])).getStorage();
  const lines = (await storage.getPathToRootOrCompaction(await storage.getLeafId())).map((entry) =>
    JSON.stringify(entry),
  );
  const parsing = await repeat(31, () => lines.map((line) => JSON.parse(line)));
  const overhead = median(resumes[0]) / median(parsing);
  row(
    "That resume against `JSON.parse` of its live path",
    `${figure(overhead)}× ${spread(parsing)}`,
    verdict("within 3×", overhead <= 3),
  );
  await repo.close();
  await drawResumeChart(peers, resumes);
}

async function drawResumeChart(peers: Peer[], at100k: number[][]): Promise<void> {
  const series: Series[] = peers.map(({ name }) => ({ name, points: [] }));
  const plot = (entries: number, samples: number[][]): void => {
    for (const [index, times] of samples.entries()) series[index]?.points.push([entries, median(times)]);
  };
  for (const entries of [100, 1200, 10_000])
    plot(entries, await interleave(await store(peers, entries), 11, resume));
  plot(100_000, at100k);
  plot(1_000_000, await interleave(await store(peers.slice(0, 1), 1_000_000), 11, resume));
  writeFileSync(new URL("../docs/resume.svg", import.meta.url), drawChart(series));
}
