// An approval that is taken makes its tool run, and a run that was ended on purpose is not continued.

import { describe, expect, test } from "vitest";
import { actions, barrier, crashed, newSession } from "../support/agent-crash.js";
import { AGENTS, call, createHost, HOSTS, messagesOf, shop, text, tool, wordsOf } from "../support/agents.js";
import { user } from "../support/entries.js";

const PAY = [call("pay", "a")];
const CALL = { callId: "a" };

async function expectRefused(journal) {
  await expect(journal.answerApproval(CALL, { approved: true })).rejects.toMatchObject({ code: "conflict" });
}

describe.each(HOSTS)("%s", (kind) => {
  test.each([
    ["aborts", (host) => void host.agent.abort()],
    ["blocks it and ends the run", () => ({ block: true, reason: "Asked", terminate: true })],
    ["lets it through with no answer", () => undefined],
  ])("once a gate asks about a call and %s, the call is denied", async (_how, verdict) => {
    const { session } = await newSession();
    const gate = () => session.journal.askApproval(CALL).then(() => verdict(host));
    const host = await shop(kind, session, { calls: PAY, gate });
    const guarded = await host.guard();
    await host.agent.prompt("Pay");
    expect(await session.journal.getToolCall(CALL)).toMatchObject({ status: "denied", attempts: 0 });
    await expectRefused(session.journal);
    expect([await guarded.recover(), host.effects]).toMatchObject([
      { recovered: [], canContinue: false },
      [],
    ]);
  });

  test("an abort denies the call at once, although its gate goes on waiting", async () => {
    const [{ session }, asking] = [await newSession(), barrier()];
    const host = await shop(kind, session, {
      calls: PAY,
      gate: () => session.journal.askApproval(CALL).then(asking.wait),
    });
    await host.guard();
    const running = host.agent.prompt("Pay");
    await asking.reached;
    const aborting = host.agent.abort();
    await expectRefused(session.journal);
    await Promise.all([running, aborting, asking.release()]);
    expect(host.effects).toEqual([]);
  });

  test("a prompt denies the call that it overtakes, and stores that behind the call", async () => {
    const { session } = await crashed(PAY, ["awaiting_approval"]);
    const host = await shop(kind, session);
    await host.guard();
    host.agent.subscribe(({ type }) => type === "agent_start" && expectRefused(session.journal));
    await host.agent.prompt("Never mind");
    await expectRefused(session.journal);
    expect([wordsOf(await messagesOf(session)), host.effects]).toEqual([
      ["ask", "calls", expect.stringContaining("was not run"), "Never mind", "Done"],
      [],
    ]);
  });

  test("a message that comes while a gate waits does not cost the call", async () => {
    const { store, session } = await newSession();
    const other = await store.session("s");
    async function gate() {
      await session.journal.askApproval(CALL);
      await other.append({ type: "message", message: user("Hurry") });
      await other.journal.answerApproval(CALL, { approved: true });
    }
    const host = await shop(kind, session, { calls: PAY, gate });
    await host.guard();
    await host.agent.prompt("Pay");
    expect(host.effects).toEqual(["a"]);
  });

  test.each([
    [[true], false],
    [[true, true], false],
    [[true, false], true],
  ])("after results with terminate %j, canContinue is %s", async (flags, canContinue) => {
    const { store, session } = await newSession();
    const tools = [tool("pay", async (id) => ({ ...text("Paid"), terminate: flags[id] }))];
    const host = await createHost(kind, session, {
      calls: flags.map((_, id) => call("pay", `${id}`)),
      tools,
    });
    await host.guard();
    await host.agent.prompt("Pay");
    if (canContinue) await session.setLeafId((await session.getHistory({ limit: 1 }))[0].parentId);
    expect(await (await shop(kind, await store.session("s"))).guard()).toMatchObject({ canContinue });
  });

  test("nor can a run continue whose terminating result only the journal had", async () => {
    const { session } = await crashed(PAY, ["started"]);
    await session.journal.finishTool(CALL, { ...text("Paid"), terminate: true });
    const recovery = await (await shop(kind, session)).guard();
    expect([actions(recovery), recovery.canContinue]).toEqual([["replayed"], false]);
    await session.append({ type: "custom_message", customType: "note", content: "Seen", display: true });
    expect(await recovery.recover()).toMatchObject({ canContinue: false });
  });
});

test.each([
  ["a plain append has overtaken", (session) => session.append({ type: "message", message: user("Later") })],
  ["the leaf has left", (session) => session.setLeafId("ask")],
  ["a summary has replaced", (session) => session.replaceHistory({ summary: "So far" })],
])("a call that %s can be denied, but not approved", async (_how, overtake) => {
  const { store, session } = await crashed(PAY, ["awaiting_approval"]);
  await overtake(await store.session("s"));
  await expectRefused(session.journal);
  expect(await session.journal.answerApproval(CALL, { approved: false })).toMatchObject({ status: "denied" });
});

test.each(AGENTS)(
  "%s: a call that a compaction has kept in its tail runs once it is approved",
  async (kind) => {
    const { session } = await crashed(PAY, ["awaiting_approval"]);
    const host = await shop(kind, session);
    const persisted = await host.guard();
    await persisted.replaceHistory({ summary: "So far", retainedTail: host.agent.state.messages.slice(-1) });
    await session.journal.answerApproval(CALL, { approved: true });
    expect([actions(await persisted.recover()), host.effects]).toEqual([["ran"], ["a"]]);
  },
);
