import { sessionCall } from "../native/calls.js";
import type { Transition } from "../native/generated.js";
import { StoredSession } from "../store/stored-session.js";
import type { Entry, EntryBase, Message } from "../store/types.js";
import { onAbort, unlessAborted } from "../support/abort.js";
import * as is from "../support/arguments.js";
import { ignoring } from "../support/errors.js";
import { Queue } from "../support/queue.js";
import { type AgentEvent, toolCallsOf } from "./pi-shapes.js";
import { Run } from "./run.js";
import { ToolCalls } from "./tool-calls.js";
import { ToolWrappers } from "./tool-wrappers.js";
import type { GuardOptions, OnLiveRun } from "./types.js";
import { holdingUp, refuseWaitFor } from "./waits.js";

/** Journals the runs, turns and tool calls of one host, which is an agent or a harness, as they happen. */
export class Guard {
  readonly session: StoredSession;
  readonly options: GuardOptions;
  readonly onLiveRun: OnLiveRun;
  readonly calls: ToolCalls;
  /** A wrapped tool does not run until its start is stored. */
  readonly tools = new ToolWrappers(async (callId, tool, execute) => {
    const runId = this.#run?.id;
    const entering = this.calls.enter(callId, tool);
    // A closed handle lets go of its run, and another would then take this tool for dead.
    this.session.channel.keepOpenFor(this.calls.idle());
    await entering;
    // A tool can outlive the prompt that it is part of, and its run and host then go on waiting for it.
    return holdingUp(runId, () => holdingUp(this, execute));
  });
  /** Recoveries and history replacements, which must overlap neither each other nor a run. */
  readonly betweenRuns = new Queue();
  /** Whether the last run failed or was aborted, and so may have left calls without a result. */
  needsRecovery = false;
  /** Whether the end of a tool is heard even after its run has failed. */
  hearsLateEvents = false;
  /** Whether the host starts its loop again within a run, as pi's SDK does to retry. */
  hasSeveralLoopsPerRun = false;
  /** Aborts the latest loop. pi lets go of this when a run fails, although its other tools are still running. */
  loop: AbortController | undefined;
  #run: Run | undefined;
  /** The end of the last run, until it is stored. */
  #ending: Promise<void> | undefined;

  constructor(session: object, options: GuardOptions, hostRules: is.Rules = {}) {
    this.session = storedSessionOf(session);
    this.options = is.checkOptions(options, {
      idempotentTools: is.optional(is.arrayOf(is.string)),
      resolveInterrupted: is.optional(is.callback),
      onLiveRun: is.optional(is.oneOf("branch", "wait", "reject")),
      ...hostRules,
    });
    this.onLiveRun = options.onLiveRun ?? "wait";
    this.calls = new ToolCalls(this.session.journal, options.idempotentTools ?? []);
  }

  /** Whether a run takes the session for itself. */
  get isExclusive(): boolean {
    return this.onLiveRun !== "branch";
  }

  /** Whether a run is going on, or waits to. */
  get hasRun(): boolean {
    return this.#run !== undefined;
  }

  get holdsSession(): boolean {
    return this.isExclusive && (this.#run?.isStarted ?? false);
  }

  /** Whether pi's loop has begun in the current run. */
  get isInLoop(): boolean {
    return this.#run?.signal !== undefined;
  }

  /** Whether nothing is left to do for an earlier run. */
  get isSettled(): boolean {
    return !this.#run && !this.#ending && !this.needsRecovery && this.betweenRuns.isIdle;
  }

  /** Does `work` once the recoveries and history replacements before it have ended. */
  async inTurn<T>(work: () => Promise<T>): Promise<T> {
    refuseWaitFor(this);
    return this.betweenRuns.run(() => holdingUp(this, work));
  }

  /** Under `onLiveRun: "branch"`, the handle's appends branch too. */
  setBranching(isBranching: boolean): Promise<void> | undefined {
    if (this.isExclusive) return undefined;
    return this.session.channel.callSmall(sessionCall("setBranching", { isBranching })).then(() => {});
  }

  /** Makes a run the current one. It is not in the journal yet. */
  newRun(): Run {
    this.#run = new Run(this.session);
    return this.#run;
  }

  /** Starts the run as `onLiveRun` says. With the session to itself, it goes on from the last writer's leaf. */
  async startRun(run: Run, signal: AbortSignal | undefined): Promise<void> {
    if (!this.isExclusive) return run.start();
    await (this.onLiveRun === "wait" ? run.claimInTurn(signal) : run.claimOrReject());
    await this.session.takeOver();
  }

  /**
   * Ends the run, if it is still the current one. pi ends a failed run without waiting for its other tools,
   * and then the run stays live in the background until their results are recorded.
   */
  async endRun(run = this.#run, { keepCalls = false } = {}): Promise<void> {
    if (!run || run !== this.#run) return;
    this.#run = undefined;
    this.needsRecovery ||= run.isStarted && run.outcome !== "completed";
    if (!this.hearsLateEvents) this.calls.stopWaiting();
    const hasNoToolRunning = this.calls.isIdle;
    const ending = run.end(async () => {
      await this.calls.idle();
      await this.calls.recordLateResults();
      if (run.signal?.aborted) await this.calls.denyUnstarted();
    });
    this.#ending = ending
      .catch(() => {})
      .then(() => {
        if (!keepCalls) this.calls.forget();
        this.#ending = undefined;
      });
    if (!hasNoToolRunning) return this.session.channel.keepOpenFor(this.#ending);
    await this.#ending;
    await ending;
  }

  abortLateTools(): void {
    if (!this.calls.isIdle) this.loop?.abort();
  }

  /** Ends a run whose end was never heard of, and waits until everything about the last run is stored. */
  async finishLastRun(signal?: AbortSignal): Promise<void> {
    await this.endRun();
    if (this.#ending) await unlessAborted(this.#ending, this.calls.isIdle ? undefined : signal);
    await this.calls.recordLateResults();
  }

  /**
   * A tool of the last response may still be entered afterwards. Its start is still journalled, since recovery
   * runs a call that has no start.
   */
  async detach(): Promise<void> {
    if (this.#run) this.#run.outcome = "cancelled";
    await this.endRun(this.#run, { keepCalls: true }).catch(ignoring("closed", "not_found"));
    await this.setBranching(false)?.catch(ignoring("closed"));
  }

  /**
   * What to commit along with an entry. A response's calls are recorded with it, so that a call with no record
   * is never taken for one that has not started.
   */
  transitionsFor(entry: EntryBase): Transition[] {
    const calls = entry?.type === "message" ? toolCallsOf((entry as Entry).message as Message) : [];
    if (calls.length === 0) return [];
    const turnId = this.#run?.turnId;
    const checkpoints = turnId ? [{ checkpoint: { turnId, checkpoint: { nextAction: "run_tools" } } }] : [];
    return [...this.calls.expect(entry.id, calls), ...checkpoints];
  }

  get isInTurn(): boolean {
    return this.#run?.turnId !== undefined;
  }

  async onEvent(event: AgentEvent, signal?: AbortSignal): Promise<void> {
    const run = this.#run;
    if (event.type === "agent_start") {
      await this.#onLoopStart(signal);
    } else if (event.type === "tool_execution_end") {
      await this.calls.finish(event);
    } else if (event.type === "turn_start" && run?.isStarted) {
      await run.startTurn();
    } else if (event.type === "turn_end") {
      await run?.finishTurn();
    } else if (event.type === "agent_end" && run && run.signal === signal) {
      // The signals are compared because a harness may begin its next run before this event arrives.
      const reason = signal?.aborted ? "aborted" : event.messages?.at(-1)?.stopReason;
      run.outcome = reason === "aborted" ? "cancelled" : reason === "error" ? "interrupted" : "completed";
      // A later subscriber can still fail and add a message, so a run that holds the session ends after them all.
      if (!this.isExclusive || run.endsWithLoop) await this.endRun(run);
    }
  }

  async #onLoopStart(signal: AbortSignal | undefined): Promise<void> {
    let run = this.#run;
    // A loop that began some other way than through the guarded methods has no run yet.
    if (!run || (run.signal && (run.endsWithLoop || !this.hasSeveralLoopsPerRun))) {
      await Queue.drain([this.betweenRuns]);
      await this.finishLastRun(signal);
      run = this.newRun();
      run.endsWithLoop = true;
    }
    run.signal = signal;
    // A gate may go on waiting for its answer, but pi will no longer run the call.
    onAbort(signal, () => void this.calls.denyUnanswered().catch(() => {}));
    if (!run.isStarted) await this.startRun(run, signal);
  }
}

function storedSessionOf(session: object): StoredSession {
  const storage = (session as { getStorage?(): object } | undefined)?.getStorage?.() ?? session;
  const stored = (storage as { stored?: object } | undefined)?.stored ?? storage;
  if (stored instanceof StoredSession) return stored;
  throw is.invalid("session", "a session of pi-session-sqlite", session);
}
