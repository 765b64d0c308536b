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
  #preparation: AbortController | undefined;

  constructor(host: Host, recorder: Recorder) {
    [this.#host, this.#recorder] = [host, recorder];
  }

  /** Calls `start` when the run may begin. Its signal has fired if the run was aborted just before that. */
  pass<T>(start: (signal?: AbortSignal) => Promise<T>, purpose: Purpose): Promise<T | undefined> {
    if (this.#preparation) {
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

  /** Ends the wait of a run that has not begun. */
  abort(reason?: unknown): void {
    this.#preparation?.abort(reason);
  }

  /** Resolves once the runs so far have let go of the session. */
  async idle(): Promise<void> {
    await Promise.allSettled(this.#passages);
  }

  async #prepareAndStart<T>(
    start: (signal: AbortSignal) => Promise<T>,
    { prompts, answers, moveLeaf }: Purpose,
  ): Promise<T | undefined> {
    const [{ history }, recorder] = [this.#host, this.#recorder];
    refuseWaitFor(recorder);
    const preparation = new AbortController();
    const { signal } = preparation;
    const endPreparation = (): void => {
      if (this.#preparation !== preparation) return;
      this.#preparation = undefined;
      this.#host.setBusy(false);
    };
    this.#preparation = preparation;
    this.#host.setBusy(true);
    try {
      await Queue.drain([recorder.betweenRuns]);
      await recorder.finishLastRun(signal);
      return await recorder.inRun(async (run) => {
        const hasChanged = await prepareRun(this.#host, recorder, run, {
          signal,
          isBeforePrompt: prompts,
        });
        const isNeedless = answers && hasChanged && !(await statusOf(recorder)).awaitsModel;
        if (moveLeaf) {
          signal.throwIfAborted();
          await moveLeaf();
          await history?.follow();
        }
        endPreparation();
        const value = isNeedless ? undefined : await start(signal);
        if (isNeedless) await this.#host.flush?.();
        // Work that has no loop, such as a compaction, has no event to end it.
        if (!run.signal) run.outcome = "completed";
        return value;
      });
    } catch (error) {
      endPreparation();
      if (!this.#host.isBusy()) await this.#host.flush?.();
      throw error;
    }
  }
}
