import type { Entry, MetadataFilter } from "./types.js";

/**
 * - `live`: a process is at work on it.
 * - `interrupted`: it was killed, has failed or was handed off, or an approval has been answered. `resumeRuns` takes it.
 * - `awaiting_approval`: it is parked until somebody answers.
 * - `abandoned`: the workers have given it up.
 */
export type RunState = "live" | "interrupted" | "awaiting_approval" | "abandoned";

export interface ApprovalsOptions {
  /** Only those of sessions whose metadata matches. */
  metadata?: MetadataFilter;
  limit?: number;
  /** The `cursor` of the last one on the page before. */
  cursor?: string;
}

export interface RunsOptions extends ApprovalsOptions {
  state?: RunState;
}

export interface UnfinishedRun {
  sessionId: string;
  /** It stays the same while others go on with the run. */
  runId: string;
  state: RunState;
  startedAt: string;
  /** How often workers have taken it, apart from the times that it has then parked or been handed off. */
  attempts: number;
  /** Why it last stopped, if that was a failure. */
  error?: string;
  /** True if its session is a storage of pi-durable, to be opened with `openDurableStorage`. */
  durable?: boolean;
  cursor: string;
}

/** A tool call that awaits approval. It can be given to `journal.answerApproval` as it is. */
export interface Approval {
  sessionId: string;
  entryId: string;
  callId: string;
  toolName: string;
  /** As the model gave them. */
  arguments: Record<string, unknown>;
  askedAt: string;
  cursor: string;
}

export interface ResumeOptions {
  /** Only the runs of sessions whose metadata matches. */
  metadata?: MetadataFilter;
  /** How many handlers run at once. 20 by default. */
  concurrency?: number;
  /** After so many attempts a run is abandoned. 5 by default. */
  maxAttempts?: number;
  /** Hears what a handler has thrown, and with no `run` why a poll has failed. By default that is a process warning. */
  onError?: (error: unknown, run?: UnfinishedRun) => void;
  /** No run is taken once it has fired. */
  signal?: AbortSignal;
}

export interface FollowOptions {
  /** The `cursor` of the last event that the reader has had, from any process. */
  after?: string | null;
  signal?: AbortSignal;
}

export type FollowEvent = { cursor: string } & (
  | {
      /** The response's text or its thinking has gained `text`. */
      type: "delta" | "thinking";
      text: string;
      /** The block's place in the response's content. */
      index: number;
    }
  | {
      /** The JSON of a tool call's arguments has gained `text`. */
      type: "arguments";
      text: string;
      index: number;
      toolName?: string;
    }
  | {
      /** It is stored. The entry of a response replaces its deltas. */
      type: "entry";
      entry: Entry;
    }
  | {
      /** Unless it is now `live`, the deltas since the last response are void. */
      type: "run";
      runId: string;
      state: RunState | "completed" | "cancelled";
    }
);
