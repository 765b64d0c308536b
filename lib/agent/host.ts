import type { Attachment } from "./attachment.js";
import type { History } from "./history.js";
import type { Listener } from "./pi-shapes.js";
import type { ToolRunner } from "./run-calls.js";

/** What a run is for. */
export interface Purpose {
  /** It begins with a prompt, which overtakes the calls that await approval. */
  prompts?: boolean;
  /** It only answers what the host had, and so is left out if another run has done that meanwhile. */
  answers?: boolean;
  /** Its prompt's id. If that is stored already, the run only goes on with what is left, and does so by `goOn`. */
  request?: { id: string; goOn(): Promise<unknown> };
  /** Asked once the run has the session. If it says no, the run does nothing. */
  isWanted?: () => Promise<boolean>;
  /** Comes between catching up and starting. */
  moveLeaf?: () => Promise<void>;
}

/** Methods of one object that start a run, and for each what a call of it is for. That may throw to refuse the call. */
export type Starters = readonly [target: object, Readonly<Record<string, (args: unknown[]) => Purpose>>];

/** All that the guard knows of an `Agent`, a harness or a session of the SDK. */
export interface Host {
  /** Whose events are heard, and the private method through which it sends each. */
  readonly source: {
    subscribe(listener: Listener): () => void;
    signal?: AbortSignal;
    state?: { isStreaming: boolean };
  };
  readonly dispatch: "processEvents" | "handleAgentEvent";
  readonly starters: readonly Starters[];
  /** Methods that stop a run, and that wait for its end. A cancel calls the first. */
  readonly controls: { target: object; stops: readonly [string, ...string[]]; waits: readonly string[] };
  /** A harness has none, as it reads its messages from the session. */
  readonly history?: History;
  /** Whether it starts its loop again within a run, as the SDK does to retry. */
  readonly hasSeveralLoopsPerRun?: boolean;
  /** Whether it has a run going, which it must also seem to have while that run waits. */
  isBusy(): boolean;
  setBusy(isBusy: boolean): void;
  /** What aborts its present loop. */
  loop(): AbortController | undefined;
  toolRunner(): Promise<ToolRunner>;
  /** Wraps its tools and the hooks before a request. */
  hook(attachment: Attachment): void;
  /** Makes pi's own call of a starter, once the run may begin. By default an abort until then rejects. */
  start?(call: () => Promise<unknown>, signal: AbortSignal | undefined, args: unknown[]): Promise<unknown>;
  /** Stores what it has put off until the end of a run that then never began. */
  flush?(): Promise<void>;
  /** False only if nobody but the guard hears its events. */
  hasSubscribers?(): boolean;
}
