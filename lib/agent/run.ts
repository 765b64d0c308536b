import { randomUUID } from "node:crypto";
import type { Taken } from "../native/generated.js";
import type { RunOutcome } from "../store/journal-types.js";
import type { StoredSession } from "../store/stored-session.js";
import { ignoring, StoreError } from "../support/errors.js";
import { waitInLine } from "./line.js";
import type { OnLiveRun } from "./types.js";

/**
 * - `waiting`: it is not in the journal, or only in the session's queue.
 * - `started`: it is live, and catches up, recovers, or does work that has no loop.
 * - `looping`: pi's loop has begun.
 * - `ending`: the host is done with it. It stays live until its tools have ended and that is stored.
 */
type State = "waiting" | "started" | "looping" | "ending";

/** One run in the journal: a prompt with all its turns, a recovery, or other work that needs the session alone. */
export class Run {
  readonly id = randomUUID();
  /** True for a loop that did not come through the gate, so that its `agent_end` event has to end the run. */
  readonly endsWithLoop: boolean;
  /** What the run is ended as. */
  outcome: RunOutcome = "interrupted";
  /** pi's signal for its latest loop. */
  signal: AbortSignal | undefined;
  #state: State = "waiting";
  #turnId: string | undefined;
  readonly #session: StoredSession;

  constructor(session: StoredSession, endsWithLoop: boolean) {
    [this.#session, this.endsWithLoop] = [session, endsWithLoop];
  }

  get state(): State {
    return this.#state;
  }

  get isInTurn(): boolean {
    return this.#turnId !== undefined;
  }

  /** Starts it if no other run is live or waiting. */
  async take(outerRuns: string[] = []): Promise<Taken> {
    const taken = await this.#session.take(this.id, { outerRuns });
    if (taken.claim.isGranted) this.#state = "started";
    return taken;
  }

  /** The same for a run that stays on its own branch. */
  async claimInPlace(): Promise<boolean> {
    const { isGranted } = await this.#session.journal.claim(this.id);
    if (isGranted) this.#state = "started";
    return isGranted;
  }

  /** Starts it as `onLiveRun` says, and tells whether it has taken a session with tool calls to recover. */
  async start(onLiveRun: OnLiveRun, signal: AbortSignal | undefined): Promise<boolean> {
    const { id, journal } = this.#session;
    if (onLiveRun === "branch") {
      await journal.recordAll([{ startRun: { runId: this.id } }]);
      this.#state = "started";
      return false;
    }
    // Another run may in turn be waiting for the program's own.
    const outerRuns = onLiveRun === "wait" ? await journal.ownOpenRuns() : [];
    const mayWait = onLiveRun === "wait" && outerRuns.length === 0;
    const taking = mayWait ? waitInLine(this.#session, this.id, signal) : this.take(outerRuns);
    const { claim, hasOpenCalls } = await taking.catch((error) => this.#release(error));
    if (claim.isGranted) {
      this.#state = "started";
      return hasOpenCalls;
    }
    const advice =
      onLiveRun === "wait"
        ? ", and a prompt inside journal.startRun() cannot wait for it"
        : ". Try again when it has ended, or leave `onLiveRun` out to wait";
    throw new StoreError("conflict", `Another run is live on session ${id}${advice}`);
  }

  enterLoop(): void {
    if (this.#state === "started") this.#state = "looping";
  }

  /** A turn's start and end are stored with the run's next write. */
  startTurn(): void {
    if (this.#state !== "looping") return;
    const turnId = randomUUID();
    this.#session.journal.hold(
      { startTurn: { runId: this.id, turnId } },
      { checkpoint: { turnId, checkpoint: { nextAction: "call_model" } } },
    );
    this.#turnId = turnId;
  }

  finishTurn(): void {
    if (this.#turnId) this.#session.journal.hold({ finishTurn: { turnId: this.#turnId } });
    this.#turnId = undefined;
  }

  /** Does `lastWrites` and ends the run. If a write fails the run is left as dead, so that it holds nobody up. */
  async end(lastWrites: () => Promise<void>): Promise<void> {
    if (this.#state === "waiting") return;
    this.#state = "ending";
    try {
      await lastWrites();
      // Another handle may have ended it.
      await this.#session.journal
        .note({ endRun: { runId: this.id, outcome: this.outcome } })
        .catch(ignoring("conflict"));
    } catch (error) {
      await this.#release(error);
    }
  }

  async #release(cause: unknown): Promise<never> {
    await this.#session.journal.release(this.id).catch(ignoring("closed"));
    throw cause;
  }
}
