import { askAside, storeCall } from "./calls.js";
import type { NativeStore } from "./generated.js";

/** How often the store is asked, and how long a run is left out of that, so that a short one costs nothing. */
const POLL_MS = 300;

interface Watched {
  run: [key: number, runId: string];
  since: number;
  onCancel(): void;
}

/** One poll that tells all a store's live runs whether they have been cancelled. */
export class CancelWatch {
  readonly #store: NativeStore;
  readonly #watched = new Set<Watched>();
  #timer: NodeJS.Timeout | undefined;
  #isPolling = false;

  constructor(store: NativeStore) {
    this.#store = store;
  }

  /** Returns how to stop watching. */
  watch(key: number, runId: string, onCancel: () => void): () => void {
    const watched: Watched = { run: [key, runId], since: performance.now(), onCancel };
    this.#watched.add(watched);
    this.#timer ??= setInterval(() => void this.#poll(), POLL_MS).unref();
    return () => void this.#watched.delete(watched);
  }

  /** Asks about one session's runs now. */
  check(key: number): Promise<void> {
    return this.#ask([...this.#watched].filter(({ run }) => run[0] === key));
  }

  async #poll(): Promise<void> {
    if (this.#watched.size === 0) {
      clearInterval(this.#timer);
      this.#timer = undefined;
    } else if (!this.#isPolling) {
      this.#isPolling = true;
      await this.#ask([...this.#watched].filter(({ since }) => performance.now() - since >= POLL_MS));
      this.#isPolling = false;
    }
  }

  /** If it fails, the next poll asks again. */
  async #ask(asked: Watched[]): Promise<void> {
    if (asked.length === 0) return;
    const call = storeCall("areCancelled", { runs: asked.map(({ run }) => run) });
    const answers = await askAside(this.#store, call).catch((): boolean[] => []);
    for (const [index, watched] of asked.entries())
      if (answers[index] && this.#watched.delete(watched)) watched.onCancel();
  }
}
