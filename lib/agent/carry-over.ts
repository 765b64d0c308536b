// An agent keeps its messages when it is detached. They must not reach the next session, which may be another user's.

import { isDeepStrictEqual } from "node:util";
import type { Message } from "../store/types.js";
import { type Agent, currentSystemMessage } from "./pi-shapes.js";

/** The messages that were loaded from a session, or said in one. They stay such in any agent. */
const stored = new WeakSet<Message>();

interface Past {
  /** The system messages that the host last gave the agent itself. */
  ownPrompt: Message[];
  /** The other messages that it last gave, such as examples. */
  ownSaid: Message[];
  /** Its array when it was detached, which pi replaces when the host sets another. */
  messages?: Message[];
  /** What `reset()` keeps of that. */
  prompt?: Message;
  /** The path of the session for which it still had messages queued. */
  queuedFor?: string;
}

const pasts = new WeakMap<Agent, Past>();

export const isSystem = (message: object): boolean => (message as Message).role === "system";

export function noteStored(messages: readonly Message[]): void {
  for (const message of messages) stored.add(message);
}

export function noteDetached(agent: Agent, path: string): void {
  const past = pasts.get(agent);
  if (!past) return;
  past.messages = agent.state.messages;
  past.prompt = currentSystemMessage(agent);
  past.queuedFor = agent.hasQueuedMessages() ? path : undefined;
}

/** Drops the steering and follow-ups that were meant for another session than the one at `path`. */
export function dropOthersQueue(agent: Agent, path: string): void {
  if ((pasts.get(agent)?.queuedFor ?? path) !== path) agent.clearAllQueues();
}

/** The agent's messages without anything of an earlier session: neither its conversation nor its system prompt. */
export function ownMessagesOf(agent: Agent): Message[] {
  const [{ messages }, past] = [agent.state, pasts.get(agent)];
  const [prompt, said] = [messages.filter(isSystem), messages.filter((message) => !isSystem(message))];
  const isLeftOver =
    messages === past?.messages || said.some((message) => stored.has(message)) || hasCopy(said, past);
  const hasStoredPrompt = prompt.some(
    (message) =>
      stored.has(message) || (past?.prompt && isDeepStrictEqual(textOf(message), textOf(past.prompt))),
  );
  const ownPrompt = hasStoredPrompt ? (past?.ownPrompt ?? []) : prompt;
  pasts.set(agent, { ...past, ownPrompt, ownSaid: isLeftOver ? (past?.ownSaid ?? []) : said });
  if (!isLeftOver && !hasStoredPrompt) return messages;
  return isLeftOver ? ownPrompt : [...ownPrompt, ...said];
}

/** Whether the host has cloned a message of the agent's last session. */
function hasCopy(said: Message[], past: Past | undefined): boolean {
  if (!past?.messages || said.length === 0) return false;
  const earlier = new Set(past.messages.map((message) => JSON.stringify(message)));
  for (const message of past.ownSaid) earlier.delete(JSON.stringify(message));
  return said.some((message) => earlier.has(JSON.stringify(message)));
}

function textOf({ content, sections }: Message): unknown[] {
  return [content, sections];
}
