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
  toolCallId?: string;
  result?: object;
  isError?: boolean;
}

export interface LoopContext {
  messages: Message[];
  tools?: Tool[];
  systemPrompt?: string;
}

export type Gate = (
  call: { toolCall: ToolCallBlock; assistantMessage: Message; context: LoopContext },
  signal?: AbortSignal,
) => Promise<{ block?: boolean } | undefined>;

export interface ToolHooks {
  beforeToolCall?: Gate;
  afterToolCall?: Gate;
  toolExecution?: string;
}

export interface Agent extends ToolHooks {
  state: Required<LoopContext> & { isStreaming: boolean };
  convertToLlm(messages: Message[]): Message[] | Promise<Message[]>;
  subscribe(listener: (event: AgentEvent, signal?: AbortSignal) => Promise<void>): () => void;
  prompt(...input: unknown[]): Promise<void>;
  continue(...none: unknown[]): Promise<void>;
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
