import type { Transition } from "../native/generated.js";
import type { Journal } from "../store/journal.js";
import type { CallRef } from "../store/journal-types.js";
import { hasCode, ignoring } from "../support/errors.js";
import { errorResult, resultFields } from "./messages.js";
import type { AgentEvent, Tool, ToolCallBlock } from "./pi-shapes.js";

const ABORTED = "The run was aborted before this tool call started";

/** The calls of one response that have the same id, which is nearly always one. The journal has one record for them. */
interface Expected {
  ref: Required<CallRef>;
  blocks: ToolCallBlock[];
  start?: Promise<unknown>;
  isStarted?: boolean;
}

/** Journals the start and the result of each call of the latest response. */
export class ToolCalls {
  readonly #journal: Journal;
  readonly #idempotentTools: readonly string[];
  #expected = new Map<string, Expected>();
  /** Calls whose tool has been entered and whose end has not been heard. */
  readonly #running = new Set<string>();
  #onIdle: (() => void)[] = [];
  /** Results whose write failed. */
  readonly #unrecorded = new Map<CallRef, object>();

  constructor(journal: Journal, idempotentTools: readonly string[]) {
    this.#journal = journal;
    this.#idempotentTools = idempotentTools;
  }

  get isIdle(): boolean {
    return this.#running.size === 0;
  }

  async idle(): Promise<void> {
    if (!this.isIdle) await new Promise<void>((resolve) => this.#onIdle.push(resolve));
  }

  /** Names the calls that are about to be run, and returns the transitions that request them. */
  expect(entryId: string, calls: readonly ToolCallBlock[]): Transition[] {
    this.#expected = new Map();
    const requests: Transition[] = [];
    for (const call of calls) {
      const ref = { entryId, callId: call.id };
      const blocks = this.#expected.get(call.id)?.blocks ?? [];
      if (blocks.length === 0) requests.push({ requestTool: { ...ref, toolName: call.name } });
      this.#expected.set(call.id, { ref, blocks: [...blocks, call] });
    }
    return requests;
  }

  forget(): void {
    this.#expected.clear();
  }

  /** For a host that will not tell when its tools end. */
  stopWaiting(): void {
    for (const callId of this.#running) this.#noteEnd(callId);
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
    if (this.#expected.has(callId)) this.#running.add(callId);
    return this.start(callId, tool);
  }

  /** Resolves once the start is stored. A call that a tool makes of another tool is not expected. */
  async start(callId: string, tool: Tool): Promise<void> {
    const call = this.#expected.get(callId);
    if (!call) return;
    const idempotent = call.blocks.every(({ name }) => this.idempotentAmong([tool]).includes(name));
    call.start ??= this.#journal.startTool(call.ref, { idempotent });
    await call.start;
    call.isStarted = true;
  }

  /** Calls that share an id stay "started", so that recovery never hands one the other's result. */
  async finish({ toolCallId = "", result, isError }: AgentEvent): Promise<void> {
    const call = this.#expected.get(toolCallId);
    try {
      if (call?.blocks.length !== 1) return;
      if (call.isStarted) await this.#record(call.ref, { ...result, isError });
      // A gate or a bad argument has stopped it, and that answer stands if the leaf ever comes back here.
      else if (isError) await this.#callOff({ refuseTool: { call: call.ref, ...refusalIn(result) } });
    } finally {
      this.#noteEnd(toolCallId);
    }
  }

  /** Tries again to store the results whose write failed. */
  async recordLateResults(): Promise<void> {
    for (const [ref, result] of this.#unrecorded) await this.#record(ref, result);
  }

  /** Keeps recovery from running what an abort has called off. A call that awaits approval goes on waiting. */
  async denyUnstarted(): Promise<void> {
    for (const { ref, start } of this.#expected.values())
      if (!start) await this.#callOff({ cancelTool: { call: ref, reason: ABORTED } });
  }

  /** Denies the calls that await approval. */
  async denyUnanswered(): Promise<void> {
    const unstarted = [...this.#expected.values()].filter(({ start }) => !start);
    await Promise.all(
      unstarted.map(({ ref }) =>
        this.#callOff({ answerApproval: { call: ref, approved: false, reason: ABORTED } }),
      ),
    );
  }

  async #callOff(transition: Transition): Promise<void> {
    await this.#journal.recordAll([transition]).catch(ignoring("conflict", "not_found"));
  }

  async #record(ref: CallRef, result: object): Promise<void> {
    this.#unrecorded.set(ref, result);
    try {
      // The tool may have recorded its own result.
      await this.#journal.finishTool(ref, resultFields(result)).catch(ignoring("conflict"));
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

function refusalIn(result: { content?: { text?: unknown }[]; terminate?: unknown } | undefined): {
  reason: string;
  terminates: boolean;
} {
  const text = result?.content?.[0]?.text;
  return {
    reason: typeof text === "string" ? text : "The call was refused",
    terminates: result?.terminate === true,
  };
}
