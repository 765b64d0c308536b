import type { Journal } from "../store/journal.js";
import type { HistoryReplacement, Message } from "../store/types.js";

/** A session of `SessionStore`, a `SqliteSessionStorage`, or a harness `Session` over either. */
export type GuardedSession = { readonly journal: Journal } | { getStorage(): object };

/** pi's `Agent`, of any version. */
export interface AgentLike {
  readonly state: { readonly messages: readonly object[]; readonly tools: readonly object[] };
  subscribe(listener: (event: { type: string }) => Promise<void>): () => void;
}

/** pi's `AgentHarness`. */
export interface HarnessLike {
  getTools(): readonly object[];
  subscribe(listener: (event: { type: string }) => Promise<void>): () => void;
}

/** What a tool returns. */
export interface ToolResult {
  content: readonly object[];
  details?: unknown;
  isError?: boolean;
}

/** A call that may or may not have had its effect. */
export interface InterruptedCall {
  entryId: string;
  callId: string;
  toolName: string;
  arguments: Record<string, unknown>;
  /** What the tool recorded with `journal.setOperationId`. */
  operationId?: string;
}

/**
 * What a run does when another is live on the session.
 * - `wait`: it waits its turn, until the agent is aborted.
 * - `reject`: it fails as `conflict`, with nothing stored.
 * - `branch`: it goes ahead on a branch of its own, so one of the two drops out of the context.
 */
export type OnLiveRun = "branch" | "wait" | "reject";

export interface GuardOptions {
  /** `"wait"` by default. */
  onLiveRun?: OnLiveRun;
  /** Tools that are safe to run twice. On pi 1.x a tool with `replay: "safe"` is one too. */
  idempotentTools?: readonly string[];
  /** Finds out what became of a call: its result, `"retry"` to run it, or nothing if that is unknown. */
  resolveInterrupted?: (
    call: InterruptedCall,
  ) => ToolResult | "retry" | undefined | Promise<ToolResult | "retry" | undefined>;
}

export interface PersistOptions extends GuardOptions {
  /** Whose system prompt the model gets when the session has one: the session's (the default), or the agent's. */
  systemPrompt?: "stored" | "agent";
  /** Summarises the history when it grows too long, also between the turns of one run. */
  compact?: CompactOptions;
  /** If it is true for a call, the run parks until that is approved or denied. It is asked after `beforeToolCall`. */
  needsApproval?: (call: PlannedCall) => boolean | Promise<boolean>;
  /** Once it has fired, every run is handed off, as by `handOff`. */
  handOffOn?: AbortSignal;
}

/** A call that is about to run. */
export interface PlannedCall {
  callId: string;
  toolName: string;
  /** As the tool is going to get them. */
  arguments: Record<string, unknown>;
}

export interface PromptOptions {
  /** Names the prompt within its session. One whose id is stored already adds nothing, and resolves when that one's run has ended. */
  requestId?: string;
}

export interface CompactOptions {
  /** The context is compacted once it has more tokens than this. */
  aboveTokens: number;
  /** About so many tokens of its end stay as they are, and always its last turn. */
  keepTokens: number;
  /** Gets the messages to be replaced, an earlier summary first. `usage` is pi's `Usage`, and counts as spend. */
  summarize(messages: Message[], options: { signal: AbortSignal }): Summary | Promise<Summary>;
}

export type Summary = string | { summary: string; usage?: object };

export interface RecoveredCall {
  entryId: string;
  callId: string;
  toolName: string;
  /**
   * - `replayed`: it had finished, and got its recorded result.
   * - `ran`: it was run now.
   * - `resolved`: `resolveInterrupted` gave its result.
   * - `unknown`: it may have run, so it got an error result that says so.
   * - `refused`: a gate, a denied approval or bad arguments gave it an error result.
   * - `awaiting_approval`, `still_running`: it was left without a result.
   */
  action: "replayed" | "ran" | "resolved" | "unknown" | "refused" | "awaiting_approval" | "still_running";
}

export interface Recovery {
  /** Every call that had no result. */
  recovered: RecoveredCall[];
  /** Runs whose process had died, and that are now ended. */
  interruptedRuns: string[];
  /** Runs that are still going on somewhere. If there are any, nothing was changed. */
  liveRuns: string[];
  /** Whether it is the model's turn: no run is live or was cancelled here, and the context ends with a prompt, or with results that did not end their run. */
  canContinue: boolean;
}

export interface Guarded extends Recovery {
  /** Recovers again, such as after an approval has been answered. */
  recover(): Promise<Recovery>;
  /** Stops storing and journalling. */
  detach(): Promise<void>;
}

export interface PersistedAgent extends Guarded {
  /** The agent's `prompt`, for one that may be sent twice. */
  prompt(prompt: string | object, options?: PromptOptions): Promise<void>;
  /** Stops the run once its running tools have ended, and leaves it to `resumeRuns`. Resolves when the session is free. */
  handOff(): Promise<void>;
  /** Replaces the history, in the session and in the agent, and returns the compaction's id. */
  replaceHistory(replacement: Omit<HistoryReplacement, "systemMessage">): Promise<string>;
  /** Goes back to just before an entry, so that the next prompt replaces it. The old branch stays. */
  rewind(entryId: string): Promise<void>;
  /** `rewind` and the agent's `prompt` as one run, so that no other comes between them. */
  edit(entryId: string, prompt: string | object): Promise<void>;
  /** Asks the model again for its last response, as a run like any other. No finished tool runs again. */
  retry(): Promise<void>;
}
