import assert from "node:assert/strict";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { Agent } from "@earendil-works/pi-agent-core";
import { persistAgent } from "pi-session-sqlite/agent";
import { SessionStore } from "pi-session-sqlite/store";
import { charge, model, models, TURN } from "./model.js";

function newAgent(): Agent {
  const streamFn = models.streamSimple.bind(models);
  // 0.81.0 has another name for it.
  const options = { initialState: { model, tools: [charge] }, streamFn, streamFunction: streamFn };
  return new Agent(options);
}

const file = join(mkdtempSync("agent-"), "sessions.db");
const first = await SessionStore.open(file);
const agent = newAgent();
await persistAgent(agent, await first.create({ cwd: "/shop", id: "one" }));
await agent.prompt("Pay the invoice");
await first.close();

const store = await SessionStore.open(file);
const resumed = newAgent();
assert.deepEqual((await persistAgent(resumed, await store.session("one"))).recovered, []);
const roles: string[] = resumed.state.messages.map(({ role }) => role);
assert.deepEqual(
  roles.filter((role) => role !== "system"),
  TURN,
);
await store.close();
console.log("passed");
