import { resolve } from "node:path";
import { type Call, storeCall } from "../native/calls.js";
import type { Summary } from "../native/generated.js";
import { StoreChannel } from "../native/store-channel.js";
import * as is from "../support/arguments.js";
import { StoreError } from "../support/errors.js";
import { cutoff, endOf, instant } from "./dates.js";
import { createRules, forkRules, longWorkRules, storeRules } from "./option-rules.js";
import { type OpenedSession, StoredSession } from "./stored-session.js";
import type {
  CheckOptions,
  CheckReport,
  CreateOptions,
  ExportOptions,
  ForkOptions,
  ImportOptions,
  ImportReport,
  ListOptions,
  LongWorkOptions,
  OpenOptions,
  PruneOptions,
  SearchHit,
  SearchOptions,
  SessionSummary,
  UsageOptions,
  UsageRow,
} from "./types.js";
import { toStats } from "./values.js";

/** Many sessions in one SQLite database. Calls take effect in the order they are made. */
export class SessionStore implements AsyncDisposable {
  /** The database's absolute path, or `":memory:"`. */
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
    is.checkOptions(options, { cwd: text, idPrefix: text, limit: is.optional(is.count), cursor: text });
    return toSummaries(await this.#channel.call(storeCall("list", { options })));
  }

  /** The fork shares its entries with the source, so it costs almost no time or space. */
  async fork(id: string, options: ForkOptions = {}): Promise<StoredSession> {
    return this.#session(storeCall("fork", { id: sessionId(id), options: forkRequest(options) }));
  }

  /** Resolves also if there is no such session. */
  async delete(id: string): Promise<void> {
    await this.#channel.call(storeCall("delete", { id: sessionId(id) }));
  }

  /** Deletes the sessions that have not been written to for a while, and returns them. */
  async prune(options: PruneOptions): Promise<SessionSummary[]> {
    const { olderThan, dryRun = false } = is.checkOptions(options, {
      olderThan: is.anything,
      dryRun: is.optional(is.boolean),
    });
    return toSummaries(
      await this.#channel.call(storeCall("prune", { cutoff: cutoff("olderThan", olderThan), dryRun })),
    );
  }

  /** Imports a session file, or every `.jsonl` file below a directory. Safe to repeat. */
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

  /** The bytes of an imported session's file that could not be taken as they were. */
  async getUnreadable(id: string): Promise<{ line: number; bytes: Uint8Array }[]> {
    const pieces = await this.#channel.call(storeCall("unreadable", { id: sessionId(id) }));
    return pieces.map(({ line, bytes }) => ({ line, bytes: new Uint8Array(bytes) }));
  }

  /** The entries that hold every word and "quoted phrase" of `text`, best first. */
  async search(text: string, options: SearchOptions = {}): Promise<SearchHit[]> {
    const filter = is.optional(is.string);
    const rules = {
      cwd: filter,
      sessionId: filter,
      role: filter,
      limit: is.optional(is.count),
      ...longWorkRules,
    };
    const { onProgress, signal, ...filters } = is.checkOptions(options, rules);
    const request = { text: is.check("text", text, is.string), options: filters };
    return this.#channel.call(storeCall("search", request), { onProgress, signal });
  }

  /** Messages, tokens and cost, in the order of their keys. What forks share counts once. */
  async usage(options: UsageOptions = {}): Promise<UsageRow[]> {
    const { by, since, until } = is.checkOptions(options, {
      by: is.optional(is.oneOf("day", "model", "cwd", "session")),
      since: is.optional(is.anything),
      until: is.optional(is.anything),
      ...longWorkRules,
    });
    const request = {
      by,
      since: since === undefined ? null : instant("since", since),
      until: until === undefined ? null : endOf("until", until),
    };
    return (await this.#channel.call(storeCall("usage", { options: request }), options)).map(toStats);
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
  async backup(
    path: string,
    options: { signal?: AbortSignal } = {},
  ): Promise<{ file: string; bytes: number }> {
    is.checkOptions(options, { signal: is.optional(is.signal) });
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

function sessionId(id: string): string {
  return is.check("id", id, is.string);
}

function file(name: string, path: string): string {
  return resolve(is.check(name, path, is.path));
}

function toSummaries(summaries: Summary[]): SessionSummary[] {
  return summaries.map((summary) => ({ ...summary, stats: toStats(summary.stats) }));
}
