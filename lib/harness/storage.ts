import type {
  JsonlSessionMetadata,
  SessionEntryCursorOptions,
  SessionStorage,
  SessionTreeEntry,
} from "@earendil-works/pi-agent-core";
import { startCall, storeCall } from "../native/calls.js";
import { StoreChannel, start } from "../native/store-channel.js";
import type { Journal } from "../store/journal.js";
import { headerRules, storeRules } from "../store/option-rules.js";
import { StoredSession } from "../store/stored-session.js";
import type {
  HistoryOptions,
  NewEntry,
  Redacted,
  SessionSettings,
  SessionStats,
  StoreOptions,
  WatchOptions,
} from "../store/types.js";
import * as is from "../support/arguments.js";
import { absolute, idAt, type Location, locate, type PathResolver } from "./paths.js";
import { asHarness, HEADER_CODES, toSessionError } from "./pi.js";

interface Origin {
  /** What the session was asked for by, if that is to be its `path`. */
  path?: string;
  /** A store that was opened for this session alone, and closes with it. */
  channel?: StoreChannel;
}

/** The harness's `JsonlSessionStorage`, on SQLite. */
export class SqliteSessionStorage implements SessionStorage<JsonlSessionMetadata>, AsyncDisposable {
  /** @internal */
  readonly stored: StoredSession;
  readonly journal: Journal;
  readonly #origin: Origin;

  /** @internal */
  constructor(stored: StoredSession, origin: Origin) {
    this.stored = stored;
    this.journal = stored.journal;
    this.#origin = origin;
  }

  /** Creates a database that holds one session. Fails if there is a file at `filePath`. */
  static create(
    fs: PathResolver | undefined,
    filePath: string,
    options: {
      cwd: string;
      sessionId: string;
      parentSessionPath?: string;
      metadata?: Record<string, unknown>;
    } & StoreOptions,
  ): Promise<SqliteSessionStorage> {
    return asHarness(async () => {
      const rules = { ...headerRules, sessionId: is.nonEmpty, ...storeRules };
      const {
        cwd,
        sessionId: id,
        parentSessionPath,
        metadata,
        ...storeOptions
      } = is.checkOptions(options, rules);
      const session = { cwd, id, parentSessionPath, metadata };
      const path = await absolute(fs, "filePath", filePath);
      return openIn(
        new StoreChannel(
          await start(startCall("createSingle", { path, session, options: storeOptions })),
          storeOptions,
        ),
        { file: path, id },
        filePath,
      );
    }, HEADER_CODES);
  }

  /** Opens a database of one session, or the session that `<database>#<id>` names. */
  static open(
    fs: PathResolver | undefined,
    filePath: string,
    options: StoreOptions = {},
  ): Promise<SqliteSessionStorage> {
    return asHarness(async () => {
      const storeOptions = { ...is.checkOptions(options, storeRules), create: false };
      const location = await locate(fs, filePath);
      return openIn(await StoreChannel.open(location.file, storeOptions), location, filePath);
    });
  }

  getMetadata(): Promise<JsonlSessionMetadata> {
    return asHarness(async () => {
      const metadata = await this.stored.getMetadata();
      const { path } = this.#origin;
      return path === undefined ? metadata : { ...metadata, path };
    });
  }

  getLeafId(): Promise<string | null> {
    return asHarness(() => this.stored.getLeafId());
  }

  setLeafId(leafId: string | null): Promise<void> {
    return asHarness(() => this.stored.setLeafId(leafId));
  }

  createEntryId(): Promise<string> {
    return asHarness(() => this.stored.createEntryId());
  }

  /** Puts an entry behind the newest leaf, whoever has appended that, and returns its id. It fills in what is missing. */
  append<E extends NewEntry>(entry: E): Promise<string> {
    return asHarness(() => this.stored.append(entry));
  }

  appendEntry(entry: SessionTreeEntry): Promise<void> {
    return asHarness(() => this.stored.appendEntry(entry));
  }

  /** Stores all of the entries or none. `expectedSeq` is the entry count that the caller has seen. */
  appendEntries(entries: readonly SessionTreeEntry[], options?: { expectedSeq?: number }): Promise<void> {
    return asHarness(() => this.stored.appendEntries(entries, options));
  }

  /** Replaces all that an entry says, with its copies. Its place in the tree, its tool calls and its spend stay. */
  redact(entryId: string): Promise<Redacted> {
    return asHarness(() => this.stored.redact(entryId));
  }

  getEntry(id: string): Promise<SessionTreeEntry | undefined> {
    return asHarness(() => this.stored.getEntry<SessionTreeEntry>(id));
  }

  getEntries(options?: SessionEntryCursorOptions): Promise<SessionTreeEntry[]> {
    return asHarness(() => this.stored.getEntries<SessionTreeEntry>(options));
  }

  findEntries<T extends SessionTreeEntry["type"]>(
    type: T,
  ): Promise<Extract<SessionTreeEntry, { type: T }>[]> {
    return asHarness(() => this.stored.findEntries<Extract<SessionTreeEntry, { type: T }>>(type));
  }

  getEntryCount(): Promise<number> {
    return asHarness(() => this.stored.getEntryCount());
  }

  getLabel(id: string): Promise<string | undefined> {
    return asHarness(() => this.stored.getLabel(id));
  }

  getSessionName(): Promise<string | undefined> {
    return asHarness(() => this.stored.getSessionName());
  }

  getSessionStats(): Promise<SessionStats> {
    return asHarness(() => this.stored.getSessionStats());
  }

  getPathToRootOrCompaction(leafId: string | null): Promise<SessionTreeEntry[]> {
    return asHarness(() => this.stored.getPathToRootOrCompaction<SessionTreeEntry>(leafId));
  }

  /** Every ancestor, through compactions. pi-agent-core 0.80.10 calls this one. */
  getPathToRoot(leafId: string | null): Promise<SessionTreeEntry[]> {
    return asHarness(() => this.stored.getPathToRoot<SessionTreeEntry>(leafId));
  }

  /** The last entries of the path to the leaf, through compactions, oldest first. */
  getHistory(options?: HistoryOptions): Promise<SessionTreeEntry[]> {
    return asHarness(() => this.stored.getHistory<SessionTreeEntry>(options));
  }

  /** The branches below an entry, or for `null` the roots. */
  getChildren(entryId: string | null): Promise<SessionTreeEntry[]> {
    return asHarness(() => this.stored.getChildren<SessionTreeEntry>(entryId));
  }

  /** The model, thinking level and tools over the whole path to an entry, by default the leaf. */
  getSettings(leafId?: string | null): Promise<SessionSettings> {
    return asHarness(() => this.stored.getSettings(leafId));
  }

  /** Takes over the leaf of whoever appended last. */
  refresh(): Promise<void> {
    return asHarness(() => this.stored.refresh());
  }

  /** Entries from any process, in order, until the signal fires or the session is closed or deleted. */
  watch(options?: WatchOptions): AsyncGenerator<SessionTreeEntry, void, undefined> {
    try {
      return withSessionErrors(this.stored.watch<SessionTreeEntry>(options));
    } catch (error) {
      throw toSessionError(error);
    }
  }

  /** Waits for the calls made so far. Later ones fail. */
  close(): Promise<void> {
    return asHarness(() => this.stored.close().then(() => this.#origin.channel?.close()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

export async function loadSqliteSessionMetadata(
  fs: PathResolver | undefined,
  filePath: string,
): Promise<JsonlSessionMetadata> {
  const storage = await SqliteSessionStorage.open(fs, filePath, { readOnly: true });
  return storage.getMetadata().finally(() => storage.close());
}

async function openIn(
  channel: StoreChannel,
  location: Location,
  path: string,
): Promise<SqliteSessionStorage> {
  try {
    const stored = new StoredSession(
      await channel.call(storeCall("session", { id: await idAt(location, channel) })),
      channel,
    );
    return new SqliteSessionStorage(stored, { channel, path });
  } catch (error) {
    await channel.close();
    throw error;
  }
}

async function* withSessionErrors<T>(source: AsyncIterable<T>): AsyncGenerator<T, void, undefined> {
  try {
    yield* source;
  } catch (error) {
    throw toSessionError(error);
  }
}
