// Memory probes. Each runs in a process of its own and prints its figures, in MB, as JSON.

import { setTimeout as sleep } from "node:timers/promises";
import { SessionStore } from "pi-session-sqlite/store";
import { fill, harnessPeers } from "./peers/peer.js";

const [probe, folder = "", argument = "", reference = "null"] = process.argv.slice(2);

async function settled(): Promise<number> {
  globalThis.gc?.();
  await sleep(200);
  return process.memoryUsage.rss() / 1e6;
}

async function addedAtPeak(work: () => Promise<unknown>): Promise<number> {
  const before = await settled();
  let peak = before;
  const sampler = setInterval(() => {
    peak = Math.max(peak, process.memoryUsage.rss() / 1e6);
  }, 5);
  await work();
  clearInterval(sampler);
  return peak - before;
}

const peer = harnessPeers.find(({ name }) => name === argument) ?? harnessPeers[0];
const figures: number[] = [];
if (probe === "resume") {
  const before = await settled();
  const session = await peer.repo(folder, "process").open(JSON.parse(reference));
  await session.buildContext();
  figures.push((await settled()) - before);
  await session.buildContext();
} else if (probe === "append") {
  const repo = peer.repo(folder, "process");
  const session = await repo.create();
  for (let done = 0; done < 1_000_000; done += 100_000) {
    await fill(session, done, 100_000, true);
    figures.push(await settled());
  }
  await repo.close();
} else if (probe === "search") {
  await using store = await SessionStore.open(`${folder}/sessions.db`);
  const before = await settled();
  figures.push(before + (await addedAtPeak(() => store.search("closing lines"))));
} else {
  const store = await SessionStore.open(`${folder}/sessions.db`);
  figures.push(
    await addedAtPeak(() =>
      probe === "import" ? store.importJsonl(argument) : store.exportJsonl(argument, `${folder}/out.jsonl`),
    ),
  );
  await store.close();
}
console.log(JSON.stringify(figures));
