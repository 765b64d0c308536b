import type { EntryBase } from "./types.js";

export interface Readable<E> {
  getEntries(cursor: { afterEntrySeq: number; limit?: number }): Promise<E[]>;
}

/** Reads a session's entries in append order, each once, and notices if the store loses some that it has read. */
export class Tail<E extends EntryBase> {
  #count: number;
  #lastId: string | undefined;
  readonly #session: Readable<E>;

  constructor(session: Readable<E>, count = 0) {
    this.#session = session;
    this.#count = count;
  }

  get count(): number {
    return this.#count;
  }

  /** Undefined after a loss. */
  async next(limit?: number): Promise<E[] | undefined> {
    const known = this.#lastId === undefined ? 0 : 1;
    const entries = await this.#session.getEntries({
      afterEntrySeq: this.#count - known,
      limit: limit && limit + known,
    });
    if (known && entries.shift()?.id !== this.#lastId) return undefined;
    this.#count += entries.length;
    this.#lastId = entries.at(-1)?.id ?? this.#lastId;
    return entries;
  }
}
