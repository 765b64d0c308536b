import type {
  JsonlSessionCreateOptions,
  JsonlSessionListOptions,
  JsonlSessionMetadata,
  JsonlSessionRepoApi,
  Session as PiSession,
  SessionForkOptions,
} from "@earendil-works/pi-agent-core";
import { createRules, storeRules } from "../store/option-rules.js";
import { forkRequest } from "../store/session-store.js";
import type { StoreOptions } from "../store/types.js";
import { toMetadata } from "../store/values.js";
import * as is from "../support/arguments.js";
import { StoreError } from "../support/errors.js";
import { Queue } from "../support/queue.js";
import { absolute, type PathResolver } from "./paths.js";
import { asHarness, HEADER_CODES, Session, toSessionError } from "./pi.js";
import { SessionsRoot } from "./root.js";
import { SqliteSession } from "./session.js";
import type { SqliteSessionStorage } from "./storage.js";

export interface SqliteSessionRepoOptions<Fixes extends boolean = boolean> extends StoreOptions {
  fs?: PathResolver;
  sessionsRoot: string;
  /** `false` gives the harness's plain `Session`, faults included, rather than `SqliteSession`. */
  harnessFixes?: Fixes;
}

type RepoSession<Fixes> = Fixes extends true ? SqliteSession : PiSession<JsonlSessionMetadata>;

/**
 * The harness's `JsonlSessionRepo`, on `<sessionsRoot>/sessions.db`. JSONL sessions under the root are
 * listed too, and imported when they are first opened or forked.
 */
export class SqliteSessionRepo<Fixes extends boolean = true> implements JsonlSessionRepoApi, AsyncDisposable {
  readonly #findRoot: () => Promise<SessionsRoot>;
  readonly #hasFixes: boolean;
  readonly #busy = new Set<Queue>();
  readonly #queue = new Queue(this.#busy);
  #root: SessionsRoot | undefined;
  #closing: Promise<void> | undefined;

  constructor(options: SqliteSessionRepoOptions<Fixes>) {
    try {
      is.checkOptions(options, {
        fs: is.optional(is.object),
        sessionsRoot: is.path,
        harnessFixes: is.optional(is.boolean),
        ...storeRules,
      });
    } catch (error) {
      throw toSessionError(error);
    }
    const { fs, sessionsRoot, harnessFixes, ...storeOptions } = options;
    this.#hasFixes = harnessFixes ?? true;
    this.#findRoot = async () =>
      new SessionsRoot(await absolute(fs, "sessionsRoot", sessionsRoot), fs, storeOptions);
  }

  create(options: JsonlSessionCreateOptions): Promise<RepoSession<Fixes>> {
    return asHarness(async () => {
      const session = { ...is.checkOptions(options, createRules) };
      return this.#toSession(await this.#run((root) => root.create(session)));
    }, HEADER_CODES);
  }

  open(metadata: JsonlSessionMetadata): Promise<RepoSession<Fixes>> {
    return asHarness(async () => this.#toSession(await this.#run((root) => root.open(checked(metadata)))));
  }

  /** Newest first. */
  list(options: JsonlSessionListOptions = {}): Promise<JsonlSessionMetadata[]> {
    return asHarness(async () => {
      const { cwd } = is.checkOptions(options, { cwd: is.nullish(is.string) });
      return (await this.#run((root) => root.list(cwd))).map(toMetadata);
    });
  }

  /** Resolves also if there is no such session. A JSONL file is left where it is. */
  delete(metadata: JsonlSessionMetadata): Promise<void> {
    return asHarness(() => this.#run((root) => root.delete(checked(metadata))));
  }

  fork(
    source: JsonlSessionMetadata,
    options: JsonlSessionCreateOptions & SessionForkOptions,
  ): Promise<RepoSession<Fixes>> {
    return asHarness(async () => {
      const request = forkRequest(options);
      request.parentSessionPath ??= checked(source).path;
      request.metadata ??= source.metadata;
      return this.#toSession(await this.#run((root) => root.fork(checked(source), request)));
    }, HEADER_CODES);
  }

  /** Waits for the calls made so far, on the repo and its sessions. Later ones fail. */
  close(): Promise<void> {
    this.#closing ??= asHarness(() => Queue.drain(this.#busy).then(() => this.#root?.close()));
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #run<T>(work: (root: SessionsRoot) => Promise<T>): Promise<T> {
    if (this.#closing) throw new StoreError("closed", "The repo is closed. Make a new one");
    return this.#queue.run(async () => {
      this.#root ??= await this.#findRoot();
      return work(this.#root);
    });
  }

  #toSession(storage: SqliteSessionStorage): RepoSession<Fixes> {
    return (
      this.#hasFixes ? new SqliteSession(storage).reportTo(this.#busy) : new Session(storage)
    ) as RepoSession<Fixes>;
  }
}

function checked(metadata: JsonlSessionMetadata): JsonlSessionMetadata {
  is.check("metadata.path", is.check("metadata", metadata, is.object).path, is.nonEmpty);
  return metadata;
}
