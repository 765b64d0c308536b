import { randomUUID } from "node:crypto";
import type { AppendOutcome, Placement } from "../native/generated.js";
import type { Attached } from "../store/leaf.js";
import type { Entry, HistoryReplacement, Message } from "../store/types.js";
import { hasCode } from "../support/errors.js";
import { noteStored, ownMessagesOf } from "./carry-over.js";
import { History } from "./history.js";
import type { Agent, AgentEvent } from "./pi-shapes.js";
import type { Recorder } from "./recorder.js";
import { SystemPrompt } from "./system-prompt.js";

/** Keeps a bare agent's messages and the branch at its session's leaf the same. */
export class Transcript extends History {
  readonly readsContext = true;
  protected override isStale = true;
  readonly #agent: Agent;
  /** Until the first load, the messages that the agent came with, which an empty session takes. */
  #own: Message[] | undefined;
  readonly #systemPrompt: SystemPrompt;

  constructor(agent: Agent, recorder: Recorder, systemPrompt: "stored" | "agent") {
    super(recorder);
    this.#own = ownMessagesOf(agent);
    this.#systemPrompt = new SystemPrompt(agent, this.#own, systemPrompt);
    this.#agent = agent;
  }

  async onEvent({ type, message }: AgentEvent): Promise<void> {
    if (type === "agent_start" && !this.isCurrent) {
      // A loop that did not come through the gate goes on from the leaf, with the messages that it has.
      const matches = await this.matchesLeaf();
      this.standAt(await this.session.getLeafId());
      this.isStale ||= !matches;
    } else if (type === "message_end" && message) {
      noteStored([message]);
      // A store that is failing is not asked for an id.
      const id = this.hasUnsaved
        ? randomUUID()
        : await this.session.createEntryId().catch(() => randomUUID());
      this.add({ entry: entryOf(message, id, this.endId) });
      await this.save();
    }
  }

  /** Loads the context if it has changed, and says so. Otherwise the agent keeps its messages, with any edits by the host. */
  async follow(): Promise<boolean> {
    if (this.isCurrent) return false;
    const [leafId, matches] = await Promise.all([this.session.getLeafId(), this.matchesLeaf()]);
    if (matches) this.standAt(leafId);
    else if (!(await this.#load())) await this.#seed();
    return !matches;
  }

  /** Loads the context, and gives an empty session its first messages. Of agents that race to do that, one does. */
  async resume(mayWrite: boolean, attached?: Attached): Promise<void> {
    for (let known = attached; !(await this.#load(known)) && mayWrite; known = undefined) {
      const expectedSeq = await this.session.getEntryCount();
      if (await this.#load(await this.session.attach({ hasContext: true }))) return;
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
    const id = await this.session.writeCompaction({ ...replacement, ...kept }, placement);
    await this.#load();
    return id;
  }

  protected messages(): Message[] {
    return this.#agent.state.messages;
  }

  protected onStored(_: Entry, { added, gainsContext }: AppendOutcome): void {
    this.isStale ||= gainsContext || added === 0;
  }

  protected onLost(): void {
    this.isStale = true;
  }

  /** Gives the agent the context at the leaf. False, with nothing changed, if that is empty. */
  async #load(known?: Attached): Promise<boolean> {
    const edition = known?.edition ?? this.session.edition;
    const [leafId, context] = known
      ? [known.leafId, known.context]
      : await Promise.all([this.session.getLeafId(), this.session.getContext()]);
    this.edition = edition;
    if (context.length === 0) return false;
    const messages = this.#systemPrompt.applyTo(context.map(({ message }) => message));
    noteStored(messages);
    this.#take(leafId, messages);
    return true;
  }

  /** Starts a branch from nothing. After the leaf has moved to the root, only the system message goes on it. */
  async #seed(expectedSeq?: number): Promise<void> {
    const messages = this.#own ?? [this.#systemPrompt.folded() ?? []].flat();
    const entries = new Map<string, Entry>();
    let leafId = await this.session.getLeafId();
    for (const message of messages) {
      let id = await this.session.createEntryId();
      while (entries.has(id)) id = await this.session.createEntryId();
      entries.set(id, entryOf(message, id, leafId));
      leafId = id;
    }
    const terms = { expectedSeq, placement: "run" } as const;
    const isBehind =
      entries.size > 0 && (await this.session.write([...entries.values()], terms)).gainsContext;
    this.#take(leafId, messages);
    if (isBehind) await this.#load();
  }

  #take(leafId: string | null, messages: Message[]): void {
    this.#agent.state.messages = messages;
    this.standAt(leafId);
    this.#own = undefined;
  }
}

function entryOf(message: Message, id: string, parentId: string | null): Entry {
  return { type: "message", id, parentId, timestamp: new Date().toISOString(), message };
}
