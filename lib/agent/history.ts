import { sessionCall } from "../native/calls.js";
import type { AppendOutcome, Placement } from "../native/generated.js";
import type { Attached } from "../store/leaf.js";
import type { StoredSession } from "../store/stored-session.js";
import type { Entry, Message } from "../store/types.js";
import { hasCode } from "../support/errors.js";
import { Queue } from "../support/queue.js";
import { type AgentEvent, toolCallsOf } from "./pi-shapes.js";
import type { Recorder } from "./recorder.js";

/** An entry that the host has taken on, or the place that it has moved its leaf to. */
export type Change = { entry: Entry } | { leafId: string | null };

/**
 * The copy of a session's history that a host keeps in memory, and the queue of its changes that are not stored yet.
 * One that fails is tried again before the next, under the same id, so the session has no gap and no twin.
 */
export abstract class History {
  protected readonly session: StoredSession;
  protected readonly writes = new Queue();
  /** Whether the host lacks messages of its tip's context, or has some that the session lacks. */
  protected isStale = false;
  /** The session's edition from before the host was last given all its messages. */
  protected edition: number;
  readonly #recorder: Recorder;
  #unsaved: Change[] = [];
  /** The stored entry that the first unsaved change was made from. */
  #tipId: string | null = null;

  constructor(recorder: Recorder) {
    [this.#recorder, this.session] = [recorder, recorder.session];
    this.edition = recorder.session.edition;
  }

  /** Whether `resume` is to be given the context. */
  abstract readonly readsContext: boolean;
  /** Comes after a recovery. `attached` is the session as it is, unless that has written. */
  abstract resume(mayWrite: boolean, attached?: Attached): Promise<void>;
  /** Gives the host the history at the session's leaf. */
  abstract follow(): Promise<unknown>;
  /** Stores what the host has taken on by this event. */
  abstract onEvent(event: AgentEvent): Promise<void>;
  protected abstract messages(): Message[];
  protected abstract onStored(entry: Entry, outcome: AppendOutcome): Promise<void> | void;
  /** For an entry that can never be stored. `error` is undefined if nobody need hear of that. */
  protected abstract onLost(entry: Entry, error: unknown): void;

  get hasUnsaved(): boolean {
    return this.#unsaved.length > 0;
  }

  get hasUnsavedAnswer(): boolean {
    return this.#unsaved.some((change) => "entry" in change && isAnswer(change.entry));
  }

  /** Whether it is known, without asking the store, that there is nothing to save or load. */
  get isCurrent(): boolean {
    return !this.hasUnsaved && !this.isStale && !this.isRedacted && this.#tipId === this.session.nextLeafId;
  }

  /** Whether the host may have text that has been redacted since. */
  protected get isRedacted(): boolean {
    return this.edition !== this.session.edition;
  }

  /** What the host's next entry follows. */
  protected get endId(): string | null {
    const last = this.#unsaved.at(-1);
    return last ? leafAfter(last) : this.#tipId;
  }

  /** Whether the session's leaf has the context that the host was last known to have. */
  async matchesLeaf(): Promise<boolean> {
    return !this.isStale && !this.isRedacted && this.#isAtTip();
  }

  hasAnyOf(calls: readonly { callId: string }[]): boolean {
    const response = this.messages().findLast((message) => toolCallsOf(message).length > 0);
    return toolCallsOf(response).some(({ id }) => calls.some(({ callId }) => callId === id));
  }

  /** Stores what the host has and the session lacks. */
  async save(): Promise<void> {
    if (this.hasUnsaved) await this.writes.run(() => this.saveInOrder());
  }

  protected add(...changes: Change[]): void {
    this.#unsaved.push(...changes);
  }

  /** Notes that the host has the history at this entry. What is unsaved still follows what it was made from. */
  protected standAt(leafId: string | null): void {
    this.isStale = this.hasUnsaved;
    if (!this.hasUnsaved) this.#tipId = leafId;
  }

  protected async saveInOrder(): Promise<void> {
    for (let next = this.#unsaved[0]; next; next = this.#unsaved[0]) {
      const isStored = await ("entry" in next ? this.#append(next.entry) : this.#move(next.leafId));
      if (isStored) this.#tipId = leafAfter(this.#unsaved.shift() ?? next);
    }
  }

  async #isAtTip(): Promise<boolean> {
    const id = this.#tipId;
    return (
      id === (await this.session.getLeafId()) ||
      this.session.channel.call(sessionCall("hasContextOf", { id }))
    );
  }

  async #move(leafId: string | null): Promise<true> {
    await this.session.setLeafId(leafId).catch((error) => {
      // The host still has the entries that the store has lost.
      if (hasCode(error, "not_found")) this.#unsaved.shift();
      throw error;
    });
    return true;
  }

  async #append(entry: Entry): Promise<boolean> {
    const placement = await this.#placementOf(entry);
    try {
      await this.onStored(entry, await this.#recorder.append(entry, placement));
      return true;
    } catch (error) {
      // A summary that misses another's messages would be refused for ever, and so would an entry under a lost parent.
      const isOutdated =
        (entry.type === "compaction" || placement === "aside" || placement === "given") &&
        hasCode(error, "conflict");
      const isRefused = this.#recorder.run?.refusal === error;
      if (!isOutdated && !isRefused && !hasCode(error, "invalid_entry", "too_large")) throw error;
      const { id, parentId } = entry;
      this.#unsaved = this.#unsaved.slice(1).filter((change) => leafAfter(change) !== id);
      for (const later of this.#unsaved)
        if ("entry" in later && later.entry.parentId === id) later.entry.parentId = parentId;
      // Its run is over, and has failed already.
      this.onLost(entry, placement === "aside" ? undefined : error);
      if (placement === "aside") return false;
      throw error;
    }
  }

  /** If the session has moved on, a prompt or a setting follows it there. An answer stays with what it answers. */
  async #placementOf(entry: Entry): Promise<Placement> {
    if (entry.parentId !== this.#tipId) return "given";
    if (this.#recorder.run?.state === "looping") return "run";
    if (isAnswer(entry)) return (await this.#isAtTip()) ? "run" : "aside";
    return this.#recorder.isExclusive ? "newest" : "run";
  }
}

function leafAfter(change: Change): string | null {
  return "entry" in change ? change.entry.id : change.leafId;
}

function isAnswer(entry: Entry): boolean {
  const role = (entry.message as Message | undefined)?.role;
  return role === "assistant" || role === "toolResult";
}
