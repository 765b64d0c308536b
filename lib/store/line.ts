// Has only the first of a store's runs that wait for one session poll, however many there are.

import type { Taken } from "../native/generated.js";
import { pause, unlessAborted } from "../support/abort.js";
import { publish } from "../support/diagnostics.js";
import { Queue } from "../support/queue.js";
import { waitingForRuns } from "../support/waits.js";
import type { StoredSession } from "./stored-session.js";

type Attempt = Pick<Taken, "claim"> & Partial<Pick<Taken, "repeat">>;

/** By store, and by session. */
const lines = new WeakMap<object, Map<string, Line>>();

class Line {
  /** Runs that all asked at once would keep overtaking each other. */
  readonly entrance = new Queue();
  /** In the order in which they join the session's queue. */
  readonly runs = new Set<string>();
  /** As the first has last heard. */
  liveRuns: readonly string[] = [];
  #news: Promise<void> | undefined;
  #tell = (): void => {};

  /** Resolves when a run has left the line, or the live runs have changed. */
  news(): Promise<void> {
    this.#news ??= new Promise((resolve) => {
      this.#tell = resolve;
    });
    return this.#news;
  }

  tell(): void {
    this.#news = undefined;
    this.#tell();
  }
}

/**
 * Waits until the run has taken the session, or its request is known to be over, unless that could be for ever. Another process's commit raises no event
 * that every system delivers, so the queue is polled.
 */
export function waitInLine<Answer extends Attempt>(
  session: StoredSession,
  { runId, take }: { runId: string; take(): Promise<Answer> },
  signal?: AbortSignal,
): Promise<Answer> {
  const { channel, path } = session;
  const ofStore = lines.get(channel.store) ?? new Map<string, Line>();
  const line = ofStore.get(path) ?? new Line();
  lines.set(channel.store, ofStore.set(path, line));
  line.runs.add(runId);
  const isFirst = (): boolean => line.runs.values().next().value === runId;

  async function ask(): Promise<Answer> {
    const taken = await take();
    const before = line.liveRuns;
    line.liveRuns = taken.claim.isGranted ? [runId] : taken.claim.liveRuns;
    if (`${before}` !== `${line.liveRuns}`) line.tell();
    return taken;
  }

  const mustWait = ({ claim, repeat }: Attempt): boolean => !claim.isGranted && repeat !== "over";
  let taken: Answer | undefined;
  let since: number | undefined;

  return waitingForRuns(async (report) => {
    taken = await channel.after(line.entrance, ask);
    if (mustWait(taken)) {
      since = performance.now();
      publish("wait", session.id, runId, { event: "start" });
    }
    while (mustWait(taken)) {
      // After a pause, by which a subscriber that did not await its prompt has returned.
      await pause(isFirst() ? taken.claim.retryAfterMs : 8, signal);
      signal?.throwIfAborted();
      for (report(line.liveRuns); !isFirst() && !channel.closed.aborted; report(line.liveRuns)) {
        const newsOrClose = unlessAborted(line.news(), channel.closed).catch(() => {});
        await unlessAborted(newsOrClose, signal);
      }
      taken = await ask();
    }
    return taken;
  }).finally(() => {
    const isGranted = taken?.claim.isGranted ?? false;
    if (since !== undefined)
      publish("wait", session.id, runId, { event: "end", isGranted, durationMs: performance.now() - since });
    line.runs.delete(runId);
    line.tell();
    if (line.runs.size === 0) ofStore.delete(path);
  });
}
