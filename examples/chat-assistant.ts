// The assistant of chat-server.ts: a scripted model, so that no API key is needed, and one tool with a side effect.

import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
// These two are @earendil-works/pi-agent-core and pi-ai 1.10, under this repository's aliases.
import { Agent, type AgentTool } from "pi-agent-core-1";
import { contentText, createModels, fauxAssistantMessage, fauxProvider, fauxToolCall } from "pi-ai-1";
import type { PersistOptions, ToolResult } from "pi-session-sqlite/agent";

/** Stands in for an outside system. Each line is an order: the id of the call that placed it, and the item. */
const ordersFile = process.env.ORDERS_FILE ?? "orders.jsonl";
const orderTime = Number(process.env.ORDER_MS ?? 200);
const tokensPerSecond = Number(process.env.TOKENS_PER_SECOND ?? 20);

function receipt(item: unknown): ToolResult {
  return { content: [{ type: "text", text: `Ordered ${item}.` }], details: {} };
}

const placeOrder: AgentTool = {
  name: "place_order",
  label: "Place order",
  description: "Orders an item for the user",
  parameters: { type: "object", properties: { item: { type: "string" } }, required: ["item"] },
  async execute(callId, args) {
    const { item } = args as { item: string };
    appendFileSync(ordersFile, `${JSON.stringify({ callId, item })}\n`);
    await sleep(orderTime);
    return receipt(item) as never;
  },
};

function wasPlaced(callId: string): boolean {
  return existsSync(ordersFile) && readFileSync(ordersFile, "utf8").includes(JSON.stringify(callId));
}

export const persistOptions: PersistOptions = {
  systemPrompt: "agent",
  needsApproval: (call) => `${call.arguments.item}`.includes("gold"),
  resolveInterrupted: (call) => (wasPlaced(call.callId) ? receipt(call.arguments.item) : "retry"),
  // A real server asks a model here, and returns its `usage` too.
  compact: {
    aboveTokens: 8000,
    keepTokens: 2500,
    summarize: (messages) => `${messages.length} earlier messages.`,
  },
};

/** Its model answers "order <item>" with the tool, and repeats anything else. */
export function createAgent(): Agent {
  const faux = fauxProvider({ tokensPerSecond });
  const models = createModels();
  models.setProvider(faux.provider);
  const respond: Parameters<typeof faux.setResponses>[0][number] = ({ messages }) => {
    faux.appendResponses([respond]);
    const last = messages.findLast(({ role }) => role !== "system");
    const text = contentText(last?.content ?? "");
    if (last?.role === "toolResult") return fauxAssistantMessage(text);
    if (!text.startsWith("order ")) return fauxAssistantMessage(`You said: ${text}`);
    const call = fauxToolCall(placeOrder.name, { item: text.slice("order ".length) });
    return fauxAssistantMessage(call, { stopReason: "toolUse" });
  };
  faux.setResponses([respond]);
  return new Agent({
    initialState: { model: faux.getModel(), systemPrompt: "You help people shop.", tools: [placeOrder] },
    // The two aliases each have their own copy of pi-ai, whose stream classes differ only in name.
    streamFn: (model, context, options) => models.streamSimple(model, context as never, options) as never,
  });
}
