import type { GroupedCall, NativeSession, NativeStore, Reply } from "./generated.js";

/** A larger group shares a sync among more calls, and holds the lock and its first caller for longer. */
const MAX_GROUP = 128;

interface Waiting {
  session: NativeSession;
  call: GroupedCall;
  answer(reply: Reply | Promise<Reply>): void;
}

/** A store's one writer. While it commits a group of calls on another thread, the next group gathers. */
export class GroupWriter {
  readonly #store: NativeStore;
  readonly #waiting: Waiting[] = [];
  #isWriting = false;

  constructor(store: NativeStore) {
    this.#store = store;
  }

  get isIdle(): boolean {
    return !this.#isWriting;
  }

  /** Resolves only after the commit. A session has one call here at a time, so its order holds. */
  write(session: NativeSession, call: GroupedCall): Promise<Reply> {
    return new Promise((answer) => {
      this.#waiting.push({ session, call, answer });
      if (!this.#isWriting) void this.#writeAll();
    });
  }

  async #writeAll(): Promise<void> {
    this.#isWriting = true;
    for (let size = MAX_GROUP; this.#waiting.length > 0; ) {
      const group = this.#waiting.splice(0, size);
      const replies = await this.#store
        .writeTogether(
          group.map(({ session }) => session),
          group.map(({ call }) => call),
        )
        .catch((): Reply[] => []);
      for (const [index, { session, call, answer }] of group.entries())
        answer(replies[index] ?? session.call(this.#store, 0, call.subject, call.call, call.entries));
      // If the store stays locked, all who wait are to hear of it after one more timeout, and not one for each group.
      size = replies.every((reply) => reply?.kind === "failure") ? Number.POSITIVE_INFINITY : MAX_GROUP;
    }
    this.#isWriting = false;
  }
}
