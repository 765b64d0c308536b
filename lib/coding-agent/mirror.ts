import { type Change, History } from "../agent/history.js";
import { unsupported } from "../agent/private-members.js";
import type { Recorder } from "../agent/recorder.js";
import type { AppendOutcome } from "../native/generated.js";
import { Tail } from "../store/tail.js";
import type { Entry, Message } from "../store/types.js";
import type { Manager } from "./pi-shapes.js";

/** Keeps pi's session manager, which is synchronous and in memory, and a stored session the same. */
export class Mirror extends History {
  readonly readsContext = false;
  /** Called when the manager has a change that is not stored. */
  onChange = (): void => {};
  /** Called when the manager has been given entries or a leaf from the store. */
  onLoad = (): void => {};
  /** What the next `saveAll` is to fail with, such as why an entry was given up. */
  failure: unknown;
  readonly #manager: Manager;
  readonly #moveLeaf: (id: string | null) => void;
  /** The manager's leaf, as the changes tell it. */
  #expectedLeafId: string | null = null;
  #tail: Tail<Entry>;
  /** The manager ignores a retained tail, so it gets the tail as messages, which the store does not have. */
  readonly #copies = new Set<string>();
  #hasCopied = false;

  constructor(manager: Manager, recorder: Recorder) {
    super(recorder);
    [this.#manager, this.#tail] = [manager, new Tail<Entry>(recorder.session)];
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

  /** pi's own listener comes first, and has given the manager the entry. */
  onEvent(): Promise<void> {
    return this.saveAll();
  }

  async resume(mayWrite: boolean): Promise<void> {
    if (mayWrite) await this.follow();
  }

  async saveAll(): Promise<void> {
    if (this.#manager.getLeafId() !== this.#expectedLeafId)
      throw unsupported("SessionManager", "has taken an entry without passing it to _persist");
    try {
      await this.save();
      if (this.failure) throw this.failure;
    } finally {
      this.failure = undefined;
    }
  }

  /** Gives the manager what others have stored, and the session's leaf. */
  follow(header = this.#manager.getHeader() ?? {}): Promise<void> {
    return this.writes.run(async () => {
      const gained = new Map<string, Entry>();
      let leafId: string | null;
      let edition: number;
      let isAnew: boolean;
      do {
        await this.saveInOrder();
        leafId = await this.session.getLeafId();
        // After a redaction any of the manager's entries may have old text, so it gets them all anew.
        isAnew = this.isRedacted;
        edition = this.session.edition;
        if (isAnew) gained.clear();
        for (const entry of await this.#readNew(isAnew)) gained.set(entry.id, entry);
      } while (this.hasUnsaved);
      const isSame =
        gained.size === 0 && leafId === this.#manager.getLeafId() && header === this.#manager.getHeader();
      const kept = isAnew ? [] : this.#manager.getEntries();
      if (!isSame) this.#manager._loadEntries([header, ...kept, ...gained.values()]);
      this.edition = edition;
      this.#moveLeaf(leafId);
      this.standAt(leafId);
      this.#expectedLeafId = leafId;
      if (!isSame) this.onLoad();
    });
  }

  async #readNew(isAnew = false): Promise<Entry[]> {
    let stored = isAnew ? undefined : await this.#tail.next();
    if (!stored) {
      this.#tail = new Tail<Entry>(this.session);
      stored = (await this.#tail.next()) ?? [];
    }
    const parents = new Set(stored.map(({ parentId }) => parentId));
    const entries: Entry[] = [];
    for (const entry of stored) {
      const isKnown = this.#manager.getEntry(entry.id) !== undefined;
      if (isKnown ? !isAnew : entry.type === "leaf" && !parents.has(entry.id)) continue;
      const lines =
        (entry.type === "compaction" && entry.retainedTail) ||
        (entry.type === "context_edit" && this.#hasCopied)
          ? await this.session.getWrittenOut(entry.id)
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
    this.add(...copies, change);
    this.#expectedLeafId = leafId;
    this.onChange();
  }

  /** A compaction that keeps copies is stored with what it keeps. */
  #withTail(entry: Entry): Entry {
    if (entry.type !== "compaction" || !this.#copies.has(entry.firstKeptEntryId as string)) return entry;
    const messages = this.messages();
    return {
      ...entry,
      retainedTail: messages.slice(messages.findIndex(({ role }) => role === "compactionSummary") + 1),
    };
  }

  protected messages(): Message[] {
    return this.#manager.buildSessionContext().messages as unknown as Message[];
  }

  /** If the store has put an entry behind others', the manager must have those before it can follow that link. */
  protected async onStored({ id }: Entry, { first }: AppendOutcome): Promise<void> {
    if (!first) return;
    const gained = await this.#readNew();
    const entries = this.#manager
      .getEntries()
      .map((entry) => (entry.id === id ? { ...entry, parentId: first.parentId } : entry));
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

  /** The manager loses it too, and its children follow its parent. */
  protected onLost({ id, parentId }: Entry, error: unknown): void {
    this.failure = error;
    const entries = this.#manager.getEntries().filter((entry) => entry.id !== id);
    for (const entry of entries) if (entry.parentId === id) entry.parentId = parentId;
    if (this.#expectedLeafId === id) this.#expectedLeafId = parentId;
    this.#manager._loadEntries([this.#manager.getHeader() ?? {}, ...entries]);
    this.#moveLeaf(this.#expectedLeafId);
  }
}
