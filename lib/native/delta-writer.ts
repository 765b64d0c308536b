import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "../support/errors.js";
import { askAside, storeCall } from "./calls.js";
import type { Delta, DeltaBatch, NativeStore } from "./generated.js";

/** How long deltas gather. A response that ends sooner writes none. */
const BATCH_MS = 25;

/** The deltas of one response. */
export interface DeltaStream {
  add(delta: Delta): void;
  /** Drops what is not written yet. If a write is under way, it returns that, and the response is to be stored after it. */
  end(): Promise<void> | undefined;
}

interface Stream {
  /** What may have been stored already, and so is sent again as it is. */
  batch: DeltaBatch;
  gathered: Delta[];
  /** When its first deltas may go. */
  readyAt: number;
  /** Has to be done before that. */
  prepare: (() => Promise<void>) | undefined;
  writing?: Promise<void>;
}

/** Writes the deltas of all a store's responses together, past every queue. Nobody waits for it, and it never fails. */
export class DeltaWriter {
  readonly #store: NativeStore;
  /** Those that have something to write. */
  readonly #streams = new Set<Stream>();
  #isRunning = false;

  constructor(store: NativeStore) {
    this.#store = store;
  }

  open(target: Omit<DeltaBatch, "first" | "deltas">, prepare?: () => Promise<void>): DeltaStream {
    const batch = { ...target, first: 0, deltas: [] };
    const stream: Stream = { batch, gathered: [], readyAt: performance.now() + BATCH_MS - 1, prepare };
    return {
      add: (delta) => {
        const last = stream.gathered.at(-1);
        if (last?.type === delta.type && last.index === delta.index) last.text += delta.text;
        else stream.gathered.push(delta);
        this.#streams.add(stream);
        if (!this.#isRunning) void this.#run();
      },
      end: () => {
        this.#streams.delete(stream);
        return stream.writing;
      },
    };
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    for (let due = performance.now(); this.#streams.size > 0; ) {
      const now = performance.now();
      due = Math.max(due + BATCH_MS, now);
      await sleep(due - now);
      const ready = [...this.#streams].filter(isReady);
      if (ready.length === 0) continue;
      const writing = this.#write(ready);
      for (const stream of ready) stream.writing = writing;
      await writing;
      for (const stream of ready) stream.writing = undefined;
    }
    this.#isRunning = false;
  }

  async #write(streams: Stream[]): Promise<void> {
    for (const { batch, gathered } of streams) batch.deltas = batch.deltas.concat(gathered.splice(0));
    try {
      await askAside(this.#store, storeCall("addDeltas", { batches: streams.map(({ batch }) => batch) }));
    } catch (error) {
      // Any other failure may pass, and the run hears of it when it stores the response.
      if (hasCode(error, "closed")) this.#streams.clear();
      return;
    }
    for (const stream of streams) {
      stream.batch.first += stream.batch.deltas.splice(0).length;
      if (stream.gathered.length === 0) this.#streams.delete(stream);
    }
  }
}

function isReady(stream: Stream): boolean {
  const { prepare } = stream;
  if (performance.now() < stream.readyAt) return false;
  if (!prepare) return true;
  const goOn = (): void => void Object.assign(stream, { readyAt: 0, prepare: undefined });
  stream.readyAt = Number.POSITIVE_INFINITY;
  prepare().then(goOn, goOn);
  return false;
}
