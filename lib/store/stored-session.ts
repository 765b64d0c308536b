import * as is from "../arguments.js";
import { StoreError } from "../errors.js";
import { toJson } from "../json.js";
import type { NativeSession, Reply } from "../native/addon.js";
import { breather } from "../native/pacing.js";
import { unwrap, unwrapEach, unwrapList } from "../native/reply.js";
import { SessionChannel } from "../native/session-channel.js";
import { encode, type StoreChannel } from "../native/store-channel.js";
import { Journal } from "./journal.js";
import { PathCache } from "./path-cache.js";
import type {
  ContextMessage,
  Entry,
  EntryBase,
  EntryCursor,
  HistoryReplacement,
  SessionMetadata,
  SessionSettings,
  SessionStats,
  WatchOptions,
} from "./types.js";
import { toMetadata, toStats } from "./values.js";
import { follow } from "./watch.js";

type Appended = [
  added: number,
  branched: boolean,
  extendsPath: boolean,
  keepsSettings: boolean,
  leafId: string | null,
  nextId: string,
];

const APPEND = encode("append", {});

/**
 * One session: pi's `SessionStorage`, and more. Calls take effect in the order they are made.
 *
 * Reads that return entries take the entry type as a type argument. It is not checked.
 */
export class StoredSession implements AsyncDisposable {
  readonly id: string;
  readonly journal: Journal;
  /** @internal Each gives journal transitions that must be stored before an entry is. */
  readonly beforeAppend = new Set<(entry: EntryBase) => object[]>();
  readonly #channel: SessionChannel;
  readonly #metadata: SessionMetadata;
  readonly #paths = { livePath: new PathCache(), pathToRoot: new PathCache() };
  /** Undefined until the addon has confirmed that the leaf exists. */
  #leafId: string | null | undefined;
  #nextId: string | undefined;
  /** The reply to `getSettings` at the leaf. */
  #settings: Reply | undefined;
  #hasWarned = false;

  /** @internal */
  constructor(reply: Reply, store: StoreChannel) {
    const native = unwrap<NativeSession>(reply);
    const [metadata, leaf]: [SessionMetadata, [string | null] | null] = JSON.parse(native.opened);
    this.#channel = new SessionChannel(native, store);
    this.#metadata = toMetadata(metadata);
    this.id = metadata.id;
    this.#leafId = leaf?.[0];
    this.journal = new Journal(this.#channel);
  }

  getMetadata(): Promise<SessionMetadata> {
    return this.#channel.run(async () => this.#metadata);
  }

  /** This handle's leaf, which moves only by its own calls or by `refresh`. */
  getLeafId(): Promise<string | null> {
    return this.#leafId !== undefined && this.#channel.isIdle
      ? Promise.resolve(this.#leafId)
      : this.#channel.run(() => this.#leaf());
  }

  async setLeafId(leafId: string | null): Promise<void> {
    await this.#write(encode("moveLeaf", { id: entryIdOrNull(leafId) }));
  }

  createEntryId(): Promise<string> {
    const id = this.#channel.isIdle ? this.#nextId : undefined;
    this.#nextId = undefined;
    return id ? Promise.resolve(id) : this.#channel.ask(encode("createEntryId", {}));
  }

  async appendEntry<E extends EntryBase>(entry: E): Promise<void> {
    await this.#append(APPEND, [entry]);
  }

  /** Stores all of the entries or none. `expectedSeq` is the entry count that the caller has seen. */
  async appendEntries<E extends EntryBase>(
    entries: readonly E[],
    options: { expectedSeq?: number } = {},
  ): Promise<void> {
    if (!Array.isArray(entries)) throw is.invalid("entries", "an array", entries);
    await this.#append(
      encode("append", is.checkOptions(options, { expectedSeq: is.optional(is.count) })),
      entries,
    );
  }

  /** Stores a summary and a kept tail in place of the history, as one compaction, and returns its id. */
  async replaceHistory(replacement: HistoryReplacement): Promise<string> {
    is.checkOptions(replacement, {
      summary: is.string,
      retainedTail: is.optional(is.arrayOf(is.object)),
      tokensBefore: is.optional(is.count),
      systemMessage: is.optional(is.object),
    });
    return (await this.#write(encode("replaceHistory", replacement))) as string;
  }

  async getEntry<E extends EntryBase = Entry>(id: string): Promise<E | undefined> {
    if (typeof id !== "string") return undefined;
    return this.#channel.run(
      async () => (await unwrapEach<E>(await this.#channel.sendSmall(encode("entry", { id }))))[0],
    );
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
    return this.#channel.run(() => this.#readEach(encode("entries", range)));
  }

  async findEntries<E extends EntryBase = Entry>(type: string): Promise<E[]> {
    return typeof type === "string"
      ? this.#channel.run(() => this.#readEach(encode("find", { kind: type })))
      : [];
  }

  async getEntryCount(): Promise<number> {
    return this.#channel.ask(encode("count", {}));
  }

  async getLabel(id: string): Promise<string | undefined> {
    if (typeof id !== "string") return undefined;
    return (await this.#channel.ask<string | null>(encode("label", { id }))) ?? undefined;
  }

  async getSessionName(): Promise<string | undefined> {
    return (await this.#channel.ask<string | null>(encode("name", {}))) ?? undefined;
  }

  async getSessionStats(): Promise<SessionStats> {
    return toStats(await this.#channel.ask<SessionStats>(encode("stats", {})));
  }

  async getPathToRootOrCompaction<E extends EntryBase = Entry>(leafId: string | null): Promise<E[]> {
    return this.#path("livePath", entryIdOrNull(leafId));
  }

  /** Every ancestor, through compactions. */
  async getPathToRoot<E extends EntryBase = Entry>(leafId: string | null): Promise<E[]> {
    return this.#path("pathToRoot", entryIdOrNull(leafId));
  }

  /** @internal The entries from a compaction's `firstKeptEntryId` up to it, if they are all there. */
  async getKeptEntries<E extends EntryBase>(compactionId: string): Promise<E[]> {
    return this.#channel.run(() => this.#readEach(encode("kept", { id: compactionId })));
  }

  /** The model, thinking level and tools over the whole path to an entry, by default the leaf. */
  async getSettings(leafId?: string | null): Promise<SessionSettings> {
    return this.#channel.run(async () => {
      const id = leafId === undefined ? await this.#leaf() : entryIdOrNull(leafId);
      const isLeaf = id === this.#leafId;
      const reply = (isLeaf && this.#settings) || (await this.#channel.sendSmall(encode("settings", { id })));
      const settings = unwrap<SessionSettings>(reply);
      if (isLeaf) this.#settings = reply;
      return { ...settings, thinkingLevel: settings.thinkingLevel ?? "off" };
    });
  }

  /** The messages that a model is given at the leaf, after compactions and `context_edit` entries. */
  async getContext(): Promise<ContextMessage[]> {
    return this.#channel.run(async () => unwrapList(await this.#channel.send(encode("context", {}))));
  }

  /** Takes over the leaf of whoever appended last. */
  async refresh(): Promise<void> {
    return this.#channel.run(async () => {
      unwrap(await this.#channel.sendSmall(encode("refresh", {})));
      this.#forgetLeaf();
    });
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
    return follow<E>(this, start, signal);
  }

  /** Waits for the calls made so far. Later ones fail as `closed`. */
  close(): Promise<void> {
    return this.#channel.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #append(request: string, entries: readonly EntryBase[]): Promise<string | null> {
    const texts = Array.from(entries, (entry) => toJson(entry, "invalid_entry"));
    return this.#write(
      request,
      texts,
      [...this.beforeAppend].flatMap((hook) => entries.flatMap(hook)),
    );
  }

  /** Returns the leaf afterwards. */
  #write(request: string, texts: string[] = [], transitions: object[] = []): Promise<string | null> {
    return this.#channel.run(async () => {
      const pause = breather();
      if (pause) await pause;
      if (transitions.length > 0)
        unwrap(await this.#channel.sendSmall(encode("journal", { record: transitions })));
      const [added, branched, extendsPath, keepsSettings, leafId, nextId] = unwrap<Appended>(
        await this.#channel.sendSmall(request, texts),
      );
      this.#nextId = nextId;
      if (added > 0 && extendsPath) {
        this.#leafId = leafId;
        if (!keepsSettings) this.#settings = undefined;
        this.#paths.livePath.extend(texts);
        this.#paths.pathToRoot.extend(texts);
      } else if (added > 0) {
        this.#forgetLeaf();
      }
      if (branched) this.#warnOfOtherWriter();
      return leafId;
    });
  }

  async #leaf(): Promise<string | null> {
    if (this.#leafId === undefined)
      this.#leafId = unwrap<string | null>(await this.#channel.sendSmall(encode("leafId", {})));
    return this.#leafId;
  }

  #forgetLeaf(): void {
    this.#leafId = this.#settings = undefined;
    this.#paths.livePath.reset();
    this.#paths.pathToRoot.reset();
  }

  #path<E>(kind: "livePath" | "pathToRoot", id: string | null): Promise<E[]> {
    return this.#channel.run(async () => {
      const cache = id === this.#leafId ? this.#paths[kind] : undefined;
      let path = cache?.read();
      if (!path) {
        path = id === null ? [] : await this.#readEach<Entry>(encode(kind, { id }));
        cache?.reset(path.slice());
      }
      return path as E[];
    });
  }

  async #readEach<E>(request: string): Promise<E[]> {
    return unwrapEach(await this.#channel.send(request));
  }

  #warnOfOtherWriter(): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    process.emitWarning(
      `Another writer has appended to session ${this.#metadata.path}. Both chains are kept, as branches. ` +
        'Call refresh() to follow the other, or open the store with onConflict: "reject".',
      { type: "SessionConflictWarning", code: "PI_SESSION_CONFLICT" },
    );
  }
}

/** The JSONL store finds no entry for an id of another type. */
function entryIdOrNull(id: string | null): string | null {
  if (id === null || typeof id === "string") return id;
  throw new StoreError("not_found", `Entry ${String(id)} not found`);
}
