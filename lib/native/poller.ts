import { setTimeout as sleep } from "node:timers/promises";
import { onAbort } from "../support/abort.js";
import { answerTo, type Call, storeCall } from "./calls.js";
import type { NativeStore } from "./generated.js";

/** Another process's commit raises no event that every system delivers, so the store is polled. */
const POLL_MS = 25;

export interface Watch {
  key: number;
  /** The entry count that the watcher has seen. */
  count: number;
  isClosed(): boolean;
}

interface Sleeper {
  wake(): void;
  /** The store's revision when the watcher was last found to have seen everything. */
  revision?: number;
}

/** One poll for all who watch a store's sessions. While nothing is written, it costs the same for any number. */
export class Poller {
  readonly #store: NativeStore;
  readonly #watches = new Map<Watch, Sleeper>();
  #timer: AbortController | undefined;

  constructor(store: NativeStore) {
    this.#store = store;
  }

  /** Resolves when the session may have changed, gone or been closed, or when the signal fires. */
  change(watch: Watch, signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve) => {
      let stopListening = (): void => {};
      const wake = (): void => {
        stopListening();
        this.#watches.delete(watch);
        if (this.#watches.size === 0) this.#stop();
        resolve();
      };
      this.#watches.set(watch, { wake });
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
      due = Math.max(due + POLL_MS, performance.now());
      try {
        await sleep(due - performance.now(), undefined, { signal });
        await this.#poll();
      } catch {
        // Each watcher then asks for itself, and so learns what is wrong.
        if (!signal.aborted) for (const { wake } of [...this.#watches.values()]) wake();
      }
    }
  }

  async #poll(): Promise<void> {
    const revision = this.#store.revisionNow() ?? (await this.#ask(storeCall("revision", {})));
    const unsure: [Watch, Sleeper][] = [];
    this.#watches.forEach((state, watch) => {
      if (watch.isClosed()) state.wake();
      else if (state.revision !== revision) unsure.push([watch, state]);
    });
    if (unsure.length === 0) return;
    const counts = await this.#ask(storeCall("entryCounts", { keys: unsure.map(([{ key }]) => key) }));
    for (const [index, [watch, state]] of unsure.entries()) {
      if (counts[index] !== watch.count) state.wake();
      else state.revision = revision;
    }
  }

  /** Past the store's queue, in which a long import may stand. */
  async #ask<T>(call: Call<"store", T>): Promise<T> {
    return answerTo(call, await this.#store.call(0, call.json, undefined, undefined, undefined, undefined));
  }
}
