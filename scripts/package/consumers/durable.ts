import assert from "node:assert/strict";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { BACKGROUND_CONTEXT as context } from "@earendil-works/chord/context";
import { createModels, fauxAssistantMessage, fauxProvider } from "@earendil-works/pi-ai";
import { createRegistry, Harness, type HarnessOptions } from "@earendil-works/pi-durable";
import { openDurableStorage } from "pi-session-sqlite/durable";
import { SessionStore } from "pi-session-sqlite/store";

const [faux, models] = [fauxProvider(), createModels()];
faux.setResponses(["Oolong", "Sencha"].map((text) => fauxAssistantMessage(text)));
models.setProvider(faux.provider);
// In the checkout, these models are those of another version of pi-ai.
const options = { models, registry: createRegistry() } as unknown as HarnessOptions;

const file = join(mkdtempSync("durable-"), "sessions.db");
for (const count of [2, 4]) {
  const store = await SessionStore.open(file);
  const harness = await Harness.open(await openDurableStorage(store, { id: "one" }), options, context);
  const root = await harness.root(context, { agent: { model: { provider: "faux", modelId: "faux-1" } } });
  await (await root.submit({ type: "input", content: "Tea, please" }, context)).wait(context);
  assert.equal((await root.entries({}, 10, undefined, context)).items.length, count);
  await harness.close(context);
  assert.equal((await store.search("oolong"))[0]?.sessionId, "one");
  await store.close();
}
console.log("passed");
