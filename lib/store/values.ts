import type * as native from "../native/generated.js";
import type { SessionMetadata, SessionStats, UsageRow } from "./types.js";

/** With every key present, as the JSONL store has them. */
export function toMetadata({
  id,
  createdAt,
  cwd,
  path,
  parentSessionPath,
  metadata,
}: native.Metadata): SessionMetadata {
  return { id, createdAt, cwd, path, parentSessionPath, metadata };
}

/** A sum that JSON cannot hold, such as Infinity, arrives as a string. */
export function toStats<T extends native.Stats>(stats: T): T & SessionStats {
  return {
    ...stats,
    cachedTokens: Number(stats.cachedTokens),
    uncachedTokens: Number(stats.uncachedTokens),
    totalTokens: Number(stats.totalTokens),
    costTotal: Number(stats.costTotal),
  };
}

export function toUsageRow(row: native.UsageRow): UsageRow {
  return {
    ...toStats(row),
    input: Number(row.input),
    output: Number(row.output),
    cacheRead: Number(row.cacheRead),
    cacheWrite: Number(row.cacheWrite),
  };
}
