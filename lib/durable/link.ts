import { type Call, sessionCall } from "../native/calls.js";
import type { Item, ItemQuery } from "../native/generated.js";
import type { StoredSession } from "../store/stored-session.js";
import { pause } from "../support/abort.js";
import { hasCode } from "../support/errors.js";
import type { Part } from "./entries.js";

/** Any error ends the Harness, so a store that is busy or out of reach gets this long to come back. */
const PATIENCE_MS = 300_000;
const MAX_PAUSE_MS = 1000;
/** So many entries or items are tried on JavaScript's thread. */
const FEW = 16;

export interface Range {
  first?: number;
  last?: number;
  isDescending?: boolean;
  limit?: number;
}

/** Reads a storage's items and entries, and outlasts the store's passing failures. */
export class Link {
  protected readonly session: StoredSession;
  readonly #impatience = new AbortController();

  constructor(session: StoredSession) {
    this.session = session;
  }

  /** Those of these items that there are. */
  async at(keys: [bucket: string, number: number][]): Promise<Item[]> {
    const possible = keys.filter(([, number]) => Number.isSafeInteger(number));
    return possible.length === 0 ? [] : this.#items({ at: { keys: possible } }, possible.length <= FEW);
  }

  async get<Value>(bucket: string, number: number): Promise<Value | undefined> {
    return (await this.at([[bucket, number]]))[0]?.value as Value | undefined;
  }

  async within(
    bucket: string,
    { first = -Infinity, last = Infinity, isDescending = false, limit = Infinity }: Range,
  ): Promise<Item[]> {
    const range = {
      bucket,
      first: Math.max(Math.ceil(first), -(2 ** 53)),
      last: Math.min(Math.floor(last), 2 ** 53),
    };
    if (!(range.first <= range.last)) return [];
    return this.#items({ within: { range, isDescending, limit: Math.min(limit, 2 ** 31) } }, true);
  }

  async entriesAt(places: number[]): Promise<Map<number, Part>> {
    const falling = places.toSorted((left, right) => right - left);
    const entries = await this.read(sessionCall("entriesAt", { places: falling }), places.length <= FEW);
    return new Map(entries.map((entry, index) => [falling[index] as number, entry]));
  }

  /** From now on a failure is not waited out. */
  loseHope(): void {
    this.#impatience.abort();
  }

  close(): Promise<void> {
    return this.session.close();
  }

  protected read<Answer>(call: Call<"session", Answer>, isSmall: boolean): Promise<Answer> {
    const { channel } = this.session;
    return this.patiently(() => (isSmall ? channel.callSmall(call) : channel.call(call)));
  }

  /** `attempt` has to be safe to repeat. */
  protected async patiently<T>(attempt: () => Promise<T>): Promise<T> {
    const [deadline, { signal }] = [performance.now() + PATIENCE_MS, this.#impatience];
    for (let ms = 10; ; ms = Math.min(ms * 2, MAX_PAUSE_MS)) {
      try {
        return await attempt();
      } catch (error) {
        const mayPass =
          hasCode(error, "busy") || (hasCode(error, "io") && !this.session.channel.store.isLocal);
        if (!mayPass || signal.aborted || performance.now() > deadline) throw error;
      }
      await pause(ms, signal);
    }
  }

  async #items(query: ItemQuery, isSmall: boolean): Promise<Item[]> {
    const [, ...items] = await this.read(sessionCall("items", { query }), isSmall);
    return items;
  }
}
