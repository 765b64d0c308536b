// Import, export, search and reports on large amounts, and how the event loop fares meanwhile.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { JsonlSessionStorage } from "@earendil-works/pi-agent-core";
import { NodeExecutionEnv } from "@earendil-works/pi-agent-core/node";
import { SessionStore } from "pi-session-sqlite/store";
import { writeSessionFile } from "./data.js";
import {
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
  verdict,
} from "./measure.js";
import { fill, harnessPeers } from "./peers/peer.js";

const RARE_WORD = "zanzibarite";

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

export async function search(): Promise<void> {
  const [source, folder] = [newFolder(), newFolder()];
  for (let index = 0; index < 280; index++) {
    writeSessionFile(
      `${source}/${index}.jsonl`,
      `session-${index}`,
      2000,
      Date.UTC(2026, 0, 1 + index),
      index % 100 === 0 ? RARE_WORD : undefined,
    );
  }
  const store = await SessionStore.open(`${folder}/sessions.db`);
  await store.importJsonl(source);
  const { bytesAfter: unindexed } = await store.optimize();
  const indexing = await time(() => store.search(RARE_WORD));
  const share = ((await store.optimize()).bytesAfter - unindexed) / bytesIn(source);
  const tallying = await time(() => store.usage());
  if ((await store.search(RARE_WORD)).length !== 3) throw new Error("The search is wrong");

  function sumByParsing(): number {
    const lines = (name: string): string[] => readFileSync(`${source}/${name}`, "utf8").trimEnd().split("\n");
    return readdirSync(source).reduce(
      (all, name) =>
        lines(name).reduce((sum, line) => sum + (JSON.parse(line).message?.usage?.cost.total ?? 0), all),
      0,
    );
  }
  async function compare(
    work: string,
    ours: () => unknown,
    other: string,
    theirs: () => unknown,
    target: number,
  ): Promise<void> {
    const [fast, slow] = await interleave([ours, theirs], 5, time);
    const ratio = median(slow) / median(fast);
    row(
      work,
      spread(fast),
      `${other}: ${spread(slow)}`,
      verdict(`${figure(ratio)}×, target ${target}×`, ratio >= target),
    );
  }
  heading(
    `Search and usage on ${figure(bytesIn(source) / 1e6)} MB in 280 sessions`,
    "Work",
    "Result",
    "Over the JSONL",
    "Target",
  );
  await compare(
    "A rare word",
    () => store.search(RARE_WORD),
    "`grep -rF`",
    () => execFileSync("grep", ["-rF", RARE_WORD, source]),
    20,
  );
  await compare("`usage` by day", () => store.usage({ by: "day" }), "parsing", sumByParsing, 100);
  row("A word in most entries", spread(await repeat(5, () => store.search("the"))), "", "");
  row("Size of the index", `${figure(share * 100)}% of the JSONL`, "", verdict("under 25%", share < 0.25));
  row(
    "The first search, and the first report (one run)",
    `${figure(indexing / 1000)} s, ${figure(tallying / 1000)} s`,
    "",
    "",
  );
  await store.delete("session-1");
  row(
    "`optimize()` after a delete (one run)",
    `${figure((await time(() => store.optimize())) / 1000)} s`,
    "",
    "",
  );
  await store.close();
}

export async function loop(): Promise<void> {
  const [file, folder] = [sessionFile(100_000), newFolder()];
  const store = await SessionStore.open(`${folder}/sessions.db`);
  const repo = harnessPeers[0].repo(folder);
  const works: Record<string, () => Promise<unknown>> = {
    "20,000 appends, with their checkpoints and packing": async () => fill(await repo.create(), 0, 20_000),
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
