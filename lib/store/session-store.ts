import { resolve } from "node:path";
import { type Call, storeCall } from "../native/calls.js";
import type { SearchOptions as NativeSearchOptions, Summary } from "../native/generated.js";
import { StoreChannel } from "../native/store-channel.js";
import * as is from "../support/arguments.js";
import { StoreError } from "../support/errors.js";
import { cutoff, periodOf } from "./dates.js";
import { checkedFilter, checkedPatch } from "./metadata.js";
import {
  connectRules,
  createRules,
  filterRules,
  folderRules,
  forkRules,
  longWorkRules,
  periodRules,
  storeRules,
} from "./option-rules.js";
import { type OpenedSession, StoredSession } from "./stored-session.js";
import type {
  CalendarUsageOptions,
  CheckOptions,
  CheckReport,
  ConnectOptions,
  CopyOptions,
  CopyReport,
  CreateOptions,
  DeleteOptions,
  DetailedUsageRow,
  ExportOptions,
  ForkOptions,
  ImportOptions,
  ImportReport,
  ListOptions,
  LongWorkOptions,
  OpenOptions,
  PruneByMetadataOptions,
  PruneOptions,
  SearchHit,
  SearchOptions,
  SessionMatch,
  SessionSearchOptions,
  SessionSummary,
  SessionUpdate,
  UsageOptions,
  UsageRow,
} from "./types.js";
import { toStats, toUsageRow } from "./values.js";

/** Many sessions in one SQLite database or PostgreSQL schema. Calls take effect in the order they are made. */
export class SessionStore implements AsyncDisposable {
  /** The database's absolute path, `":memory:"`, or a URL without its password. */
  readonly path: string;
  readonly #channel: StoreChannel;

  private constructor(channel: StoreChannel) {
    if (!(channel instanceof StoreChannel))
      throw new StoreError(
        "invalid_argument",
        "A store is made by `await SessionStore.open(path)`, not by `new`",
      );
    this.#channel = channel;
    this.path = channel.path;
  }

  /** Opens or creates the database at `path`. `":memory:"` gives a private one that is never saved. */
  static async open(path: string, options: OpenOptions = {}): Promise<SessionStore> {
    is.checkOptions(options, { ...storeRules, create: is.optional(is.boolean) });
    return new SessionStore(await StoreChannel.open(is.check("path", path, is.path), options));
  }

  /** Connects to a PostgreSQL server. What the URL leaves out comes from the `PG*` variables. */
  static async connect(url: string, options: ConnectOptions = {}): Promise<SessionStore> {
    is.checkOptions(options, connectRules);
    return new SessionStore(await StoreChannel.connect(is.check("url", url, is.string), options));
  }

  async create(options: CreateOptions): Promise<StoredSession> {
    return this.#session(storeCall("create", { session: is.checkOptions(options, createRules) }));
  }

  async session(id: string): Promise<StoredSession> {
    return this.#session(storeCall("session", { id: sessionId(id) }));
  }

  /** Opens the session `id`, or creates it with these options if there is none. */
  async openOrCreate(options: CreateOptions & { id: string }): Promise<StoredSession> {
    const session = is.checkOptions(options, { ...createRules, id: is.nonEmpty });
    return this.#session(storeCall("openOrCreate", { session }));
  }

  /** Summaries, newest activity first. */
  async list(options: ListOptions = {}): Promise<SessionSummary[]> {
    const text = is.optional(is.string);
    const rules = {
      ...folderRules,
      idPrefix: text,
      ...filterRules,
      limit: is.optional(is.count),
      cursor: text,
    };
    const metadata = checkedFilter(is.checkOptions(options, rules).metadata);
    return toSummaries(await this.#channel.call(storeCall("list", { options: { ...options, metadata } })));
  }

  /** The fork shares its entries with the source, so it costs almost no time or space. */
  async fork(id: string, options: ForkOptions = {}): Promise<StoredSession> {
    return this.#session(storeCall("fork", { id: sessionId(id), options: forkRequest(options) }));
  }

  /** Renames a session and merges keys into its metadata. That adds no entry, so it may be done during a run. */
  async update(id: string, changes: SessionUpdate): Promise<void> {
    const { name, metadata } = is.checkOptions(changes, {
      name: is.nullish(is.string),
      metadata: is.optional(is.plainObject),
    });
    const update = { name: name === null ? "" : name, metadata: checkedPatch(metadata) };
    await this.#channel.call(storeCall("update", { id: sessionId(id), update }));
  }

  /** Resolves also if there is no such session. */
  delete(id: string, options?: DeleteOptions): Promise<void>;
  delete(id: string): Promise<void>;
  async delete(id: string, ...rest: [DeleteOptions?]): Promise<void> {
    const { keepUsage } = is.checkOptions(optionsAmong(rest), { keepUsage: is.optional(is.boolean) });
    await this.#channel.call(storeCall(keepUsage ? "deleteKeepingUsage" : "delete", { id: sessionId(id) }));
  }

  /** Deletes the sessions that have not been written to for a while, or match a filter, and returns them. */
  prune(options: PruneOptions | PruneByMetadataOptions): Promise<SessionSummary[]>;
  prune(options: PruneOptions): Promise<SessionSummary[]>;
  async prune(options: PruneOptions | PruneByMetadataOptions): Promise<SessionSummary[]> {
    const rules = { olderThan: is.optional(is.anything), ...filterRules, dryRun: is.optional(is.boolean) };
    const { olderThan, metadata, dryRun } = is.checkOptions<Partial<PruneByMetadataOptions>>(options, rules);
    if (!metadata) is.check("olderThan", olderThan, is.anything);
    const request = {
      cutoff: olderThan === undefined ? null : cutoff(olderThan),
      metadata: checkedFilter(metadata),
      dryRun,
    };
    return toSummaries(await this.#channel.call(storeCall("prune", { options: request })));
  }

  /** Imports a session file, or every session file and archive below a directory. Safe to repeat. */
  async importJsonl(fileOrDirectory: string, options: ImportOptions = {}): Promise<ImportReport> {
    const flag = is.optional(is.boolean);
    const { strict, restoreDeleted } = is.checkOptions(options, {
      strict: flag,
      restoreDeleted: flag,
      ...longWorkRules,
    });
    const request = { path: file("fileOrDirectory", fileOrDirectory), options: { strict, restoreDeleted } };
    return this.#channel.call(storeCall("import", request), options);
  }

  async exportJsonl(
    id: string,
    path: string,
    options: ExportOptions = {},
  ): Promise<{ id: string; file: string; entries: number }> {
    const { dialect, overwrite } = is.checkOptions(options, {
      dialect: is.optional(is.oneOf("harness", "cli")),
      overwrite: is.optional(is.boolean),
      ...longWorkRules,
    });
    const request = { id: sessionId(id), file: file("file", path), options: { dialect, overwrite } };
    return this.#channel.call(storeCall("export", request), options);
  }

  /** Copies sessions to another store, each whole or not at all. Safe to repeat: nothing there is overwritten. */
  async copyTo(other: SessionStore, options: CopyOptions = {}): Promise<CopyReport> {
    const { ids, ...longWork } = is.checkOptions(options, {
      ids: is.optional(is.arrayOf(is.string)),
      ...longWorkRules,
    });
    // The value is not shown, since a URL given by mistake may hold a password.
    if (!(other instanceof SessionStore))
      throw new StoreError("invalid_argument", "`other` must be an open SessionStore");
    const call = storeCall("copy", { options: { ids: ids && [...ids] } });
    return this.#channel.call(call, { ...longWork, target: other.#channel });
  }

  /** @internal One of the session's own files, if the `pi` command can go on in it. */
  async getFileToResume(id: string): Promise<string | null> {
    return this.#channel.call(storeCall("fileToResume", { id }));
  }

  /** The bytes of an imported session's file that could not be taken as they were. */
  async getUnreadable(id: string): Promise<{ line: number; bytes: Uint8Array }[]> {
    const pieces = await this.#channel.call(storeCall("unreadable", { id: sessionId(id) }));
    return pieces.map(({ line, bytes }) => ({ line, bytes: new Uint8Array(bytes) }));
  }

  /** The entries that hold every word and "quoted phrase" of `text`, best first. */
  async search(text: string, options: SearchOptions = {}): Promise<SearchHit[]> {
    const rules = { sessionId: is.optional(is.string), role: is.optional(is.string) };
    return this.#channel.call(storeCall("search", searchRequest(text, options, rules)), options);
  }

  /** The sessions that a plain question is about, best first. Not every word need occur. */
  async searchSessions(text: string, options: SessionSearchOptions = {}): Promise<SessionMatch[]> {
    return toSummaries(
      await this.#channel.call(storeCall("searchSessions", searchRequest(text, options)), options),
    );
  }

  /** Messages, tokens and cost, in the order of their keys. What several sessions have counts once. */
  usage(options?: CalendarUsageOptions): Promise<DetailedUsageRow[]>;
  usage(options?: UsageOptions): Promise<UsageRow[]>;
  async usage(options: CalendarUsageOptions = {}): Promise<DetailedUsageRow[]> {
    const { by, cwd, followLinks, timeZone } = is.checkOptions(options, {
      by: is.optional(is.oneOf("day", "week", "month", "model", "cwd", "session")),
      ...folderRules,
      ...filterRules,
      ...periodRules,
      timeZone: is.optional(is.string),
      ...longWorkRules,
    });
    const call = storeCall("usage", {
      scope: { cwd, followLinks, metadata: checkedFilter(options.metadata), timeZone },
      options: { by, ...periodOf(options) },
    });
    return (await this.#channel.call(call, options)).map(toUsageRow);
  }

  /** Verifies the database, every entry's checksum and all derived state. */
  async check(options: CheckOptions = {}): Promise<CheckReport> {
    const { repair = false } = is.checkOptions(options, {
      repair: is.optional(is.boolean),
      ...longWorkRules,
    });
    return this.#channel.call(storeCall("check", { repair }), options);
  }

  /** Packs history, returns free space, and wipes what was deleted from every file of the store. */
  async optimize(options: LongWorkOptions = {}): Promise<{ bytesBefore: number; bytesAfter: number }> {
    return this.#channel.call(storeCall("optimize", {}), is.checkOptions(options, longWorkRules));
  }

  /** Writes a consistent copy to a new file while the store stays in use. */
  backup(path: string, options?: { signal?: AbortSignal }): Promise<{ file: string; bytes: number }>;
  backup(path: string): Promise<{ file: string; bytes: number }>;
  async backup(path: string, ...rest: [{ signal?: AbortSignal }?]): Promise<{ file: string; bytes: number }> {
    const options = is.checkOptions(optionsAmong(rest), { signal: is.optional(is.signal) });
    const request = { file: file("file", path) };
    return { ...request, bytes: await this.#channel.call(storeCall("backup", request), options) };
  }

  /** Waits for the calls made so far, on the store and its sessions. Later ones fail as `closed`. */
  close(): Promise<void> {
    return this.#channel.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #session(call: Call<"store", OpenedSession>): Promise<StoredSession> {
    return new StoredSession(await this.#channel.call(call), this.#channel);
  }
}

/** @internal */
export function forkRequest(options: ForkOptions): ForkOptions {
  return { ...is.checkOptions(options, forkRules), position: options.position ?? undefined };
}

/**
 * For a method that can be handed to `map` or `forEach`, which pass an index and the collection where its
 * options go. Such a method's last overload has no options, since that is the one TypeScript infers from.
 */
function optionsAmong<T extends object>(rest: readonly (T | undefined)[]): Partial<T> {
  const [options = {}] = rest;
  return rest.length > 1 && typeof options !== "object" ? {} : options;
}

function sessionId(id: string): string {
  return is.check("id", id, is.string);
}

function file(name: string, path: string): string {
  return resolve(is.check(name, path, is.path));
}

function searchRequest(
  text: string,
  options: SearchOptions,
  ownRules: is.Rules = {},
): { text: string; options: Partial<NativeSearchOptions> } {
  const rules = {
    ...folderRules,
    ...ownRules,
    ...filterRules,
    ...periodRules,
    limit: is.optional(is.count),
    ...longWorkRules,
  };
  const { onProgress, signal, ...filters } = is.checkOptions(options, rules);
  return {
    text: is.check("text", text, is.string),
    options: { ...filters, ...periodOf(options), metadata: checkedFilter(options.metadata) },
  };
}

function toSummaries<T extends Summary>(summaries: T[]): (T & SessionSummary)[] {
  return summaries.map((summary) => ({ ...summary, stats: toStats(summary.stats) }));
}
