import { StoreError } from "../support/errors.js";
import { Queue } from "../support/queue.js";
import { endingRun, type Host, prepareRun, statusOf } from "./recover.js";
import { refuseWaitFor } from "./waits.js";

/** Whether an agent or harness has a run going, which it must also seem to have while that run waits. */
export interface BusyFlag {
  get(): boolean;
  set(isBusy: boolean): void;
  /** Stores what was put off until the end of a run that then never began. */
  flush?(): Promise<void>;
}

/** What a run is for. */
export interface Purpose {
  /** It begins with a prompt, which overtakes the calls that await approval. */
  prompts?: boolean;
  /** It only answers what the host had, and so is left out if another run has done that meanwhile. */
  answers?: boolean;
  /** Comes between catching up and starting. */
  moveLeaf?: () => Promise<void>;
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

  /** Calls `start` when the run may begin. Its signal has fired if the run was aborted just before that. */
  pass<T>(start: (signal?: AbortSignal) => Promise<T>, purpose: Purpose = {}): Promise<T | undefined> {
    if (this.#preparation) {
      const message =
        "The agent already has a run that waits for the session. Use steer() or followUp(), or abort it";
      return Promise.reject(new StoreError("conflict", message));
    }
    // pi refuses this in its own words.
    if (this.#busy.get()) return start();
    const { guard, transcript } = this.#host;
    const isReady =
      !purpose.moveLeaf && !guard.isExclusive && guard.isSettled && (transcript?.isCurrent ?? true);
    const passage = isReady
      ? endingRun(guard, guard.newRun(), () => start())
      : this.#prepareAndStart(start, purpose);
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
    const { guard, transcript } = this.#host;
    refuseWaitFor(guard);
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
        const hasChanged = await prepareRun(this.#host, run, {
          signal,
          isBeforePrompt: prompts && !moveLeaf,
        });
        const isNeedless = answers && hasChanged && !(await statusOf(guard)).awaitsModel;
        if (moveLeaf) {
          signal.throwIfAborted();
          await moveLeaf();
          await transcript?.follow();
        }
        endPreparation();
        const value = isNeedless ? undefined : await start(signal);
        if (isNeedless) await this.#busy.flush?.();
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
