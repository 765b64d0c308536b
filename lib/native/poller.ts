import { setTimeout as sleep } from "node:timers/promises";
import { onAbort } from "../support/abort.js";
import { askAside, storeCall } from "./calls.js";
import type { Followed, NativeStore } from "./generated.js";

/** Another process's commit raises no event that every system delivers, so the store is polled. */
const POLL_MS = 25;

/**
 * Asks the store about all of `subjects` at once, and gives for each its news, or undefined if it has none.
 * `isThorough` is for what can change without a write.
 */
type Look<Subject, News> = (subjects: Subject[], isThorough: boolean) => Promise<(News | undefined)[]>;

interface Sleeper<Subject, News> {
  subject: Subject;
  isClosed(): boolean;
  wake(news?: News): void;
  /** The store's revision when it was last found to have seen everything. */
  revision?: number;
}

/** One poll for all who watch a store's sessions. While nothing is written, it costs the same for any number. */
export class Poller<Subject, News> {
  readonly #store: NativeStore;
  readonly #look: Look<Subject, News>;
  readonly #thoroughMs: number;
  readonly #sleepers = new Set<Sleeper<Subject, News>>();
  #thoroughAt = performance.now();
  #timer: AbortController | undefined;

  constructor(store: NativeStore, look: Look<Subject, News>, thoroughMs = Number.POSITIVE_INFINITY) {
    [this.#store, this.#look, this.#thoroughMs] = [store, look, thoroughMs];
  }

  /** Resolves with the subject's news. It has none if the session may have been closed, the poll has failed, or the signal fires. */
  next(
    subject: Subject,
    isClosed: () => boolean,
    signal: AbortSignal | undefined,
  ): Promise<News | undefined> {
    return new Promise((resolve) => {
      let stopListening = (): void => {};
      const wake = (news?: News): void => {
        stopListening();
        this.#sleepers.delete(sleeper);
        if (this.#sleepers.size === 0) this.#stop();
        resolve(news);
      };
      const sleeper = { subject, isClosed, wake };
      this.#sleepers.add(sleeper);
      if (!this.#timer) void this.#run();
      stopListening = onAbort(signal, wake);
    });
  }

  #stop(): void {
    this.#timer?.abort();
    this.#timer = undefined;
  }

  async #run(): Promise<void> {
    this.#timer = new AbortController();
    const { signal } = this.#timer;
    for (let due = performance.now(); !signal.aborted; ) {
      const now = performance.now();
      due = Math.max(due + POLL_MS, now);
      try {
        await sleep(due - now, undefined, { signal });
        await this.#poll();
      } catch {
        // Each then asks for itself, and so learns what is wrong.
        if (!signal.aborted) for (const { wake } of [...this.#sleepers]) wake();
      }
    }
  }

  async #poll(): Promise<void> {
    const revision = this.#store.revisionNow() ?? (await askAside(this.#store, storeCall("revision", {})));
    const isThorough = performance.now() - this.#thoroughAt > this.#thoroughMs;
    if (isThorough) this.#thoroughAt = performance.now();
    const unsure: Sleeper<Subject, News>[] = [];
    for (const sleeper of this.#sleepers) {
      if (sleeper.isClosed()) sleeper.wake();
      else if (isThorough || sleeper.revision !== revision) unsure.push(sleeper);
    }
    if (unsure.length === 0) return;
    const news = await this.#look(
      unsure.map(({ subject }) => subject),
      isThorough,
    );
    for (const [index, sleeper] of unsure.entries()) {
      if (news[index] === undefined) sleeper.revision = revision;
      else sleeper.wake(news[index]);
    }
  }
}

/** Wakes a watcher when its session no longer has the number of entries that it has seen. */
export function watcherPoll(store: NativeStore): Poller<{ key: number; count: number }, true> {
  return new Poller(store, async (watchers) => {
    const counts = await askAside(store, storeCall("entryCounts", { keys: watchers.map(({ key }) => key) }));
    return watchers.map(({ count }, index) => counts[index] !== count || undefined);
  });
}

/** How soon a follower hears that a run's process has died, once the store can tell. */
const DEATH_CHECK_MS = 1000;

/** Gives a follower the deltas after its cursor, or null if more than that has happened. */
export function followerPoll(store: NativeStore): Poller<string, Followed[] | null> {
  const look: Look<string, Followed[] | null> = async (cursors, checksOwners) => {
    const polled = await askAside(store, storeCall("pollFollowers", { cursors, checksOwners }));
    return polled.map((deltas) => (deltas?.length === 0 ? undefined : deltas));
  };
  return new Poller(store, look, DEATH_CHECK_MS);
}
