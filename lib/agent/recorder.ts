import type { AppendOutcome, Placement, Transition } from "../native/generated.js";
import { type Step, StoredSession } from "../store/stored-session.js";
import type { Entry, EntryBase, Message } from "../store/types.js";
import { onAbort, unlessAborted } from "../support/abort.js";
import * as is from "../support/arguments.js";
import { messageOf } from "../support/errors.js";
import { Queue } from "../support/queue.js";
import { holdingUp, refuseWaitFor } from "../support/waits.js";
import { Approvals } from "./approvals.js";
import type { AgentEvent } from "./pi-shapes.js";
import { Run } from "./run.js";
import { Suspension } from "./suspension.js";
import { ToolCalls } from "./tool-calls.js";
import { ToolWrappers } from "./tool-wrappers.js";
import type { OnLiveRun, PersistOptions } from "./types.js";

/** Journals one host's runs, turns and tool calls as they happen. It has one run at a time. */
export class Recorder {
  readonly session: StoredSession;
  readonly options: PersistOptions;
  readonly onLiveRun: OnLiveRun;
  readonly calls: ToolCalls;
  readonly approvals: Approvals;
  /** Stops the host, as the program would. */
  onCancel = (): void => {};
  /** Whether its runs are to stop at their next safe point. */
  #isHandingOff = false;
  /** Of the present loop. */
  #suspension: Suspension | undefined;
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
  #run: Run | undefined;
  /** The end of the last run, until it is stored. */
  #ending: Promise<void> | undefined;
  #needsRecovery = false;

  constructor(session: object, options: PersistOptions, hostRules: is.Rules = {}) {
    this.session = storedSessionOf(session);
    this.options = is.checkOptions(options, {
      idempotentTools: is.optional(is.arrayOf(is.string)),
      resolveInterrupted: is.optional(is.callback),
      onLiveRun: is.optional(is.oneOf("branch", "wait", "reject")),
      ...hostRules,
    });
    this.onLiveRun = options.onLiveRun ?? "wait";
    const { journal, channel } = this.session;
    this.calls = new ToolCalls(journal, options.idempotentTools ?? [], () =>
      channel.store.cancels.check(channel.key),
    );
    this.approvals = new Approvals(journal, this.calls, options.needsApproval);
  }

  /** The run that is going on, or waits to. */
  get run(): Run | undefined {
    return this.#run;
  }

  /** Whether a run takes the session for itself. */
  get isExclusive(): boolean {
    return this.onLiveRun !== "branch";
  }

  /** Whether another's run need not be reckoned with. */
  get mayWrite(): boolean {
    return !this.isExclusive || (this.#run?.state ?? "waiting") !== "waiting";
  }

  /** Whether the last run failed or was aborted, and so may have left calls without a result. */
  get needsRecovery(): boolean {
    return this.#needsRecovery;
  }

  /** Whether nothing is left to do for an earlier run. */
  get isSettled(): boolean {
    return !this.#run && !this.#ending && !this.#needsRecovery && this.betweenRuns.isIdle;
  }

  noteRecovered(): void {
    this.#needsRecovery = false;
  }

  /** Does `work` once the recoveries and history replacements before it have ended. */
  async inTurn<T>(work: () => Promise<T>): Promise<T> {
    refuseWaitFor(this);
    return this.betweenRuns.run(() => holdingUp(this, work));
  }

  /** Gives `work` a run that is still waiting, and ends that afterwards. Its own failure is the one that is heard of. */
  async inRun<T>(work: (run: Run) => Promise<T>): Promise<T> {
    const run = new Run(this.session, false, () => this.onCancel());
    this.#run = run;
    const value = await holdingUp(run.id, () => work(run)).catch(async (error) => {
      run.error ??= messageOf(error);
      await this.endRun(run).catch(() => {});
      throw error;
    });
    await this.endRun(run);
    return value;
  }

  /**
   * Ends the run, if it is still the current one. pi ends a failed run without waiting for its other tools,
   * and then the run stays live in the background until their results are recorded.
   */
  async endRun(run = this.#run, { keepCalls = false } = {}): Promise<void> {
    if (!run || run !== this.#run) return;
    this.#run = undefined;
    this.#needsRecovery ||= run.state !== "waiting" && run.outcome !== "completed";
    this.calls.expectNoMessage();
    const [hasNoToolRunning, suspension] = [this.calls.isIdle, this.#suspension];
    const ending = run.end(async () => {
      await this.calls.idle();
      await this.calls.recordLateResults();
      if (this.#isCalledOff(run.signal, suspension)) await this.calls.denyUnstarted();
      await this.#keepSpendOf(suspension?.cutOff);
    });
    this.#ending = ending
      .catch(() => {})
      .then(() => {
        this.calls.release();
        if (!keepCalls) this.calls.forget();
        if (this.#suspension === suspension) this.#suspension = undefined;
        this.#ending = undefined;
      });
    if (!hasNoToolRunning) return this.session.channel.keepOpenFor(this.#ending);
    await this.#ending;
    await ending;
  }

  /** Ends a run whose end was never heard of, and waits until everything about the last run is stored. */
  async finishLastRun(signal?: AbortSignal): Promise<void> {
    await this.endRun();
    if (this.#ending) await unlessAborted(this.#ending, this.calls.isIdle ? undefined : signal);
    await this.calls.recordLateResults();
  }

  /** Resolves once the last run's end is stored, which may have waited for a tool. It never fails. */
  async lastRunEnded(): Promise<void> {
    await this.#ending;
  }

  /** Stores an entry, and in the same commit what the journal gets with it. */
  append(entry: Entry, placement: Placement): Promise<AppendOutcome> {
    // Journalled as requested, the calls of a response that comes too late could be run for a prompt that has had its answer.
    if (placement === "aside") return this.session.write([entry], { placement });
    const run = this.#run;
    const write = (notes: Transition[]): Promise<AppendOutcome> =>
      this.session.write([entry], { ...this.stepOf([entry]), placement, notes });
    return run?.requestId !== undefined && run.state === "looping"
      ? this.#appendForRequest(run, entry, write)
      : this.calls.withResult(write);
  }

  /** The request is stored with its prompt. If that fails, the run stores nothing more, and its sender has to send it again. */
  async #appendForRequest(
    run: Run,
    entry: Entry,
    write: (notes: Transition[]) => Promise<AppendOutcome>,
  ): Promise<AppendOutcome> {
    const { role } = entry.message as Message;
    const requestId = role === "system" || role === "assistant" ? undefined : run.requestId;
    try {
      const outcome = await write(
        requestId === undefined ? [] : [{ acceptRequest: { requestId, runId: run.id } }],
      );
      if (requestId !== undefined) run.requestId = undefined;
      return outcome;
    } catch (error) {
      run.refusal = error;
      this.#suspension?.leave();
      throw error;
    }
  }

  /** For entries that are about to be stored. */
  stepOf(entries: readonly EntryBase[]): Step {
    for (const entry of entries)
      if (entry?.type === "message") this.calls.expect(entry.id, (entry as Entry).message as Message);
    return { placement: "run", runId: this.#run?.isInTurn ? this.#run.id : undefined, notes: [] };
  }

  async onLoopStart(
    loop: AbortController | undefined,
    signal: AbortSignal | undefined,
    mayBeAnotherOfTheRun: boolean,
  ): Promise<void> {
    let run = this.#run;
    // A loop that began some other way than through the guarded methods has no run yet.
    if (!run || (run.signal && (run.endsWithLoop || !mayBeAnotherOfTheRun))) {
      await Queue.drain([this.betweenRuns]);
      await this.finishLastRun(signal);
      run = this.#run = new Run(this.session, true, () => this.onCancel());
    }
    run.signal = signal;
    const suspension = new Suspension(this.calls, loop);
    this.#suspension = suspension;
    // A gate or another tool may go on for long, and the process may not live to see the run's end.
    onAbort(signal, () => {
      if (this.#isCalledOff(signal, suspension)) this.calls.denyUnstarted().catch(() => {});
    });
    if (run.state === "waiting") await run.start(this.onLiveRun, signal);
    run.enterLoop();
    if (this.#isHandingOff) suspension.handOff();
  }

  /** Has the present loop, and any that begins until this is called with false, stop at its next safe point. */
  setHandingOff(isHandingOff: boolean): void {
    this.#isHandingOff = isHandingOff;
    if (isHandingOff && this.#run?.state === "looping") this.#suspension?.handOff();
  }

  /** Goes before each request to the model. */
  leaveIfHandingOff(): void {
    this.#suspension?.leaveIfHandingOff();
  }

  /** For an abort or a cancel, which wins over a hand-off that is under way. */
  noteStop(): void {
    if (!this.#suspension?.isHandingOff) return;
    this.#suspension.isHandingOff = false;
    this.calls.denyUnstarted().catch(() => {});
  }

  /** Comes before anyone hears of an event, and returns what they are to hear. */
  sift(event: AgentEvent): AgentEvent | undefined {
    if (this.#run?.state !== "looping" || event.type === "agent_start") return event;
    if (event.type === "message_update") this.#run.streamer?.hear(event);
    return this.#suspension ? this.#suspension.filter(event) : event;
  }

  /** `hasSubscribers` tells whether the program's code runs between this event and the next. */
  async onEvent(event: AgentEvent, signal: AbortSignal | undefined, hasSubscribers: boolean): Promise<void> {
    const run = this.#run;
    if (event.type === "tool_execution_end") {
      await this.calls.finish(event, !run?.isInTurn ? "never" : hasSubscribers ? "soon" : "next");
    } else if (event.type === "message_end" && this.#isCalledOff(signal, this.#suspension)) {
      await this.calls.denyUnstarted();
    } else if (event.type === "turn_start") {
      run?.startTurn();
    } else if (event.type === "turn_end") {
      run?.finishTurn();
    } else if (event.type === "agent_end" && run && run.signal === signal) {
      // The signals are compared because a harness may begin its next run before this event arrives.
      this.#noteOutcome(run, event.messages?.at(-1));
      // A later subscriber can still fail and add a message, so a run that holds the session ends after them all.
      if (!this.isExclusive || run.endsWithLoop) await this.endRun(run);
    }
    this.#suspension?.abortIfSafe();
  }

  #noteOutcome(run: Run, last: Message | undefined): void {
    const suspension = this.#suspension;
    if (run.refusal) [run.outcome, run.error] = ["failed", messageOf(run.refusal)];
    else if (this.#isCalledOff(run.signal, suspension) || last?.stopReason === "aborted")
      run.outcome = "cancelled";
    else if (suspension?.hasLeft) run.outcome = suspension.isHandingOff ? "handed_off" : "parked";
    else if (last?.stopReason === "error")
      [run.outcome, run.error] = ["failed", messageOf(last.errorMessage ?? "The model failed")];
    else run.outcome = "completed";
  }

  /** Whether a loop has been aborted by another than a hand-off. */
  #isCalledOff(signal: AbortSignal | undefined, suspension: Suspension | undefined): boolean {
    return signal?.aborted === true && !suspension?.isHandingOff;
  }

  /** A response that a hand-off has cut off is void, and has been paid for all the same. */
  async #keepSpendOf(response: Message | undefined): Promise<void> {
    const { provider, model, responseModel, usage } = response ?? ({} as Message);
    if (Object.values(usage ?? {}).some((tokens) => typeof tokens === "number" && tokens > 0))
      await this.session.append({
        type: "usage",
        kind: "hand_off",
        provider,
        model: responseModel ?? model,
        usage,
      });
  }
}

function storedSessionOf(session: object): StoredSession {
  const storage = (session as { getStorage?(): object } | undefined)?.getStorage?.() ?? session;
  const stored = (storage as { stored?: object } | undefined)?.stored ?? storage;
  if (stored instanceof StoredSession) return stored;
  throw is.invalid("session", "a session of pi-session-sqlite", session);
}
