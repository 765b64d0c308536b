export type RunOutcome = "completed" | "cancelled" | "interrupted";

/** The agent's work from a prompt until it is idle again. */
export interface Run {
  id: string;
  status: "running" | RunOutcome;
  startedAt: string;
  endedAt?: string;
  lastTurnId?: string;
  /** Why it failed. */
  error?: string;
}

export interface Checkpoint {
  /** What to do on resuming. The guards write `"call_model"` and `"run_tools"`. */
  nextAction: string;
  data?: unknown;
}

/** One model response and its tool calls. */
export interface Turn {
  id: string;
  runId: string;
  finished: boolean;
  checkpoint?: Checkpoint;
}

export interface TurnEvent {
  /** Rises from 1 through the session, and is never reused. */
  seq: number;
  turnId: string;
  event: unknown;
}

export interface EventFilter {
  turnId?: string;
  /** Only events with a greater `seq`. */
  after?: number;
  limit?: number;
}

export interface CallRef {
  callId: string;
  /** The assistant entry. Without it, the call last requested under `callId` is meant. */
  entryId?: string;
}

export interface ToolCall {
  entryId: string;
  callId: string;
  toolName: string;
  status: "requested" | "awaiting_approval" | "approved" | "denied" | "started" | "finished" | "interrupted";
  idempotent: boolean;
  attempts: number;
  operationId?: string;
  /** What was said with the answer to an approval. */
  reason?: string;
  result?: unknown;
  /** Whether the gate that refused it also asked for the run to end. */
  terminates?: boolean;
}
