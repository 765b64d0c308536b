// An agent keeps its messages when it is detached. They must not reach the next session, which may be another user's.

import { isDeepStrictEqual } from "node:util";
import type { Message } from "../store/types.js";
import { type Agent, currentSystemMessage } from "./pi-shapes.js";

/** The messages that were loaded from a session, or said in one. They stay such in any agent. */
const stored = new WeakSet<Message>();

interface Past {
  /** The system messages that the host last gave the agent itself. */
  ownPrompt: Message[];
  /** Its array when it was detached, which pi replaces when the host sets another. */
  messages?: Message[];
  /** What `reset()` keeps of that. */
  prompt?: Message;
}

const pasts = new WeakMap<Agent, Past>();

export const isSystem = (message: object): boolean => (message as Message).role === "system";

export function noteStored(messages: readonly Message[]): void {
  for (const message of messages) stored.add(message);
}

export function noteDetached(agent: Agent): void {
  const past = pasts.get(agent);
  if (past) Object.assign(past, { messages: agent.state.messages, prompt: currentSystemMessage(agent) });
}

/** The agent's messages without anything of an earlier session: neither its conversation nor its system prompt. */
export function ownMessagesOf(agent: Agent): Message[] {
  const [{ messages }, past] = [agent.state, pasts.get(agent)];
  const [prompt, said] = [messages.filter(isSystem), messages.filter((message) => !isSystem(message))];
  const isLeftOver = messages === past?.messages || said.some((message) => stored.has(message));
  const hasStoredPrompt = prompt.some(
    (message) =>
      stored.has(message) || (past?.prompt && isDeepStrictEqual(textOf(message), textOf(past.prompt))),
  );
  const ownPrompt = hasStoredPrompt ? (past?.ownPrompt ?? []) : prompt;
  pasts.set(agent, { ...past, ownPrompt });
  if (!isLeftOver && !hasStoredPrompt) return messages;
  return isLeftOver ? ownPrompt : [...ownPrompt, ...said];
}

function textOf({ content, sections }: Message): unknown[] {
  return [content, sections];
}
