// On pi 1.x the system prompt is a transcript's first message, and later system messages add to it.

import type { Message } from "../store/types.js";
import { isSystem } from "./carry-over.js";
import { type Agent, currentSystemMessage } from "./pi-shapes.js";

/** Decides which system messages an agent gets from its session, and which a compaction keeps. */
export class SystemPrompt {
  readonly #agent: Agent;
  /** The agent's own, for a session that has none. */
  readonly #first: Message | undefined;
  /** What replaces the prompt in the first message. Its tools stay, since later messages build on them. */
  readonly #own: object | undefined;

  constructor(agent: Agent, ownMessages: Message[], source: "stored" | "agent") {
    this.#agent = agent;
    this.#first = ownMessages[0]?.role === "system" ? ownMessages[0] : undefined;
    if (source === "agent") {
      const own = currentSystemMessage(agent, ownMessages.filter(isSystem));
      this.#own = { content: own?.content ?? "", sections: own?.sections };
    }
  }

  /** The agent's messages for a stored context. A session from elsewhere has no system message. */
  applyTo(stored: Message[]): Message[] {
    if (stored[0]?.role === "system")
      return this.#own ? stored.with(0, { ...stored[0], ...this.#own }) : stored;
    return this.#first ? [{ ...this.#first, ...this.#own }, ...stored] : stored;
  }

  /** The one message for a branch that starts from nothing. */
  folded(): Message | undefined {
    const folded = currentSystemMessage(this.#agent);
    return folded && this.#own ? { ...folded, ...this.#own } : folded;
  }

  /** A compaction folds the system messages into one, unless that one is going to be replaced. */
  forCompaction(tail: readonly object[]): { systemMessage?: Message; retainedTail: object[] } {
    const later = this.#own ? this.#agent.state.messages.slice(1).filter(isSystem) : [];
    const instructions = later
      .filter(({ content, sections }) => sections || (content as { length: number } | undefined)?.length)
      .map(({ role, content, sections, timestamp }) => ({ role, content, sections, timestamp }));
    return {
      systemMessage: this.folded(),
      retainedTail: [...instructions, ...tail.filter((message) => !isSystem(message))],
    };
  }
}
