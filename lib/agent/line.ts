// Has only the first of a store's runs that wait for one session poll, however many there are.

import { setTimeout as sleep } from "node:timers/promises";
import type { Taken } from "../native/generated.js";
import type { StoredSession } from "../store/stored-session.js";
import { onAbort } from "../support/abort.js";
import { Queue } from "../support/queue.js";
import { waitingForRuns } from "./waits.js";

const lines = new WeakMap<object, Map<string, Line>>();

/**
 * Waits until the run has taken the session, unless that could be for ever. Another process's commit raises no event
 * that every system delivers, so the queue is polled.
 */
export function waitInLine(
  session: StoredSession,
  runId: string,
  signal: AbortSignal | undefined,
): Promise<Taken> {
  return waitingForRuns(async (report) => {
    const place = new Place(session, runId);
    try {
      let taken = await place.join();
      while (!taken.claim.isGranted) {
        // After a pause, by which a subscriber that did not await its prompt has returned.
        await sleep(place.isFirst ? taken.claim.retryAfterMs : 8, undefined, { signal }).catch(() =>
          signal?.throwIfAborted(),
        );
        report(place.liveRuns);
        while (!place.isFirst && !session.channel.closed.aborted) {
          await place.news(signal);
          signal?.throwIfAborted();
          report(place.liveRuns);
        }
        taken = await place.ask();
      }
      return taken;
    } finally {
      place.leave();
    }
  });
}

/** Runs in the order in which they joined the session's queue. */
class Line {
  /** Runs that all asked at once would keep overtaking each other. */
  readonly entrance = new Queue();
  readonly places = new Set<Place>();
  /** Also those who are still at the entrance. */
  members = 0;
  liveRuns: readonly string[] = [];
}

/** One run's place. */
class Place {
  readonly #session: StoredSession;
  readonly #runId: string;
  readonly #lines: Map<string, Line>;
  readonly #line: Line;
  #wake = (): void => {};

  constructor(session: StoredSession, runId: string) {
    const { store } = session.channel;
    [this.#session, this.#runId, this.#lines] = [session, runId, lines.get(store) ?? new Map()];
    this.#line = this.#lines.get(session.path) ?? new Line();
    lines.set(store, this.#lines.set(session.path, this.#line));
    this.#line.members++;
  }

  get isFirst(): boolean {
    return this.#line.places.values().next().value === this;
  }

  /** As the first has last heard. */
  get liveRuns(): readonly string[] {
    return this.#line.liveRuns;
  }

  /** Asks for the session, and so joins its queue. */
  join(): Promise<Taken> {
    const { entrance, places } = this.#line;
    const { channel } = this.#session;
    return channel.after(entrance, () => {
      places.add(this);
      return this.ask();
    });
  }

  async ask(): Promise<Taken> {
    const taken = await this.#session.take(this.#runId, { queues: true });
    const liveRuns = taken.claim.isGranted ? [this.#runId] : taken.claim.liveRuns;
    const isNews = `${liveRuns}` !== `${this.#line.liveRuns}`;
    this.#line.liveRuns = liveRuns;
    if (isNews) for (const place of this.#line.places) place.#wake();
    return taken;
  }

  /** Resolves when it has become the first or the live runs have changed, or else on an abort or close. */
  news(signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve) => {
      const stops: (() => void)[] = [];
      this.#wake = (): void => {
        for (const stop of stops.splice(0)) stop();
        resolve();
      };
      stops.push(onAbort(signal, this.#wake), onAbort(this.#session.channel.closed, this.#wake));
    });
  }

  leave(): void {
    const { places } = this.#line;
    places.delete(this);
    const [first] = places;
    if (first) first.#wake();
    if (--this.#line.members === 0) this.#lines.delete(this.#session.path);
  }
}
