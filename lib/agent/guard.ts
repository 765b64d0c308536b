import * as is from "../arguments.js";
import { hasCode, type StoreErrorCode } from "../errors.js";
import { Queue } from "../queue.js";
import type { RunOutcome } from "../store/journal-types.js";
import { StoredSession } from "../store/stored-session.js";
import type { Entry, EntryBase, Message } from "../store/types.js";
import { errorResult, resultFields } from "./messages.js";
import { type AgentEvent, type Tool, type ToolCallBlock, toolCallsOf } from "./pi-shapes.js";
import { ToolWrappers } from "./tool-wrappers.js";
import type { GuardOptions } from "./types.js";

/** The calls of one response that have the same id, which is nearly always one. */
interface Expected {
  entryId: string;
  twins: ToolCallBlock[];
  start?: Promise<unknown>;
  isStarted?: boolean;
}

/** Journals an agent's runs, turns and tool calls as they happen. */
export class Guard {
  readonly session: StoredSession;
  readonly options: GuardOptions;
  /** Recoveries and history replacements, which must overlap neither each other nor a run. */
  readonly upkeep = new Queue();
  /** Each runs only once its start is stored. */
  readonly tools = new ToolWrappers((callId, tool) => this.startCall(callId, [tool]));
  #expected = new Map<string, Expected>();
  #runId: string | undefined;
  #turnId: string | undefined;
  #runSignal: AbortSignal | undefined;

  constructor(session: object, options: GuardOptions) {
    this.session = storedSessionOf(session);
    this.options = is.checkOptions(options, {
      idempotentTools: is.optional(is.arrayOf(is.string)),
      resolveInterrupted: is.optional(is.callback),
    });
  }

  attach(): void {
    this.session.beforeAppend.add(this.#requestCalls);
  }

  /** The calls in flight stay expected: one that ran with no start stored would be run again. */
  async detach(): Promise<void> {
    this.session.beforeAppend.delete(this.#requestCalls);
    await this.#endRun("cancelled").catch((error) => ignore(error, "closed", "not_found"));
  }

  async onEvent(event: AgentEvent, signal?: AbortSignal): Promise<void> {
    const { journal } = this.session;
    if (event.type === "agent_start") {
      this.#runSignal = signal;
      await Queue.drain([this.upkeep]);
      await this.abandonRun();
      this.#runId = (await journal.startRun()).id;
    } else if (event.type === "turn_start" && this.#runId) {
      this.#turnId = (await journal.startTurn(this.#runId)).id;
      await journal.checkpoint(this.#turnId, { nextAction: "call_model" });
    } else if (event.type === "tool_execution_end") {
      await this.#finishCall(event);
    } else if (event.type === "turn_end" && this.#turnId) {
      await journal.finishTurn(this.#turnId);
      this.#turnId = undefined;
    } else if (event.type === "agent_end" && signal === this.#runSignal) {
      // A harness is idle before its listeners hear of the end, so the next run may have begun already.
      this.forgetCalls();
      const reason = signal?.aborted ? "aborted" : event.messages?.at(-1)?.stopReason;
      await this.#endRun(
        reason === "aborted" ? "cancelled" : reason === "error" ? "interrupted" : "completed",
      );
    }
  }

  /** Ends a run whose end was never heard of, as when a listener or a write failed. */
  async abandonRun(): Promise<void> {
    this.forgetCalls();
    await this.#endRun("interrupted");
  }

  /** Names all the calls of the response whose calls are about to be run. */
  expect(entryId: string, calls: readonly ToolCallBlock[]): void {
    this.#expected = new Map(
      calls.map(({ id }) => [id, { entryId, twins: calls.filter((call) => call.id === id) }]),
    );
  }

  forgetCalls(): void {
    this.#expected.clear();
  }

  hasTwin(callId: string): boolean {
    return (this.#expected.get(callId)?.twins.length ?? 0) > 1;
  }

  isIdempotent(toolName: string, tools: readonly Tool[]): boolean {
    const isNamed = this.options.idempotentTools?.includes(toolName) ?? false;
    return isNamed || tools.some((tool) => tool.name === toolName && tool.replay === "safe");
  }

  /** Resolves once the start is stored. A call that a tool makes of another tool is not expected. */
  async startCall(callId: string, tools: readonly Tool[]): Promise<void> {
    const call = this.#expected.get(callId);
    if (!call) return;
    const idempotent = call.twins.every((twin) => this.isIdempotent(twin.name, tools));
    call.start ??= this.session.journal.startTool({ entryId: call.entryId, callId }, { idempotent });
    await call.start;
    call.isStarted = true;
  }

  wasStarted(callId: string): boolean {
    return this.#expected.get(callId)?.isStarted ?? false;
  }

  /** Stored ahead of the response, so that a call with no record is never taken for one not yet started. */
  readonly #requestCalls = (entry: EntryBase): object[] => {
    const calls =
      this.#turnId && entry?.type === "message" ? toolCallsOf((entry as Entry).message as Message) : [];
    if (calls.length === 0) return [];
    this.expect(entry.id, calls);
    const requests = [...this.#expected].map(([callId, { twins }]) => ({
      requestTool: { entryId: entry.id, callId, toolName: twins[0]?.name },
    }));
    return [...requests, { checkpoint: { turnId: this.#turnId, checkpoint: { nextAction: "run_tools" } } }];
  };

  /** Twins cannot be told apart, so they stay "started" and recovery never hands one the other's result. */
  async #finishCall({ toolCallId: callId = "", result, isError }: AgentEvent): Promise<void> {
    const call = this.#expected.get(callId);
    if (!call?.isStarted || call.twins.length > 1) return;
    const finish = (outcome: object): Promise<unknown> =>
      this.session.journal.finishTool({ entryId: call.entryId, callId }, resultFields(outcome));
    try {
      await finish({ ...result, isError });
    } catch (error) {
      // The tool may have recorded its own result.
      if (hasCode(error, "conflict")) return;
      // Left open, the call of an idempotent tool would be run and fail again at every start.
      if (hasCode(error, "invalid_argument", "too_large"))
        await finish(errorResult(`The tool ran, but its result could not be stored: ${error.message}`));
      throw error;
    }
  }

  async #endRun(outcome: RunOutcome): Promise<void> {
    if (this.#runId)
      await this.session.journal.endRun(this.#runId, outcome).catch((error) => ignore(error, "conflict"));
    this.#runId = this.#turnId = undefined;
  }
}

function ignore(error: unknown, ...codes: StoreErrorCode[]): void {
  if (!hasCode(error, ...codes)) throw error;
}

function storedSessionOf(session: object): StoredSession {
  const storage = (session as { getStorage?(): object } | undefined)?.getStorage?.() ?? session;
  const stored = (storage as { stored?: object } | undefined)?.stored ?? storage;
  if (stored instanceof StoredSession) return stored;
  throw is.invalid("session", "a session of pi-session-sqlite", session);
}
