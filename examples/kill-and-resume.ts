// An agent is killed just after it has charged a card. Started again, it finishes without a second charge.
// The model is scripted, so no API key is needed: npx tsx examples/kill-and-resume.ts

import { spawnSync } from "node:child_process";
import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
// These two are @earendil-works/pi-agent-core and pi-ai 1.10, under this repository's aliases.
import { Agent, type AgentTool } from "pi-agent-core-1";
import { contentText, createModels, fauxAssistantMessage, fauxProvider, fauxToolCall } from "pi-ai-1";
import { persistAgent } from "pi-session-sqlite/agent";
import { SessionStore } from "pi-session-sqlite/store";

const [, , childFolder] = process.argv;
const folder = childFolder ?? mkdtempSync(join(tmpdir(), "kill-and-resume-"));
const bank = join(folder, "bank.txt");

const say = (line: string) => writeSync(1, `${line}\n`);
const result = (text: string) => ({ content: [{ type: "text" as const, text }], details: {} });
const charges = () => readFileSync(bank, "utf8").split("\n").filter(Boolean);

const parameters = {
  type: "object",
  properties: { order: { type: "string" } },
  required: ["order"],
};

const checkStock: AgentTool = {
  name: "check_stock",
  label: "Check stock",
  description: "Tells whether an order is in stock",
  parameters,
  // In the first process the warehouse never answers.
  execute: () => (childFolder ? new Promise(() => {}) : Promise.resolve(result("In stock."))),
};

const chargeCard: AgentTool = {
  name: "charge_card",
  label: "Charge card",
  description: "Charges the customer for an order",
  parameters,
  async execute(_callId, args) {
    const { order } = args as { order: string };
    appendFileSync(bank, `${order}\n`);
    if (childFolder) {
      say(`Charged order ${order}. Killing the process before the result is stored.`);
      process.kill(process.pid, "SIGKILL");
    }
    return result(`Charged order ${order}.`);
  },
};

/** Its model calls both tools, and then repeats what they said. */
function createAgent(): Agent {
  const faux = fauxProvider();
  const models = createModels();
  models.setProvider(faux.provider);
  faux.setResponses([
    ({ messages }) => {
      const results = messages.filter((message) => message.role === "toolResult");
      if (results.length > 0)
        return fauxAssistantMessage(results.map(({ content }) => contentText(content)).join(" "));
      const calls = [checkStock, chargeCard].map(({ name }) => fauxToolCall(name, { order: "1042" }));
      return fauxAssistantMessage(calls, { stopReason: "toolUse" });
    },
  ]);
  return new Agent({
    initialState: {
      model: faux.getModel(),
      systemPrompt: "You run a shop.",
      tools: [checkStock, chargeCard],
    },
    // The two aliases each have their own copy of pi-ai, whose stream classes differ only in name.
    streamFn: (model, context, options) => models.streamSimple(model, context as never, options) as never,
  });
}

const agent = createAgent();

if (childFolder) {
  const store = await SessionStore.open(join(folder, "sessions.db"));
  await persistAgent(agent, await store.create({ cwd: folder, id: "shop" }));
  await agent.prompt("Ship order 1042.");
} else {
  spawnSync(process.execPath, [...process.execArgv, fileURLToPath(import.meta.url), folder], {
    stdio: "inherit",
  });
  say("Restarting.");

  const store = await SessionStore.open(join(folder, "sessions.db"));
  const { recovered, canContinue } = await persistAgent(agent, await store.session("shop"), {
    idempotentTools: ["check_stock"],
    // Without this hook, the model would be told that the charge's outcome is unknown.
    resolveInterrupted: ({ arguments: { order } }) =>
      charges().includes(String(order)) ? result(`Charged order ${order}.`) : "retry",
  });
  for (const { toolName, action } of recovered) say(`Recovered ${toolName}: ${action}`);
  if (canContinue) await agent.continue();

  const answer = agent.state.messages.at(-1);
  if (answer?.role === "assistant") say(`Model: ${contentText(answer.content)}`);
  say(`Charges made: ${charges().length}`);
  await store.close();
  rmSync(folder, { recursive: true });
}
