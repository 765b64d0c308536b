import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Claim } from "../native/generated.js";
import type { RunOutcome } from "../store/journal-types.js";
import type { StoredSession } from "../store/stored-session.js";
import { ignoring, StoreError } from "../support/errors.js";
import { Place } from "./line.js";
import { waitingForRuns } from "./waits.js";

/** One run in the journal: a prompt with all its turns, a recovery, or other work that needs the session alone. */
export class Run {
  readonly id = randomUUID();
  /** What the run is ended as. */
  outcome: RunOutcome = "interrupted";
  /** pi's signal for the run, once its loop has begun. */
  signal: AbortSignal | undefined;
  /** True for a loop that did not come through the gate, so that its `agent_end` event has to end the run. */
  endsWithLoop = false;
  turnId: string | undefined;
  #isStarted = false;
  readonly #session: StoredSession;

  constructor(session: StoredSession) {
    this.#session = session;
  }

  get isStarted(): boolean {
    return this.#isStarted;
  }

  /** Starts it whatever other runs there are. */
  async start(): Promise<void> {
    await this.#session.journal.recordAll([{ startRun: { runId: this.id } }]);
    this.#isStarted = true;
  }

  /** Starts it if no other run is live or waiting. */
  async claim(): Promise<Claim> {
    const claim = await this.#session.journal.claim(this.id);
    this.#isStarted = claim.isGranted;
    return claim;
  }

  async claimOrReject(): Promise<void> {
    if ((await this.claim()).isGranted) return;
    const message = `Another run is live on session ${this.#session.id}. Try again when it has ended, or leave \`onLiveRun\` out to wait`;
    throw new StoreError("conflict", message);
  }

  /** Waits for the session, unless that could be for ever. */
  async claimInTurn(signal: AbortSignal | undefined): Promise<void> {
    const inside = await this.#session.journal.claimInside(this.id);
    if (!inside) return waitingForRuns((report) => this.#queue(report, signal));
    this.#isStarted = inside.isGranted;
    if (inside.isGranted) return;
    // The other may in turn be waiting for the program's run.
    const message = `Another run is live on session ${this.#session.id}, and a prompt inside journal.startRun() cannot wait for it`;
    throw new StoreError("conflict", message);
  }

  /** Another process's commit raises no event that every system delivers, so the queue is polled. */
  async #queue(report: (runIds: readonly string[]) => void, signal: AbortSignal | undefined): Promise<void> {
    const place = new Place(this.#session, this.id);
    try {
      let claim = await place.join();
      while (!claim.isGranted) {
        // After a pause, by which a subscriber that did not await its prompt has returned.
        await sleep(place.isFirst ? claim.retryAfterMs : 8, undefined, { signal }).catch(() =>
          signal?.throwIfAborted(),
        );
        report(place.liveRuns);
        while (!place.isFirst && !this.#session.channel.closed.aborted) {
          await place.news(signal);
          signal?.throwIfAborted();
          report(place.liveRuns);
        }
        claim = await place.ask();
      }
      this.#isStarted = true;
    } catch (error) {
      await this.#release();
      throw error;
    } finally {
      place.leave();
    }
  }

  async startTurn(): Promise<void> {
    const { journal } = this.#session;
    this.turnId = (await journal.startTurn(this.id)).id;
    await journal.checkpoint(this.turnId, { nextAction: "call_model" });
  }

  async finishTurn(): Promise<void> {
    if (this.turnId) await this.#session.journal.finishTurn(this.turnId);
    this.turnId = undefined;
  }

  /** Does `lastWrites` and ends the run. If a write fails the run is left as dead, so that it holds nobody up. */
  async end(lastWrites: () => Promise<void>): Promise<void> {
    if (!this.#isStarted) return;
    try {
      await lastWrites();
      // The host may have ended the run itself.
      await this.#session.journal.endRun(this.id, this.outcome).catch(ignoring("conflict"));
    } catch (error) {
      await this.#release();
      throw error;
    }
  }

  #release(): Promise<void> {
    return this.#session.journal.release(this.id).catch(ignoring("closed"));
  }
}
