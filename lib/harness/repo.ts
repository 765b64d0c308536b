import type {
  JsonlSessionCreateOptions,
  JsonlSessionListOptions,
  JsonlSessionMetadata,
  JsonlSessionRepoApi,
  Session as PiSession,
  SessionForkOptions,
} from "@earendil-works/pi-agent-core";
import type { Metadata } from "../native/generated.js";
import { createRules } from "../store/option-rules.js";
import { forkRequest } from "../store/session-scope.js";
import type { CreateOptions, ForkOptions } from "../store/types.js";
import { toMetadata } from "../store/values.js";
import * as is from "../support/arguments.js";
import { StoreError } from "../support/errors.js";
import { Queue } from "../support/queue.js";
import { asHarness, FORKS_FROM_ROOT, HEADER_CODES, Session, toSessionError } from "./pi.js";
import { SqliteSession } from "./session.js";
import type { SqliteSessionStorage } from "./storage.js";

/** @internal */
export interface Named {
  path: string;
  id?: string;
}

/** @internal Where a repo's sessions are. */
export interface Home {
  /** Whether its calls take effect in the order they are made, even if none is awaited. */
  readonly keepsOrder?: boolean;
  create(options: CreateOptions): Promise<SqliteSessionStorage>;
  open(session: Named): Promise<SqliteSessionStorage>;
  list(cwd: string | undefined): Promise<Metadata[]>;
  delete(session: Named): Promise<void>;
  fork(source: Named, options: ForkOptions): Promise<SqliteSessionStorage>;
  close(): Promise<void>;
}

/** @internal */
export function checkRepoOptions(options: object, rules: is.Rules): void {
  try {
    is.checkOptions(options, { ...rules, harnessFixes: is.optional(is.boolean) });
  } catch (error) {
    throw toSessionError(error);
  }
}

type RepoSession<Fixes> = Fixes extends true ? SqliteSession : PiSession<JsonlSessionMetadata>;

/** The methods of the harness's `JsonlSessionRepo`. */
export abstract class SessionRepo<Fixes extends boolean> implements JsonlSessionRepoApi, AsyncDisposable {
  readonly #findHome: () => Promise<Home>;
  readonly #hasFixes: boolean;
  readonly #busy = new Set<Queue>();
  readonly #queue = new Queue(this.#busy);
  #home: Home | undefined;
  #finding: Promise<Home> | undefined;
  #closing: Promise<void> | undefined;

  /** @internal `findHome` is called on first use, and again as long as it fails. */
  constructor(harnessFixes: boolean | undefined, findHome: () => Promise<Home>) {
    this.#hasFixes = harnessFixes ?? true;
    this.#findHome = findHome;
  }

  create(options: JsonlSessionCreateOptions): Promise<RepoSession<Fixes>> {
    return asHarness(async () => {
      const session = { ...is.checkOptions(options, createRules) };
      return this.#toSession(await this.#run((home) => home.create(session)));
    }, HEADER_CODES);
  }

  open(metadata: JsonlSessionMetadata): Promise<RepoSession<Fixes>> {
    return asHarness(async () => this.#toSession(await this.#run((home) => home.open(checked(metadata)))));
  }

  /** Newest first. */
  list(options: JsonlSessionListOptions = {}): Promise<JsonlSessionMetadata[]> {
    return asHarness(async () => {
      const { cwd } = is.checkOptions(options, { cwd: is.nullish(is.string) });
      return (await this.#run((home) => home.list(cwd))).map(toMetadata);
    });
  }

  /** Resolves also if there is no such session. A JSONL file is left where it is. */
  delete(metadata: JsonlSessionMetadata): Promise<void> {
    return asHarness(() => this.#run((home) => home.delete(checked(metadata))));
  }

  fork(
    source: JsonlSessionMetadata,
    options: JsonlSessionCreateOptions & SessionForkOptions,
  ): Promise<RepoSession<Fixes>> {
    return asHarness(async () => {
      const request = forkRequest(options);
      request.parentSessionPath ??= checked(source).path;
      request.metadata ??= source.metadata;
      if (FORKS_FROM_ROOT && request.entryId) request.only = "branch";
      return this.#toSession(await this.#run((home) => home.fork(checked(source), request)));
    }, HEADER_CODES);
  }

  /** Waits for the calls made so far, on the repo and its sessions. Later ones fail. */
  close(): Promise<void> {
    this.#closing ??= asHarness(() => Queue.drain(this.#busy).then(() => this.#home?.close()));
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** No call waits here for one that a server does not answer, so that their timeouts do not add up. */
  async #run<T>(work: (home: Home) => Promise<T>): Promise<T> {
    if (this.#closing) throw new StoreError("closed", "The repo is closed. Make a new one");
    this.#finding ??= this.#findHome().catch((error) => {
      this.#finding = undefined;
      throw error;
    });
    const finding = this.#finding;
    const { result } = await this.#queue.run(async () => {
      this.#home = await finding;
      const result = work(this.#home);
      if (!this.#home.keepsOrder) await result;
      return { result };
    });
    return result;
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
