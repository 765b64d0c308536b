import { StoreError } from "../errors.js";
import { Queue } from "../queue.js";
import type { NativeSession, Reply } from "./addon.js";
import { unwrap } from "./reply.js";
import type { StoreChannel } from "./store-channel.js";

/** More than this is too slow to store on the JavaScript thread. */
const SMALL_CHARS = 128 << 10;
const SMALL_BATCH = 16;

/** Sends a session's calls to the addon, one at a time. */
export class SessionChannel {
  readonly #native: NativeSession;
  readonly #store: StoreChannel;
  readonly #queue: Queue;
  #closing: Promise<void> | undefined;

  constructor(native: NativeSession, store: StoreChannel) {
    this.#native = native;
    this.#store = store;
    this.#queue = new Queue(store.busy);
  }

  /** Whether the session is open and no call is waiting, so that what is known here is the answer. */
  get isIdle(): boolean {
    return this.#queue.isIdle && !this.#closing && !this.#store.isClosed;
  }

  /** Takes the next place in the order of calls. Only a job may send. */
  run<T>(job: () => Promise<T>): Promise<T> {
    if (this.#closing || this.#store.isClosed) {
      return Promise.reject(
        new StoreError("closed", `This session of ${this.#store.path} is closed. Open it again`),
      );
    }
    return this.#queue.run(job);
  }

  /** Answers on another thread. */
  send(request: string, texts: string[] = []): Promise<Reply> {
    return this.#native.call(request, texts);
  }

  /** Answers on this thread if the call is small and nothing has to be waited for. */
  sendSmall(request: string, texts: string[] = []): Reply | Promise<Reply> {
    const chars = texts.reduce((sum, text) => sum + text.length, request.length);
    const isSmall = chars <= SMALL_CHARS && texts.length <= SMALL_BATCH;
    return (isSmall ? this.#native.callNow(request, texts) : null) ?? this.send(request, texts);
  }

  /** A small call that is a job by itself. */
  ask<T>(request: string): Promise<T> {
    return this.run(async () => unwrap<T>(await this.sendSmall(request)));
  }

  close(): Promise<void> {
    this.#closing ??= this.#queue.run(async () => void unwrap(await this.#native.close()));
    return this.#closing;
  }
}
