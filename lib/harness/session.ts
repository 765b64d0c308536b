import type {
  JsonlSessionMetadata,
  Session as PiSession,
  SessionContext,
  SessionContextBuildOptions,
  SessionTreeEntry,
} from "@earendil-works/pi-agent-core";
import type { Journal } from "../store/journal.js";
import { Queue } from "../support/queue.js";
import { asHarness, Session } from "./pi.js";
import type { SqliteSessionStorage } from "./storage.js";

/** Each is several calls on the storage, or has to see the effect of those before it. */
const QUEUED = [
  "appendMessage",
  "appendThinkingLevelChange",
  "appendModelChange",
  "appendActiveToolsChange",
  "appendCompaction",
  "appendCustomEntry",
  "appendCustomMessageEntry",
  "appendLabel",
  "appendSessionName",
  "moveTo",
  "buildContextEntries",
  "getLeafId",
  "getEntry",
  "getEntries",
  "getLabel",
  "getSessionName",
  "getSessionStats",
] as const;

/**
 * The harness's `Session`, with three faults mended: concurrent appends form one chain, settings outlive
 * a compaction, and a second compaction summarises what the first one kept. Its context has what others have added.
 */
export class SqliteSession extends Session<JsonlSessionMetadata> implements AsyncDisposable {
  readonly journal: Journal;
  readonly #storage: SqliteSessionStorage;
  /** Does the work, so that a queued method never waits for another behind it. */
  readonly #plain: PiSession<JsonlSessionMetadata>;
  #queue = new Queue();

  constructor(storage: SqliteSessionStorage, contextBuildOptions?: SessionContextBuildOptions) {
    super(storage, contextBuildOptions);
    this.journal = storage.journal;
    this.#storage = storage;
    this.#plain = new Session(storage, contextBuildOptions);
  }

  static {
    for (const name of QUEUED.filter((name) => name in Session.prototype)) {
      function queued(this: SqliteSession, ...args: unknown[]): Promise<unknown> {
        return this.#inOrder(() => Reflect.apply(this.#plain[name], this.#plain, args));
      }
      Object.defineProperty(SqliteSession.prototype, name, {
        value: queued,
        writable: true,
        configurable: true,
      });
    }
  }

  /** @internal Lets a repo wait for this session's calls when it closes. */
  reportTo(busy: Set<Queue>): this {
    this.#queue = new Queue(busy);
    return this;
  }

  override getStorage(): SqliteSessionStorage {
    return this.#storage;
  }

  override buildContext(options?: SessionContextBuildOptions): Promise<SessionContext> {
    return this.#inOrder(async () => {
      await asHarness(() => this.#storage.stored.catchUp());
      const context = await this.#plain.buildContext(options);
      context.messages = resultsFirst(context.messages);
      return Object.assign(context, await this.#storage.getSettings());
    });
  }

  /** Starts with the entries that the last compaction kept, where the harness looks for them. */
  override getBranch(fromId?: string): Promise<SessionTreeEntry[]> {
    return this.#inOrder(async () => {
      const branch = await this.#plain.getBranch(fromId);
      const compaction = branch.findLast((entry) => entry.type === "compaction");
      if (!compaction?.retainedTail || compaction !== branch[0]) return branch;
      return (
        await asHarness(() => this.#storage.stored.getKeptEntries<SessionTreeEntry>(compaction.id))
      ).concat(branch);
    });
  }

  /** Waits for the calls made so far. Later ones fail. */
  close(): Promise<void> {
    return this.#inOrder(() => this.#storage.close());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #inOrder<T>(job: () => Promise<T>): Promise<T> {
    return this.#storage.stored.channel.after(this.#queue, job);
  }
}

/** A message that was appended while a tool ran lies before that tool's result, where providers refuse it. */
function resultsFirst(messages: SessionContext["messages"]): SessionContext["messages"] {
  let before: string | undefined;
  const isAnyApart = messages.some((message) => {
    const isApart = before !== "assistant" && before !== "toolResult";
    before = message?.role;
    return isApart && before === "toolResult";
  });
  if (!isAnyApart) return messages;
  const ordered: SessionContext["messages"] = [];
  let [response, end]: [unknown, number] = [undefined, 0];
  const isCalled = (id: string): boolean =>
    Array.isArray(response) && response.some((block) => block?.type === "toolCall" && block.id === id);
  for (const message of messages) {
    if (message?.role === "toolResult" && isCalled(message.toolCallId)) ordered.splice(end++, 0, message);
    else ordered.push(message);
    if (message?.role === "assistant") [response, end] = [message.content, ordered.length];
  }
  return ordered;
}
