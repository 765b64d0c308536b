import { resolve } from "node:path";
import * as is from "../arguments.js";
import { StoreError } from "../errors.js";
import { unwrap, unwrapList } from "../native/reply.js";
import { StoreChannel } from "../native/store-channel.js";
import { cutoff, endOf, instant } from "./moments.js";
import { createRules, forkRules, longWorkRules, storeRules } from "./rules.js";
import { StoredSession } from "./stored-session.js";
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
    return this.#session("create", is.checkOptions(options, createRules));
  }

  async session(id: string): Promise<StoredSession> {
    return this.#session("session", { id: sessionId(id) });
  }

  /** Opens the session `id`, or creates it with these options if there is none. */
  async openOrCreate(options: CreateOptions & { id: string }): Promise<StoredSession> {
    return this.#session("openOrCreate", is.checkOptions(options, { ...createRules, id: is.nonEmpty }));
  }

  /** Summaries, newest activity first. */
  async list(options: ListOptions = {}): Promise<SessionSummary[]> {
    const text = is.optional(is.string);
    is.checkOptions(options, { cwd: text, idPrefix: text, limit: is.optional(is.count), cursor: text });
    return toSummaries(await unwrapList(await this.#channel.call("list", options)));
  }

  /** The fork shares its entries with the source, so it costs almost no time or space. */
  async fork(id: string, options: ForkOptions = {}): Promise<StoredSession> {
    return this.#session("fork", { id: sessionId(id), options: forkRequest(options) });
  }

  /** Resolves also if there is no such session. */
  async delete(id: string): Promise<void> {
    unwrap(await this.#channel.call("delete", { id: sessionId(id) }));
  }

  /** Deletes the sessions that have not been written to for a while, and returns them. */
  async prune(options: PruneOptions): Promise<SessionSummary[]> {
    const { olderThan, dryRun = false } = is.checkOptions(options, {
      olderThan: is.anything,
      dryRun: is.optional(is.boolean),
    });
    return toSummaries(
      await unwrapList(await this.#channel.call("prune", { cutoff: cutoff("olderThan", olderThan), dryRun })),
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
    return unwrap(await this.#channel.call("import", request, options));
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
    return unwrap(await this.#channel.call("export", request, options));
  }

  /** The bytes of an imported session's file that could not be taken as they were. */
  async getUnreadable(id: string): Promise<{ line: number; bytes: Uint8Array }[]> {
    const pieces = await unwrapList<{ line: number; bytes: number[] }>(
      await this.#channel.call("unreadable", { id: sessionId(id) }),
    );
    return pieces.map(({ line, bytes }) => ({ line, bytes: Uint8Array.from(bytes) }));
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
    return unwrapList(await this.#channel.call("search", request, { onProgress, signal }));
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
    return (await unwrapList<UsageRow>(await this.#channel.call("usage", request, options))).map(toStats);
  }

  /** Verifies the database, every entry's checksum and all derived state. */
  async check(options: CheckOptions = {}): Promise<CheckReport> {
    const { repair = false } = is.checkOptions(options, {
      repair: is.optional(is.boolean),
      ...longWorkRules,
    });
    return unwrap(await this.#channel.call("check", { repair }, options));
  }

  /** Packs history, returns free space, and wipes what was deleted from every file of the store. */
  async optimize(options: LongWorkOptions = {}): Promise<{ bytesBefore: number; bytesAfter: number }> {
    return unwrap(await this.#channel.call("optimize", {}, is.checkOptions(options, longWorkRules)));
  }

  /** Writes a consistent copy to a new file while the store stays in use. */
  async backup(path: string): Promise<{ file: string; bytes: number }> {
    const request = { file: file("file", path) };
    return { ...request, bytes: unwrap(await this.#channel.call("backup", request)) };
  }

  /** Waits for the calls made so far, on the store and its sessions. Later ones fail as `closed`. */
  close(): Promise<void> {
    return this.#channel.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #session(name: string, args: object): Promise<StoredSession> {
    return new StoredSession(await this.#channel.call(name, args), this.#channel);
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

function toSummaries(summaries: SessionSummary[]): SessionSummary[] {
  return summaries.map((summary) => ({ ...summary, stats: toStats(summary.stats) }));
}
