import { resolve } from "node:path";
import { StoreError } from "../errors.js";
import { toJson } from "../json.js";
import { Queue } from "../queue.js";
import type { LongWorkOptions, OpenOptions } from "../store/types.js";
import { addon, type NativeStore, type Reply } from "./addon.js";
import { unwrap } from "./reply.js";

/** A request is `{ name: arguments }`, as the enums in `src/node` define them. */
export function encode(name: string, args: object): string {
  return `{"${name}":${toJson(args)}}`;
}

export function start(name: string, args: object): Promise<Reply> {
  return addon.NativeStore.start(encode(name, args));
}

/** Sends a store's calls to the addon, one at a time. */
export class StoreChannel {
  /** The queues, of the store and its sessions, that have work. */
  readonly busy = new Set<Queue>();
  readonly path: string;
  readonly #native: NativeStore;
  readonly #queue = new Queue(this.busy);
  #closing: Promise<void> | undefined;

  constructor(reply: Reply) {
    this.#native = unwrap(reply);
    this.path = this.#native.path;
  }

  static async open(path: string, options: OpenOptions): Promise<StoreChannel> {
    return new StoreChannel(
      await start("open", { path: path === ":memory:" ? path : resolve(path), options }),
    );
  }

  get isClosed(): boolean {
    return this.#closing !== undefined;
  }

  async call(name: string, args: object, { onProgress, signal }: LongWorkOptions = {}): Promise<Reply> {
    if (this.isClosed) throw new StoreError("closed", `The store ${this.path} is closed. Open it again`);
    const request = encode(name, args);
    return this.#queue.run(async () => {
      signal?.throwIfAborted();
      let stop: { reason: unknown } | undefined;
      const listener = (progress: string): boolean => {
        try {
          signal?.throwIfAborted();
          onProgress?.(JSON.parse(progress));
          signal?.throwIfAborted();
        } catch (reason) {
          stop ??= { reason };
        }
        return stop === undefined;
      };
      const reply = await this.#native.call(request, onProgress || signal ? listener : undefined);
      if (stop && typeof reply === "string" && reply.startsWith('{"error"')) throw stop.reason;
      return reply;
    });
  }

  close(): Promise<void> {
    this.#closing ??= Queue.drain(this.busy).then(async () =>
      unwrap(await this.#native.call(encode("close", {}))),
    );
    return this.#closing;
  }
}
