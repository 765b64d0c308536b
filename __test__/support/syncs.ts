// What a process syncs, as strace sees it.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { can } from "./processes.js";
import { scratch } from "./scratch.js";

export const canTrace = can("strace", "true");

/** A command to run another under, and afterwards that one's calls, each on a line that starts with its thread. */
export function tracer() {
  const file = join(scratch(), "trace");
  return {
    wrapper: ["strace", "-fy", "-e", "trace=fsync,fdatasync,write,pwrite64", "-o", file],
    calls: () => readFileSync(file, "utf8"),
  };
}

/** How often the log of the database with this name is synced. */
export function logSyncs(calls, name) {
  return calls.split("\n").filter((line) => /sync\(/.test(line) && line.includes(`/${name}-wal>`)).length;
}
