// Fills a store with every kind of record, for `write-fixture.js`. Files to import are written below `root`.

import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { openDurableStorage, runUntilIdle } from "pi-session-sqlite/durable";
import { call, shopTools } from "./agents.js";
import { openHarness, playAll } from "./durable.js";
import { calling, FOR_EVER, speaker } from "./speakers.js";

const TIME = "2026-03-02T09:00:00.000Z";
const entry = (type, id, parentId, fields) => ({ type, id, parentId, timestamp: TIME, ...fields });
const user = (text) => ({ role: "user", content: [{ type: "text", text }], timestamp: 1 });
const said = (id, parentId, text) => entry("message", id, parentId, { message: user(text) });

function replied(id, parentId, model, content = [{ type: "text", text: `${model} is pouring` }]) {
  const usage = { input: 10, output: 2, cacheRead: 3, cacheWrite: 4, totalTokens: 19, cost: { total: 0.5 } };
  const message = { role: "assistant", content, provider: "p", model, usage, stopReason: "stop" };
  return entry("message", id, parentId, { message });
}

function writeSession(folder, id, text) {
  const header = { type: "session", version: 3, id, timestamp: TIME, cwd: "/shop" };
  const file = join(folder, `${id}.jsonl`);
  writeFileSync(file, `${JSON.stringify(header)}\n${JSON.stringify(said("b0", null, text))}\n`);
  return file;
}

async function writeJournal({ journal }) {
  await journal.startRun({ id: "run" });
  await journal.startTurn("run", { id: "turn" });
  await journal.checkpoint("turn", { nextAction: "tools", data: { step: 1 } });
  await journal.appendEvent("turn", { delta: "pour" });
  await journal.saveState({ cart: ["teapot"] });
  const call = await journal.requestTool({ entryId: "e1", callId: "call", toolName: "pay" });
  await journal.askApproval(call);
  await journal.answerApproval(call, { approved: true });
  await journal.startTool(call, { idempotent: true });
  await journal.setOperationId(call, "payment");
  await journal.interruptTool(call);
  await journal.finishTool(call, { content: [{ type: "text", text: "Paid" }], details: {}, isError: false });
  await journal.finishTurn("turn");
  await journal.endRun("run", "completed");
  // Enough transitions to be packed.
  for (const id of ["cancelled", "interrupted"])
    await journal.endRun((await journal.startRun({ id })).id, id);
  await journal.startRun({ id: "open" });
}

async function writeTrees(store, root) {
  const main = await store.create({ cwd: "/shop", id: "main", metadata: { user: "ada" } });
  const result = { role: "toolResult", toolCallId: "call", toolName: "pay", details: {}, isError: false };
  await main.appendEntries([
    said("e0", null, "Order a teapot \ud800\u0000 急須"),
    replied("e1", "e0", "first", [{ type: "toolCall", id: "call", name: "pay", arguments: {} }]),
  ]);
  await writeJournal(main);
  await main.appendEntries([
    entry("message", "e2", "e1", { message: { ...result, content: [{ type: "text", text: "Paid" }] } }),
    entry("label", "e3", "e2", { targetId: "e1", label: "ordered" }),
    entry("thinking_level_change", "e4", "e3", { thinkingLevel: "high" }),
    entry("session_info", "e5", "e4", { name: "Tea" }),
  ]);
  await store.fork("main", { id: "fork", entryId: "e3", position: "at" });

  // More entries than one batch of ids, in a source that is deleted under a fork of a fork.
  const source = await store.create({ cwd: "/store", id: "source", metadata: { user: "bert" } });
  for (let at = 0; at < 70; at++)
    await source.appendEntry(said(`e${at}`, at ? `e${at - 1}` : null, `cup ${at}`));
  await source.appendEntry(replied("e70", "e69", "second"));
  await (await store.fork("source", { id: "middle" })).appendEntry(replied("e71", "e70", "third"));
  const heir = await store.fork("middle", { id: "heir" });
  await source.appendEntry(replied("unshared", "e70", "fourth"));

  const folder = join(root, "--shop--");
  mkdirSync(folder);
  writeSession(folder, "beside", "a file beside the database");
  writeSession(folder, "removed", "a file whose session is deleted");
  writeFileSync(writeSession(folder, "torn", "a torn file"), '{"type":"mess', { flag: "a" });
  await store.importJsonl(folder);
  for (const id of ["source", "middle", "removed"]) await store.delete(id);

  // What follows the packing stays loose, and the last entry is not yet in the search index.
  await store.optimize();
  await main.replaceHistory({ summary: "A teapot is ordered", retainedTail: [user("Thanks")] });
  await store.search("teapot");
  await store.usage();
  await heir.appendEntry(
    said("e72", "e71", "A lid that fits on the old teapot, if there is one left in the back of the shop"),
  );
}

async function updateAndDelete(store) {
  const { journal } = await store.session("fork");
  await journal.requestTool({ entryId: "e1", callId: "call", toolName: "pay" });
  await journal.recordAll([{ cancelTool: { call: { callId: "call" }, reason: "Aborted" } }]);
  await store.update("fork", { name: "Renamed", metadata: { pinned: true } });
  const payer = await store.create({ cwd: "/shop", id: "payer", metadata: { user: "ada" } });
  await payer.appendEntry(replied("e0", null, "kept"));
  await store.delete("payer", { keepUsage: true });
}

async function erase(store, root) {
  const metadata = { user: "cleo@example.com" };
  const folder = join(root, "--erased--");
  mkdirSync(folder);
  writeSession(folder, "pasted", "The password is plumcake42");
  const vanished = writeSession(folder, "vanished", "a file that has gone");
  await store.sync({ folders: [folder] });
  rmSync(vanished);
  await store.sync({ folders: [folder] });
  await store.redact("plumcake42");

  const session = await store.create({ cwd: "/shop", id: "edited", metadata });
  const [system, hidden] = [
    { role: "system", content: "Sell quinces", timestamp: 1 },
    { role: "bashExecution", command: "ls", output: "quince.txt", excludeFromContext: true },
  ];
  const { usage } = replied("", null, "").message;
  await session.appendEntries([
    entry("message", "e0", null, { message: system }),
    said("e1", "e0", "I regret the medlars"),
    replied("e2", "e1", "first", [call("read", "read", { path: "src/orchard.ts" })]),
    entry("message", "e3", "e2", { message: hidden }),
    entry("usage", "e4", "e3", { provider: "p", model: "side", usage }),
    said("e5", "e4", "A quince that is taken back"),
    entry("context_edit", "e6", "e5", { targetId: "e5", replacement: { content: "A pear instead" } }),
    said("e7", "e6", "A damson on another branch"),
  ]);
  await session.setLeafId("e6");
  await session.replaceHistory({ summary: "Fruit", retainedTail: [user("I regret the medlars")] });
  await (await store.fork("edited", { id: "apart" })).redact("e2");
  await store.redact(metadata.user);
}

/** One session for each way in which a run can stand. Some stay live until the store is closed. */
async function leaveRuns(store) {
  const tools = shopTools(() => {});
  async function start(id, respond, options) {
    const session = await store.create({ cwd: "/shop", id, metadata: { user: "dora" } });
    const host = await speaker(session, respond, { tools, ...options });
    return { session, host, done: host.prompt("Hello", { requestId: "first" }).catch(() => {}) };
  }
  async function streaming(id, ...words) {
    const started = await start(id, () => [...words.flatMap((word) => [word, 40]), FOR_EVER]);
    let text = "";
    for await (const event of started.session.follow()) {
      if (event.type === "delta") text += event.text;
      if (text === words.join("")) return started;
    }
  }
  await (await start("answered", calling(call("pay", "a")), { gate: () => ({ block: true }) })).done;

  const failed = await start("failed", () => ["Half"], {
    transformContext: () => Promise.reject(new Error("No")),
  });
  await failed.done;
  const stop = new AbortController();
  const working = store.scope({ user: "dora" }).resumeRuns(() => {}, { signal: stop.signal });
  while ((await store.runs({ state: "abandoned" })).length === 0) await sleep(10);
  stop.abort();
  await working;

  const needsApproval = () => true;
  await (await start("parked", calling(call("pay", "a")), { persist: { needsApproval } })).done;
  await streaming("cancelled", "Stop");
  await (await store.session("cancelled")).cancel();
  await (await streaming("handed-off", "Soon")).host.handOff();
  await streaming("streaming", ...Array.from({ length: 40 }, (_, at) => `word${at} `));
}

async function leaveStorage(store) {
  const chat = await openHarness(await openDurableStorage(store, { id: "storage", cwd: "/shop" }));
  await playAll(chat);
  await chat.close();
  const sleeper = await openHarness(await openDurableStorage(store, { id: "sleeper", cwd: "/shop" }), {
    onWake() {},
  });
  await sleeper.remind(Date.UTC(2200, 0));
  await runUntilIdle(sleeper.harness).finally(sleeper.close);
}

export async function fill(store, root) {
  await writeTrees(store, root);
  await updateAndDelete(store);
  await erase(store, root);
  await leaveStorage(store);
  await Promise.all([store.search("quince"), store.usage(), store.list()]);
  await leaveRuns(store);
}
