import { onAbort } from "../support/abort.js";
import { StoreError } from "../support/errors.js";
import { Queue } from "../support/queue.js";
import { isHoldingUp, refuseWaitFor } from "../support/waits.js";
import type { Host, Purpose } from "./host.js";
import type { Recorder } from "./recorder.js";
import { prepareRun, statusOf } from "./recover.js";

/** Its signal has fired if the run was aborted just before. `instead` replaces the call that was made. */
type Start<T> = (signal?: AbortSignal, instead?: () => Promise<unknown>) => Promise<T>;

/** Stands before the methods that start a run, to take the session and catch up with it first. */
export class RunGate {
  readonly #host: Host;
  readonly #recorder: Recorder;
  readonly #passages = new Set<Promise<unknown>>();
  #isPreparing = false;
  #nextAbort = new AbortController();
  /** Ends only the wait in the session's queue, of the run that is being prepared. */
  #wait: AbortController | undefined;
  #handOffs = 0;

  constructor(host: Host, recorder: Recorder) {
    [this.#host, this.#recorder] = [host, recorder];
  }

  /** Fires when the host is next aborted or detached. */
  get signal(): AbortSignal {
    return this.#nextAbort.signal;
  }

  /** Calls `start` when the run may begin. */
  pass<T>(start: Start<T>, purpose: Purpose): Promise<T | undefined> {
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
    this.#passages.add(passage);
    const stopListening = onAbort(recorder.options.handOffOn, () => void this.handOff().catch(() => {}));
    const forget = (): void => {
      this.#passages.delete(passage);
      stopListening();
    };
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

  /** Has the present run stop at its next safe point. One that has to wait for the session gives up. */
  async handOff(): Promise<void> {
    const recorder = this.#recorder;
    const message =
      "The agent was handed off while it waited for the session. Nothing was stored: send it again";
    this.#wait?.abort(new StoreError("closed", message));
    this.#handOffs++;
    recorder.setHandingOff(true);
    const isFromWithin = isHoldingUp(recorder) || (recorder.run && isHoldingUp(recorder.run.id));
    const ended = Promise.all([this.idle(), Queue.drain([recorder.betweenRuns])])
      .then(() => recorder.lastRunEnded())
      .then(() => {
        if (--this.#handOffs === 0) recorder.setHandingOff(false);
      });
    // The run's own tool or subscriber would wait for itself.
    if (!isFromWithin) await ended;
  }

  async #prepareAndStart<T>(
    start: Start<T>,
    { prompts: isBeforePrompt, answers, request, isWanted, moveLeaf }: Purpose,
  ): Promise<T | undefined> {
    const [{ history }, recorder, { signal }] = [this.#host, this.#recorder, this];
    refuseWaitFor(recorder);
    let hasBegun = false;
    const wait = new AbortController();
    const stopListening = onAbort(signal, () => wait.abort(signal.reason));
    this.#wait = wait;
    this.#setPreparing(true);
    try {
      await Queue.drain([recorder.betweenRuns]);
      await recorder.finishLastRun(signal);
      return await recorder.inRun(async (run) => {
        run.requestId = request?.id;
        const { isInDoubt, repeat } = await prepareRun(this.#host, recorder, run, {
          signal,
          waitSignal: wait.signal,
          isBeforePrompt,
        });
        const isNeedless =
          repeat === "over" ||
          ((answers || repeat) && isInDoubt && !(await statusOf(recorder)).awaitsModel) ||
          (isWanted && !(await isWanted()));
        if (moveLeaf && !isNeedless) {
          signal.throwIfAborted();
          await moveLeaf();
          await history?.follow();
        }
        hasBegun = true;
        this.#setPreparing(false);
        const value = isNeedless ? undefined : await start(signal, repeat && request?.goOn);
        if (run.refusal) throw run.refusal;
        if (isNeedless) await this.#host.flush?.();
        // Work that has no loop, such as a compaction, has no event to end it.
        if (!run.signal) run.outcome = "completed";
        return value;
      });
    } catch (error) {
      if (!hasBegun) this.#setPreparing(false);
      if (!this.#host.isBusy()) await this.#host.flush?.();
      throw error;
    } finally {
      stopListening();
    }
  }

  #setPreparing(isPreparing: boolean): void {
    this.#isPreparing = isPreparing;
    this.#host.setBusy(isPreparing);
  }
}
