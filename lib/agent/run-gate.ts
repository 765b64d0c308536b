import { StoreError } from "../support/errors.js";
import { Queue } from "../support/queue.js";
import type { Host, Purpose } from "./host.js";
import type { Recorder } from "./recorder.js";
import { prepareRun, statusOf } from "./recover.js";
import { refuseWaitFor } from "./waits.js";

/** Stands before the methods that start a run, to take the session and catch up with it first. */
export class RunGate {
  readonly #host: Host;
  readonly #recorder: Recorder;
  readonly #passages = new Set<Promise<unknown>>();
  #isPreparing = false;
  #nextAbort = new AbortController();

  constructor(host: Host, recorder: Recorder) {
    [this.#host, this.#recorder] = [host, recorder];
  }

  /** Fires when the host is next aborted or detached. */
  get signal(): AbortSignal {
    return this.#nextAbort.signal;
  }

  /** Calls `start` when the run may begin. Its signal has fired if the run was aborted just before that. */
  pass<T>(start: (signal?: AbortSignal) => Promise<T>, purpose: Purpose): Promise<T | undefined> {
    if (this.#isPreparing) {
      const message =
        "The agent already has a run that waits for the session. Use steer() or followUp(), or abort it";
      return Promise.reject(new StoreError("conflict", message));
    }
    // pi refuses this in its own words.
    if (this.#host.isBusy()) return start();
    const [{ history }, recorder] = [this.#host, this.#recorder];
    const isReady =
      !purpose.moveLeaf && !recorder.isExclusive && recorder.isSettled && (history?.isCurrent ?? true);
    const passage = isReady ? recorder.inRun(() => start()) : this.#prepareAndStart(start, purpose);
    const forget = (): boolean => this.#passages.delete(passage);
    this.#passages.add(passage);
    passage.then(forget, forget);
    return passage;
  }

  /** Ends the wait of whatever has not begun. */
  abort(reason?: unknown): void {
    this.#nextAbort.abort(reason);
    this.#nextAbort = new AbortController();
  }

  /** Resolves once the runs so far have let go of the session. */
  async idle(): Promise<void> {
    await Promise.allSettled(this.#passages);
  }

  async #prepareAndStart<T>(
    start: (signal: AbortSignal) => Promise<T>,
    { prompts: isBeforePrompt, answers, moveLeaf }: Purpose,
  ): Promise<T | undefined> {
    const [{ history }, recorder, { signal }] = [this.#host, this.#recorder, this];
    refuseWaitFor(recorder);
    let hasBegun = false;
    this.#setPreparing(true);
    try {
      await Queue.drain([recorder.betweenRuns]);
      await recorder.finishLastRun(signal);
      return await recorder.inRun(async (run) => {
        const hasChanged = await prepareRun(this.#host, recorder, run, { signal, isBeforePrompt });
        const isNeedless = answers && hasChanged && !(await statusOf(recorder)).awaitsModel;
        if (moveLeaf) {
          signal.throwIfAborted();
          await moveLeaf();
          await history?.follow();
        }
        hasBegun = true;
        this.#setPreparing(false);
        const value = isNeedless ? undefined : await start(signal);
        if (isNeedless) await this.#host.flush?.();
        // Work that has no loop, such as a compaction, has no event to end it.
        if (!run.signal) run.outcome = "completed";
        return value;
      });
    } catch (error) {
      if (!hasBegun) this.#setPreparing(false);
      if (!this.#host.isBusy()) await this.#host.flush?.();
      throw error;
    }
  }

  #setPreparing(isPreparing: boolean): void {
    this.#isPreparing = isPreparing;
    this.#host.setBusy(isPreparing);
  }
}
