import type { Guard } from "../agent/guard.js";
import { toolCallsOf } from "../agent/pi-shapes.js";
import type { History } from "../agent/recover.js";
import { sessionCall } from "../native/calls.js";
import type { Placement } from "../native/generated.js";
import type { StoredSession } from "../store/stored-session.js";
import { Tail } from "../store/tail.js";
import type { Entry, Message } from "../store/types.js";
import { hasCode } from "../support/errors.js";
import { Queue } from "../support/queue.js";
import type { Manager } from "./pi-shapes.js";

/** An entry that the manager has taken on, or the place that it has moved its leaf to. */
type Change = { entry: Entry } | { leafId: string | null };

/** Keeps pi's session manager, which is synchronous and in memory, and a stored session the same. */
export class Mirror implements History {
  /** Called when the manager has a change that is not stored. */
  onChange = (): void => {};
  /** Called when the manager has been given entries or a leaf from the store. */
  onLoad = (): void => {};
  readonly #manager: Manager;
  readonly #guard: Guard;
  readonly #session: StoredSession;
  readonly #writes = new Queue();
  readonly #moveLeaf: (id: string | null) => void;
  #unsaved: Change[] = [];
  /** The stored leaf that the first unsaved change was made from. */
  #leafId: string | null = null;
  /** The manager's leaf, as the changes tell it. */
  #expectedLeafId: string | null = null;
  /** Why an entry was given up, until the host has been told. */
  #loss: unknown;
  #tail: Tail<Entry>;
  /** The manager ignores a retained tail, so it gets the tail as messages, which the store does not have. */
  readonly #copies = new Set<string>();
  #hasCopied = false;

  constructor(manager: Manager, guard: Guard) {
    [this.#manager, this.#guard, this.#session] = [manager, guard, guard.session];
    this.#tail = new Tail<Entry>(guard.session);
    const [branch, resetLeaf] = [manager.branch.bind(manager), manager.resetLeaf.bind(manager)];
    this.#moveLeaf = (id) => (id === null ? resetLeaf() : branch(id));
    const move = (leafId: string | null): void => {
      this.#moveLeaf(leafId);
      this.#note(leafId, { leafId });
    };
    manager.branch = move;
    manager.resetLeaf = () => move(null);
    manager._persist = (entry) => this.#note(entry.id, { entry: this.#withTail(entry) });
  }

  get hasUnsaved(): boolean {
    return this.#unsaved.length > 0;
  }

  get hasUnsavedAnswer(): boolean {
    return this.#unsaved.some((change) => "entry" in change && isAnswer(change.entry));
  }

  get isCurrent(): boolean {
    return !this.hasUnsaved && this.#leafId === this.#session.nextLeafId;
  }

  /** False if the manager has changed in a way that it did not tell of. */
  get hasHeardAll(): boolean {
    return this.#manager.getLeafId() === this.#expectedLeafId;
  }

  async matchesLeaf(): Promise<boolean> {
    const id = this.#leafId;
    const isSame = id === (await this.#session.getLeafId());
    return isSame || this.#session.channel.call(sessionCall("hasContextOf", { id }));
  }

  hasAnyOf(calls: readonly { callId: string }[]): boolean {
    const known = this.#messages().flatMap(toolCallsOf);
    return calls.some(({ callId }) => known.some(({ id }) => id === callId));
  }

  async save(): Promise<void> {
    if (this.hasUnsaved) await this.#writes.run(() => this.#saveInOrder());
  }

  /** Like `save`, and fails too if a save in the background has had to give an entry up. */
  async saveAll(): Promise<void> {
    try {
      await this.save();
      if (this.#loss) throw this.#loss;
    } finally {
      this.#loss = undefined;
    }
  }

  /** Gives the manager what others have stored, and the session's leaf. */
  follow(header = this.#manager.getHeader() ?? {}): Promise<void> {
    return this.#writes.run(async () => {
      const gained = new Map<string, Entry>();
      let leafId: string | null;
      do {
        await this.#saveInOrder();
        leafId = await this.#session.getLeafId();
        for (const entry of await this.#readNew()) gained.set(entry.id, entry);
      } while (this.hasUnsaved);
      const isSame =
        gained.size === 0 && leafId === this.#manager.getLeafId() && header === this.#manager.getHeader();
      if (!isSame) this.#manager._loadEntries([header, ...this.#manager.getEntries(), ...gained.values()]);
      this.#moveLeaf(leafId);
      this.#leafId = this.#expectedLeafId = leafId;
      if (!isSame) this.onLoad();
    });
  }

  async #readNew(): Promise<Entry[]> {
    let stored = await this.#tail.next();
    if (!stored) {
      this.#tail = new Tail<Entry>(this.#session);
      stored = (await this.#tail.next()) ?? [];
    }
    const parents = new Set(stored.map(({ parentId }) => parentId));
    const entries: Entry[] = [];
    for (const entry of stored) {
      if (this.#manager.getEntry(entry.id) || (entry.type === "leaf" && !parents.has(entry.id))) continue;
      const lines =
        (entry.type === "compaction" && entry.retainedTail) ||
        (entry.type === "context_edit" && this.#hasCopied)
          ? await this.#session.getWrittenOut(entry.id)
          : [entry];
      for (const { id } of lines.slice(0, -1)) this.#copies.add(id);
      this.#hasCopied ||= lines.length > 1;
      entries.push(...lines);
    }
    for (const { id } of stored) this.#copies.delete(id);
    return entries;
  }

  #note(leafId: string | null, change: Change): void {
    // A branch that starts at a copy needs the copies up to there.
    const copies: Change[] = [];
    let id = "entry" in change ? change.entry.parentId : change.leafId;
    while (id !== null && this.#copies.delete(id)) {
      const entry = this.#manager.getEntry(id) as Entry;
      copies.unshift({ entry });
      id = entry.parentId;
    }
    this.#unsaved.push(...copies, change);
    this.#expectedLeafId = leafId;
    this.onChange();
  }

  /** A compaction that keeps copies is stored with what it keeps. */
  #withTail(entry: Entry): Entry {
    if (entry.type !== "compaction" || !this.#copies.has(entry.firstKeptEntryId as string)) return entry;
    const messages = this.#messages();
    return {
      ...entry,
      retainedTail: messages.slice(messages.findIndex(({ role }) => role === "compactionSummary") + 1),
    };
  }

  #messages(): Message[] {
    return this.#manager.buildSessionContext().messages as unknown as Message[];
  }

  async #saveInOrder(): Promise<void> {
    for (let next = this.#unsaved[0]; next; next = this.#unsaved[0]) {
      if ("leafId" in next) await this.#move(next.leafId);
      else await this.#append(next.entry);
      this.#leafId = "leafId" in next ? next.leafId : next.entry.id;
      this.#unsaved.shift();
    }
  }

  async #move(leafId: string | null): Promise<void> {
    try {
      await this.#session.setLeafId(leafId);
    } catch (error) {
      // The manager still has the entries that the store has lost.
      if (hasCode(error, "not_found")) this.#unsaved.shift();
      throw error;
    }
  }

  async #append(entry: Entry): Promise<void> {
    const placement = await this.#placementOf(entry);
    const transitions = placement === "aside" ? [] : this.#guard.transitionsFor(entry);
    try {
      const { first } = await this.#session.write([entry], { placement, transitions });
      if (first) await this.#noteMove(entry.id, first.parentId);
    } catch (error) {
      // A summary that misses another's messages would be refused for ever, and so would an entry under a lost parent.
      const isOutdated =
        (entry.type === "compaction" || placement === "aside" || placement === "given") &&
        hasCode(error, "conflict");
      if (isOutdated || hasCode(error, "invalid_entry", "too_large")) this.#giveUp(entry, error);
      throw error;
    }
  }

  /** If the session has moved on, a prompt or a setting follows it there. An answer stays with what it answers. */
  async #placementOf(entry: Entry): Promise<Placement> {
    if (entry.parentId !== this.#leafId) return "given";
    if (this.#guard.isInLoop) return "run";
    if (isAnswer(entry)) return (await this.matchesLeaf()) ? "run" : "aside";
    return this.#guard.isExclusive ? "newest" : "run";
  }

  /** The store has put an entry behind others', which the manager must have before it can follow that link. */
  async #noteMove(id: string, parentId: string | null): Promise<void> {
    const gained = await this.#readNew();
    const entries = this.#manager
      .getEntries()
      .map((entry) => (entry.id === id ? { ...entry, parentId } : entry));
    const at = entries.findIndex((entry) => entry.id === id);
    this.#manager._loadEntries([
      this.#manager.getHeader() ?? {},
      ...entries.slice(0, at),
      ...gained,
      ...entries.slice(at),
    ]);
    this.#moveLeaf(this.#expectedLeafId);
    this.onLoad();
  }

  /** It can never be stored, so the manager loses it too, and its children follow its parent. */
  #giveUp({ id, parentId }: Entry, error: unknown): void {
    this.#loss = error;
    this.#unsaved = this.#unsaved.slice(1).filter((change) => !("leafId" in change && change.leafId === id));
    const entries = this.#manager.getEntries().filter((entry) => entry.id !== id);
    for (const entry of entries) if (entry.parentId === id) entry.parentId = parentId;
    if (this.#expectedLeafId === id) this.#expectedLeafId = parentId;
    this.#manager._loadEntries([this.#manager.getHeader() ?? {}, ...entries]);
    this.#moveLeaf(this.#expectedLeafId);
  }
}

function isAnswer(entry: Entry): boolean {
  const role = (entry.message as Message | undefined)?.role;
  return role === "assistant" || role === "toolResult";
}
