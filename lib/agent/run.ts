import { randomUUID } from "node:crypto";
import type { Taken, Transition } from "../native/generated.js";
import { waitInLine } from "../store/line.js";
import type { StoredSession } from "../store/stored-session.js";
import { publish, type RunEnding } from "../support/diagnostics.js";
import { ignoring, StoreError } from "../support/errors.js";
import { Streamer } from "./streamer.js";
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
  outcome: RunEnding = "failed";
  /** Why it has failed. */
  error: string | undefined;
  /** pi's signal for its latest loop. */
  signal: AbortSignal | undefined;
  /** The id that its prompt is to be stored under, until that is done. */
  requestId: string | undefined;
  /** Why that prompt could not be stored. */
  refusal: unknown;
  /** Only for a run that has the session to itself, since the deltas of two would mix. */
  streamer: Streamer | undefined;
  #state: State = "waiting";
  #turnId: string | undefined;
  #hasSession = false;
  #startedAt = 0;
  #stopWatching = (): void => {};
  readonly #session: StoredSession;
  readonly #onCancel: () => void;

  constructor(session: StoredSession, endsWithLoop: boolean, onCancel: () => void) {
    [this.#session, this.endsWithLoop, this.#onCancel] = [session, endsWithLoop, onCancel];
  }

  get state(): State {
    return this.#state;
  }

  get isInTurn(): boolean {
    return this.#turnId !== undefined;
  }

  /** Starts it if no other run is live or waiting. */
  async take(outerRuns: string[] = []): Promise<Taken> {
    return this.#noteTaken(await this.#session.take(this.id, { outerRuns, requestId: this.requestId }));
  }

  /** The same for a run that stays on its own branch. */
  async claimInPlace(): Promise<boolean> {
    const { isGranted } = await this.#session.journal.claim(this.id);
    if (isGranted) this.#begin();
    return isGranted;
  }

  /** Starts it as `onLiveRun` says, and returns what it found if it took the session. A repeat that is over may stay waiting. */
  async start(onLiveRun: OnLiveRun, signal: AbortSignal | undefined): Promise<Taken | undefined> {
    const { id, journal } = this.#session;
    if (onLiveRun === "branch") {
      await journal.recordAll([{ startGuardedRun: { runId: this.id } }]);
      return void this.#begin();
    }
    // Another run may in turn be waiting for the program's own.
    const outerRuns = onLiveRun === "wait" ? await journal.ownOpenRuns() : [];
    const mayWait = onLiveRun === "wait" && outerRuns.length === 0;
    const take = (): Promise<Taken> =>
      this.#session.take(this.id, { queues: true, requestId: this.requestId });
    const wait = async (): Promise<Taken> =>
      this.#noteTaken(await waitInLine(this.#session, { runId: this.id, take }, signal));
    // A repeat waits for the run that it repeats, whatever it would do about another.
    const waitIfRepeat = (taken: Taken): Taken | Promise<Taken> =>
      !taken.claim.isGranted && taken.repeat === "unfinished" && outerRuns.length === 0 ? wait() : taken;
    const taken = await (mayWait ? wait() : this.take(outerRuns).then(waitIfRepeat)).catch((error) =>
      this.#release(error),
    );
    if (taken.claim.isGranted) return taken;
    if (taken.repeat === "over") return journal.release(this.id).then(() => taken);
    const advice =
      onLiveRun === "wait"
        ? ", and a prompt inside journal.startRun() cannot wait for it"
        : ". Try again when it has ended, or leave `onLiveRun` out to wait";
    throw new StoreError("conflict", `Another run is live on session ${id}${advice}`);
  }

  enterLoop(): void {
    if (this.#state === "started") this.#state = "looping";
    if (this.#hasSession) this.streamer ??= new Streamer(this.#session, this.id);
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
      await this.streamer?.endResponse();
      await lastWrites();
      // Another handle may have ended it.
      await this.#session.journal.note(this.#lastNote()).catch(ignoring("conflict"));
    } catch (error) {
      await this.#release(error);
    } finally {
      this.#stopWatching();
      const durationMs = performance.now() - this.#startedAt;
      publish("run", this.#session.id, this.id, { event: "end", outcome: this.outcome, durationMs });
    }
  }

  /** A run that is interrupted with no error has stopped on purpose. */
  #lastNote(): Transition {
    const { id: runId, outcome, error } = this;
    if (outcome === "failed")
      return { failRun: { runId, error: error ?? "The run ended before its loop did" } };
    return {
      endRun: { runId, outcome: outcome === "parked" || outcome === "handed_off" ? "interrupted" : outcome },
    };
  }

  #noteTaken(taken: Taken): Taken {
    if (taken.repeat && taken.claim.isGranted) this.requestId = undefined;
    this.#hasSession = taken.claim.isGranted;
    if (taken.claim.isGranted) this.#begin();
    return taken;
  }

  #begin(): void {
    const { channel, id } = this.#session;
    [this.#state, this.#startedAt] = ["started", performance.now()];
    this.#stopWatching = channel.store.cancels.watch(channel.key, this.id, this.#onCancel);
    publish("run", id, this.id, { event: "start" });
  }

  async #release(cause: unknown): Promise<never> {
    await this.#session.journal.release(this.id).catch(ignoring("closed"));
    throw cause;
  }
}
