import assert from "node:assert/strict";
import { mkdtempSync } from "node:fs";
import { AgentHarness, JsonlSessionRepo, SessionError } from "@earendil-works/pi-agent-core";
import { NodeExecutionEnv } from "@earendil-works/pi-agent-core/node";
import { SqliteSessionRepo } from "pi-session-sqlite";
import { guardHarness } from "pi-session-sqlite/agent";
import { charge, model, models, TURN } from "./model.js";

const env = new NodeExecutionEnv({ cwd: process.cwd() });
const sessionsRoot = mkdtempSync("harness-");
const first = new SqliteSessionRepo({ fs: env, sessionsRoot });
const session = await first.create({ cwd: "/shop" });
// Only the older versions take `env`.
const options = { env, session, models, model, tools: [charge] };
const harness = new AgentHarness(options);
assert.deepEqual((await guardHarness(harness)).recovered, []);
await harness.prompt("Pay the invoice");
await first.close();

const repo = new SqliteSessionRepo({ fs: env, sessionsRoot });
const [metadata] = await repo.list();
assert.ok(metadata);
const { messages } = await (await repo.open(metadata)).buildContext();
assert.deepEqual(
  messages.map(({ role }) => role),
  TURN,
);

// A fork that ends at the tool call looks like a crash before its result.
const call = (await (await repo.open(metadata)).getEntries()).find(
  (entry) => entry.type === "message" && entry.message.role === "assistant",
);
const fork = await repo.fork(metadata, { cwd: "/shop", entryId: call?.id, position: "at" });
const { recovered } = await guardHarness(new AgentHarness({ ...options, session: fork }), {
  idempotentTools: ["charge"],
});
assert.deepEqual(
  recovered.map(({ toolName }) => toolName),
  ["charge"],
);
assert.match(JSON.stringify((await fork.buildContext()).messages.at(-1)), /Charged/);

// How much a fork from behind a compaction has depends on pi's version.
async function forkOfCompacted(some: JsonlSessionRepo | SqliteSessionRepo): Promise<unknown[]> {
  const source = await some.create({ cwd: "/shop" });
  await source.appendMessage({ role: "user", content: "Pay", timestamp: 0 });
  const firstKept = await source.appendMessage({ role: "user", content: "Thanks", timestamp: 0 });
  const entryId = await source.appendCompaction("It is paid", firstKept, 100);
  const cut = await some.fork(await source.getMetadata(), { cwd: "/shop", entryId, position: "at" });
  return [(await cut.getEntries()).length, (await cut.buildContext()).messages.map(({ role }) => role)];
}
const jsonl = new JsonlSessionRepo({ fs: env, sessionsRoot: mkdtempSync("jsonl-") });
assert.deepEqual(await forkOfCompacted(repo), await forkOfCompacted(jsonl));

await repo.delete(metadata);
await assert.rejects(repo.open(metadata), SessionError);
await repo.close();
console.log("passed");
