import { hasCode } from "../support/errors.js";

const PAGE = 256;

export interface Watched<E> {
  getEntryCount(): Promise<number>;
  getEntries(cursor: { afterEntrySeq: number; limit: number }): Promise<E[]>;
}

export async function* follow<E>(
  session: Watched<E>,
  start: Promise<number>,
  growth: (count: number) => Promise<void>,
  signal: AbortSignal | undefined,
): AsyncGenerator<E, void, undefined> {
  let seq = await start;
  try {
    while (!signal?.aborted) {
      if ((await session.getEntryCount()) <= seq) {
        await growth(seq);
        continue;
      }
      for (const entry of await session.getEntries({ afterEntrySeq: seq, limit: PAGE })) {
        if (signal?.aborted) return;
        seq++;
        yield entry;
      }
    }
  } catch (error) {
    if (!signal?.aborted && !hasCode(error, "closed", "not_found")) throw error;
  }
}
