import { resolve } from "node:path";
import { onAbort, unlessAborted } from "../support/abort.js";
import { StoreError } from "../support/errors.js";
import { toJson } from "../support/json.js";
import { Queue } from "../support/queue.js";
import { isPostgresUrl, resemblesPostgresUrl } from "../support/urls.js";
import { loadAddon } from "./addon.js";
import { answerTo, type Call, scopeCall, startCall, storeCall, within } from "./calls.js";
import { CancelWatch } from "./cancel-watch.js";
import { DeltaWriter } from "./delta-writer.js";
import type {
  ConnectOptions,
  MetadataFilter,
  NativeSession,
  NativeStore,
  Progress,
  StoreAnswers,
  StoreOptions,
} from "./generated.js";
import { GroupWriter } from "./group-writer.js";
import { nodeRoots } from "./node-roots.js";
import { followerPoll, watcherPoll } from "./poller.js";

const addon = loadAddon();

/**
 * How long an aborted call may take to stop and clean up before its caller is told anyway. That is for a call
 * that is queued behind another, or in a step that cannot be interrupted, such as a sync.
 */
const ABORT_GRACE_MS = 500;

export type OpenedSession = StoreAnswers["session"];

export interface CallOptions {
  onProgress?: (progress: Progress) => void;
  signal?: AbortSignal;
  /** For a fork, its source if that is open already. */
  source?: NativeSession;
  /** For a copy, where it goes. */
  target?: StoreChannel;
}

export async function start<T>(call: Call<"start", T>, isRemote = false): Promise<T> {
  return answerTo(call, await addon.NativeStore.start(call.json, isRemote));
}

/** Sends a store's calls to the addon, one at a time. */
export class StoreChannel {
  /** The queues, of the store and its sessions, that have work. */
  readonly busy = new Set<Queue>();
  /** Work that has been asked for and has yet to make its calls. None of it fails. */
  readonly lastWrites = new Set<Promise<void>>();
  readonly isLocal: boolean;
  /** None on a server, where each write commits by itself, and none is quick enough for this thread. */
  readonly writer: GroupWriter | undefined;
  readonly watchers: ReturnType<typeof watcherPoll>;
  readonly followers: ReturnType<typeof followerPoll>;
  readonly deltas: DeltaWriter;
  readonly cancels: CancelWatch;
  readonly path: string;
  readonly options: Partial<StoreOptions>;
  readonly native: NativeStore;
  readonly #queue = new Queue(this.busy);
  /** How many of its jobs are opens. */
  #opens = 0;
  #closing: Promise<void> | undefined;

  constructor(native: NativeStore, options: Partial<StoreOptions>) {
    this.native = native;
    this.isLocal = !isPostgresUrl(native.path);
    this.writer = this.isLocal ? new GroupWriter(native) : undefined;
    [this.watchers, this.followers] = [watcherPoll(native), followerPoll(native)];
    [this.deltas, this.cancels] = [new DeltaWriter(native), new CancelWatch(native)];
    this.path = native.path;
    this.options = options;
  }

  static async open(path: string, { ...options }: Partial<StoreOptions>): Promise<StoreChannel> {
    if (resemblesPostgresUrl(path))
      throw new StoreError(
        "invalid_argument",
        "That looks like a PostgreSQL URL. One starts with postgres://, and is for SessionStore.connect or PostgresSessionRepo",
      );
    const call = startCall("open", { path: path === ":memory:" ? path : resolve(path), options });
    return new StoreChannel(await start(call), options);
  }

  static async connect(url: string, given: Partial<ConnectOptions & StoreOptions>): Promise<StoreChannel> {
    const { schema, maxConnections, leaseMs, ...options } = given;
    const server = { schema, maxConnections, leaseMs, rootCertificates: await nodeRoots() };
    return new StoreChannel(await start(startCall("connect", { url, server, options }), true), options);
  }

  get isClosed(): boolean {
    return this.#closing !== undefined;
  }

  async call<T>(call: Call<"store", T>, options: CallOptions = {}): Promise<T> {
    if (this.isClosed) throw new StoreError("closed", `The store ${this.path} is closed. Open it again`);
    return unlessAborted(
      this.#queue.run(() => this.#send(call, options)),
      options.signal,
      ABORT_GRACE_MS,
    );
  }

  /**
   * Makes a call that opens the session `id` if there is one. Requests all begin with that, so they do not wait for each
   * other's lookups. An open changes no session that exists, so none can tell.
   */
  async open(call: Call<"store", OpenedSession>, id: string, scope?: MetadataFilter): Promise<OpenedSession> {
    if (this.isClosed) return this.call(call);
    const isOnlyBehindOpens = this.#opens >= this.#queue.length;
    const reply = isOnlyBehindOpens && this.isLocal && this.native.sessionNow(toJson([scope ?? null, id]));
    if (reply) return answerTo(call, reply);
    const lookup = within(scope, scopeCall("session", { id }));
    const mayOvertake = isOnlyBehindOpens && this.#opens > 0 && !this.isLocal;
    const early = mayOvertake ? this.#send(lookup, {}, 0).catch(() => undefined) : undefined;
    this.#opens++;
    return this.#queue.run(async () => {
      try {
        return (await early) ?? (await this.#send(call, {}));
      } finally {
        this.#opens--;
      }
    });
  }

  close(): Promise<void> {
    if (this.lastWrites.size > 0 && !this.#closing)
      return Promise.all(this.lastWrites).then(() => this.close());
    this.#closing ??= Queue.drain(this.busy).then(
      async () => void (await this.#send(storeCall("close", {}), {})),
    );
    return this.#closing;
  }

  async #send<T>(
    call: Call<"store", T>,
    { onProgress, signal, source, target }: CallOptions,
    waitedMs = this.#queue.waitedMs,
  ): Promise<T> {
    signal?.throwIfAborted();
    let thrown: { error: unknown } | undefined;
    const listener = (progress: string): boolean => {
      try {
        if (!signal?.aborted) onProgress?.(JSON.parse(progress));
      } catch (error) {
        thrown ??= { error };
      }
      return !thrown && !signal?.aborted;
    };
    const abort = signal && new addon.NativeAbort();
    const stopListening = onAbort(signal, () => abort?.abort());
    const reply = await this.native.call(
      waitedMs,
      call.json,
      onProgress && listener,
      abort,
      source,
      target?.native,
    );
    stopListening();
    if (reply.kind === "failure") {
      if (thrown) throw thrown.error;
      signal?.throwIfAborted();
    }
    return answerTo(call, reply);
  }
}
