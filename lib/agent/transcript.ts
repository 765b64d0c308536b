import { sessionCall } from "../native/calls.js";
import type { Placement } from "../native/generated.js";
import type { StoredSession } from "../store/stored-session.js";
import type { Entry, HistoryReplacement, Message } from "../store/types.js";
import { hasCode } from "../support/errors.js";
import { noteStored, ownMessagesOf } from "./carry-over.js";
import type { Guard } from "./guard.js";
import { type Agent, toolCallsOf } from "./pi-shapes.js";
import type { History } from "./recover.js";
import { SystemPrompt } from "./system-prompt.js";

/** A message keeps its entry from one attempt to the next, since a write whose answer was lost may have been stored. */
interface Unsaved {
  message: Message;
  entry?: Entry;
}

/** Keeps a bare agent's messages and the branch at its session's leaf the same. */
export class Transcript implements History {
  readonly #agent: Agent;
  readonly #guard: Guard;
  readonly #session: StoredSession;
  /** A message that could not be stored is tried again before the next, so the session has no gap. */
  #unsaved: Unsaved[] = [];
  /** The leaf whose context the agent has. Undefined if there is none such. */
  #leafId: string | null | undefined;
  /** The last entry that was loaded or stored, which unsaved messages follow. */
  #tipId: string | null = null;
  /** Until the first load, the messages that the agent came with, which an empty session takes. */
  #own: Message[] | undefined;
  readonly #systemPrompt: SystemPrompt;

  constructor(agent: Agent, guard: Guard, systemPrompt: "stored" | "agent") {
    this.#own = ownMessagesOf(agent);
    this.#systemPrompt = new SystemPrompt(agent, this.#own, systemPrompt);
    this.#agent = agent;
    this.#guard = guard;
    this.#session = guard.session;
  }

  get hasUnsaved(): boolean {
    return this.#unsaved.length > 0;
  }

  get isCurrent(): boolean {
    return !this.hasUnsaved && this.#leafId !== undefined && this.#leafId === this.#session.nextLeafId;
  }

  hasAnyOf(calls: readonly { callId: string }[]): boolean {
    const response = this.#agent.state.messages.findLast((message) => toolCallsOf(message).length > 0);
    return toolCallsOf(response).some(({ id }) => calls.some(({ callId }) => callId === id));
  }

  /** Stores a message that the agent has just taken on. */
  async add(message: Message): Promise<void> {
    noteStored([message]);
    this.#unsaved.push({ message });
    await this.#saveInOrder();
  }

  /** Between runs, stores what the last one could not. */
  async save(): Promise<void> {
    const attempt = this.#unsaved[0]?.entry;
    if (attempt && (await this.#session.getEntry(attempt.id))) {
      [this.#tipId, this.#leafId] = [attempt.id, undefined];
      this.#unsaved.shift();
    }
    // A prompt can follow anything, but an answer only what it answers.
    const role = this.#unsaved[0]?.message.role;
    const isAnswer = role === "assistant" || role === "toolResult";
    if (isAnswer && !(await this.#leafHasContextOf(this.#tipId))) await this.#saveAside();
    if (this.hasUnsaved) await this.startAtLeaf();
    await this.#saveInOrder();
  }

  /** Has the next message follow the session's leaf, wherever that is. */
  async startAtLeaf(): Promise<void> {
    if (!(await this.matchesLeaf())) this.#leafId = undefined;
    this.#tipId = await this.#session.getLeafId();
  }

  async matchesLeaf(): Promise<boolean> {
    return this.#leafId !== undefined && this.#leafHasContextOf(this.#leafId);
  }

  /** Loads the context if it has changed, and says so. Otherwise the agent keeps its messages, with any edits by the host. */
  async follow(): Promise<boolean> {
    const [leafId, matches] = await Promise.all([this.#session.getLeafId(), this.matchesLeaf()]);
    if (matches) this.#leafId = this.#tipId = leafId;
    else if (!(await this.load())) await this.#seed();
    return !matches;
  }

  /** Gives the agent the context at the leaf. False, with nothing changed, if that is empty. */
  async load(): Promise<boolean> {
    const [leafId, context] = await Promise.all([this.#session.getLeafId(), this.#session.getContext()]);
    if (context.length === 0) return false;
    const messages = this.#systemPrompt.applyTo(context.map(({ message }) => message));
    noteStored(messages);
    this.#take(leafId, messages);
    return true;
  }

  /** Like `load`, and gives an empty session its first messages. Of agents that race to do that, one does. */
  async loadOrSeed(): Promise<void> {
    while (!(await this.load())) {
      const expectedSeq = await this.#session.getEntryCount();
      await this.#session.takeOver();
      if (await this.load()) return;
      try {
        return await this.#seed(expectedSeq);
      } catch (error) {
        if (!hasCode(error, "conflict")) throw error;
      }
    }
  }

  /** Stores a compaction and gives the agent the result. */
  async replace(replacement: HistoryReplacement, placement: Placement): Promise<string> {
    const kept = this.#systemPrompt.forCompaction(replacement.retainedTail ?? []);
    const id = await this.#session.writeCompaction({ ...replacement, ...kept }, placement);
    await this.load();
    return id;
  }

  /** Starts a branch from nothing. After the leaf has moved to the root, only the system message goes on it. */
  async #seed(expectedSeq?: number): Promise<void> {
    const messages = this.#own ?? [this.#systemPrompt.folded() ?? []].flat();
    const leafId = await this.#session.getLeafId();
    const entries = await this.#toEntries(messages, leafId);
    const options = { expectedSeq, placement: "run" as const, transitions: [] };
    const outcome = entries.length > 0 ? await this.#session.write(entries, options) : undefined;
    this.#take(entries.at(-1)?.id ?? leafId, messages);
    if (outcome?.gainsContext) await this.load();
  }

  #take(leafId: string | null, messages: Message[]): void {
    this.#agent.state.messages = messages;
    this.#leafId = this.#tipId = leafId;
    this.#own = undefined;
  }

  async #leafHasContextOf(id: string | null): Promise<boolean> {
    const { channel } = this.#session;
    return id === (await this.#session.getLeafId()) || channel.call(sessionCall("hasContextOf", { id }));
  }

  /**
   * The session has moved on without the unsaved messages, so they go on a branch of their own and the leaf
   * stays. Their calls are not journalled as requested, or they could be run for a prompt that has had its answer.
   */
  async #saveAside(): Promise<void> {
    const chain = await this.#toEntries(
      this.#unsaved.map(({ message }) => message),
      this.#tipId,
    );
    try {
      await this.#session.write(chain, { placement: "aside", transitions: [] });
    } catch (error) {
      // A conflict means that the store has lost what they answer.
      if (!hasCode(error, "invalid_entry", "too_large", "conflict")) throw error;
    }
    [this.#unsaved, this.#leafId] = [[], undefined];
  }

  async #saveInOrder(): Promise<void> {
    for (let next = this.#unsaved[0]; next; next = this.#unsaved[0]) {
      next.entry ??= (await this.#toEntries([next.message], this.#tipId))[0] as Entry;
      const entry = { ...next.entry, parentId: this.#tipId };
      try {
        const transitions = this.#guard.transitionsFor(entry);
        const { gainsContext } = await this.#session.write([entry], { placement: "run", transitions });
        this.#tipId = entry.id;
        this.#leafId = this.#leafId === undefined || gainsContext ? undefined : entry.id;
      } catch (error) {
        if (!hasCode(error, "invalid_entry", "too_large")) throw error;
        // It can never be stored, so the agent has a message that the session lacks.
        this.#leafId = undefined;
        this.#unsaved.shift();
        throw error;
      }
      this.#unsaved.shift();
    }
  }

  /** A chain from `from`. */
  async #toEntries(messages: readonly Message[], from: string | null): Promise<Entry[]> {
    const entries = new Map<string, Entry>();
    let parentId = from;
    for (const message of messages) {
      let id = await this.#session.createEntryId();
      while (entries.has(id)) id = await this.#session.createEntryId();
      entries.set(id, { type: "message", id, parentId, timestamp: new Date().toISOString(), message });
      parentId = id;
    }
    return [...entries.values()];
  }
}
