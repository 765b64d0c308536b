import { storeCall } from "../native/calls.js";
import type { FileStatus, Findings, SyncOptions, SyncReport } from "../native/generated.js";
import { StoreChannel } from "../native/store-channel.js";
import * as is from "../support/arguments.js";
import { connectRules, file, longWorkRules, storeRules } from "./option-rules.js";
import { redactRequest, SessionScope } from "./session-scope.js";
import { StoredSession } from "./stored-session.js";
import type {
  CheckOptions,
  CheckReport,
  ConnectOptions,
  ImportOptions,
  ImportReport,
  LongWorkOptions,
  OpenOptions,
  RedactOptions,
} from "./types.js";

/** Many sessions in one SQLite database or PostgreSQL schema. Calls take effect in the order they are made. */
export class SessionStore extends SessionScope implements AsyncDisposable {
  /** The database's absolute path, `":memory:"`, or a URL without its password. */
  readonly path: string;
  readonly #channel: StoreChannel;

  private constructor(channel: StoreChannel) {
    super(channel);
    this.#channel = channel;
    this.path = channel.path;
  }

  /** Opens or creates the database at `path`. `":memory:"` gives a private one that is never saved. */
  static async open(path: string, options: OpenOptions = {}): Promise<SessionStore> {
    is.checkOptions(options, { ...storeRules, create: is.optional(is.boolean) });
    return new SessionStore(await StoreChannel.open(is.check("path", path, is.path), options));
  }

  /** Connects to a PostgreSQL server. What the URL leaves out comes from the `PG*` variables. */
  static async connect(url: string, options: ConnectOptions & OpenOptions = {}): Promise<SessionStore> {
    is.checkOptions(options, { ...connectRules, create: is.optional(is.boolean) });
    return new SessionStore(await StoreChannel.connect(is.check("url", url, is.string), options));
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

  /** @internal Takes in what pi's files have gained, and removes what they have lost. */
  async sync(
    what: Partial<SyncOptions>,
    { strict, restoreDeleted, ...longWork }: ImportOptions = {},
  ): Promise<SyncReport> {
    return this.#channel.call(storeCall("sync", { what, options: { strict, restoreDeleted } }), longWork);
  }

  /** @internal */
  async getFileStatus(path: string): Promise<FileStatus> {
    return this.#channel.call(storeCall("fileStatus", { file: file("file", path) }));
  }

  /** @internal The files that a session was imported from, as far as they are still there. */
  async getSourceFiles(id: string): Promise<string[]> {
    return this.#channel.call(storeCall("sourceFiles", { id }));
  }

  /** @internal What `redact` would change. */
  async findText(text: string, options: RedactOptions = {}): Promise<Findings> {
    return this.#channel.call(storeCall("findText", redactRequest(text, options)), options);
  }

  /** @internal The session files that hold a text: below `folders`, or imported as one of `ids`, by default as any session. */
  async getFilesHolding(text: string, folders: string[], ids?: string[]): Promise<string[]> {
    return this.#channel.call(storeCall("filesHolding", { text, folders, ids }));
  }

  /** @internal */
  async sessionEvenIfRemoved(id: string): Promise<StoredSession> {
    return new StoredSession(
      await this.#channel.call(storeCall("sessionEvenIfRemoved", { id })),
      this.#channel,
    );
  }

  /** @internal The part of a text that has the most of a question, or null if it has nothing. */
  async getSnippet(question: string, text: string): Promise<string | null> {
    return this.#channel.call(storeCall("snippet", { question, text }));
  }

  /** @internal Writes a text as an export is written, and returns the file's absolute path. */
  async writeExport(path: string, text: string, overwrite: boolean): Promise<string> {
    return this.#channel.call(storeCall("writeExport", { file: file("file", path), text, overwrite }));
  }

  /** @internal One of the session's own files, if the `pi` command can go on in it. */
  async getFileToResume(id: string): Promise<string | null> {
    return this.#channel.call(storeCall("fileToResume", { id }));
  }

  /** Verifies the database, every entry's checksum and all derived state. */
  async check(options: CheckOptions = {}): Promise<CheckReport> {
    const { repair = false } = is.checkOptions(options, {
      repair: is.optional(is.boolean),
      ...longWorkRules,
    });
    return this.#channel.call(storeCall("check", { repair }), options);
  }

  /** Packs history and returns free space. */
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
}
