import type { SessionMetadata, SessionStats } from "./types.js";

/** With every key present, as the JSONL store has them. */
export function toMetadata({
  id,
  createdAt,
  cwd,
  path,
  parentSessionPath,
  metadata,
}: SessionMetadata): SessionMetadata {
  return { id, createdAt, cwd, path, parentSessionPath, metadata };
}

/** A sum that JSON cannot hold, such as Infinity, arrives as a string. */
export function toStats<T extends SessionStats>(stats: T): T {
  return {
    ...stats,
    cachedTokens: Number(stats.cachedTokens),
    uncachedTokens: Number(stats.uncachedTokens),
    totalTokens: Number(stats.totalTokens),
    costTotal: Number(stats.costTotal),
  };
}
