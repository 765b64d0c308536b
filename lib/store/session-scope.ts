import { type Call, scopeCall, within } from "../native/calls.js";
import type {
  RedactOptions as NativeRedactOptions,
  SearchOptions as NativeSearchOptions,
  Summary,
} from "../native/generated.js";
import { type CallOptions, type OpenedSession, StoreChannel } from "../native/store-channel.js";
import * as is from "../support/arguments.js";
import { StoreError } from "../support/errors.js";
import { cutoff, periodOf } from "./dates.js";
import { checkedFilter, checkedPatch, narrowedScope } from "./metadata.js";
import {
  createRules,
  file,
  filterRules,
  folderRules,
  forkRules,
  longWorkRules,
  pageRules,
  periodRules,
  resumeRules,
} from "./option-rules.js";
import type { Approval, ApprovalsOptions, ResumeOptions, RunsOptions, UnfinishedRun } from "./run-types.js";
import type { SessionStore } from "./session-store.js";
import { StoredSession } from "./stored-session.js";
import type {
  CopyOptions,
  CopyReport,
  CreateOptions,
  DeleteOptions,
  ExportOptions,
  ForkOptions,
  ListOptions,
  MetadataFilter,
  PruneOptions,
  Redacted,
  RedactOptions,
  ScopeMetadata,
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
import { type Sessions, Worker } from "./worker.js";

/** The calls on sessions: on all of a store's, or on those that have some metadata. */
export class SessionScope {
  readonly #channel: StoreChannel;
  /** Undefined for the store itself. */
  readonly #metadata: MetadataFilter | undefined;

  protected constructor(channel: unknown, metadata?: MetadataFilter) {
    if (!(channel instanceof StoreChannel))
      throw new StoreError(
        "invalid_argument",
        "A store is made by `await SessionStore.open(path)`, not by `new`",
      );
    this.#channel = channel;
    this.#metadata = metadata;
  }

  /**
   * A store for one user. It gives this metadata to the sessions that it makes, and sees no others: their ids are
   * `not_found`, whatever options are passed. It is made at no cost, and needs no closing.
   */
  scope(metadata: ScopeMetadata): SessionScope {
    return new SessionScope(this.#channel, narrowedScope(this.#metadata, metadata));
  }

  async create(options: CreateOptions): Promise<StoredSession> {
    return this.#session(scopeCall("create", { session: is.checkOptions(options, createRules) }));
  }

  async session(id: string): Promise<StoredSession> {
    return this.#open(scopeCall("session", { id: sessionId(id) }), id);
  }

  /** Opens the session `id`, or creates it with these options if there is none. */
  async openOrCreate(options: CreateOptions & { id: string }): Promise<StoredSession> {
    const session = is.checkOptions(options, { ...createRules, id: is.nonEmpty });
    return this.#open(scopeCall("openOrCreate", { session }), session.id);
  }

  /** Summaries, newest activity first. */
  async list(options: ListOptions = {}): Promise<SessionSummary[]> {
    const rules = {
      ...folderRules,
      idPrefix: is.optional(is.string),
      removed: is.optional(is.boolean),
      ...pageRules,
    };
    const metadata = checkedFilter(is.checkOptions(options, rules).metadata);
    return toSummaries(await this.#call(scopeCall("list", { options: { ...options, metadata } })));
  }

  /** The fork shares its entries with the source, so it costs almost no time or space. */
  async fork(id: string, options: ForkOptions = {}): Promise<StoredSession> {
    const request = forkRequest(options, { only: is.optional(is.oneOf("branch")) });
    checkedPatch(options.metadata);
    return this.#session(scopeCall("fork", { id: sessionId(id), options: request }));
  }

  /** Renames a session and merges keys into its metadata. That adds no entry, so it may be done during a run. */
  async update(id: string, changes: SessionUpdate): Promise<void> {
    const { name, metadata } = is.checkOptions(changes, {
      name: is.nullish(is.string),
      metadata: is.optional(is.plainObject),
    });
    const update = { name: name === null ? "" : name, metadata: checkedPatch(metadata) };
    await this.#call(scopeCall("update", { id: sessionId(id), update }));
  }

  /** Its text is gone when this resolves, and its spend stays. It resolves also if there is no such session. */
  async delete(id: string, options: DeleteOptions = {}): Promise<void> {
    const rules = { keepUsage: is.optional(is.boolean), signal: is.optional(is.signal) };
    const { keepUsage, signal } = is.checkOptions(options, rules);
    await this.#call(scopeCall("delete", { id: sessionId(id), options: { keepUsage } }), { signal });
  }

  /** Deletes the sessions that meet every condition, and returns them. Only a scope takes no condition for "all". */
  async prune(options: PruneOptions): Promise<SessionSummary[]> {
    const flag = is.optional(is.boolean);
    const rules = {
      olderThan: is.optional(is.anything),
      ...filterRules,
      removed: flag,
      dryRun: flag,
      keepUsage: flag,
      signal: is.optional(is.signal),
    };
    const { olderThan, metadata, removed, dryRun, keepUsage, signal } = is.checkOptions(options, rules);
    // A scope takes no condition for "all", but one that has come out undefined or false must not be taken for none.
    const hasCondition = ["olderThan", "metadata", "removed"].some((name) => name in options);
    if (olderThan === undefined && !metadata && !removed && (hasCondition || !this.#metadata))
      throw new StoreError(
        "invalid_argument",
        "Give `olderThan`, `metadata` or `removed`, to say what to delete",
      );
    const request = {
      cutoff: olderThan === undefined ? null : cutoff(olderThan),
      metadata: checkedFilter(metadata),
      removed,
      dryRun,
      keepUsage,
    };
    return toSummaries(await this.#call(scopeCall("prune", { options: request }), { signal }));
  }

  /** Replaces a text wherever it is stored, however JSON spells it. Ids, the tree and spend stay. Safe to repeat. */
  async redact(text: string, options: RedactOptions = {}): Promise<Redacted> {
    return this.#call(scopeCall("redact", redactRequest(text, options)), options);
  }

  /** Shows a session again that was removed because pi's files no longer hold it. */
  async restore(id: string): Promise<void> {
    await this.#call(scopeCall("restore", { id: sessionId(id) }));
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
    return this.#call(scopeCall("export", request), options);
  }

  /** Copies sessions to another store, each whole or not at all. Safe to repeat: nothing there is overwritten. */
  async copyTo(other: SessionStore, options: CopyOptions = {}): Promise<CopyReport> {
    const { ids, ...longWork } = is.checkOptions(options, {
      ids: is.optional(is.arrayOf(is.string)),
      ...longWorkRules,
    });
    // The value is not shown, since a URL given by mistake may hold a password.
    if (!(other instanceof SessionScope) || other.#metadata)
      throw new StoreError("invalid_argument", "`other` must be an open SessionStore");
    const call = scopeCall("copy", { options: { ids: ids && [...ids] } });
    return this.#call(call, { ...longWork, target: other.#channel });
  }

  /** The bytes of an imported session's file that could not be taken as they were. */
  async getUnreadable(id: string): Promise<{ line: number; bytes: Uint8Array }[]> {
    const pieces = await this.#call(scopeCall("unreadable", { id: sessionId(id) }));
    return pieces.map(({ line, bytes }) => ({ line, bytes: new Uint8Array(bytes) }));
  }

  /** The entries that hold every word and "quoted phrase" of `text`, best first. */
  async search(text: string, options: SearchOptions = {}): Promise<SearchHit[]> {
    const rules = { sessionId: is.optional(is.string) };
    return this.#call(scopeCall("search", searchRequest(text, options, rules)), options);
  }

  /** The sessions that a plain question is about, best first. Not every word need occur. */
  async searchSessions(text: string, options: SessionSearchOptions = {}): Promise<SessionMatch[]> {
    const rules = { file: is.optional(is.string), currentSessionId: is.optional(is.string) };
    return toSummaries(
      await this.#call(scopeCall("searchSessions", searchRequest(text, options, rules)), options),
    );
  }

  /** Messages, tokens and cost, in the order of their keys. What several sessions have counts once. */
  async usage(options: UsageOptions = {}): Promise<UsageRow[]> {
    const { by, cwd, followLinks, sameProject, timeZone } = is.checkOptions(options, {
      by: is.optional(is.oneOf("day", "week", "month", "model", "cwd", "project", "session")),
      ...folderRules,
      ...filterRules,
      ...periodRules,
      timeZone: is.optional(is.string),
      ...longWorkRules,
    });
    const metadata = checkedFilter(options.metadata);
    const call = scopeCall("usage", {
      options: { by, cwd, followLinks, sameProject, metadata, timeZone, ...periodOf(options) },
    });
    return (await this.#call(call, options)).map(toUsageRow);
  }

  /** The runs that have neither completed nor been cancelled, oldest first. */
  async runs(options: RunsOptions = {}): Promise<UnfinishedRun[]> {
    const state = is.optional(is.oneOf("live", "interrupted", "awaiting_approval", "abandoned"));
    const metadata = checkedFilter(is.checkOptions(options, { state, ...pageRules }).metadata);
    return (await this.#call(scopeCall("runs", { options: { ...options, metadata } }))) as UnfinishedRun[];
  }

  /** The tool calls that await approval, oldest first. */
  async approvals(options: ApprovalsOptions = {}): Promise<Approval[]> {
    const metadata = checkedFilter(is.checkOptions(options, pageRules).metadata);
    return this.#call(scopeCall("approvals", { options: { ...options, metadata } }));
  }

  /**
   * Gives `handler` the session of each interrupted run, and closes that afterwards. Of any number of workers one gets it. It
   * resolves once the signal has fired, or the store is closed, and the handlers have ended.
   */
  async resumeRuns(
    handler: (session: StoredSession, run: UnfinishedRun) => unknown,
    options: ResumeOptions = {},
  ): Promise<void> {
    is.check("handler", handler, is.callback);
    const metadata = checkedFilter(is.checkOptions(options, resumeRules).metadata);
    const sessions: Sessions = {
      due: async (page) =>
        (await this.#call(scopeCall("dueRuns", { options: { ...page, metadata } }))) as UnfinishedRun[],
      open: (id) => this.session(id),
    };
    await new Worker(sessions, handler, { ...options }).run();
  }

  #call<T>(call: Call<"scope", T>, options?: CallOptions): Promise<T> {
    return this.#channel.call(within(this.#metadata, call), options);
  }

  async #open(call: Call<"scope", OpenedSession>, id: string): Promise<StoredSession> {
    const opened = await this.#channel.open(within(this.#metadata, call), id, this.#metadata);
    return new StoredSession(opened, this.#channel);
  }

  async #session(call: Call<"scope", OpenedSession>): Promise<StoredSession> {
    return new StoredSession(await this.#call(call), this.#channel);
  }
}

/** @internal */
export function forkRequest(options: ForkOptions, ownRules: is.Rules = {}): ForkOptions {
  return {
    ...is.checkOptions(options, { ...forkRules, ...ownRules }),
    position: options.position ?? undefined,
  };
}

/** @internal */
export function redactRequest(
  text: string,
  options: RedactOptions,
): { text: string; options: Partial<NativeRedactOptions> } {
  // The value is not shown, since it is likely to be a secret.
  if (typeof text !== "string") throw new StoreError("invalid_argument", "`text` must be a string");
  const rules = {
    sessionId: is.optional(is.string),
    ...filterRules,
    replacement: is.optional(is.string),
    ...longWorkRules,
  };
  const { sessionId, metadata, replacement } = is.checkOptions(options, rules);
  return { text, options: { sessionId, metadata: checkedFilter(metadata), replacement } };
}

function sessionId(id: string): string {
  return is.check("id", id, is.string);
}

function searchRequest(
  text: string,
  options: SearchOptions,
  ownRules: is.Rules = {},
): { text: string; options: Partial<NativeSearchOptions> } {
  const rules = {
    ...folderRules,
    ...ownRules,
    role: is.optional(is.oneOrMore(is.string)),
    includeHidden: is.optional(is.boolean),
    ...filterRules,
    ...periodRules,
    limit: is.optional(is.count),
    ...longWorkRules,
  };
  const { onProgress, signal, role, ...filters } = is.checkOptions(options, rules);
  return {
    text: is.check("text", text, is.string),
    options: {
      ...filters,
      ...periodOf(options),
      role: role === undefined ? role : [role].flat(),
      metadata: checkedFilter(options.metadata),
    },
  };
}

function toSummaries<T extends Summary>(summaries: T[]): (T & SessionSummary)[] {
  return summaries.map((summary) => ({ ...summary, stats: toStats(summary.stats) }));
}
