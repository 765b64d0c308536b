// What a new process pays.

import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { againstTarget, heading, interleave, median, newFolder, row, spread, time } from "./measure.js";
import { fill, harnessPeers } from "./peers/peer.js";

const root = fileURLToPath(new URL("..", import.meta.url));

/** Prints how long it took. The harness, and with it the JSONL store, is loaded before the clock starts. */
const LOAD_AND_OPEN = `
  import { JsonlSessionRepo } from "@earendil-works/pi-agent-core";
  import { NodeExecutionEnv } from "@earendil-works/pi-agent-core/node";
  const { isOurs, sessionsRoot, reference } = JSON.parse(process.argv[1]);
  const fs = new NodeExecutionEnv({ cwd: "." });
  const start = performance.now();
  const Repo = isOurs ? (await import("pi-session-sqlite")).SqliteSessionRepo : JsonlSessionRepo;
  await (await new Repo({ fs, sessionsRoot }).open(reference)).buildContext();
  const elapsed = performance.now() - start;
  console.log(elapsed);`;

function node(args: string[]): string {
  return execFileSync(process.execPath, args, { cwd: root, encoding: "utf8" });
}

function report(work: string, against: string, [ours, other]: number[][], target: number): void {
  row(
    work,
    spread(ours),
    `${against}: ${spread(other)}`,
    againstTarget(median(other) / median(ours), target),
  );
}

export async function startup(): Promise<void> {
  const stored = [];
  for (const peer of harnessPeers) {
    const sessionsRoot = newFolder();
    const repo = peer.repo(sessionsRoot, "process");
    const session = await repo.create();
    await fill(session, 0, 100);
    await repo.close();
    stored.push({ isOurs: peer === harnessPeers[0], sessionsRoot, reference: session.reference });
  }
  heading("In a new process", "Work", "Result", "Against", "Speed");
  const opens = await interleave(stored, 21, async (one) =>
    Number(node(["--input-type=module", "-e", LOAD_AND_OPEN, JSON.stringify(one)])),
  );
  report("Load the package and open 100 entries", "The JSONL store, already loaded", opens, 0.4);
  const list = ["dist/cli.js", "list", "--db", `${stored[0]?.sessionsRoot}/sessions.db`];
  const starts = await interleave([list, ["-e", ""]], 31, (args) => time(() => node(args)));
  report("`pi-sessions list`", "An empty Node's start", starts, 0.6);
}
