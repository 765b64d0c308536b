import { hasCode, StoreError } from "../support/errors.js";
import { type Readable, Tail } from "./tail.js";
import type { EntryBase } from "./types.js";

const PAGE = 256;

export interface Watched<E> extends Readable<E> {
  getEntryCount(): Promise<number>;
}

export async function* watch<E extends EntryBase>(
  session: Watched<E>,
  start: Promise<number>,
  change: (count: number) => Promise<void>,
  signal: AbortSignal | undefined,
): AsyncGenerator<E, void, undefined> {
  const tail = new Tail(session, await start);
  try {
    for (let seen = 0; !signal?.aborted; ) {
      const count = await session.getEntryCount();
      const entries = count < seen ? undefined : count > tail.count ? await tail.next(PAGE) : [];
      if (!entries) {
        const message = `The store has lost entries of this session, as after a failover or a restore. Read it again, and then watch anew`;
        throw new StoreError("conflict", message);
      }
      seen = count;
      if (entries.length === 0) await change(count);
      for (const entry of entries) {
        if (signal?.aborted) return;
        yield entry;
      }
    }
  } catch (error) {
    if (!signal?.aborted && !hasCode(error, "closed", "not_found")) throw error;
  }
}
