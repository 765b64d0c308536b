// A program on pi's SDK, whose model is scripted. It runs in a process of its own, on Node 22 or later.

import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { DefaultResourceLoader, ModelRuntime, SettingsManager } from "@earendil-works/pi-coding-agent";
import { fauxAssistantMessage, fauxProvider, fauxToolCall } from "pi-ai-1";
import { createStoredAgentSession } from "pi-session-sqlite/coding-agent";

export const reply = fauxAssistantMessage;
export const calling = (...names) =>
  reply(
    names.map((name) => fauxToolCall(name, {})),
    { stopReason: "toolUse" },
  );

/** Each of `tools` notes its name in the folder's file `effects`, and then does its work. */
export async function openSdk(
  stored,
  folder,
  responses,
  { tools = {}, settings, extensionFactories, ...options } = {},
) {
  const faux = fauxProvider();
  const requests = [];
  const noting = (response) => (context) => {
    requests.push(
      context.messages
        .filter(({ role }) => role !== "system")
        .map(({ content }) => content[0]?.text ?? content[0]?.name ?? content),
    );
    return typeof response === "function" ? response() : response;
  };
  faux.setResponses(responses.map(noting));
  const modelRuntime = await ModelRuntime.create({
    authPath: join(folder, "auth.json"),
    modelsPath: join(folder, "models.json"),
  });
  modelRuntime.registerNativeProvider(faux.provider);
  const settingsManager = SettingsManager.inMemory(settings);
  const resourceLoader = new DefaultResourceLoader({
    cwd: folder,
    agentDir: folder,
    settingsManager,
    extensionFactories,
  });
  const customTools = Object.entries(tools).map(([name, work]) => ({
    name,
    label: name,
    description: name,
    parameters: { type: "object", properties: {} },
    executionMode: "sequential",
    async execute() {
      appendFileSync(join(folder, "effects"), `${name}\n`);
      await work();
      return { content: [{ type: "text", text: `${name} done` }], details: {} };
    },
  }));
  await resourceLoader.reload();
  const forPi = {
    agentDir: folder,
    model: faux.getModel(),
    modelRuntime,
    settingsManager,
    resourceLoader,
    customTools,
    noTools: "builtin",
  };
  return { ...(await createStoredAgentSession(stored, { ...forPi, ...options })), requests };
}
