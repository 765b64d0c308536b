import { setTimeout as sleep } from "node:timers/promises";
import type { Guard } from "../agent/guard.js";
import { endingRun } from "../agent/recover.js";
import { refuseWaitFor } from "../agent/waits.js";
import type { Mirror } from "./mirror.js";

const RETRY_MS = 100;

/**
 * Stores the changes that nobody waits for, such as a new name, since pi's methods for those return at once.
 * They go behind the newest leaf at once. Only an answer that a failed run could not store waits until no run is live.
 */
export class IdleSaver {
  readonly #mirror: Mirror;
  readonly #guard: Guard;
  #isSaving = false;

  constructor(mirror: Mirror, guard: Guard) {
    this.#mirror = mirror;
    this.#guard = guard;
  }

  /** Nothing is lost by a failure while the process lives, since the next run or flush tries again. */
  async start(): Promise<void> {
    if (this.#isSaving) return;
    this.#isSaving = true;
    try {
      while (this.#mirror.hasUnsaved) await this.flush();
    } catch (error) {
      const message = `A change to session ${this.#guard.session.id} is not stored: ${(error as Error).message}`;
      process.emitWarning(message, { code: "PI_SESSION_UNSAVED" });
    }
    this.#isSaving = false;
  }

  async flush(): Promise<void> {
    while (this.#mirror.hasUnsaved) {
      const attempt = this.#attempt();
      this.#guard.session.channel.keepStoreOpenFor(attempt);
      if (!(await attempt)) await sleep(RETRY_MS);
    }
  }

  /** False if another run has the session. */
  async #attempt(): Promise<boolean> {
    const [guard, mirror] = [this.#guard, this.#mirror];
    if (!guard.isExclusive || guard.holdsSession || !mirror.hasUnsavedAnswer)
      return mirror.save().then(() => true);
    return guard.inTurn(async () => {
      if (guard.hasRun || !mirror.hasUnsaved) return !mirror.hasUnsaved;
      const run = guard.newRun();
      return endingRun(guard, run, async () => {
        const { isGranted, liveRuns } = await run.claim();
        liveRuns.forEach(refuseWaitFor);
        if (!isGranted) return false;
        run.outcome = "completed";
        await guard.session.takeOver();
        await mirror.follow();
        return true;
      });
    });
  }
}
