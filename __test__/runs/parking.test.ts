// A call that needs approval parks its run, holds nothing, and runs once, and only once it is approved.

import { describe, expect, test } from "vitest";
import { actions, barrier, crashed } from "../support/agent-crash.js";
import { AGENTS, call, messagesOf, shopTools, text, tool, wordsOf } from "../support/agents.js";
import { restoreFixture } from "../support/released.js";
import { begun, cutOff, reader, soon, startWorker, statesOf, twoStores } from "../support/runs.js";
import { openStore } from "../support/scratch.js";
import { calling, goingOn, speaker } from "../support/speakers.js";

const needsApproval = ({ toolName }) => toolName === "pay";
const YES = { approved: true };

async function parked(calls, more = {}) {
  const [chat, effects, respond] = [await twoStores(), [], calling(...calls)];
  const options = { tools: shopTools((order) => effects.push(order)), persist: { needsApproval }, ...more };
  const [events, host] = [reader(chat.far), await speaker(chat.session, respond, options)];
  await begun(chat.far);
  await host.prompt("Hello");
  const words = () => chat.far.refresh().then(async () => wordsOf(await messagesOf(chat.far)));
  const inbox = async () => (await chat.other.approvals()).map(({ callId }) => callId);
  return {
    ...chat,
    effects,
    events,
    host,
    words,
    inbox,
    respond,
    options,
    work: () => startWorker(chat.other, goingOn(respond, options)),
  };
}

describe.each(AGENTS)("%s", (kind) => {
  test("the run parks and frees the session, and an answer from elsewhere has a worker run the tool once", async () => {
    const { store, far, other, effects, events, host, words, work } = await parked([call("pay", "a")], {
      kind,
    });
    expect([wordsOf(host.agent.state.messages), host.agent.state.errorMessage]).toEqual([
      ["Hello", "calls"],
      undefined,
    ]);
    expect([await far.journal.getOpenRuns(), await words()]).toEqual([[], ["Hello", "calls"]]);
    const [run] = await store.runs({ state: "awaiting_approval" });
    const [asked] = await other.scope({ user: "ada" }).approvals();
    expect(asked).toMatchObject({ sessionId: "s", callId: "a", toolName: "pay", arguments: { order: "a" } });
    expect(asked.askedAt >= run.startedAt).toBe(true);
    expect(await other.scope({ user: "bert" }).approvals()).toEqual([]);
    expect([actions(await host.recover()), await store.runs()]).toEqual([["awaiting_approval"], [run]]);

    await far.journal.answerApproval(asked, YES);
    expect([await store.approvals(), await store.runs()]).toEqual([[], [{ ...run, state: "interrupted" }]]);
    work();
    work();
    await soon(() => statesOf(events)).toEqual([
      "live",
      "awaiting_approval",
      "interrupted",
      "live",
      "completed",
    ]);
    expect([await words(), effects]).toEqual([["Hello", "calls", "pay a", "Done"], ["a"]]);
    await expect(far.journal.answerApproval(asked, YES)).rejects.toMatchObject({ code: "conflict" });
    expect((await store.check()).problems).toEqual([]);
  });

  test("beside it the other calls run, and each answer counts by itself", async () => {
    const calls = [call("pay", "a"), call("look", "b"), call("pay", "c")];
    const { store, far, effects, words, inbox, work } = await parked(calls, { kind });
    expect([effects, await inbox()]).toEqual([["b"], ["a", "c"]]);
    work();
    await far.journal.answerApproval({ callId: "c" }, YES);
    await soon(async () => [effects, await store.runs()]).toMatchObject([
      ["b", "c"],
      [{ state: "awaiting_approval", attempts: 0 }],
    ]);
    await far.journal.answerApproval({ callId: "a" }, { approved: false, reason: "Too dear" });
    await soon(() => store.runs()).toEqual([]);
    expect([await words(), effects]).toEqual([
      ["Hello", "calls", "look b", "pay c", "Too dear", "Done"],
      ["b", "c"],
    ]);
  });

  test("in a sequential batch the calls behind it wait, and are asked about in their turn", async () => {
    const calls = [call("look", "a"), call("pay", "b"), call("pay", "c"), call("look", "d")];
    const { store, far, effects, inbox, work } = await parked(calls, { kind, toolExecution: "sequential" });
    expect([effects, await inbox()]).toEqual([["a"], ["b"]]);
    work();
    await far.journal.answerApproval({ callId: "b" }, YES);
    await soon(async () => [await inbox(), await store.runs()]).toMatchObject([
      ["c"],
      [{ state: "awaiting_approval" }],
    ]);
    expect(effects).toEqual(["a", "b"]);
    await far.journal.answerApproval({ callId: "c" }, YES);
    await soon(() => store.runs()).toEqual([]);
    expect(effects).toEqual(["a", "b", "c", "d"]);
  });
});

test("the agent that parked can go on itself, and does nothing before the answer", async () => {
  const { far, host, effects, words } = await parked([call("pay", "a")]);
  await host.agent.continue();
  await far.journal.answerApproval({ callId: "a" }, YES);
  await host.agent.continue();
  expect([await words(), effects]).toEqual([["Hello", "calls", "pay a", "Done"], ["a"]]);
});

test("an answer that comes before the run has parked is not lost", async () => {
  const [{ store, session, far }, looking, effects] = [await twoStores(), barrier(), []];
  const options = {
    tools: shopTools((order) => effects.push(order) === 1 && looking.wait()),
    persist: { needsApproval },
  };
  const respond = calling(call("pay", "a"), call("look", "b"));
  const running = (await speaker(session, respond, options)).prompt("Hello");
  await looking.reached;
  await far.journal.answerApproval((await store.approvals())[0], YES);
  await Promise.all([looking.release(), running]);
  startWorker(store, goingOn(respond, options));
  await soon(() => store.runs()).toEqual([]);
  expect(effects).toEqual(["b", "a"]);
});

test.each([
  ["a prompt", async ({ far }) => (await speaker(far, () => ["Done"])).prompt("Never mind")],
  ["a cancel", ({ far }) => far.cancel()],
])("%s takes the call out of the inbox for good", async (_, overtake) => {
  const chat = await parked([call("pay", "a")]);
  await overtake(chat);
  await expect(chat.far.journal.answerApproval({ callId: "a" }, YES)).rejects.toMatchObject({
    code: "conflict",
  });
  expect([await chat.inbox(), await chat.store.runs(), (await chat.host.recover()).canContinue]).toEqual([
    [],
    [],
    false,
  ]);
  expect(chat.effects).toEqual([]);
});

test("the inbox leaves out a call while the leaf is elsewhere, and is paged", async () => {
  const { store, far, inbox } = await parked([call("pay", "a"), call("pay", "b")]);
  const [first] = await store.approvals({ limit: 1 });
  expect(await store.approvals({ cursor: first.cursor })).toMatchObject([{ callId: "b" }]);
  await far.setLeafId(null);
  expect(await inbox()).toEqual([]);
  await far.setLeafId(first.entryId);
  expect(await inbox()).toEqual(["a", "b"]);
});

test("a call that a kill has left unasked is asked about in recovery, and refused before a prompt", async () => {
  const [{ store, session }, effects] = [await crashed([call("pay", "a")], ["requested"]), []];
  const options = { tools: shopTools((order) => effects.push(order)), persist: { needsApproval } };
  expect(actions(await speaker(session, () => [], options))).toEqual(["awaiting_approval"]);
  expect(await store.runs()).toMatchObject([{ runId: "dead", state: "awaiting_approval" }]);

  const [early, asking] = [
    await speaker(await store.create({ cwd: "/", id: "t" }), () => ["Done"], options),
    barrier(),
  ];
  await cutOff(store.path, "t", {
    respond: calling(call("pay", "b")),
    ...options,
    gate: asking.wait,
    isReady: () => asking.reached,
  });
  await early.prompt("Next");
  expect(wordsOf(early.agent.state.messages).slice(2)).toEqual([
    expect.stringContaining("needs an approval"),
    "Next",
    "Done",
  ]);
  expect([await store.approvals(), effects]).toMatchObject([[{ callId: "a" }], []]);
});

test("an approved call that was killed is retried with no second question, but a fork does not run an unapproved one", async () => {
  const { store, far, respond, options, effects } = await parked([call("pay", "a")]);
  const retrying = { ...options, persist: { needsApproval, idempotentTools: ["pay"] } };
  await speaker(await store.fork("s"), respond, retrying);
  expect(effects).toEqual([]);
  await far.journal.answerApproval({ callId: "a" }, YES);
  await far.journal.startTool({ callId: "a" });
  expect([actions(await speaker(far, respond, retrying)), effects]).toEqual([["ran"], ["a"]]);
});

test("it judges the arguments as the tool would get them, and lets nothing through that it cannot show or judge", async () => {
  const effects = [];
  const parameters = { type: "object", properties: { force: { type: "boolean" } } };
  const tools = [tool("pay", async (id) => effects.push(id) && text("Paid"), { parameters })];
  async function judge({ callId, arguments: { force } }) {
    if (callId === "broken") throw new Error("No policy");
    return force === true;
  }
  const twins = [{ force: true }, { force: true, more: 1 }].map((args) => call("pay", "twin", args));
  const calls = [
    call("pay", "spelt", { force: "true" }),
    call("pay", "plain", {}),
    call("pay", "broken", {}),
    ...twins,
  ];
  const { inbox } = await parked(calls, { tools, persist: { needsApproval: judge } });
  expect([await inbox(), effects]).toEqual([["spelt"], ["plain"]]);
});

test("a parked run is listed only while its call can be approved", async () => {
  const { store, far, inbox } = await parked([call("pay", "a")]);
  const listed = async () => [(await store.runs()).map(({ state }) => state), await inbox()];
  await far.refresh();
  const leaf = await far.getLeafId();
  await far.setLeafId(null);
  expect(await listed()).toEqual([[], []]);
  await far.setLeafId(leaf);
  expect(await listed()).toEqual([["awaiting_approval"], ["a"]]);
  await far.append({ type: "message", message: { role: "user", content: "Never mind", timestamp: 1 } });
  expect(await listed()).toEqual([[], []]);
});

test("a call that release 0.2 left awaiting approval is in the inbox, and runs once it is approved", async () => {
  const { location } = restoreFixture("awaiting/version-2.db", "awaiting/postgresql-1.sql");
  const [store, effects] = [await openStore(location), []];
  const inbox = await store.approvals();
  expect(inbox).toMatchObject([
    { sessionId: "s", callId: "a", arguments: { order: "a" }, askedAt: expect.stringMatching(/^2026-12-31/) },
  ]);
  const session = await store.session("s");
  await session.journal.answerApproval(inbox[0], YES);
  await speaker(session, () => ["Done"], { tools: shopTools((order) => effects.push(order)) });
  expect([effects.length, await store.approvals(), (await store.check()).problems]).toEqual([1, [], []]);
});
