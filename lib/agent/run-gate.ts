import { StoreError } from "../support/errors.js";
import { Queue } from "../support/queue.js";
import { endingRun, type Host, prepareRun } from "./recover.js";

/** Whether an agent or harness has a run going, which it must also seem to have while that run waits. */
export interface BusyFlag {
  get(): boolean;
  set(isBusy: boolean): void;
  /** Stores what was put off until the end of a run that then never began. */
  flush?(): Promise<void>;
}

/** Stands before the methods that start a run, to take the session and catch up with it first. */
export class RunGate {
  readonly #host: Host;
  readonly #busy: BusyFlag;
  readonly #passages = new Set<Promise<unknown>>();
  #preparation: AbortController | undefined;

  constructor(host: Host, busy: BusyFlag) {
    this.#host = host;
    this.#busy = busy;
  }

  /**
   * Calls `start` when the run may begin. Its signal has fired if the run was aborted just before that.
   * `moveLeaf` comes between catching up and starting.
   */
  pass<T>(start: (signal?: AbortSignal) => Promise<T>, moveLeaf?: () => Promise<void>): Promise<T> {
    if (this.#preparation) {
      const message =
        "The agent already has a run that waits for the session. Use steer() or followUp(), or abort it";
      return Promise.reject(new StoreError("conflict", message));
    }
    // pi refuses this in its own words.
    if (this.#busy.get()) return start();
    const { guard, transcript } = this.#host;
    const isReady = !moveLeaf && !guard.isExclusive && guard.isSettled && (transcript?.isCurrent ?? true);
    const passage = isReady
      ? endingRun(guard, guard.newRun(), () => start())
      : this.#prepareAndStart(start, moveLeaf);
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
    moveLeaf?: () => Promise<void>,
  ): Promise<T> {
    const { guard, transcript } = this.#host;
    const preparation = new AbortController();
    const { signal } = preparation;
    const endPreparation = (): void => {
      if (this.#preparation !== preparation) return;
      this.#preparation = undefined;
      this.#busy.set(false);
    };
    this.#preparation = preparation;
    this.#busy.set(true);
    try {
      await Queue.drain([guard.betweenRuns]);
      await guard.finishLastRun(signal);
      const run = guard.newRun();
      return await endingRun(guard, run, async () => {
        await prepareRun(this.#host, run, signal);
        if (moveLeaf) {
          signal.throwIfAborted();
          await moveLeaf();
          await transcript?.follow();
        }
        endPreparation();
        const value = await start(signal);
        // Work that has no loop, such as a compaction, has no event to end it.
        if (!run.signal) run.outcome = "completed";
        return value;
      });
    } catch (error) {
      endPreparation();
      if (!this.#busy.get()) await this.#busy.flush?.();
      throw error;
    }
  }
}
