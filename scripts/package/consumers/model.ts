import type { AgentTool } from "@earendil-works/pi-agent-core";
import { createModels, fauxAssistantMessage, fauxProvider, fauxToolCall } from "@earendil-works/pi-ai";

const faux = fauxProvider();
faux.setResponses([
  fauxAssistantMessage(fauxToolCall("charge", {}), { stopReason: "toolUse" }),
  fauxAssistantMessage("Paid."),
]);

/** Calls `charge` once, and then answers. */
export const model = faux.getModel();
export const models = createModels();
models.setProvider(faux.provider);

export const charge = {
  name: "charge",
  label: "Charge",
  description: "Charges the card",
  parameters: { type: "object", properties: {} },
  execute: async () => ({ content: [{ type: "text" as const, text: "Charged" }], details: {} }),
} satisfies AgentTool;

export const TURN: string[] = ["user", "assistant", "toolResult", "assistant"];
