import { StoreError } from "../support/errors.js";
import { Queue } from "../support/queue.js";
import { loadAddon } from "./addon.js";
import { answerTo, type Call, parseFeed } from "./calls.js";
import type { EntryEnvelope, NativeSession, Subject } from "./generated.js";
import type { StoreChannel } from "./store-channel.js";

/** More than this is too slow to store on the JavaScript thread. */
const SMALL_CHARS = 128 << 10;
const SMALL_BATCH = 16;

/** Sends a session's calls to the addon, one at a time. */
export class SessionChannel {
  readonly native: NativeSession;
  readonly store: StoreChannel;
  /** The engine's own number for the session. */
  readonly key: number;
  readonly #queue: Queue;
  #closing: Promise<void> | undefined;
  #closed: AbortController | undefined;
  #keeping: Promise<void> | undefined;
  #outer: Queue | undefined;

  constructor(native: NativeSession, store: StoreChannel, key: number) {
    this.native = native;
    this.key = key;
    this.store = store;
    this.#queue = new Queue(store.busy);
  }

  /** Whether the session is open and no call is waiting, so that what is known here is the answer. */
  get isIdle(): boolean {
    return this.#queue.isIdle && !this.#closing && !this.store.isClosed;
  }

  get isClosing(): boolean {
    return this.#closing !== undefined;
  }

  /** Fires once `close` has taken effect. */
  get closed(): AbortSignal {
    this.#closed ??= new AbortController();
    if (this.#closing) this.#closed.abort();
    return this.#closed.signal;
  }

  /** Runs a job in a queue that stands before this one. Its wait there counts towards the timeout of its calls. */
  after<T>(queue: Queue, job: () => Promise<T>): Promise<T> {
    if (queue.isIdle) return queue.run(job);
    return queue.run(() => {
      this.#outer = queue;
      return job().finally(() => {
        this.#outer = undefined;
      });
    });
  }

  /** Takes the next place in the order of calls. Only a job may send. */
  run<T>(job: () => Promise<T>): Promise<T> {
    if (this.#closing || this.store.isClosed) {
      return Promise.reject(
        new StoreError("closed", `This session of ${this.store.path} is closed. Open it again`),
      );
    }
    return this.#queue.run(job, this.#outer?.waitedMs);
  }

  /** Answers on another thread. */
  async send<T>(call: Call<Subject, T>, entries: string[] = []): Promise<T> {
    return answerTo(
      call,
      await this.native.call(this.store.native, this.#queue.waitedMs, call.list, call.json, entries),
    );
  }

  /** The path to an entry, root first: its live path, or else all of it. */
  async readPath(id: string, isLive: boolean): Promise<EntryEnvelope[]> {
    const feed = new (loadAddon().Feed)(this.store.isLocal);
    const reading = this.native.readPath(
      this.store.native,
      this.#queue.waitedMs,
      JSON.stringify(id),
      isLive,
      feed,
    );
    return (await parseFeed(feed, reading)).reverse();
  }

  /** Answers on this thread if the call is small and nothing has to be waited for. */
  sendSmall<T>(call: Call<Subject, T>, entries: string[] = []): T | Promise<T> {
    const reply = isSmall(call, entries) ? this.native.callNow(call.list, call.json, entries) : null;
    return reply ? answerTo(call, reply) : this.send(call, entries);
  }

  /** The same for a call that writes. If it has to wait, it shares a commit with the others that do. */
  sendWrite<T>(call: Call<Subject, T>, entries: string[] = []): T | Promise<T> {
    const answer = this.writeNow(call, entries);
    return answer === undefined ? this.#writeLater(call, entries) : answer;
  }

  /** The same for a write that needs no sync. It joins a group only if it would have to wait for that anyway. */
  sendUnsynced<T>(call: Call<Subject, T>): T | Promise<T> {
    return this.store.writer?.isIdle ? this.sendSmall(call) : this.#writeLater(call, []);
  }

  /** Undefined if it would have to wait, and so has done nothing. On an idle session it needs no job. */
  writeNow<T>(call: Call<Subject, T>, entries: string[]): T | Promise<T> | undefined {
    const mayTry = this.store.writer?.isIdle && isSmall(call, entries);
    const reply = mayTry ? this.native.callNow(call.list, call.json, entries) : null;
    return reply ? answerTo(call, reply) : undefined;
  }

  async #writeLater<T>(call: Call<Subject, T>, entries: string[]): Promise<T> {
    const { writer } = this.store;
    if (!writer || !isSmall(call, entries)) return this.send(call, entries);
    return answerTo(call, await writer.write(this.native, { subject: call.list, call: call.json, entries }));
  }

  /** A write that is a job by itself, and whose answer is small. */
  write<T>(call: Call<Subject, T>): Promise<T> {
    return this.run(async () => this.sendWrite(call));
  }

  /** Resolves when the session may no longer have `count` entries, or has gone, or the signal fires. */
  async change(count: number, signal: AbortSignal | undefined): Promise<void> {
    await this.store.watchers.next({ key: this.key, count }, () => this.isClosing, signal);
  }

  /** A call that is a job by itself, and whose answer may be large. */
  call<T>(call: Call<Subject, T>): Promise<T> {
    return this.run(() => this.send(call));
  }

  /** A call that is a job by itself, and whose answer is small. */
  callSmall<T>(call: Call<Subject, T>): Promise<T> {
    return this.run(async () => this.sendSmall(call));
  }

  /** Puts off closing until `work`, which must not fail, has made its calls. */
  keepOpenFor(work: Promise<void>): void {
    const keeping = Promise.all([this.#keeping, work]).then(() => {
      if (this.#keeping === keeping) this.#keeping = undefined;
    });
    this.#keeping = keeping;
  }

  /** The same for work that ends soon, which closing the store then waits for too. */
  keepStoreOpenFor(work: Promise<unknown>): void {
    const { lastWrites } = this.store;
    const forget = (): void => void lastWrites.delete(ended);
    const ended: Promise<void> = work.then(forget, forget);
    lastWrites.add(ended);
    this.keepOpenFor(ended);
  }

  close(): Promise<void> {
    if (this.#keeping && !this.#closing) {
      // Nobody is kept waiting for that work, which may be a tool that never ends.
      this.#keeping.then(() => this.close()).catch(() => {});
      return this.#queue.run(async () => {});
    }
    this.#closing ??= this.#queue.run(async () => {
      if (!this.native.closeNow()) await this.native.close(this.store.native, this.#queue.waitedMs);
    });
    this.#closed?.abort();
    return this.#closing;
  }
}

function isSmall(call: Call<Subject, unknown>, entries: string[]): boolean {
  return (
    entries.length <= SMALL_BATCH &&
    entries.reduce((sum, text) => sum + text.length, call.json.length) <= SMALL_CHARS
  );
}
