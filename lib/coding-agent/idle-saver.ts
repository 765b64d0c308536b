import { setTimeout as sleep } from "node:timers/promises";
import type { Recorder } from "../agent/recorder.js";
import { refuseWaitFor } from "../support/waits.js";
import type { Mirror } from "./mirror.js";

const RETRY_MS = 100;

/**
 * Stores the changes that nobody waits for, such as a new name, since pi's methods for those return at once.
 * They go behind the newest leaf at once. Only an answer that a failed run could not store waits until no run is live.
 */
export class IdleSaver {
  readonly #mirror: Mirror;
  readonly #recorder: Recorder;
  #isSaving = false;

  constructor(mirror: Mirror, recorder: Recorder) {
    this.#mirror = mirror;
    this.#recorder = recorder;
  }

  /** Nothing is lost by a failure while the process lives, since the next run or flush tries again. */
  async start(): Promise<void> {
    if (this.#isSaving) return;
    this.#isSaving = true;
    try {
      while (this.#mirror.hasUnsaved) await this.flush();
    } catch (error) {
      const message = `A change to session ${this.#recorder.session.id} is not stored: ${(error as Error).message}`;
      process.emitWarning(message, { code: "PI_SESSION_UNSAVED" });
    }
    this.#isSaving = false;
  }

  async flush(): Promise<void> {
    while (this.#mirror.hasUnsaved) {
      const attempt = this.#attempt();
      this.#recorder.session.channel.keepStoreOpenFor(attempt);
      if (!(await attempt)) await sleep(RETRY_MS);
    }
  }

  /** False if another run has the session. */
  async #attempt(): Promise<boolean> {
    const [recorder, mirror] = [this.#recorder, this.#mirror];
    if (recorder.mayWrite || !mirror.hasUnsavedAnswer) return mirror.save().then(() => true);
    return recorder.inTurn(async () => {
      if (recorder.run || !mirror.hasUnsaved) return !mirror.hasUnsaved;
      return recorder.inRun(async (run) => {
        const { isGranted, liveRuns } = (await run.take()).claim;
        liveRuns.forEach(refuseWaitFor);
        if (!isGranted) return false;
        run.outcome = "completed";
        await mirror.follow();
        return true;
      });
    });
  }
}
