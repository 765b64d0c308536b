// Generated from src/node by `npm run build`. Do not edit.

export declare class Feed {
  /** Only a reader of a local file is worth waiting for. */
  constructor(isLocal: boolean);
  /** About `bytes` of entries. None at the end, or if the reader has nothing yet. */
  take(bytes: number): Array<string>;
  /** Whether the reader has added its last entry. */
  hasEnded(): boolean;
}

/** JSON values that JavaScript takes a slice at a time, so that parsing them never holds its thread long. */
export declare class Lines {
  /** About `bytes` of values, and none at the end. */
  take(bytes: number): Array<string>;
}

/** Stops the call that it is given to. */
export declare class NativeAbort {
  constructor();
  abort(): void;
}

export declare class NativeSession {
  /**
   * Answers on this thread, or returns null having done nothing. A plain value comes as its JSON, which is
   * quicker to hand over than a `Reply`.
   */
  callNow(subject: Subject, call: string, entries: Array<string>): string | Reply | null;
  /** Answers on another thread. */
  call(
    store: NativeStore,
    waitedMs: number,
    subject: Subject,
    call: string,
    entries: Array<string>,
  ): Promise<Reply>;
  /** Reads the path to an entry into `feed`, leaf first, on another thread. The id is given as JSON. */
  readPath(store: NativeStore, waitedMs: number, id: string, isLive: boolean, feed: Feed): Promise<Reply>;
  /** Closes it on this thread, or returns false. Its store, which the caller must hold, keeps the database open. */
  closeNow(): boolean;
  close(store: NativeStore, waitedMs: number): Promise<Reply>;
}

export declare class NativeStore {
  readonly path: string;
  static start(call: string, isRemote: boolean): Promise<Reply>;
  /** `source` is the session to fork, if the caller has it open, and `target` the store to copy to. */
  call(
    waitedMs: number,
    call: string,
    listener?: ((progress: string) => boolean) | undefined,
    abort?: NativeAbort | undefined | null,
    source?: NativeSession | undefined | null,
    target?: NativeStore | undefined | null,
  ): Promise<Reply>;
  /** Opens a session on this thread. Null if that has to wait, or fails. `which` is the JSON of a scope and an id. */
  sessionNow(which: string): Reply | null;
  /** The call `revision` on this thread, which spares each poll the waking of another. Null if it has to wait. */
  revisionNow(): number | null;
  /**
   * Answers a call on each session, with one commit. The reply is null for a call that has done nothing, and is to
   * be made by itself.
   */
  writeTogether(sessions: Array<NativeSession>, calls: Array<GroupedCall>): Promise<(Reply | null)[]>;
}

/** For the end of the process, where nothing else would fold the write-ahead logs in. */
export declare function closeIdleConnections(): void;

/** The TypeScript types of every call's arguments and answer, for the build. */
export declare function declareCalls(): string;

export interface GroupedCall {
  subject: Subject;
  call: string;
  entries: Array<string>;
}

/** Answers at once, so that an age counts from the moment of the call. */
export declare function readDates(call: string): Reply;

/** An answer on its way. A failure travels as one too, because the error of an async call cannot carry a `code`. */
export type Reply =
  | { kind: "value"; json: string }
  | { kind: "failure"; json: string }
  | { kind: "items"; lines: Lines }
  | { kind: "batches"; lines: Lines }
  | { kind: "bytes"; pieces: Array<UnreadableBytes> }
  | { kind: "session"; handle: NativeSession; json: string }
  | { kind: "store"; handle: NativeStore };

/** Which list a call is from. */
export type Subject = "session" | "journal";

/** How many of a terminal's columns a line takes. */
export declare function terminalWidth(text: string): number;

export interface UnreadableBytes {
  line: number;
  bytes: Buffer;
}

export type AppendOutcome = {
  added: number;
  branched: boolean;
  extendsPath: boolean;
  keepsSettings: boolean;
  gainsContext: boolean;
  first: Link | null;
  leafId: string | null;
  nextId: string;
  edition: number;
};

export type Approval = {
  sessionId: string;
  entryId: string;
  callId: string;
  toolName: string;
  arguments: { [key: string]: unknown };
  askedAt: string;
  cursor: string;
};

export type Aside = { place: string; value: unknown };

export type CallRef = { callId: string; entryId?: string | null };

export type CaughtUp = { hasMoved: boolean; gainsContext: boolean; edition: number };

export type CheckReport = { ok: boolean; sessions: number; entries: number; problems: Array<Problem> };

export type Checkpoint = { nextAction: string; data?: unknown };

export type Claim = {
  isGranted: boolean;
  liveRuns: Array<string>;
  interruptedRuns: Array<string>;
  retryAfterMs: number;
};

export type Compaction = {
  summary: string;
  retainedTail: Array<unknown>;
  tokensBefore: number;
  systemMessage?: unknown | null;
  usage?: unknown | null;
};

export type CompactionLimits = { aboveTokens: number; keepTokens: number };

export type CompactionPlan = {
  replaced: { role: string; [field: string]: unknown }[];
  retainedTail: { role: string; [field: string]: unknown }[];
  tokensBefore: number;
};

export type Conclusion = "returned" | { failed: string } | "postponed";

export type ConnectOptions = {
  schema: string | null;
  maxConnections: number;
  leaseMs: number;
  rootCertificates: Array<string>;
};

export type ContextMessage = { entryId: string; message: { role: string; [field: string]: unknown } };

export type CopyOptions = { ids: Array<string> | null };

export type CopyReport = { copied: Array<string>; unchanged: Array<string>; failed: Array<Uncopied> };

export type Cursor = { after: string; limit?: string };

export interface DateAnswers {
  period: Period;
  cutoff: number;
}

export type DateCall =
  | { period: { since?: GivenMoment | null; until?: GivenMoment | null; timeZone?: string | null } }
  | { cutoff: { olderThan: GivenMoment } };

export type DeleteOptions = { keepUsage?: boolean | null };

export type Delta = { type: DeltaKind; index: number; text: string; toolName?: string };

export type DeltaBatch = { key: number; runId: string; edition: number; first: number; deltas: Array<Delta> };

export type DeltaKind = "delta" | "thinking" | "arguments";

export type Dialect = "harness" | "cli";

export type Durability = "auto" | "process" | "power";

export type EntryEnvelope = { type: string; id: string; parentId: string | null; timestamp: string };

export type ErrorKind =
  | "not_found"
  | "already_exists"
  | "invalid_argument"
  | "invalid_entry"
  | "invalid_session"
  | "invalid_fork_target"
  | "conflict"
  | "busy"
  | "too_large"
  | "disk_full"
  | "read_only"
  | "not_a_store"
  | "newer_format"
  | "corrupt"
  | "closed"
  | "io"
  | "aborted";

export type EventFilter = { turnId?: string | null; after: number; limit?: number | null };

export type ExportOptions = { dialect: Dialect; overwrite: boolean };

export type Exported = { id: string; file: string; entries: number };

export type Failed = { file: string; message: string };

export type Failure = { code: ErrorKind; message: string };

export type FileStatus =
  { status: "notImported" } | { status: "imported"; id: string; origin: string } | { status: "deleted" };

export type Findings = { sessions: Array<[string, number]>; entries: number; damaged: Array<string> };

export type Followed = { cursor: string } & (
  | { type: "entry"; entry: unknown }
  | { type: "run"; runId: string; state: RunState }
  | Delta
);

export type ForkOptions = {
  cwd?: string | null;
  id?: string | null;
  parentSessionPath?: string | null;
  metadata?: unknown | null;
  entryId?: string | null;
  position: Position;
  only?: Only | null;
};

export type GivenMoment = { text: string } | { time: number } | { age: number };

export type Grouping = "day" | "model" | "cwd" | "session" | "week" | "month" | "project";

export type Held = { claim: Claim; end: StorageEnd | null };

export type Hit = {
  sessionId: string;
  cwd: string;
  entryId: string;
  role: string;
  timestamp: string;
  snippet: string;
  score: number;
  abandoned: boolean;
};

export type ImportOptions = { strict: boolean; restoreDeleted: boolean };

export type ImportReport = {
  imported: Array<Imported>;
  unchanged: Array<Unchanged>;
  failed: Array<Failed>;
  skipped?: Array<Skipped>;
};

export type Imported = { id: string; file: string; entries: number; warnings: Array<Warning> };

export type Item = { bucket: string; number: number; value: unknown };

export type ItemChange = { removals: Array<ItemRange>; puts: Array<Item> };

export type ItemQuery =
  | { at: { keys: Array<[string, number]> } }
  | { within: { range: ItemRange; isDescending: boolean; limit: number } }
  | { after: { key: [string, number]; limit: number } };

export type ItemRange = { bucket: string; first: number; last: number };

export interface JournalAnswers {
  record: Array<JournalRecord>;
  get: JournalRecord | null;
  openRuns: Array<Run>;
  findOperation: ToolCall | null;
  claim: Claim;
  seekApproval: Permit;
  release: null;
  appendEvent: number;
  events: Array<TurnEvent>;
  countEvents: number;
  clearEvents: number;
  saveState: null;
  deleteState: null;
  loadState: Array<unknown>;
}

export type JournalCall =
  | { record: { transitions: Array<Transition> } }
  | { get: { key: RecordKey } }
  | { openRuns: Record<symbol, never> }
  | { findOperation: { id: string } }
  | { claim: { runId: string } }
  | { seekApproval: { call: CallRef; mayAsk: boolean } }
  | { release: { runId: string } }
  | { appendEvent: { turnId: string; event: unknown } }
  | { events: { filter: Partial<EventFilter> } }
  | { countEvents: { filter: Partial<EventFilter> } }
  | { clearEvents: { filter: Partial<EventFilter> } }
  | { saveState: { state: unknown } }
  | { deleteState: Record<symbol, never> }
  | { loadState: Record<symbol, never> };

export type JournalMode = "auto" | "wal" | "rollback";

export type JournalRecord = { run: Run } | { turn: Turn } | { call: ToolCall } | { request: Request };

export type Landing = { leafId: string | null; hasMoved: boolean; edition: number; nextId: string | null };

export type Link = { id: string; parentId: string | null };

export type ListOptions = {
  cwd?: string | null;
  followLinks: boolean;
  sameProject: boolean;
  idPrefix?: string | null;
  metadata?: MetadataFilter | null;
  removed: boolean;
  limit?: number | null;
  cursor?: string | null;
};

export type Metadata = {
  id: string;
  createdAt: string;
  cwd: string;
  path: string;
  parentSessionPath?: string;
  metadata?: { [key: string]: unknown };
};

export type MetadataFilter = { [key: string]: string | number | boolean | null };

export type NewSession = {
  cwd: string;
  id?: string | null;
  parentSessionPath?: string | null;
  metadata?: unknown | null;
};

export type OnConflict = "follow" | "branch" | "reject";

export type Only = "branch";

export type OpenCall = { entryId: string; callId: string; toolName: string };

export type Optimized = { bytesBefore: number; bytesAfter: number };

export type Outcome = "completed" | "cancelled" | "interrupted";

export type PendingOptions = {
  metadata?: MetadataFilter | null;
  limit?: number | null;
  cursor?: string | null;
};

export type Period = { since: number | null; until: number | null };

export type Permit = "granted" | "asked" | "refused";

export type Placement = "caller" | "given" | "newest" | "run" | "aside";

export type PlannedCall = {
  call: OpenCall;
  block: unknown;
  operationId: string | null;
  isInherited: boolean;
  verdict: Verdict;
};

export type Position = "before" | "at";

export type Problem = { sessionId?: string; message: string; repaired: boolean };

export type Progress = { done: number; total: number; file?: string };

export type PruneOptions = {
  cutoff?: number | null;
  metadata?: MetadataFilter | null;
  removed: boolean;
  dryRun: boolean;
  keepUsage?: boolean | null;
};

export type RecordKey = { run: string } | { turn: string } | { call: CallRef } | { request: string };

export type RecoveryOptions = {
  idempotentTools: Array<string>;
  sequentialTools: Array<string>;
  isBeforePrompt: boolean;
};

export type RecoveryPlan = {
  response: ContextMessage;
  isSequential: boolean;
  isCancelled: boolean;
  calls: Array<PlannedCall>;
};

export type RedactOptions = {
  sessionId?: string | null;
  metadata?: MetadataFilter | null;
  replacement?: string | null;
};

export type Redacted = { sessions: number; entries: number };

export type Repeat = "unfinished" | "over";

export type Request = { id: string; runId: string };

export type RequestStep =
  | { step: "keep"; index: number }
  | { step: "mend"; index: number; fields: unknown; ids: Array<[number, string]> }
  | { step: "insert"; message: unknown };

export type Roles = Array<string>;

export type Run = {
  id: string;
  status: RunStatus;
  startedAt: string;
  endedAt?: string;
  lastTurnId?: string;
  error?: string;
  isGuarded?: boolean;
  isCancelled?: boolean;
};

export type RunState = "live" | "interrupted" | "awaiting_approval" | "abandoned" | "completed" | "cancelled";

export type RunStatus = "running" | "completed" | "cancelled" | "interrupted";

export type RunsOptions = {
  state?: RunState | null;
  metadata?: MetadataFilter | null;
  limit?: number | null;
  cursor?: string | null;
};

export interface ScopeAnswers {
  create: { handle: NativeSession; info: SessionInfo };
  session: { handle: NativeSession; info: SessionInfo };
  openOrCreate: { handle: NativeSession; info: SessionInfo };
  fork: { handle: NativeSession; info: SessionInfo };
  update: null;
  delete: boolean;
  prune: Array<Summary>;
  redact: Redacted;
  restore: null;
  list: Array<Summary>;
  search: Array<Hit>;
  searchSessions: Array<SessionMatch>;
  usage: Array<UsageRow>;
  runs: Array<UnfinishedRun>;
  dueRuns: Array<UnfinishedRun>;
  approvals: Array<Approval>;
  export: Exported;
  copy: CopyReport;
  unreadable: UnreadableBytes[];
}

export type ScopeCall =
  | { create: { session: NewSession } }
  | { session: { id: string } }
  | { openOrCreate: { session: NewSession } }
  | { fork: { id: string; options: Partial<ForkOptions> } }
  | { update: { id: string; update: SessionUpdate } }
  | { delete: { id: string; options: Partial<DeleteOptions> } }
  | { prune: { options: Partial<PruneOptions> } }
  | { redact: { text: string; options: Partial<RedactOptions> } }
  | { restore: { id: string } }
  | { list: { options: Partial<ListOptions> } }
  | { search: { text: string; options: Partial<SearchOptions> } }
  | { searchSessions: { text: string; options: Partial<SessionSearchOptions> } }
  | { usage: { options: Partial<UsageOptions> } }
  | { runs: { options: Partial<RunsOptions> } }
  | { dueRuns: { options: Partial<PendingOptions> } }
  | { approvals: { options: Partial<PendingOptions> } }
  | { export: { id: string; file: string; options: Partial<ExportOptions> } }
  | { copy: { options: Partial<CopyOptions> } }
  | { unreadable: { id: string } };

export type SearchOptions = {
  cwd?: string | null;
  followLinks: boolean;
  sameProject: boolean;
  sessionId?: string | null;
  role?: Roles | null;
  includeHidden: boolean;
  metadata?: MetadataFilter | null;
  since?: number | null;
  until?: number | null;
  limit?: number | null;
};

export interface SessionAnswers {
  append: AppendOutcome;
  appendFields: AppendOutcome;
  appendResults: AppendOutcome;
  moveLeaf: AppendOutcome;
  replaceHistory: AppendOutcome;
  rewind: AppendOutcome;
  rewindResponse: AppendOutcome;
  refresh: null;
  takeOver: null;
  catchUp: CaughtUp;
  currentEdition: number;
  redact: Redacted;
  asides: Array<Aside>;
  setBranching: null;
  metadata: Metadata;
  leafId: string | null;
  createEntryId: string;
  count: number;
  label: string | null;
  name: string | null;
  stats: Stats;
  settings: Settings;
  entry: Array<EntryEnvelope>;
  entries: Array<EntryEnvelope>;
  find: Array<EntryEnvelope>;
  children: Array<EntryEnvelope>;
  history: Array<EntryEnvelope>;
  around: Array<EntryEnvelope>;
  shown: Array<EntryEnvelope>;
  abandoned: Array<string>;
  writtenOut: Array<EntryEnvelope>;
  kept: Array<EntryEnvelope>;
  context: Array<ContextMessage>;
  hasContextOf: boolean;
  attach: [Standing, ...Array<ContextMessage>];
  take: Taken;
  appendStep: AppendOutcome;
  note: null;
  follow: [string, ...Array<Followed>];
  askToStop: Array<string> | null;
  stillStopping: Array<string>;
  resume: UnfinishedRun | null;
  isUnfinished: boolean;
  conclude: RunState | null;
  hold: Held;
  endHold: null;
  viewStorage: StorageEnd;
  commitToStorage: boolean;
  items: [null, ...Array<Item>];
  entriesAt: Array<EntryEnvelope>;
  status: Status;
  planRecovery: RecoveryPlan | null;
  planCompaction: CompactionPlan | null;
  cutContext: [Array<unknown>, Array<unknown>];
  planRequest: Array<RequestStep>;
}

export type SessionCall =
  | { append: { expectedSeq?: number | null; placement?: Placement | null } }
  | { appendFields: Record<symbol, never> }
  | { appendResults: { results: Array<unknown> } }
  | { moveLeaf: { id?: string | null } }
  | { replaceHistory: { compaction: Partial<Compaction>; placement: Placement } }
  | { rewind: { id: string } }
  | { rewindResponse: Record<symbol, never> }
  | { refresh: Record<symbol, never> }
  | { takeOver: Record<symbol, never> }
  | { catchUp: Record<symbol, never> }
  | { currentEdition: Record<symbol, never> }
  | { redact: { id: string } }
  | { asides: Record<symbol, never> }
  | { setBranching: { isBranching: boolean } }
  | { metadata: Record<symbol, never> }
  | { leafId: Record<symbol, never> }
  | { createEntryId: Record<symbol, never> }
  | { count: Record<symbol, never> }
  | { label: { id: string } }
  | { name: Record<symbol, never> }
  | { stats: Record<symbol, never> }
  | { settings: { id?: string | null } }
  | { entry: { id: string } }
  | { entries: { cursor: Cursor } }
  | { find: { kind: string } }
  | { children: { id?: string | null } }
  | { history: { before?: string | null; limit?: number | null } }
  | { around: { id: string; reach: number } }
  | { shown: { id?: string | null; count: number } }
  | { abandoned: { ids: Array<string> } }
  | { writtenOut: { id: string } }
  | { kept: { id: string } }
  | { context: Record<symbol, never> }
  | { hasContextOf: { id?: string | null } }
  | { attach: { hasContext: boolean } }
  | { take: { runId: string; queues: boolean; outerRuns: Array<string>; requestId?: string | null } }
  | { appendStep: { placement: Placement; runId?: string | null; notes: Array<Transition> } }
  | { note: { notes: Array<Transition> } }
  | { follow: { after?: string | null } }
  | { askToStop: { only?: Array<string> | null } }
  | { stillStopping: { ids: Array<string> } }
  | { resume: { maxAttempts: number } }
  | { isUnfinished: { runId: string } }
  | { conclude: { conclusion: Conclusion } }
  | { hold: { holdId: string; queues: boolean } }
  | { endHold: { holdId: string } }
  | { viewStorage: Record<symbol, never> }
  | { commitToStorage: { commit: StorageCommit } }
  | { items: { query: ItemQuery } }
  | { entriesAt: { places: Array<number> } }
  | { status: Record<symbol, never> }
  | { planRecovery: { options: RecoveryOptions } }
  | { planCompaction: { limits: CompactionLimits } }
  | { cutContext: { length: number } }
  | { planRequest: { messages: Array<unknown> } };

export type SessionInfo = {
  key: number;
  metadata: Metadata;
  leafId: string | null;
  isLeafValid: boolean;
  edition: number;
};

export type SessionMatch = {
  score: number;
  hits: Array<Hit>;
  name?: string;
  firstMessage?: string;
  updatedAt: string;
  entryCount: number;
  stats: Stats;
  durable?: boolean;
  cursor: string;
  id: string;
  createdAt: string;
  cwd: string;
  path: string;
  parentSessionPath?: string;
  metadata?: { [key: string]: unknown };
};

export type SessionSearchOptions = {
  cwd?: string | null;
  followLinks: boolean;
  sameProject: boolean;
  role?: Roles | null;
  includeHidden: boolean;
  metadata?: MetadataFilter | null;
  since?: number | null;
  until?: number | null;
  file?: string | null;
  currentSessionId?: string | null;
  limit?: number | null;
};

export type SessionUpdate = { name?: string | null; metadata?: unknown | null };

export type Settings = {
  model: { provider: string; modelId: string } | null;
  thinkingLevel: string | null;
  activeToolNames: string[] | null;
};

export type Skipped = { file: string; message: string };

export type Standing = { status: Status; landing: Landing };

export interface StartAnswers {
  open: NativeStore;
  connect: NativeStore;
  createSingle: NativeStore;
  listRepo: Array<Metadata>;
}

export type StartCall =
  | { open: { path: string; options: Partial<StoreOptions> } }
  | { connect: { url: string; server: Partial<ConnectOptions>; options: Partial<StoreOptions> } }
  | { createSingle: { path: string; session: NewSession; options: Partial<StoreOptions> } }
  | { listRepo: { root: string; cwd?: string | null } };

export type Stats = {
  messageCount: number;
  cachedTokens: number | string;
  uncachedTokens: number | string;
  totalTokens: number | string;
  costTotal: number | string;
};

export type Status = {
  openCalls: Array<OpenCall>;
  liveRuns: Array<string>;
  deadRuns: Array<string>;
  awaitsModel: boolean;
  canContinue: boolean;
};

export type StorageCommit = {
  holdId: string;
  after: StorageEnd;
  head: unknown;
  items: ItemChange;
  hasPieces: boolean;
  wake: number | null;
};

export type StorageEnd = { head: unknown | null; count: number; lastId: string | null };

export interface StoreAnswers {
  create: { handle: NativeSession; info: SessionInfo };
  session: { handle: NativeSession; info: SessionInfo };
  sessionEvenIfRemoved: { handle: NativeSession; info: SessionInfo };
  mainSessionId: string;
  fork: { handle: NativeSession; info: SessionInfo };
  delete: boolean;
  within: unknown;
  import: ImportReport;
  sync: SyncReport;
  fileStatus: FileStatus;
  sourceFiles: Array<string>;
  findText: Findings;
  filesHolding: Array<string>;
  writeExport: string;
  fileToResume: string | null;
  snippet: string | null;
  revision: number;
  entryCounts: Array<number | null>;
  pollFollowers: Array<Array<Followed> | null>;
  addDeltas: null;
  areCancelled: Array<boolean>;
  check: CheckReport;
  optimize: Optimized;
  backup: number;
  close: null;
  listRepo: Array<Metadata>;
  listByAge: Array<Metadata>;
  openInRepo: { handle: NativeSession; info: SessionInfo };
  deleteInRepo: null;
  refuseJsonlDuplicate: null;
  openJsonl: { handle: NativeSession; info: SessionInfo };
  deleteJsonl: null;
}

export type StoreCall =
  | { create: { session: NewSession } }
  | { session: { id: string } }
  | { sessionEvenIfRemoved: { id: string } }
  | { mainSessionId: Record<symbol, never> }
  | { fork: { id: string; options: Partial<ForkOptions> } }
  | { delete: { id: string } }
  | { within: { scope?: MetadataFilter | null; call: ScopeCall } }
  | { import: { path: string; options: Partial<ImportOptions> } }
  | { sync: { what: Partial<SyncOptions>; options: Partial<ImportOptions> } }
  | { fileStatus: { file: string } }
  | { sourceFiles: { id: string } }
  | { findText: { text: string; options: Partial<RedactOptions> } }
  | { filesHolding: { text: string; folders: Array<string>; ids?: Array<string> | null } }
  | { writeExport: { file: string; text: string; overwrite: boolean } }
  | { fileToResume: { id: string } }
  | { snippet: { question: string; text: string } }
  | { revision: Record<symbol, never> }
  | { entryCounts: { keys: Array<number> } }
  | { pollFollowers: { cursors: Array<string>; checksOwners: boolean } }
  | { addDeltas: { batches: Array<DeltaBatch> } }
  | { areCancelled: { runs: Array<[number, string]> } }
  | { check: { repair: boolean } }
  | { optimize: Record<symbol, never> }
  | { backup: { file: string } }
  | { close: Record<symbol, never> }
  | { listRepo: { root: string; cwd?: string | null } }
  | { listByAge: { cwd?: string | null } }
  | { openInRepo: { id: string; root: string } }
  | { deleteInRepo: { id: string; root: string } }
  | { refuseJsonlDuplicate: { id: string; root: string } }
  | { openJsonl: { file: string; id?: string | null } }
  | { deleteJsonl: { file: string; id?: string | null } };

export type StoreOptions = {
  durability: Durability;
  onConflict: OnConflict;
  readOnly: boolean;
  create: boolean;
  migrate: boolean;
  busyTimeoutMs: number;
  journalMode: JournalMode;
};

export type Summary = {
  name?: string;
  firstMessage?: string;
  updatedAt: string;
  entryCount: number;
  stats: Stats;
  durable?: boolean;
  cursor: string;
  id: string;
  createdAt: string;
  cwd: string;
  path: string;
  parentSessionPath?: string;
  metadata?: { [key: string]: unknown };
};

export type SyncOptions = {
  folders: Array<string>;
  file?: string | null;
  openedAt?: number;
  machine?: string | null;
  listsAll: boolean;
};

export type SyncReport = {
  removed?: Array<string>;
  imported: Array<Imported>;
  unchanged: Array<Unchanged>;
  failed: Array<Failed>;
  skipped?: Array<Skipped>;
};

export type Taken = {
  claim: Claim;
  hasOpenCalls: boolean;
  repeat: Repeat | null;
  mayBeCancelled: boolean;
  landing: Landing | null;
};

export type ToolCall = {
  entryId: string;
  callId: string;
  toolName: string;
  status: ToolStatus;
  idempotent: boolean;
  attempts: number;
  operationId?: string;
  reason?: string;
  result?: unknown;
  terminates?: boolean;
};

export type ToolStatus =
  "requested" | "awaiting_approval" | "approved" | "denied" | "started" | "finished" | "interrupted";

export type Transition =
  | { startRun: { runId: string } }
  | { startGuardedRun: { runId: string } }
  | { hold: { runId: string } }
  | { cancelRun: { runId: string } }
  | { failRun: { runId: string; error: string } }
  | { acceptRequest: { requestId: string; runId: string } }
  | { endRun: { runId: string; outcome: Outcome } }
  | { startTurn: { runId: string; turnId: string } }
  | { checkpoint: { turnId: string; checkpoint: Checkpoint } }
  | { finishTurn: { turnId: string } }
  | { requestTool: { entryId: string; callId: string; toolName: string } }
  | { askApproval: { call: CallRef } }
  | { answerApproval: { call: CallRef; approved: boolean; reason?: string | null } }
  | { startTool: { call: CallRef; idempotent: boolean; operationId?: string | null } }
  | { setOperationId: { call: CallRef; operationId: string } }
  | { finishTool: { call: CallRef; result: unknown } }
  | { interruptTool: { call: CallRef } }
  | { cancelTool: { call: CallRef; reason: string } }
  | { refuseTool: { call: CallRef; reason: string; terminates: boolean } };

export type Turn = { id: string; runId: string; finished: boolean; checkpoint?: Checkpoint };

export type TurnEvent = { seq: number; turnId: string; event: unknown };

export type Unchanged = { id: string; file: string };

export type Uncopied = { id: string; message: string };

export type UnfinishedRun = {
  sessionId: string;
  runId: string;
  state: RunState;
  startedAt: string;
  attempts: number;
  error?: string;
  durable?: boolean;
  cursor: string;
};

export type UsageOptions = {
  by: Grouping;
  since?: number | null;
  until?: number | null;
  cwd?: string | null;
  followLinks: boolean;
  sameProject: boolean;
  metadata?: MetadataFilter | null;
  timeZone?: string | null;
  firstDay?: string | null;
  lastDay?: string | null;
};

export type UsageRow = {
  key: string;
  title?: string;
  unpriced: number;
  input: number | string;
  output: number | string;
  cacheRead: number | string;
  cacheWrite: number | string;
  messageCount: number;
  cachedTokens: number | string;
  uncachedTokens: number | string;
  totalTokens: number | string;
  costTotal: number | string;
};

export type Verdict =
  | { action: "replay"; message: unknown }
  | { action: "run" }
  | { action: "refuse"; message: unknown }
  | { action: "await_approval" }
  | { action: "unknown"; message: unknown };

export type Warning = { line: number; message: string };
