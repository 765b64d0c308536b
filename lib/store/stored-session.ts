import { type Call, sessionCall } from "../native/calls.js";
import type * as native from "../native/generated.js";
import { SessionChannel } from "../native/session-channel.js";
import type { OpenedSession, StoreChannel } from "../native/store-channel.js";
import { leavable } from "../support/abort.js";
import * as is from "../support/arguments.js";
import { ignoring, StoreError } from "../support/errors.js";
import { toJson } from "../support/json.js";
import { cancelRuns } from "./cancel.js";
import { follow } from "./follow.js";
import { Journal } from "./journal.js";
import { type Attached, Leaf } from "./leaf.js";
import type { FollowEvent, FollowOptions } from "./run-types.js";
import type {
  ContextMessage,
  Entry,
  EntryBase,
  EntryCursor,
  HistoryOptions,
  HistoryReplacement,
  NewEntry,
  Redacted,
  SessionMetadata,
  SessionSettings,
  SessionStats,
  WatchOptions,
} from "./types.js";
import { toMetadata, toStats } from "./values.js";
import { watch } from "./watch.js";

type AppendOptions = Extract<native.SessionCall, { append: unknown }>["append"];

/** @internal A run's part in a write. The journal's held notes go along with its own. */
export type Step = Extract<native.SessionCall, { appendStep: unknown }>["appendStep"];

const PLAIN_APPEND = sessionCall("append", {});
const APPEND_FIELDS = sessionCall("appendFields", {});

/**
 * One session: pi's `SessionStorage`, and more. Calls take effect in the order they are made.
 *
 * Reads that return entries take the entry type as a type argument. It is not checked.
 */
export class StoredSession implements AsyncDisposable {
  readonly id: string;
  readonly journal: Journal;
  /** @internal Each may claim entries as its run's, and say how they are stored. */
  readonly beforeAppend = new Set<(entries: readonly EntryBase[]) => AppendOptions | Step | undefined>();
  /** @internal For calls that leave the leaf where it is. */
  readonly channel: SessionChannel;
  /** @internal Whether a recovery on this handle has had to leave the session to another run. */
  wasInUse = false;
  /** @internal The run for which a worker has opened this handle. */
  resumedRunId: string | undefined;
  #metadata: SessionMetadata;
  /** Its own `metadata` as stored, since the caller may change the object. */
  #metadataText: string | undefined;
  readonly #leaf: Leaf;
  #ownAppends = 0;
  #hasWarned = false;

  /** @internal */
  constructor({ handle, info }: OpenedSession, store: StoreChannel) {
    this.channel = new SessionChannel(handle, store, info.key);
    this.#metadata = toMetadata(info.metadata);
    this.#metadataText = JSON.stringify(info.metadata.metadata);
    this.id = info.metadata.id;
    this.#leaf = new Leaf(this.channel, info.isLeafValid ? info.leafId : undefined, info.edition, () =>
      this.#warnOfOtherWriter(),
    );
    this.journal = new Journal(this.channel);
  }

  /** @internal Tells it from the sessions of every store. */
  get path(): string {
    return this.#metadata.path;
  }

  /** @internal The leaf that the next call will find, if that is known without waiting. */
  get nextLeafId(): string | null | undefined {
    return this.#leaf.knownId;
  }

  /** @internal Rises whenever the leaf passes messages that others have added, or `append` on this handle. */
  get gains(): number {
    return this.#leaf.gains + this.#ownAppends;
  }

  /** @internal Another number after each redaction that the handle has noticed. */
  get edition(): number {
    return this.#leaf.edition;
  }

  /** With every update so far, or as last seen once the session is deleted. */
  async getMetadata(): Promise<SessionMetadata> {
    const current = await this.channel.callSmall(sessionCall("metadata", {})).catch(ignoring("not_found"));
    if (!current) return this.#metadata;
    const text = JSON.stringify(current.metadata);
    if (text !== this.#metadataText) [this.#metadata, this.#metadataText] = [toMetadata(current), text];
    return this.#metadata;
  }

  /** This handle's leaf, which moves only by its own calls or by `refresh`. */
  getLeafId(): Promise<string | null> {
    return this.#leaf.id();
  }

  async setLeafId(leafId: string | null): Promise<void> {
    await this.#leaf.write(sessionCall("moveLeaf", { id: entryIdOrNull(leafId) }));
  }

  createEntryId(): Promise<string> {
    return this.#leaf.unusedId();
  }

  /** Puts an entry behind the newest leaf, whoever has appended that, and returns its id. It fills in what is missing. */
  async append<E extends NewEntry>(entry: E): Promise<string> {
    const { first } = await this.#leaf.write(APPEND_FIELDS, [toJson(entry, "invalid_entry")]);
    this.#ownAppends++;
    return first?.id ?? "";
  }

  async appendEntry<E extends EntryBase>(entry: E): Promise<void> {
    await this.write([entry]);
  }

  /** Stores all of the entries or none. `expectedSeq` is the entry count that the caller has seen. */
  async appendEntries<E extends EntryBase>(
    entries: readonly E[],
    options: { expectedSeq?: number } = {},
  ): Promise<void> {
    if (!Array.isArray(entries)) throw is.invalid("entries", "an array", entries);
    await this.write(entries, is.checkOptions(options, { expectedSeq: is.optional(is.count) }));
  }

  /** @internal */
  async write(entries: readonly EntryBase[], options?: AppendOptions | Step): Promise<native.AppendOutcome> {
    const texts = [...entries].map((entry) => toJson(entry, "invalid_entry"));
    if (!options && this.beforeAppend.size === 0) return this.#leaf.write(PLAIN_APPEND, texts);
    const isOpenToClaims = Object.values(options ?? {}).every((value) => value === undefined);
    const terms = isOpenToClaims
      ? [...this.beforeAppend].map((hook) => hook(entries)).find(Boolean)
      : options;
    if (!terms || !("notes" in terms)) return this.#leaf.write(sessionCall("append", terms ?? {}), texts);
    return this.journal.withHeld(terms.notes, async (notes) =>
      this.#leaf.write(sessionCall("appendStep", { ...terms, notes }), texts),
    );
  }

  /** @internal For a call that makes its own entries. */
  async change(call: Call<"session", native.AppendOutcome>): Promise<void> {
    await this.#leaf.write(call);
  }

  /** Stores a summary and a kept tail in place of the history, as one compaction, and returns its id. */
  replaceHistory(replacement: HistoryReplacement): Promise<string> {
    return this.writeCompaction(replacement, "caller");
  }

  /** @internal */
  async writeCompaction(replacement: HistoryReplacement, placement: native.Placement): Promise<string> {
    is.checkOptions(replacement, {
      summary: is.string,
      retainedTail: is.optional(is.arrayOf(is.object)),
      tokensBefore: is.optional(is.count),
      systemMessage: is.optional(is.object),
      usage: is.optional(is.object),
    });
    const compaction = { ...replacement, retainedTail: replacement.retainedTail?.slice() };
    return (await this.#leaf.write(sessionCall("replaceHistory", { compaction, placement }))).first?.id ?? "";
  }

  /**
   * Replaces all that an entry says, also in the retained tails and the journal that repeat it. Its place in the tree, its tool
   * calls and its spend stay. It reaches the forks that share the entry if this session stored it.
   */
  async redact(entryId: string): Promise<Redacted> {
    return this.channel.call(sessionCall("redact", { id: is.check("entryId", entryId, is.string) }));
  }

  async getEntry<E extends EntryBase = Entry>(id: string): Promise<E | undefined> {
    if (typeof id !== "string") return undefined;
    return (await this.channel.callSmall(sessionCall("entry", { id })))[0] as E | undefined;
  }

  async getEntries<E extends EntryBase = Entry>(cursor?: EntryCursor): Promise<E[]> {
    const { afterEntrySeq, limit } = is.checkOptions(cursor ?? {}, {
      afterEntrySeq: is.nullish(is.number),
      limit: is.nullish(is.number),
    });
    // As strings, which carry NaN and Infinity.
    const range = {
      after: `${afterEntrySeq ?? 0}`,
      limit: limit === undefined ? undefined : `${limit ?? 0}`,
    };
    return this.#read(sessionCall("entries", { cursor: range }));
  }

  async findEntries<E extends EntryBase = Entry>(type: string): Promise<E[]> {
    return typeof type === "string" ? this.#read(sessionCall("find", { kind: type })) : [];
  }

  async getEntryCount(): Promise<number> {
    return this.channel.callSmall(sessionCall("count", {}));
  }

  async getLabel(id: string): Promise<string | undefined> {
    if (typeof id !== "string") return undefined;
    return (await this.channel.callSmall(sessionCall("label", { id }))) ?? undefined;
  }

  async getSessionName(): Promise<string | undefined> {
    return (await this.channel.callSmall(sessionCall("name", {}))) ?? undefined;
  }

  async getSessionStats(): Promise<SessionStats> {
    return toStats(await this.channel.callSmall(sessionCall("stats", {})));
  }

  async getPathToRootOrCompaction<E extends EntryBase = Entry>(leafId: string | null): Promise<E[]> {
    return this.#leaf.path("livePath", entryIdOrNull(leafId)) as Promise<E[]>;
  }

  /** Every ancestor, through compactions. */
  async getPathToRoot<E extends EntryBase = Entry>(leafId: string | null): Promise<E[]> {
    return this.#leaf.path("pathToRoot", entryIdOrNull(leafId)) as Promise<E[]>;
  }

  /** The last entries of the path to the leaf, through compactions, oldest first. It costs what it returns. */
  async getHistory<E extends EntryBase = Entry>(options: HistoryOptions = {}): Promise<E[]> {
    const { before, limit } = is.checkOptions(options, {
      before: is.optional(is.string),
      limit: is.optional(is.count),
    });
    return this.#read(sessionCall("history", { before, limit }));
  }

  /** An entry with so many before and after it, on whichever branch it lies. Below it, the leaf's branch is preferred. */
  async getAround<E extends EntryBase = Entry>(entryId: string, reach = 5): Promise<E[]> {
    const request = {
      id: is.check("entryId", entryId, is.string),
      reach: is.check("reach", reach, is.count),
    };
    return this.#read(sessionCall("around", request));
  }

  /** @internal What an export for the `pi` command has in place of an entry. */
  async getWrittenOut(id: string): Promise<Entry[]> {
    return this.#read(sessionCall("writtenOut", { id }));
  }

  /** The branches below an entry, or for `null` the roots, in append order and without `leaf` entries. */
  async getChildren<E extends EntryBase = Entry>(entryId: string | null): Promise<E[]> {
    return this.#read(sessionCall("children", { id: entryIdOrNull(entryId) }));
  }

  /** @internal The entries from a compaction's `firstKeptEntryId` up to it, if they are all there. */
  async getKeptEntries<E extends EntryBase>(compactionId: string): Promise<E[]> {
    return this.#read(sessionCall("kept", { id: compactionId }));
  }

  /** The model, thinking level and tools over the whole path to an entry, by default the leaf. */
  async getSettings(leafId?: string | null): Promise<SessionSettings> {
    const settings = await this.#leaf.settings(leafId === undefined ? undefined : entryIdOrNull(leafId));
    return { ...settings, thinkingLevel: settings.thinkingLevel ?? "off" };
  }

  /** The messages that a model is given at the leaf, after compactions and `context_edit` entries. */
  async getContext(): Promise<ContextMessage[]> {
    return this.channel.call(sessionCall("context", {}));
  }

  /** Takes over the leaf of whoever appended last. */
  async refresh(): Promise<void> {
    await this.#leaf.refresh(sessionCall("refresh", {}));
  }

  /** @internal `refresh` on behalf of an agent, of which the program may know nothing. */
  async takeOver(): Promise<void> {
    await this.#leaf.refresh(sessionCall("takeOver", {}));
  }

  /** @internal Follows what others have added, where the model can be shown that. */
  catchUp(): Promise<void> {
    return this.#leaf.catchUp();
  }

  /** @internal Refreshes, and tells where the session stood at that moment. */
  attach({ hasContext = false } = {}): Promise<Attached> {
    return this.#leaf.attach(hasContext);
  }

  /**
   * @internal Starts this run, ends dead ones and refreshes, unless another run is live or waiting. One that `queues`
   * then keeps its place. The program's own `outerRuns` are not in its way.
   */
  take(
    runId: string,
    terms: { queues?: boolean; outerRuns?: string[]; requestId?: string } = {},
  ): Promise<native.Taken> {
    return this.#leaf.take(sessionCall("take", { runId, queues: false, outerRuns: [], ...terms }));
  }

  /** Entries from any process, in order, until the signal fires or the session is closed or deleted. */
  watch<E extends EntryBase = Entry>(options: WatchOptions = {}): AsyncGenerator<E, void, undefined> {
    const { afterEntrySeq, signal } = is.checkOptions(options, {
      afterEntrySeq: is.optional(is.count),
      signal: is.optional(is.signal),
    });
    const start = this.getEntryCount().then((count) => afterEntrySeq ?? count);
    // A failure is for the first `next()` to report, and there may never be one.
    start.catch(() => {});
    return leavable(signal, (ended) =>
      watch<E>(this, start, (count) => this.channel.change(count, ended), ended),
    );
  }

  /**
   * The response as it streams, each entry, and each run's start and end, from any process. It goes on from a cursor with no
   * gap and no repeat, until the signal fires or the session is closed or deleted.
   */
  follow(options: FollowOptions = {}): AsyncGenerator<FollowEvent, void, undefined> {
    return follow(this.channel, options);
  }

  /** Stops the session's run for good, in whichever process and state it is, and resolves once it has stopped. */
  async cancel(options: { signal?: AbortSignal } = {}): Promise<void> {
    const { signal } = is.checkOptions(options, { signal: is.optional(is.signal) });
    signal?.throwIfAborted();
    await cancelRuns(this.channel, { until: signal });
    signal?.throwIfAborted();
  }

  /** Waits for the calls made so far. Later ones fail as `closed`. */
  close(): Promise<void> {
    return this.channel.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #read<E extends EntryBase>(call: Call<"session", EntryBase[]>): Promise<E[]> {
    return (await this.channel.call(call)) as E[];
  }

  #warnOfOtherWriter(): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    process.emitWarning(
      `Another writer has appended to session ${this.#metadata.path}. Both chains are kept, as branches. ` +
        'To keep one chain, set neither `onConflict` nor `onLiveRun` to "branch".',
      { type: "SessionConflictWarning", code: "PI_SESSION_CONFLICT" },
    );
  }
}

/** The JSONL store finds no entry for an id of another type. */
function entryIdOrNull(id: string | null): string | null {
  if (id === null || typeof id === "string") return id;
  throw new StoreError("not_found", `Entry ${String(id)} not found`);
}
