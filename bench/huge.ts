// Memory and time for searching a store that has one very large entry.

import { writeFileSync } from "node:fs";
import { SessionStore } from "pi-session-sqlite/store";
import { hugeSession } from "../__test__/support/huge-entries.js";
import { figure, heading, newFolder, probeMemory, repeat, row, spread, verdict } from "./measure.js";

const CASES = [
  { shape: "distinct words", bytes: 21e6, target: 700 },
  { shape: "distinct words", bytes: 128 << 20 },
  { shape: "identifiers", bytes: 128 << 20 },
  { shape: "hashes", bytes: 128 << 20 },
  { shape: "Chinese", bytes: 128 << 20 },
];

export async function huge(): Promise<void> {
  heading(
    "One very large entry",
    "Entry",
    "The process's peak in the first search",
    "A later search that misses",
    "Target",
  );
  for (const { shape, bytes, target } of CASES) {
    const folder = newFolder();
    writeFileSync(`${folder}/huge.jsonl`, hugeSession(shape, bytes));
    await using store = await SessionStore.open(`${folder}/sessions.db`);
    await store.importJsonl(`${folder}/huge.jsonl`);
    const [peak = 0] = probeMemory("search", folder);
    row(
      `${figure(bytes / 1e6)} MB of ${shape}`,
      `${figure(peak)} MB`,
      spread(await repeat(3, () => store.search("connection refused"))),
      target ? verdict(`under ${target} MB`, peak < target) : "",
    );
  }
}
