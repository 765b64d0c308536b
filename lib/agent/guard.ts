// Hooks into a *host*: an `Agent` (`persist-agent.ts`), a harness (`guard-harness.ts`) or a session of the SDK
// (`../coding-agent/sdk-host.ts`), each of which describes itself as `host.ts` asks.
//
// 1. `run-gate.ts` has each run take the session and catch up before pi's loop starts. If calls are open, the core
//    gives each a verdict, and `settle.ts` runs the tools that need it.
// 2. `recorder.ts` turns pi's events into the steps of `run.ts`, and `tool-calls.ts` journals each call's start and
//    result. `history.ts` is the one queue of what the host has and the store lacks.
// 3. `suspension.ts` leaves pi's loop for a hand-off or an approval.

import { sessionCall } from "../native/calls.js";
import { ignoring, StoreError } from "../support/errors.js";
import { Attachment } from "./attachment.js";
import { hearEveryEvent } from "./events.js";
import type { Host, Purpose } from "./host.js";
import type { Recorder } from "./recorder.js";
import { recover } from "./recover.js";
import { RunGate } from "./run-gate.js";
import type { Guarded, Recovery } from "./types.js";

/** Puts a host's runs behind the gate, and tells the recorder of them. It is the same for every kind of host. */
export class Guard {
  readonly #attachment: Attachment;
  readonly #host: Host;
  readonly #recorder: Recorder;
  readonly #gate: RunGate;
  readonly #starters = new Map<string, (args: unknown[], instead?: Purpose) => Promise<unknown>>();
  /** Ends a recovery that is no part of a prompt. */
  #cancellation = new AbortController();
  /** pi lets go of this when a run fails, although its other tools are still running. */
  #loop: AbortController | undefined;

  constructor(host: Host, recorder: Recorder, attachment = new Attachment(host.source)) {
    [this.#host, this.#recorder, this.#gate] = [host, recorder, new RunGate(host, recorder)];
    this.#attachment = attachment;
    recorder.onCancel = () => this.#cancel();
  }

  /** Hooks into the host and recovers. If that fails, nothing stays attached. */
  async attach(): Promise<Guarded> {
    try {
      this.requireIdle();
      this.#setBranching(true).catch(() => {});
      this.#host.hook(this.#attachment);
      this.#guardMethods();
      this.#hearEvents();
      return { ...(await this.#recover()), recover: () => this.#recover(), detach: () => this.#detach() };
    } catch (error) {
      await this.#detach().catch(() => {});
      throw error;
    }
  }

  /** Calls one of the host's starters for another purpose than its own. */
  async start(purpose: Purpose, starter: string, ...args: unknown[]): Promise<void> {
    this.requireIdle();
    await this.#starters.get(starter)?.(args, purpose);
  }

  handOff(): Promise<void> {
    return this.#gate.handOff();
  }

  /** Runs `work` between runs, with the session taken as a run would take it. */
  changeHistory<T>(work: () => Promise<T>): Promise<T> {
    const [recorder, { signal }] = [this.#recorder, this.#gate];
    return recorder.inTurn(async () => {
      this.requireIdle();
      await recorder.finishLastRun(signal);
      return recorder.inRun(async (run) => {
        if (recorder.isExclusive) await run.start(recorder.onLiveRun, signal);
        run.outcome = "completed";
        await this.#host.history?.save();
        // The session may have come free before the wait saw the abort.
        signal.throwIfAborted();
        return work();
      });
    });
  }

  requireIdle(): void {
    this.#attachment.signal.throwIfAborted();
    if (this.#host.isBusy() || this.#host.source.state?.isStreaming)
      throw new StoreError("conflict", "The agent is running. Wait until it is idle");
  }

  #guardMethods(): void {
    const [host, gate, attachment] = [this.#host, this.#gate, this.#attachment];
    for (const [target, purposes] of host.starters) {
      for (const [name, purposeOf] of Object.entries(purposes)) {
        const original = Reflect.get(target, name).bind(target);
        const start = async (args: unknown[], instead?: Purpose): Promise<unknown> => {
          attachment.signal.throwIfAborted();
          const purpose = purposeOf(args);
          return gate.pass(async (signal, call = () => original(...args)) => {
            attachment.signal.throwIfAborted();
            if (host.start) return host.start(call, signal, args);
            signal?.throwIfAborted();
            return call();
          }, instead ?? purpose);
        };
        this.#starters.set(name, start);
        attachment.replace(target as Record<string, unknown>, name, (...args: unknown[]) => start(args));
      }
    }
    const { target, stops, waits } = host.controls;
    for (const name of stops) {
      attachment.wrap(target, name, (stop, args) => {
        gate.abort();
        this.#recorder.noteStop();
        if (!this.#recorder.calls.isIdle) this.#loop?.abort();
        return stop(...args);
      });
    }
    for (const name of waits) attachment.wrap(target, name, (wait) => gate.idle().then(() => wait()));
    attachment.onDetach(() => gate.abort(attachment.signal.reason));
  }

  #hearEvents(): void {
    const [host, recorder] = [this.#host, this.#recorder];
    hearEveryEvent(host, this.#attachment, recorder, async (event, signal) => {
      if (event.type === "agent_start") {
        this.#loop = host.loop();
        await recorder.onLoopStart(this.#loop, signal, host.hasSeveralLoopsPerRun ?? false);
      }
      await host.history?.onEvent(event);
      await recorder.onEvent(event, signal, host.hasSubscribers?.() ?? true);
    });
  }

  async #recover(): Promise<Recovery> {
    // Checked before queueing, since a prompt that comes later waits for this and seems to run meanwhile.
    this.requireIdle();
    return this.#recorder.inTurn(async () => {
      this.#attachment.signal.throwIfAborted();
      return recover(this.#host, this.#recorder, this.#cancellation.signal);
    });
  }

  #cancel(): void {
    const { target, stops } = this.#host.controls;
    this.#cancellation.abort();
    this.#cancellation = new AbortController();
    // A harness and the SDK return a promise, whose failure the run itself reports.
    void (async () => Reflect.get(target, stops[0]).call(target))().catch(() => {});
  }

  /**
   * A tool of the last response may still be entered afterwards. Its start is still journalled, since recovery
   * runs a call that has no start.
   */
  async #detach(): Promise<void> {
    this.#attachment.detach();
    const { run } = this.#recorder;
    if (run) run.outcome = "cancelled";
    await this.#recorder.endRun(run, { keepCalls: true }).catch(ignoring("closed", "not_found"));
    await this.#setBranching(false).catch(ignoring("closed"));
  }

  /** Under `onLiveRun: "branch"`, the handle's appends branch too. */
  async #setBranching(isBranching: boolean): Promise<void> {
    const { isExclusive, session } = this.#recorder;
    if (!isExclusive) await session.channel.callSmall(sessionCall("setBranching", { isBranching }));
  }
}
