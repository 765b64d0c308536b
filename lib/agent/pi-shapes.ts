// What the guards use of pi, which is alike in every version. Nothing is imported, so that this entry
// type-checks and runs beside any of them.

import type { Message } from "../store/types.js";

export interface ToolCallBlock {
  type: "toolCall";
  id: string;
  name: string;
  arguments: Record<string, unknown>;
}

export interface Tool {
  name: string;
  replay?: string;
  executionMode?: string;
  execute(callId: string, ...rest: unknown[]): Promise<unknown>;
}

export interface AgentEvent {
  type: string;
  message?: Message;
  messages?: Message[];
  toolResults?: Message[];
  assistantMessageEvent?: { type: string; contentIndex?: number; delta?: unknown };
  toolCallId?: string;
  result?: object;
  isError?: boolean;
}

export type Listener = (event: AgentEvent, signal?: AbortSignal) => Promise<void>;

export type Converter = (messages: Message[]) => Message[] | Promise<Message[]>;

export interface LoopContext {
  messages: Message[];
  tools?: Tool[];
  systemPrompt?: string;
}

export interface GateCall {
  toolCall: ToolCallBlock;
  args: Record<string, unknown>;
  assistantMessage: Message;
  context: LoopContext;
}

export interface Verdict {
  block?: boolean;
  reason?: string;
}

export type Gate = (call: GateCall, signal?: AbortSignal) => Promise<Verdict | undefined>;

export interface ToolHooks {
  beforeToolCall?: Gate;
  afterToolCall?: Gate;
  toolExecution?: string;
}

export interface Agent extends ToolHooks {
  state: Required<LoopContext> & { isStreaming: boolean };
  signal?: AbortSignal;
  convertToLlm: Converter;
  transformContext?: (messages: Message[], signal?: AbortSignal) => Promise<Message[]>;
  /** Only in pi 1.x. */
  prepareRequest?: (...args: unknown[]) => unknown;
  activeRun?: { abortController?: AbortController };
  listeners?: Set<Listener>;
  hasQueuedMessages(): boolean;
  clearAllQueues(): void;
  subscribe(listener: Listener): () => void;
  prompt(...input: unknown[]): Promise<void>;
  continue(): Promise<void>;
  abort(): void;
  reset(): void;
}

export type AgentClass = new (options: object) => Agent;

/** The calls that the loop takes up: none from a response that failed. */
export function toolCallsOf(message: Message | undefined): ToolCallBlock[] {
  if (message?.role !== "assistant" || !Array.isArray(message.content)) return [];
  if (message.stopReason === "error" || message.stopReason === "aborted") return [];
  return message.content.filter(
    (block) => block?.type === "toolCall" && typeof block.id === "string" && typeof block.name === "string",
  );
}

/** pi's own class, of the agent's version, since a subclass may take other arguments. */
export function baseClassOf(agent: Agent): AgentClass {
  let base = agent.constructor;
  while (Object.getPrototypeOf(base).prototype?.subscribe) base = Object.getPrototypeOf(base);
  return base as AgentClass;
}

/** pi 1.x folds all of a transcript's system messages into one when it resets an agent. */
export function currentSystemMessage(agent: Agent, messages = agent.state.messages): Message | undefined {
  const scratch = new (baseClassOf(agent))({
    initialState: { messages },
    streamFn: () => {},
  });
  scratch.reset();
  return scratch.state.messages[0];
}
