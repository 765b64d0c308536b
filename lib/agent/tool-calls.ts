import type { Transition } from "../native/generated.js";
import type { Journal } from "../store/journal.js";
import type { CallRef } from "../store/journal-types.js";
import type { Message } from "../store/types.js";
import { hasCode, ignoring } from "../support/errors.js";
import { errorResult, resultFields } from "./messages.js";
import { type AgentEvent, type Tool, type ToolCallBlock, toolCallsOf } from "./pi-shapes.js";

const ABORTED = "The run was aborted before this tool call started";

/** The calls of one response that have the same id, which is nearly always one. The journal has one record for them. */
interface Expected {
  ref: Required<CallRef>;
  blocks: ToolCallBlock[];
  start?: Promise<unknown>;
  isStarted?: boolean;
  isAborted?: boolean;
  /** Whether it is left without a result, for a later run. */
  isHeld?: boolean;
  hasEnded?: boolean;
}

/** When the messages of a response's results are stored, once its last call has ended. "next" is before any code of the program's runs. */
type Sequel = "next" | "soon" | "never";

/** Journals the start and the result of each call of the latest response. */
export class ToolCalls {
  readonly #journal: Journal;
  readonly #idempotentTools: readonly string[];
  #expected = new Map<string, Expected>();
  /** Calls whose tool has been entered and whose result has had no write yet. */
  readonly #running = new Set<string>();
  #onIdle: (() => void)[] = [];
  /** Results whose write has failed, or is yet to be made. */
  readonly #unrecorded = new Map<CallRef, object>();
  /** The one of them that goes with the next entry. */
  #riding: CallRef | undefined;
  #holdsUnstarted = false;
  readonly #checkForCancel: () => Promise<void>;

  constructor(journal: Journal, idempotentTools: readonly string[], checkForCancel: () => Promise<void>) {
    this.#journal = journal;
    this.#checkForCancel = checkForCancel;
    this.#idempotentTools = idempotentTools;
  }

  get isIdle(): boolean {
    return this.#running.size === 0;
  }

  /** Unlike `isIdle`, it also knows of tools that are not wrapped. */
  get hasUnfinished(): boolean {
    const isUnfinished = ({ start, hasEnded, blocks }: Expected): boolean =>
      !!start && !hasEnded && blocks.length === 1;
    return !this.isIdle || [...this.#expected.values()].some(isUnfinished);
  }

  async idle(): Promise<void> {
    if (!this.isIdle) await new Promise<void>((resolve) => this.#onIdle.push(resolve));
  }

  /** Notes the calls of a response, if it has any, as those that are about to be run. */
  expect(entryId: string, response: Message): void {
    const calls = toolCallsOf(response);
    if (calls.length > 0) this.#expected = new Map();
    for (const call of calls) {
      const blocks = this.#expected.get(call.id)?.blocks ?? [];
      this.#expected.set(call.id, { ref: { entryId, callId: call.id }, blocks: [...blocks, call] });
    }
  }

  forget(): void {
    this.#expected.clear();
  }

  refOf(callId: string): CallRef | undefined {
    return this.#expected.get(callId)?.ref;
  }

  hold(callId: string): void {
    const call = this.#expected.get(callId);
    if (call) call.isHeld = true;
  }

  /** Holds every call that has not begun, also of later responses, until `release`. */
  holdUnstarted(): void {
    this.#holdsUnstarted = true;
  }

  release(): void {
    this.#holdsUnstarted = false;
    for (const call of this.#expected.values()) call.isHeld = false;
  }

  isHeld(callId: unknown): boolean {
    const call = this.#expected.get(callId as string);
    return (
      !!call && !call.start && !call.hasEnded && !call.isAborted && (call.isHeld || this.#holdsUnstarted)
    );
  }

  sharesItsId(callId: string): boolean {
    return (this.#expected.get(callId)?.blocks.length ?? 0) > 1;
  }

  wasStarted(callId: string): boolean {
    return this.#expected.get(callId)?.isStarted ?? false;
  }

  idempotentAmong(tools: readonly Tool[]): string[] {
    return [
      ...this.#idempotentTools,
      ...tools.filter(({ replay }) => replay === "safe").map(({ name }) => name),
    ];
  }

  /** Like `start`, for a tool that is being entered. It counts as running until `finish`. */
  enter(callId: string, tool: Tool): Promise<void> {
    if (this.#expected.has(callId) && !this.isHeld(callId)) this.#running.add(callId);
    return this.start(callId, tool);
  }

  /** Resolves once the start is stored. A call that a tool makes of another tool is not expected. */
  async start(callId: string, tool: Tool): Promise<void> {
    const call = this.#expected.get(callId);
    if (!call) return;
    if (call.isAborted || this.isHeld(callId)) throw new Error(ABORTED);
    const idempotent = call.blocks.every(({ name }) => this.idempotentAmong([tool]).includes(name));
    call.start ??= this.#journal.startTool(call.ref, { idempotent });
    await call.start.catch(async (error) => {
      if (!hasCode(error, "conflict")) throw error;
      // The store denies a cancelled run's calls, which is sooner than its poll tells.
      await this.#checkForCancel();
      throw call.isAborted ? new Error(ABORTED) : error;
    });
    call.isStarted = true;
  }

  /**
   * A result waits for a sync of its own only if its message may be long in coming. Calls that share an id stay
   * "started", so that recovery never hands one the other's result.
   */
  async finish({ toolCallId = "", result, isError }: AgentEvent, sequel: Sequel): Promise<void> {
    const call = this.#expected.get(toolCallId);
    try {
      if (call?.blocks.length !== 1 || this.isHeld(toolCallId)) return;
      call.hasEnded = true;
      const isLast = sequel !== "never" && [...this.#expected.values()].every(({ hasEnded }) => hasEnded);
      if (call.isStarted && sequel === "next" && this.#expected.size === 1) {
        this.#unrecorded.set(call.ref, { ...result, isError });
        this.#riding = call.ref;
      } else if (call.isStarted) await this.#record(call.ref, { ...result, isError }, !isLast);
      // A gate or a bad argument has stopped it, and that answer stands if the leaf ever comes back here.
      else if (isError) await this.#callOff(refusal(call.ref, result));
    } finally {
      if (!this.#riding) this.#noteEnd(toolCallId);
    }
  }

  /** Has `write` store the result that waits for its message. If that fails, it is recorded as a late one. */
  async withResult<T>(write: (notes: Transition[]) => Promise<T>): Promise<T> {
    const [call, result] = [this.#riding, this.#riding && this.#unrecorded.get(this.#riding)];
    this.#riding = undefined;
    if (!call || !result) return write([]);
    try {
      const value = await write([{ finishTool: { call, result: resultFields(result) } }]);
      this.#unrecorded.delete(call);
      return value;
    } finally {
      this.#noteEnd(call.callId);
    }
  }

  /** For a run that stores no more messages. A result that has waited for one is then a late one. */
  expectNoMessage(): void {
    if (this.#riding) this.#noteEnd(this.#riding.callId);
    this.#riding = undefined;
  }

  /** Tries again to store the results whose write failed. */
  async recordLateResults(): Promise<void> {
    for (const [ref, result] of this.#unrecorded) await this.#record(ref, result);
  }

  /** Keeps pi and recovery from running what an abort has called off. Its writes are queued at once, ahead of any close. */
  async denyUnstarted(): Promise<void> {
    const denials: Transition[] = [];
    for (const call of this.#expected.values()) {
      call.isAborted = !call.isStarted;
      if (call.start) continue;
      const denial = { call: call.ref, reason: ABORTED };
      denials.push({ answerApproval: { ...denial, approved: false } }, { cancelTool: denial });
    }
    await Promise.all(denials.map((denial) => this.#callOff(denial)));
  }

  async #callOff(transition: Transition): Promise<void> {
    await this.#journal.recordAll([transition]).catch(ignoring("conflict", "not_found"));
  }

  async #record(ref: CallRef, result: object, isSynced = true): Promise<void> {
    this.#unrecorded.set(ref, result);
    try {
      // The tool may have recorded its own result.
      const finish = { finishTool: { call: ref, result: resultFields(result) } };
      await (isSynced ? this.#journal.recordAll([finish]) : this.#journal.note(finish)).catch(
        ignoring("conflict"),
      );
      this.#unrecorded.delete(ref);
    } catch (error) {
      // A result that can never be stored gets a substitute, and the host still hears of the failure. Left open,
      // the call of an idempotent tool would be run and fail again at every start.
      if (hasCode(error, "invalid_argument", "too_large"))
        await this.#record(
          ref,
          errorResult(`The tool ran, but its result could not be stored: ${error.message}`),
        );
      throw error;
    }
  }

  #noteEnd(callId: string): void {
    this.#running.delete(callId);
    if (this.isIdle) for (const resolve of this.#onIdle.splice(0)) resolve();
  }
}

function refusal(
  call: CallRef,
  result?: { content?: { text?: unknown }[]; terminate?: unknown },
): Transition {
  const text = result?.content?.[0]?.text;
  const reason = typeof text === "string" ? text : "The call was refused";
  return { refuseTool: { call, reason, terminates: result?.terminate === true } };
}
