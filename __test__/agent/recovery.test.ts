import { describe, expect, test, vi } from "vitest";
import { actions, barrier, crashed, newSession } from "../support/agent-crash.js";
import {
  AGENTS,
  call,
  createHost,
  HOSTS,
  messagesOf,
  resultsOf,
  shop,
  shopTools,
  text,
  tool,
} from "../support/agents.js";
import { entry, said, textOf } from "../support/entries.js";

const PAY = [call("pay", "a")];
const UNKNOWN = "outcome is unknown";

describe.each(HOSTS)("%s", (kind) => {
  test.each([
    ["finished", "replayed", "pay a", 0],
    ["requested", "ran", "pay a", 1],
    ["approved", "ran", "pay a", 1],
    ["started_idempotent", "ran", "pay a", 1],
    ["started", "unknown", UNKNOWN, 0],
    ["interrupted", "unknown", UNKNOWN, 0],
    ["unrecorded", "unknown", UNKNOWN, 0],
    ["denied", "refused", "Too dear", 0],
  ])("a call left %s is settled as %s, and the model gets the result", async (status, action, told, runs) => {
    const { session } = await crashed(PAY, [status]);
    const host = await shop(kind, session);
    expect(await host.guard()).toMatchObject({
      recovered: [{ entryId: "response", callId: "a", toolName: "pay", action }],
      interruptedRuns: ["dead"],
      liveRuns: [],
    });
    expect(host.requests).toEqual([]);
    await host.resume();
    const results = host.requests[0].filter(({ role }) => role === "toolResult");
    expect(results).toMatchObject([{ toolCallId: "a", toolName: "pay", isError: told !== "pay a" }]);
    expect(textOf(results[0])).toContain(told);
    expect(host.effects).toHaveLength(runs);
    expect(await session.journal.getRun("dead")).toMatchObject({ status: "interrupted" });
  });

  test("a result that is not JSON fails recovery once, by name, and then reaches the model as an error", async () => {
    const { session } = await crashed(PAY, ["started_idempotent"]);
    const pay = vi.fn(async () => ({ ...text("Paid"), details: { cents: 5n } }));
    const start = async () => (await createHost(kind, session, { tools: [tool("pay", pay)] })).guard();
    await expect(start()).rejects.toThrow("details.cents` is a BigInt");
    expect(await start()).toMatchObject({ recovered: [{ action: "replayed" }] });
    expect((await resultsOf(session)).map(textOf)).toEqual([expect.stringContaining("could not be stored")]);
    expect(pay).toHaveBeenCalledOnce();
  });

  test.each(["started", "unrecorded"])(
    "a %s call of a tool named idempotent is run again",
    async (status) => {
      const { session } = await crashed(PAY, [status]);
      const host = await shop(kind, session);
      expect(actions(await host.guard({ idempotentTools: ["pay"] }))).toEqual(["ran"]);
      expect(host.effects).toEqual(["a"]);
      expect(await session.journal.getToolCall({ callId: "a" })).toMatchObject({
        status: "finished",
        attempts: 2,
      });
    },
  );

  test('a tool with replay: "safe" is run again', async () => {
    const { session } = await crashed(PAY, ["started"]);
    const host = await shop(kind, session, {
      tools: [tool("pay", async () => text("again"), { replay: "safe" })],
    });
    await host.guard();
    expect((await resultsOf(session)).map(textOf)).toEqual(["again"]);
  });

  test.each([
    ["started", true],
    ["awaiting_approval", false],
  ])("after a call left %s, canContinue is %s", async (status, canContinue) => {
    const { session } = await crashed(PAY, [status]);
    expect(await (await shop(kind, session)).guard()).toMatchObject({ canContinue });
  });

  test("recovering again changes nothing", async () => {
    const { session } = await crashed([...PAY, call("pay", "b")], ["started", "requested"]);
    const host = await shop(kind, session);
    const guarded = await host.guard();
    const entries = await session.getEntries();
    expect(await guarded.recover()).toEqual({
      recovered: [],
      interruptedRuns: [],
      liveRuns: [],
      canContinue: true,
    });
    expect(await session.getEntries()).toEqual(entries);
    expect(host.effects).toEqual(["b"]);
  });

  test("of two that recover at once, one runs the call", async () => {
    const { store, session } = await crashed(PAY, ["requested"]);
    const hosts = [await shop(kind, session), await shop(kind, await store.session("s"))];
    await Promise.all(hosts.map((host) => host.guard()));
    await session.refresh();
    expect(hosts.flatMap(({ effects }) => effects)).toEqual(["a"]);
    expect(await session.getEntryCount()).toBe(3);
  });

  test("the host's gate, argument checks and result hook apply in recovery", async () => {
    const calls = [...PAY, call("pay", "b", {}), call("gone", "c"), call("pay", "d")];
    const { session } = await crashed(calls, Array(4).fill("requested"));
    const host = await shop(kind, session, {
      gate: (id) => (id === "a" ? { block: true, reason: "Not today" } : undefined),
      patch: async () => text("redacted"),
    });
    expect(actions(await host.guard())).toEqual(["refused", "refused", "refused", "ran"]);
    expect((await resultsOf(session)).map(textOf)).toEqual([
      "Not today",
      expect.stringContaining("Validation failed"),
      "Tool gone not found",
      "redacted",
    ]);
    expect(host.effects).toEqual(["d"]);
  });

  test("a call that the journal keeps from starting is not reported as run", async () => {
    const { session } = await crashed(PAY, ["requested"]);
    const gate = async (callId) => void (await session.journal.askApproval({ callId }));
    const host = await shop(kind, session, { gate });
    expect(actions(await host.guard())).toEqual(["refused"]);
    expect(host.effects).toEqual([]);
  });

  test.each([
    [true, "ran", ["b", "a"]],
    [false, "refused", ["b"]],
  ])("a pending approval waits for its answer: %s", async (approved, action, effects) => {
    const { session } = await crashed([...PAY, call("pay", "b")], ["awaiting_approval", "requested"]);
    const host = await shop(kind, session);
    const guarded = await host.guard({ idempotentTools: ["pay"] });
    expect(actions(guarded)).toEqual(["awaiting_approval", "ran"]);
    expect(actions(await guarded.recover())).toEqual(["awaiting_approval"]);
    await session.journal.answerApproval(guarded.recovered[0], { approved });
    expect(actions(await guarded.recover())).toEqual([action]);
    expect(host.effects).toEqual(effects);
    expect(await resultsOf(session)).toHaveLength(2);
  });

  test("sequential calls wait behind a pending approval, and keep their order", async () => {
    const { session } = await crashed([...PAY, call("pay", "b")], ["awaiting_approval", "requested"]);
    const effects = [];
    const tools = shopTools((order) => effects.push(order)).map((one) => ({
      ...one,
      executionMode: "sequential",
    }));
    const guarded = await (await createHost(kind, session, { tools })).guard();
    expect(actions(guarded)).toEqual(["awaiting_approval", "awaiting_approval"]);
    await session.journal.answerApproval({ callId: "a" }, { approved: true });
    await guarded.recover();
    expect(effects).toEqual(["a", "b"]);
  });

  test.each([
    ["a second recovery", (_host, guarded) => guarded.recover()],
    AGENTS.includes(kind)
      ? [
          "a prompt, which is refused,",
          (host) => expect(host.agent.prompt("Next")).rejects.toMatchObject({ code: "conflict" }),
        ]
      : ["a prompt, which waits,", (host) => host.agent.prompt("Next")],
  ])("%s does not disturb the recovery that is going on", async (_what, overlap) => {
    const { session } = await crashed(PAY, ["awaiting_approval"]);
    const point = barrier();
    const host = await shop(kind, session, { gate: point.wait });
    const guarded = await host.guard();
    await session.journal.answerApproval({ callId: "a" }, { approved: true });
    const recovering = guarded.recover();
    await point.reached;
    const overlapping = overlap(host, guarded);
    await session.getEntries();
    point.release();
    expect(actions(await recovering)).toEqual(["ran"]);
    await overlapping;
    expect(await session.journal.getToolCall({ callId: "a" })).toMatchObject({ status: "finished" });
    expect(textOf((await messagesOf(session))[2])).toBe("pay a");
  });

  test("a gate can journal an approval in a live turn", async () => {
    const { session } = await newSession();
    async function gate(callId) {
      await session.journal.askApproval({ callId });
      await session.journal.answerApproval({ callId }, { approved: callId === "a" });
    }
    const host = await shop(kind, session, { calls: [...PAY, call("pay", "b")], gate });
    await host.guard();
    await host.agent.prompt("Pay");
    expect(host.effects).toEqual(["a"]);
    expect((await resultsOf(session)).map(({ isError }) => isError)).toEqual([false, true]);
  });

  test("resolveInterrupted gives a result, asks for a retry, or leaves the outcome unknown", async () => {
    const calls = ["a", "b", "c", "d"].map((id) => call("pay", id));
    const { session } = await crashed(calls, ["started", "started", "started", "finished"]);
    const host = await shop(kind, session);
    const resolveInterrupted = vi.fn(async ({ callId }) => ({ a: text("It went out"), b: "retry" })[callId]);
    expect(actions(await host.guard({ resolveInterrupted }))).toEqual([
      "resolved",
      "ran",
      "unknown",
      "replayed",
    ]);
    expect(resolveInterrupted).toHaveBeenCalledTimes(3);
    expect(resolveInterrupted).toHaveBeenCalledWith({
      entryId: "response",
      callId: "a",
      toolName: "pay",
      arguments: { order: "a" },
      operationId: "op-a",
    });
    expect(host.effects).toEqual(["b"]);
    expect(textOf((await resultsOf(session))[0])).toBe("It went out");
    expect(await session.journal.findToolCall("op-a")).toMatchObject({ result: text("It went out") });
  });

  test.each([
    [() => Promise.reject(new Error("The bank is down")), "The bank is down"],
    [() => "yes", "resolveInterrupted"],
  ])("a failed look-up stores no result, and can be tried again", async (resolveInterrupted, message) => {
    const { session } = await crashed(PAY, ["started"]);
    const host = await shop(kind, session);
    await expect(host.guard({ resolveInterrupted })).rejects.toThrow(message);
    expect(await resultsOf(session)).toEqual([]);
    expect(actions(await host.guard({ resolveInterrupted: () => text("Paid") }))).toEqual(["resolved"]);
  });

  test("calls that share an id never get each other's result", async () => {
    const twins = [call("pay", "x", { order: "1" }), call("pay", "x", { order: "2" })];
    const { session } = await crashed(twins, ["started"]);
    const resolveInterrupted = (found) => text(`Order ${found.arguments.order}`);
    await (await shop(kind, session)).guard({ resolveInterrupted });
    expect((await resultsOf(session)).map(textOf)).toEqual(["Order 1", "Order 2"]);
  });

  test("running one of two calls that share an id does not vouch for the other", async () => {
    const { session } = await crashed([call("look", "x"), call("pay", "x")], ["started"]);
    const guarded = await (await shop(kind, session)).guard({ idempotentTools: ["look"] });
    expect(actions(guarded)).toEqual(["ran", "unknown"]);
    expect(await session.journal.getToolCall({ callId: "x" })).toMatchObject({
      status: "started",
      idempotent: false,
    });
  });

  test("a call id from an earlier response does not lend its result", async () => {
    const { session } = await crashed(PAY, ["finished"]);
    const { message } = await session.getEntry("response");
    await session.appendEntries([said("again", "response"), entry("message", "later", "again", { message })]);
    const { recovered } = await (await shop(kind, session)).guard();
    expect(recovered).toMatchObject([{ entryId: "later", action: "unknown" }]);
  });

  test("a fork does not run what its source may yet run", async () => {
    const { store } = await crashed(PAY, ["requested"]);
    const host = await shop(kind, await store.fork("s"));
    expect(actions(await host.guard({ resolveInterrupted: () => "retry" }))).toEqual(["unknown"]);
    expect(host.effects).toEqual([]);

    const [fork, resolveInterrupted] = [await store.fork("s"), () => text("Found")];
    expect(actions(await (await shop(kind, fork)).guard({ resolveInterrupted }))).toEqual(["resolved"]);
  });

  test.each([
    ["length", ["refused"]],
    ["error", []],
    ["aborted", []],
  ])("the calls of a response that stopped with %s are not run", async (stopReason, expected) => {
    const { session } = await crashed(PAY, ["requested"], { stopReason });
    const host = await shop(kind, session);
    expect(actions(await host.guard())).toEqual(expected);
    expect(host.effects).toEqual([]);
  });
});
