import { sessionCall } from "../native/calls.js";
import type { Conclusion } from "../native/generated.js";
import { onAbort, pause } from "../support/abort.js";
import { publish } from "../support/diagnostics.js";
import { hasCode, ignoring, messageOf } from "../support/errors.js";
import type { ResumeOptions, UnfinishedRun } from "./run-types.js";
import type { StoredSession } from "./stored-session.js";

const POLL_MS = 250;
/** How long it leaves the store, or a session that it could not take, alone after an error. */
const ERROR_PAUSE_MS = 5000;
const PAGE = 100;

export type Handler = (session: StoredSession, run: UnfinishedRun) => unknown;

/** What a worker needs of its store or scope. */
export interface Sessions {
  due(page: { limit: number; cursor?: string }): Promise<UnfinishedRun[]>;
  open(id: string): Promise<StoredSession>;
}

/** Finds the runs that are due, and makes an attempt at each that it gets. */
export class Worker {
  readonly #sessions: Sessions;
  readonly #handler: Handler;
  readonly #options: ResumeOptions;
  /** By session. None of them fails. */
  readonly #attempts = new Map<string, Promise<void>>();
  readonly #avoidedUntil = new Map<string, number>();
  #hasSuspect = false;
  #nap = new AbortController();

  constructor(sessions: Sessions, handler: Handler, options: ResumeOptions) {
    [this.#sessions, this.#handler, this.#options] = [sessions, handler, options];
  }

  /** Resolves once it has been stopped, or its store closed, and its handlers have ended. */
  async run(): Promise<void> {
    const { signal } = this.#options;
    const stopListening = onAbort(signal, () => this.#nap.abort());
    try {
      while (!signal?.aborted) {
        if (this.#nap.signal.aborted) this.#nap = new AbortController();
        await pause(await this.#poll(), this.#nap.signal);
      }
    } catch (error) {
      if (!hasCode(error, "closed")) throw error;
    } finally {
      stopListening();
      await Promise.all(this.#attempts.values());
    }
  }

  get #hasRoom(): boolean {
    return this.#attempts.size < (this.#options.concurrency ?? 20) && !this.#options.signal?.aborted;
  }

  /** Returns how long to pause. */
  async #poll(): Promise<number> {
    for (const [id, time] of this.#avoidedUntil) if (time < performance.now()) this.#avoidedUntil.delete(id);
    try {
      for (let page: UnfinishedRun[] | undefined; this.#hasRoom && (!page || page.length === PAGE); ) {
        page = await this.#sessions.due({ limit: PAGE, cursor: page?.at(-1)?.cursor });
        for (const run of page) if (this.#mayTake(run)) await this.#take(run);
      }
      return POLL_MS;
    } catch (error) {
      if (!hasCode(error, "busy", "io", "corrupt", "disk_full")) throw error;
      this.#report(error);
      return ERROR_PAUSE_MS;
    }
  }

  #mayTake(run: UnfinishedRun): boolean {
    const isBusy = this.#attempts.has(run.sessionId) || this.#avoidedUntil.has(run.sessionId);
    return this.#hasRoom && !isBusy && !(this.#hasSuspect && isSuspect(run));
  }

  async #take(due: UnfinishedRun): Promise<void> {
    const { sessionId, cursor } = due;
    // The attempt has a handle of its own, since the handler may close the one that it gets.
    let claim: StoredSession | undefined;
    try {
      claim = await this.#sessions.open(sessionId);
      const maxAttempts = this.#options.maxAttempts ?? 5;
      const run = await claim.channel.call(sessionCall("resume", { maxAttempts }));
      if (!run) return await claim.close();
      this.#hasSuspect ||= isSuspect(due);
      const attempt = this.#attempt(claim, { ...run, state: "live", cursor }).then((isPostponed) => {
        this.#attempts.delete(sessionId);
        if (isSuspect(due)) this.#hasSuspect = false;
        if (!isPostponed) this.#nap.abort();
      });
      this.#attempts.set(sessionId, attempt);
    } catch (error) {
      await claim?.close().catch(() => {});
      if (hasCode(error, "closed")) throw error;
      if (!hasCode(error, "not_found")) this.#report(error, due);
      this.#avoidedUntil.set(sessionId, performance.now() + ERROR_PAUSE_MS);
    }
  }

  /** Returns whether the run may be due again at once. */
  async #attempt(claim: StoredSession, run: UnfinishedRun): Promise<boolean> {
    const [{ sessionId, runId, attempts: attempt }, start] = [run, performance.now()];
    publish("retry", sessionId, runId, { event: "start", attempt });
    const conclusion = await this.#handle(run);
    const state = await claim.channel
      .call(sessionCall("conclude", { conclusion }))
      .catch(ignoring("closed", "not_found"))
      .catch((error) => this.#report(error, run));
    await claim.close().catch(() => {});
    const durationMs = performance.now() - start;
    publish("retry", sessionId, runId, { event: "end", attempt, state: state ?? undefined, durationMs });
    return state === "interrupted";
  }

  async #handle(run: UnfinishedRun): Promise<Conclusion> {
    const { signal } = this.#options;
    let session: StoredSession | undefined;
    try {
      session = await this.#sessions.open(run.sessionId);
      session.resumedRunId = run.runId;
      if (!signal?.aborted) await this.#handler(session, run);
      return session.wasInUse || signal?.aborted ? "postponed" : "returned";
    } catch (error) {
      if (signal?.aborted && hasCode(error, "closed")) return "postponed";
      this.#report(error, run);
      return { failed: messageOf(error) };
    } finally {
      await session?.close().catch(() => {});
    }
  }

  #report(error: unknown, run?: UnfinishedRun): void {
    const warn = (cause: unknown): void => {
      const what = run ? `resume a run of session ${run.sessionId}` : "look for runs to resume";
      process.emitWarning(`Could not ${what}: ${messageOf(cause)}`, { code: "PI_SESSION_RESUME" });
    };
    void (async () => (this.#options.onError ?? warn)(error, run))().catch(warn);
  }
}

/**
 * Whether it has been killed in two attempts. A worker has one such at a time, or a run that kills its process would have
 * all that were resumed beside it abandoned too.
 */
function isSuspect({ attempts, error }: UnfinishedRun): boolean {
  return attempts >= 2 && error === undefined;
}
