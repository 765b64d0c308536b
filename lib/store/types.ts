export interface StoreOptions {
  /** What a resolved write survives: a power cut (the default on SQLite), or only the process's death. */
  durability?: "process" | "power";
  /** What an append does after another handle's: go behind it where that is right (the default), branch, or fail. */
  onConflict?: "follow" | "branch" | "reject";
  readOnly?: boolean;
  /**
   * Whether to bring a store of an older format up to date. True by default. If not, such a file is opened as with
   * `readOnly`, and on a server such a schema is refused and none is created.
   */
  migrate?: boolean;
  /** How long to wait for a locked database. 30,000 by default. */
  busyTimeoutMs?: number;
  /** By default the write-ahead log, except on a network file system. */
  journalMode?: "auto" | "wal" | "rollback";
}

export interface OpenOptions extends StoreOptions {
  /** Whether to create a missing store. True by default. */
  create?: boolean;
}

export interface ConnectOptions extends StoreOptions {
  /** The schema that holds the store. By default the URL's `?schema=`, or else `pi_sessions`. */
  schema?: string;
  /** How many connections calls may use at once, 10 by default. One more renews leases. */
  maxConnections?: number;
  /** How long a run outlives the last sign of life from its process. 15,000 by default. */
  leaseMs?: number;
}

export interface CopyOptions extends LongWorkOptions {
  /** Only these sessions. Without it all are copied, and so is what deleted ones have paid. */
  ids?: readonly string[];
}

export interface CopyReport {
  copied: string[];
  /** Those that the target had already, just as they are. */
  unchanged: string[];
  failed: { id: string; message: string }[];
}

/** The fields that every entry has. */
export interface EntryBase {
  type: string;
  id: string;
  parentId: string | null;
  timestamp: string;
}

export interface Entry extends EntryBase {
  [field: string]: unknown;
}

/** An entry that has no place yet. */
export interface NewEntry {
  type: string;
  id?: string;
  parentId?: undefined;
  timestamp?: string;
}

export interface Message {
  role: string;
  [field: string]: unknown;
}

export interface SessionMetadata {
  id: string;
  createdAt: string;
  cwd: string;
  /** `<database>#<id>` */
  path: string;
  parentSessionPath?: string;
  metadata?: Record<string, unknown>;
}

export interface SessionStats {
  messageCount: number;
  cachedTokens: number;
  uncachedTokens: number;
  totalTokens: number;
  costTotal: number;
}

export interface SessionSettings {
  model: { provider: string; modelId: string } | null;
  thinkingLevel: string;
  activeToolNames: string[] | null;
}

export interface SessionSummary extends SessionMetadata {
  name?: string;
  /** The first 500 characters of the request in the first user message on the current branch, after any `context_edit`. */
  firstMessage?: string;
  updatedAt: string;
  entryCount: number;
  /** What its entries have cost, read as `usage` reads them. For a fork that includes what it inherits. */
  stats: SessionStats;
  /** True for a storage of pi-durable. */
  durable?: boolean;
  /** Pass the last summary's to `list` for the next page. */
  cursor: string;
}

export interface CreateOptions {
  cwd: string;
  id?: string;
  parentSessionPath?: string;
  metadata?: Record<string, unknown>;
}

export interface ForkOptions extends Partial<CreateOptions> {
  /** Its top-level keys replace those of the source's metadata, and `null` removes one. */
  metadata?: Record<string, unknown>;
  /** Take the whole path to the leaf, or to `entryId`, and no other branch. */
  only?: "branch";
  /** Take only the live path to this entry, rather than every entry. */
  entryId?: string;
  /** End just before the entry (the default), which must be a user message, or at it. */
  position?: "before" | "at";
}

export interface SessionUpdate {
  /** A blank name, or `null`, leaves the session with none. */
  name?: string | null;
  /** Its top-level keys replace those of the stored metadata, and `null` removes one. */
  metadata?: Record<string, unknown>;
}

export interface DeleteOptions {
  /** Whether what the session cost stays, under its id and directory. By default it does. */
  keepUsage?: boolean;
  signal?: AbortSignal;
}

/** Matches sessions whose top-level metadata has all of these values, type included. `null` matches an absent key. */
export type MetadataFilter = Readonly<Record<string, string | number | boolean | null>>;

export type ScopeMetadata = Readonly<Record<string, string | number | boolean>>;

export interface ListOptions {
  cwd?: string;
  /** With `cwd`, also the same folder of this machine under another name, through a symbolic link. */
  followLinks?: boolean;
  /** With `cwd`, also any folder or worktree of its Git repository on this machine. */
  sameProject?: boolean;
  metadata?: MetadataFilter;
  idPrefix?: string;
  /** The sessions that pi's files no longer hold, in place of the others. */
  removed?: boolean;
  limit?: number;
  cursor?: string;
}

export interface EntryCursor {
  afterEntrySeq?: number;
  limit?: number;
}

export interface HistoryOptions {
  /** An entry's id. The page ends just above it, rather than at the leaf. */
  before?: string;
  /** The whole path by default. */
  limit?: number;
}

export interface WatchOptions {
  /** How many entries to skip. By default all that there are when `watch` is called. */
  afterEntrySeq?: number;
  signal?: AbortSignal;
}

export interface ContextMessage {
  /** What a `context_edit` of this one message names. */
  entryId: string;
  message: Message;
}

export interface HistoryReplacement {
  summary: string;
  /** The messages to keep after the summary. */
  retainedTail?: readonly object[];
  tokensBefore?: number;
  /** pi 1.x's system message, which goes before the summary. */
  systemMessage?: object;
  /** pi's `Usage`: what writing the summary cost. */
  usage?: object;
}

export interface Progress {
  /** Bytes for an import, entries for other work. */
  done: number;
  total: number;
  /** The file being imported. */
  file?: string;
}

export interface LongWorkOptions {
  onProgress?: (progress: Progress) => void;
  signal?: AbortSignal;
}

export interface ImportOptions extends LongWorkOptions {
  /** Refuse a file that needs any repair. */
  strict?: boolean;
  /** Bring back sessions that were imported and then deleted. */
  restoreDeleted?: boolean;
}

export interface ImportReport {
  /** `entries` is how many were added. */
  imported: { id: string; file: string; entries: number; warnings: { line: number; message: string }[] }[];
  unchanged: { id: string; file: string }[];
  failed: { file: string; message: string }[];
  /** Files in a folder that are plainly no sessions. Absent if there are none. */
  skipped?: { file: string; message: string }[];
}

export interface ExportOptions extends LongWorkOptions {
  dialect?: "harness" | "cli";
  overwrite?: boolean;
}

export interface SearchOptions extends LongWorkOptions {
  cwd?: string;
  /** With `cwd`, also the same folder of this machine under another name, through a symbolic link. */
  followLinks?: boolean;
  /** With `cwd`, also any folder or worktree of its Git repository on this machine. */
  sameProject?: boolean;
  sessionId?: string;
  metadata?: MetadataFilter;
  /** Messages' roles, or other entries' types. By default all but `"system"`. */
  role?: string | readonly string[];
  /** Also in what pi keeps from the model: `excludeFromContext` messages, and what a `context_edit` took back. */
  includeHidden?: boolean;
  /** Only in entries from this moment on: a date, an ISO string (in UTC if it has no offset), an age, or milliseconds since 1970. */
  since?: Date | string | number;
  /** Only in entries before this moment. A day such as `"2026-03-02"` counts to its end, in UTC. */
  until?: Date | string | number;
  /** 20 by default. */
  limit?: number;
}

export interface SessionSearchOptions extends Omit<SearchOptions, "sessionId" | "limit"> {
  /** Only the sessions whose tool calls have read or changed this file. A relative path matches the end of a path. The text may then be empty. */
  file?: string;
  /** The session that asks. Of its own entries, only those count that a compaction has taken out of its context. */
  currentSessionId?: string;
  /** 10 by default. */
  limit?: number;
}

export interface SessionMatch extends SessionSummary {
  /** Higher is better. */
  score: number;
  /** Up to three entries, best first. There is none if only the session's name matches. */
  hits: SearchHit[];
}

export interface SearchHit {
  sessionId: string;
  cwd: string;
  entryId: string;
  role: string;
  timestamp: string;
  snippet: string;
  /** Higher is better. */
  score: number;
  /** Whether it is off the session's current branch, as after a rewind. */
  abandoned: boolean;
}

export interface UsageOptions extends LongWorkOptions {
  /** The keys of weeks and months are like `2026-W10`, for the ISO week, and `2026-03`. */
  by?: "day" | "week" | "month" | "model" | "cwd" | "project" | "session";
  cwd?: string;
  /** With `cwd`, also the same folder of this machine under another name, through a symbolic link. */
  followLinks?: boolean;
  /** With `cwd`, also any folder or worktree of its Git repository on this machine. */
  sameProject?: boolean;
  /** An IANA name such as `"Europe/Berlin"`, for the rows, and for `since` and `until` if they have no offset. UTC by default. */
  timeZone?: string;
  /** Only what the matching sessions have paid, deleted ones too. */
  metadata?: MetadataFilter;
  /** The first moment counted: a date, an ISO string, an age, or milliseconds since 1970. */
  since?: Date | string | number;
  /** The first moment not counted. A day such as `"2026-03-02"` is counted to its end. */
  until?: Date | string | number;
}

export interface UsageRow extends SessionStats {
  key: string;
  /** By session, its name or else its first message, unless it is deleted or removed. */
  title?: string;
  /** How many responses have no price that can be believed. They add their tokens, and nothing to the cost. */
  unpriced: number;
  /** Tokens that were neither read from the cache nor written to it. */
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

export interface PruneOptions {
  /** An age, such as `"30d"` or a number of milliseconds, or a date or ISO string (in UTC if it has no offset). */
  olderThan?: Date | string | number;
  metadata?: MetadataFilter;
  /** Only the sessions that pi's files no longer hold. */
  removed?: boolean;
  dryRun?: boolean;
  /**
   * Whether what the sessions cost stays. By default it does, unless `metadata` is given or a whole scope is pruned. Then the
   * spend that was kept of such sessions earlier goes too.
   */
  keepUsage?: boolean;
  /** Stops it between two sessions. Those before stay deleted. */
  signal?: AbortSignal;
}

export interface RedactOptions extends LongWorkOptions {
  /** Only in this session and its removed versions. */
  sessionId?: string;
  metadata?: MetadataFilter;
  /** By default `[redacted]`. */
  replacement?: string;
}

/** What a redaction has changed. */
export interface Redacted {
  /** How many sessions, also if only in their name or journal. */
  sessions: number;
  /** How many entries. One that forks share counts once. */
  entries: number;
}

export interface CheckOptions extends LongWorkOptions {
  /** Rebuild derived state that is wrong. */
  repair?: boolean;
}

export interface CheckReport {
  /** Whether no problem is left. */
  ok: boolean;
  sessions: number;
  entries: number;
  problems: { sessionId?: string; message: string; repaired: boolean }[];
}
