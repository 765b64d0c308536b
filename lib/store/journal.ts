import { journalCall, sessionCall } from "../native/calls.js";
import type { Claim, JournalRecord, Permit, RecordKey, Transition } from "../native/generated.js";
import type { SessionChannel } from "../native/session-channel.js";
import * as is from "../support/arguments.js";
import { StoreError } from "../support/errors.js";
import { cancelRuns } from "./cancel.js";
import type {
  CallRef,
  Checkpoint,
  EventFilter,
  Run,
  RunOutcome,
  ToolCall,
  Turn,
  TurnEvent,
} from "./journal-types.js";

interface Records {
  run: Run;
  turn: Turn;
  call: ToolCall;
}

/** How long `endRun` lets an agent that it has cancelled store its last words. */
const CANCEL_GRACE_MS = 2000;

const idRules: is.Rules = { id: is.optional(is.nonEmpty) };
const filterRules: is.Rules = {
  turnId: is.optional(is.string),
  after: is.optional(is.count),
  limit: is.optional(is.count),
};

/**
 * What an agent was doing in a session: runs, turns, tool calls and the host's own state.
 * A transition that the rules do not allow fails as `conflict`, and stores nothing.
 */
export class Journal {
  readonly #channel: SessionChannel;
  /** The runs that the program itself has started on this handle. */
  readonly #ownRuns = new Set<string>();
  /** Notes that wait for a run's next write. */
  readonly #held: Transition[] = [];

  /** @internal */
  constructor(channel: SessionChannel) {
    this.#channel = channel;
  }

  /** The run counts as alive until it ends, or this handle is closed, or its process dies. */
  async startRun(options: { id?: string } = {}): Promise<Run> {
    const runId = is.checkOptions(options, idRules).id ?? crypto.randomUUID();
    const run = await this.#apply("run", { startRun: { runId } });
    this.#ownRuns.add(runId);
    return run;
  }

  /** Also finishes the run's open turn. An agent's run that is ended as cancelled is first stopped, as by `session.cancel`. */
  async endRun(runId: string, outcome: RunOutcome): Promise<Run> {
    is.check("outcome", outcome, is.oneOf("completed", "cancelled", "interrupted"));
    if (!this.#ownRuns.has(text("runId", runId)) && outcome === "cancelled") {
      const terms = { only: [runId], until: AbortSignal.timeout(CANCEL_GRACE_MS) };
      const run = (await cancelRuns(this.#caughtUp, terms)) && (await this.getRun(runId));
      if (run && run.status !== "running") return run;
    }
    const run = await this.#apply("run", { endRun: { runId, outcome } });
    this.#ownRuns.delete(runId);
    return shown(run);
  }

  async getRun(runId: string): Promise<Run | undefined> {
    const { run } = await this.#get({ run: text("runId", runId) });
    return run && shown(run);
  }

  /** The runs that have not ended, oldest first. */
  async getOpenRuns(): Promise<Run[]> {
    return (await this.#caughtUp.callSmall(journalCall("openRuns", {}))).map(shown);
  }

  async startTurn(runId: string, options: { id?: string } = {}): Promise<Turn> {
    const turnId = is.checkOptions(options, idRules).id ?? crypto.randomUUID();
    return this.#apply("turn", { startTurn: { runId: text("runId", runId), turnId } });
  }

  async checkpoint(turnId: string, checkpoint: Checkpoint): Promise<Turn> {
    is.checkOptions(checkpoint, { nextAction: is.nonEmpty, data: is.optional(is.anything) });
    return this.#apply("turn", { checkpoint: { turnId: text("turnId", turnId), checkpoint } });
  }

  async finishTurn(turnId: string): Promise<Turn> {
    return this.#apply("turn", { finishTurn: { turnId: text("turnId", turnId) } });
  }

  async getTurn(turnId: string): Promise<Turn | undefined> {
    return (await this.#get({ turn: text("turnId", turnId) })).turn;
  }

  /** Adds any JSON value to an open turn, and returns its `seq`. */
  async appendEvent(turnId: string, event: unknown): Promise<number> {
    return this.#caughtUp.write(
      journalCall("appendEvent", {
        turnId: text("turnId", turnId),
        event: is.check("event", event, is.anything),
      }),
    );
  }

  async getEvents(filter: EventFilter = {}): Promise<TurnEvent[]> {
    return this.#caughtUp.call(journalCall("events", { filter: is.checkOptions(filter, filterRules) }));
  }

  async countEvents(filter: EventFilter = {}): Promise<number> {
    return this.#caughtUp.call(journalCall("countEvents", { filter: is.checkOptions(filter, filterRules) }));
  }

  /** Returns how many were removed. */
  async clearEvents(filter: EventFilter = {}): Promise<number> {
    return this.#caughtUp.call(journalCall("clearEvents", { filter: is.checkOptions(filter, filterRules) }));
  }

  async saveState(state: unknown): Promise<void> {
    await this.#caughtUp.write(journalCall("saveState", { state: is.check("state", state, is.anything) }));
  }

  async loadState(): Promise<unknown> {
    return (await this.#caughtUp.call(journalCall("loadState", {})))[0];
  }

  async deleteState(): Promise<void> {
    await this.#caughtUp.write(journalCall("deleteState", {}));
  }

  async requestTool(call: { entryId: string; callId: string; toolName: string }): Promise<ToolCall> {
    is.checkOptions(call, { entryId: is.nonEmpty, callId: is.string, toolName: is.string });
    return this.#apply("call", { requestTool: call });
  }

  async askApproval(call: CallRef): Promise<ToolCall> {
    return this.#apply("call", { askApproval: { call: ref(call) } });
  }

  async answerApproval(call: CallRef, answer: { approved: boolean; reason?: string }): Promise<ToolCall> {
    is.checkOptions(answer, { approved: is.boolean, reason: is.optional(is.string) });
    return this.#apply("call", { answerApproval: { call: ref(call), ...answer } });
  }

  /** Also retries an interrupted call. */
  async startTool(
    call: CallRef,
    options: { idempotent?: boolean; operationId?: string } = {},
  ): Promise<ToolCall> {
    const { idempotent = false, operationId } = is.checkOptions(options, {
      idempotent: is.optional(is.boolean),
      operationId: is.optional(is.nonEmpty),
    });
    return this.#apply("call", { startTool: { call: ref(call), idempotent, operationId } });
  }

  /** Records the id that an outside system knows a started call by. It replaces the call's last one. */
  async setOperationId(call: CallRef, operationId: string): Promise<ToolCall> {
    is.check("operationId", operationId, is.nonEmpty);
    return this.#apply("call", { setOperationId: { call: ref(call), operationId } });
  }

  /** Also gives an interrupted call its real result. */
  async finishTool(call: CallRef, result: unknown): Promise<ToolCall> {
    return this.#apply("call", {
      finishTool: { call: ref(call), result: is.check("result", result, is.anything) },
    });
  }

  async interruptTool(call: CallRef): Promise<ToolCall> {
    return this.#apply("call", { interruptTool: { call: ref(call) } });
  }

  async getToolCall(call: CallRef): Promise<ToolCall | undefined> {
    return (await this.#get({ call: ref(call) })).call;
  }

  /** Of the calls that have this operation id now, the one that got it last. */
  async findToolCall(operationId: string): Promise<ToolCall | undefined> {
    return (
      (await this.#caughtUp.call(journalCall("findOperation", { id: text("operationId", operationId) }))) ??
      undefined
    );
  }

  /** @internal Starts this run and ends dead ones, unless another run is live or waiting. */
  async claim(runId: string): Promise<Claim> {
    return this.#caughtUp.call(journalCall("claim", { runId }));
  }

  /** @internal For a call that needs approval and is about to run. */
  async seekApproval(call: CallRef, mayAsk: boolean): Promise<Permit> {
    return this.#caughtUp.call(journalCall("seekApproval", { call, mayAsk }));
  }

  /** @internal Those of the program's own runs on this handle that have not ended. */
  async ownOpenRuns(): Promise<string[]> {
    if (this.#ownRuns.size === 0) return [];
    return (await this.getOpenRuns()).map(({ id }) => id).filter((id) => this.#ownRuns.has(id));
  }

  /** @internal Keeps notes for a run's next write, or for the program's next call of this journal. */
  hold(...notes: Transition[]): void {
    this.#held.push(...notes);
  }

  /** @internal */
  get hasHeld(): boolean {
    return this.#held.length > 0;
  }

  /** @internal Has `write` store the held notes before its own. If that fails they are held again. */
  async withHeld<T>(own: Transition[], write: (notes: Transition[]) => Promise<T>): Promise<T> {
    const held = this.#held.splice(0);
    try {
      return await write([...held, ...own]);
    } catch (error) {
      this.#held.unshift(...held);
      throw error;
    }
  }

  /** @internal Stores notes now, with no sync. One that the rules refuse is left out. */
  async note(...own: Transition[]): Promise<void> {
    await this.withHeld(own, async (notes) => {
      const call = sessionCall("note", { notes });
      return this.#channel.run(async () => this.#channel.sendUnsynced(call));
    });
  }

  /** @internal Gives up a place in the queue, or a run that cannot be ended, with no write. */
  async release(runId: string): Promise<void> {
    await this.#channel.callSmall(journalCall("release", { runId }));
  }

  /** @internal Stores all of the transitions or none. */
  async recordAll(transitions: Transition[]): Promise<JournalRecord[]> {
    return this.#caughtUp.write(journalCall("record", { transitions }));
  }

  /** The channel, for a call that is to find the held notes stored. */
  get #caughtUp(): SessionChannel {
    if (this.#held.length > 0) this.note().catch(() => {});
    return this.#channel;
  }

  async #apply<K extends keyof Records>(kind: K, transition: Transition): Promise<Records[K]> {
    const [record] = (await this.recordAll([transition])) as Partial<Records>[];
    const named = record?.[kind];
    if (!named)
      throw new StoreError("io", `pi-session-sqlite has a bug, please report it: no ${kind} came back`);
    return named;
  }

  async #get(key: RecordKey): Promise<Partial<Records>> {
    return ((await this.#caughtUp.call(journalCall("get", { key }))) ?? {}) as Partial<Records>;
  }
}

/** Without what only the store and the guards use. */
function shown({
  isGuarded: _,
  isCancelled: __,
  ...run
}: Run & { isGuarded?: boolean; isCancelled?: boolean }): Run {
  return run;
}

function text(name: string, value: string): string {
  return is.check(name, value, is.string);
}

/** Takes any object with the two fields, so that a `ToolCall` can be passed back. */
function ref(call: CallRef): CallRef {
  const { callId, entryId } = is.check("call", call, is.object);
  return { callId: text("callId", callId), entryId: is.check("entryId", entryId, is.optional(is.string)) };
}
