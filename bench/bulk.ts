// Import and export of large amounts, and how the event loop fares meanwhile.

import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { JsonlSessionStorage } from "@earendil-works/pi-agent-core";
import { NodeExecutionEnv } from "@earendil-works/pi-agent-core/node";
import { SessionStore } from "pi-session-sqlite/store";
import { writeSessionFile } from "./data.js";
import {
  figure,
  heading,
  interleave,
  median,
  newFolder,
  probeMemory,
  row,
  spread,
  time,
  verdict,
} from "./measure.js";
import { fill, harnessPeers } from "./peers/peer.js";

function sessionFile(entries: number): string {
  const file = `${newFolder()}/large.jsonl`;
  writeSessionFile(file, "large", entries);
  return file;
}

function megabytes(file: string): string {
  return `${figure(statSync(file).size / 1e6)} MB`;
}

async function importing(path: string): Promise<void> {
  const store = await SessionStore.open(`${newFolder()}/sessions.db`);
  const { failed } = await store.importJsonl(path);
  await store.close();
  if (failed.length > 0) throw new Error(failed[0]?.message);
}

async function manySessions(): Promise<void> {
  const folders = [1000, 10_000].map((count) => {
    const folder = newFolder();
    for (let index = 0; index < count; index++)
      writeSessionFile(`${folder}/${index}.jsonl`, `session-${index}`, 10, Date.UTC(2026, 0, 1, index));
    return folder;
  });
  const [few = [], many = []] = await interleave(
    folders.map((folder) => () => importing(folder)),
    3,
    time,
  );
  const ratio = median(many) / median(few);
  row(
    "Import 1,000 and 10,000 sessions of 10 entries",
    `${spread(few)} and ${spread(many)}: ${figure(ratio)}×`,
    verdict("at most 12×", ratio <= 12),
  );
}

/** What the command does before it reads the default store. */
async function unchangedFiles(): Promise<void> {
  const folder = newFolder();
  for (let index = 0; index < 2000; index++) {
    const [id, start] = [randomUUID(), Date.UTC(2026, 0, 1, index)];
    const name = `${new Date(start).toISOString().replace(/[:.]/g, "-")}_${id}.jsonl`;
    writeSessionFile(`${folder}/sessions/--home-dev-project-${index % 40}--/${name}`, id, 4, start);
  }
  async function sync(): Promise<number> {
    await using store = await SessionStore.open(`${folder}/sessions.db`, { durability: "process" });
    // The call that the extension and the command make is not in the package's types.
    const internal = store as unknown as { sync(what: { folders: string[] }): Promise<unknown> };
    return await time(() => internal.sync({ folders: [`${folder}/sessions`] }));
  }
  await sync();
  const startNode = (): Promise<number> => time(() => spawnSync(process.execPath, ["-e", ""]));
  const [syncs, starts] = await interleave([sync, startNode], 21, (sample) => sample());
  row(
    "Sync of 2,000 unchanged files, in a store just opened",
    spread(syncs),
    verdict(`under half of an empty Node's start: ${spread(starts)}`, median(syncs) < median(starts) / 2),
  );
}

export async function transfer(): Promise<void> {
  const file = sessionFile(100_000);
  const opening = (): Promise<unknown> => JsonlSessionStorage.open(new NodeExecutionEnv({ cwd: "/" }), file);
  const [imports, opens] = await interleave([() => importing(file), opening], 5, time);
  heading("Moving in and out", "Measure", "Result", "Target");
  row(
    `Import ${megabytes(file)}`,
    spread(imports),
    verdict(`no slower than the JSONL store opens it: ${spread(opens)}`, median(imports) <= median(opens)),
  );
  await manySessions();
  await unchangedFiles();
  const [huge, folder] = [sessionFile(560_000), newFolder()];
  for (const [probe, argument] of Object.entries({ import: huge, export: "large" })) {
    const [added = 0] = probeMemory(probe, folder, argument);
    row(
      `Added memory at the peak, ${probe} of ${megabytes(huge)}`,
      `${figure(added)} MB`,
      verdict("under 200 MB", added < 200),
    );
  }
}

export async function loop(): Promise<void> {
  const [file, folder] = [sessionFile(100_000), newFolder()];
  const store = await SessionStore.open(`${folder}/sessions.db`);
  const repo = harnessPeers[0].repo(folder, "process");
  const works: Record<string, () => Promise<unknown>> = {
    '20,000 appends with `"process"`, with their checkpoints and packing': async () =>
      fill(await repo.create(), 0, 20_000),
    "Import of 100,000 entries": () => store.importJsonl(file),
    "Fork of them": () => store.fork("large", { id: "fork" }),
    "Delete of both": () => store.delete("large").then(() => store.delete("fork")),
  };
  heading("Event loop delay", "During", "99th percentile", "Longest", "Target");
  for (const [name, work] of Object.entries(works)) {
    const delay = monitorEventLoopDelay({ resolution: 1 });
    delay.enable();
    await sleep(5).then(work);
    await sleep(2);
    delay.disable();
    const p99 = delay.percentile(99) / 1e6;
    row(name, `${figure(p99)} ms`, `${figure(delay.max / 1e6)} ms`, verdict("under 10 ms", p99 < 10));
  }
  await Promise.all([repo.close(), store.close()]);
}
