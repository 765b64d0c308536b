import { describe, expect, test } from "vitest";
import { crashed, newSession } from "../support/agent-crash.js";
import { call } from "../support/agents.js";
import { chain } from "../support/entries.js";
import { run } from "../support/processes.js";
import { openStore } from "../support/scratch.js";

const A = { entryId: "response", callId: "a" };

const refusal = (code, words = "") => ({ code, message: expect.stringContaining(words) });

/** A session with run "r" and its open turn "t". */
async function inTurn() {
  const { store, session } = await newSession();
  await session.journal.startRun({ id: "r" });
  await session.journal.startTurn("r", { id: "t" });
  return { store, session, journal: session.journal };
}

async function fill(journal) {
  await journal.appendEvent("t", "event");
  await journal.saveState("state");
  await journal.requestTool({ ...A, toolName: "pay" });
  await journal.startTool(A, { operationId: "op" });
}

function contents(journal) {
  return Promise.all([
    journal.getRun("r"),
    journal.getTurn("t"),
    journal.getToolCall(A),
    journal.findToolCall("op"),
    journal.loadState(),
    journal.getOpenRuns(),
    journal.getEvents(),
  ]);
}

const EMPTY = [...Array(5).fill(undefined), [], []];

describe("runs and turns", () => {
  test.each(["completed", "cancelled", "interrupted"])("a run ends once, as %s", async (status) => {
    const { journal } = await inTurn();
    const ended = await journal.endRun("r", status);
    expect(ended).toMatchObject({ id: "r", status, lastTurnId: "t", endedAt: expect.any(String) });
    await expect(journal.endRun("r", "completed")).rejects.toMatchObject(
      refusal("conflict", "duplicate_run_terminal"),
    );
    await expect(journal.startTurn("r")).rejects.toMatchObject(refusal("conflict", "run_ended"));
    expect(await journal.getRun("r")).toEqual(ended);
    expect(await journal.getTurn("t")).toMatchObject({ finished: true });
  });

  test("open runs are listed oldest first", async () => {
    const { journal } = (await newSession()).session;
    for (const id of ["z", "m", "a"]) await journal.startRun({ id });
    await journal.startTurn("z");
    await journal.endRun("m", "completed");
    expect((await journal.getOpenRuns()).map(({ id }) => id)).toEqual(["z", "a"]);
  });

  test("a run has one open turn, and no id is used twice", async () => {
    const { journal } = await inTurn();
    await expect(journal.startTurn("r")).rejects.toMatchObject(refusal("conflict", "turn_open"));
    await journal.finishTurn("t");
    await expect(journal.startTurn("r", { id: "t" })).rejects.toMatchObject(refusal("already_exists"));
    await expect(journal.startRun({ id: "r" })).rejects.toMatchObject(refusal("already_exists"));
    const { id } = await journal.startTurn("r");
    expect(await journal.getRun("r")).toMatchObject({ lastTurnId: id });
  });

  test("a turn keeps its latest checkpoint", async () => {
    const { journal } = await inTurn();
    for (const checkpoint of [
      { nextAction: "a", data: [1] },
      { nextAction: "b", data: null },
      { nextAction: "c" },
    ]) {
      await journal.checkpoint("t", checkpoint);
      expect(await journal.getTurn("t")).toEqual({ id: "t", runId: "r", finished: false, checkpoint });
    }
  });

  test("a finished turn takes nothing more, in another process and after a reopen", async () => {
    const { store, journal } = await inTurn();
    await journal.finishTurn("t");
    const source = `
      const { journal } = await (await engine.open(args[0])).session("s");
      const tries = [journal.appendEvent("t", 1), journal.finishTurn("t"), journal.checkpoint("t", { nextAction: "x" })];
      for (const { reason } of await Promise.allSettled(tries)) say({ code: reason?.code, message: reason?.message });`;
    const refused = Array(3).fill(refusal("conflict", "turn_finished"));
    expect(await run(source, [store.path])).toEqual(refused);
    await store.close();
    expect(await run(source, [store.path])).toEqual(refused);
  });

  test("of several processes that end one run, one succeeds, and all their events are kept", async () => {
    const { store, journal } = await inTurn();
    await journal.startRun({ id: "contested" });
    const source = `
      const { journal } = await (await engine.open(args[0])).session("s");
      for (let n = 0; n < 20; n++) await journal.appendEvent("t", n);
      say(await journal.endRun("contested", "completed").then((run) => run.status, (error) => error.code));`;
    const outcomes = await Promise.all([1, 2, 3].map(() => run(source, [store.path])));
    expect(outcomes.flat().sort()).toEqual(["completed", "conflict", "conflict"]);
    expect((await journal.getEvents()).map(({ seq }) => seq)).toEqual(
      Array.from({ length: 60 }, (_, n) => n + 1),
    );
  });
});

describe("events and state", () => {
  test("events are read, counted and cleared by turn or after a cursor", async () => {
    const { journal } = await inTurn();
    for (const event of ["a", null]) await journal.appendEvent("t", event);
    await journal.finishTurn("t");
    await journal.startTurn("r", { id: "u" });
    expect(await journal.appendEvent("u", { c: 1 })).toBe(3);
    const all = [
      { seq: 1, turnId: "t", event: "a" },
      { seq: 2, turnId: "t", event: null },
      { seq: 3, turnId: "u", event: { c: 1 } },
    ];
    for (const [filter, expected] of [
      [undefined, all],
      [{ turnId: "t" }, all.slice(0, 2)],
      [{ after: 1 }, all.slice(1)],
      [{ after: 1, limit: 1 }, [all[1]]],
      [{ turnId: "t", after: 2 }, []],
      [{ after: 2 ** 32 - 1 }, []],
    ]) {
      expect(await journal.getEvents(filter)).toEqual(expected);
      expect(await journal.countEvents(filter)).toBe(expected.length);
    }
    expect(await journal.clearEvents({ turnId: "t" })).toBe(2);
    expect(await journal.clearEvents()).toBe(1);
    expect(await journal.appendEvent("u", "a cursor stays valid")).toBe(4);
  });

  test("state is any JSON value, until it is deleted", async () => {
    const { journal } = (await newSession()).session;
    for (const state of [null, false, 0, "", [], { error: "\ud800\0", z: 1, a: 2 }, "x".repeat(1 << 20)]) {
      await journal.saveState(state);
      expect(JSON.stringify(await journal.loadState())).toBe(JSON.stringify(state));
    }
    await journal.deleteState();
    expect(await journal.loadState()).toBeUndefined();
  });
});

describe("tool calls", () => {
  const moves = {
    ask: (journal) => journal.askApproval(A),
    approve: (journal) => journal.answerApproval(A, { approved: true }),
    deny: (journal) => journal.answerApproval(A, { approved: false }),
    start: (journal) => journal.startTool(A),
    name: (journal) => journal.setOperationId(A, "other"),
    finish: (journal) => journal.finishTool(A, null),
    interrupt: (journal) => journal.interruptTool(A),
  };

  test.each([
    ["requested", { ask: "awaiting_approval", start: "started" }],
    ["awaiting_approval", { approve: "approved", deny: "denied" }],
    ["approved", { start: "started" }],
    ["denied", {}],
    ["started", { name: "started", finish: "finished", interrupt: "interrupted" }],
    ["interrupted", { name: "interrupted", finish: "finished", start: "started" }],
    ["finished", {}],
  ])("a call that is %s allows only %o", async (status, allowed) => {
    for (const [name, move] of Object.entries(moves)) {
      const { journal } = (await crashed([call("pay", "a")], [status])).session;
      const before = await journal.getToolCall(A);
      const outcome = await move(journal).catch((error) => error);
      expect(outcome, name).toMatchObject(
        allowed[name] ? { status: allowed[name] } : refusal("conflict", "invalid_tool_transition"),
      );
      expect(await journal.getToolCall(A), name).toEqual(allowed[name] ? outcome : before);
    }
  });

  test("a reused call id is scoped to its entry, and alone means the last one requested", async () => {
    const { journal } = (await newSession()).session;
    for (const entryId of ["z", "a"]) await journal.requestTool({ entryId, callId: "c", toolName: "pay" });
    await journal.askApproval({ entryId: "z", callId: "c" });
    expect(await journal.startTool({ callId: "c" })).toMatchObject({ entryId: "a", status: "started" });
    expect(await journal.getToolCall({ entryId: "z", callId: "c" })).toMatchObject({
      status: "awaiting_approval",
    });
    await expect(journal.requestTool({ entryId: "z", callId: "c", toolName: "pay" })).rejects.toMatchObject(
      refusal("already_exists"),
    );
  });

  test("an operation id finds the call that got it last, and none that gave it up", async () => {
    const { journal } = (await crashed([call("pay", "a"), call("pay", "b")], ["started", "started"])).session;
    await journal.setOperationId({ callId: "b" }, "op-a");
    await journal.interruptTool(A);
    expect(await journal.findToolCall("op-a")).toMatchObject({ callId: "b" });
    expect(await journal.findToolCall("op-b")).toBeUndefined();
    expect(await journal.startTool(A)).toMatchObject({ attempts: 2, operationId: "op-a" });
    await journal.setOperationId(A, "op-a");
    await journal.finishTool(A, { receipt: 7 });
    expect(await journal.findToolCall("op-a")).toMatchObject({ callId: "a", result: { receipt: 7 } });
  });
});

describe("a journal", () => {
  test("shows in neither the entries nor the stats", async () => {
    const { store, session, journal } = await inTurn();
    await session.appendEntries(chain(2));
    const visible = () => Promise.all([session.getEntries(), session.getSessionStats(), store.list()]);
    const before = await visible();
    await fill(journal);
    expect(await visible()).toEqual(before);
  });

  test("outlives a reopen and a repair, and can be read but not written when read-only", async () => {
    const { store, journal } = await inTurn();
    await fill(journal);
    const before = await contents(journal);
    expect((await store.check({ repair: true })).problems).toEqual([]);
    await store.close();
    const reopened = (await (await openStore(store.path, { readOnly: true })).session("s")).journal;
    expect(await contents(reopened)).toEqual(before);
    for (const write of [
      () => reopened.startRun(),
      () => reopened.saveState(1),
      () => reopened.finishTurn("t"),
    ]) {
      await expect(write()).rejects.toMatchObject(refusal("read_only"));
    }
  });

  test("is empty in a fork, whose own is apart from its source's", async () => {
    const { store, session, journal } = await inTurn();
    await session.appendEntries(chain(2));
    await fill(journal);
    const before = await contents(journal);
    const fork = (await store.fork("s")).journal;
    expect(await contents(fork)).toEqual(EMPTY);
    await fork.startRun({ id: "r" });
    await fork.clearEvents();
    await fork.deleteState();
    expect(await contents(journal)).toEqual(before);
  });

  test("is deleted with its session", async () => {
    const { store, journal } = await inTurn();
    await fill(journal);
    await store.delete("s");
    expect(await contents((await store.create({ cwd: "/shop", id: "s" })).journal)).toEqual(EMPTY);
    await expect(journal.saveState(1)).rejects.toMatchObject(refusal("not_found"));
    await expect(journal.getRun("r")).rejects.toMatchObject(refusal("not_found"));
    expect((await store.check()).problems).toEqual([]);
  });

  test.each([
    ["not_found", "run x", (journal) => journal.endRun("x", "completed")],
    ["not_found", "turn x", (journal) => journal.appendEvent("x", 1)],
    ["not_found", "tool call x", (journal) => journal.startTool({ callId: "x" })],
    ["invalid_argument", "outcome", (journal) => journal.endRun("r", "done")],
    ["invalid_argument", "nextAction", (journal) => journal.checkpoint("t", {})],
    ["invalid_argument", "event", (journal) => journal.appendEvent("t", undefined)],
    ["invalid_argument", "BigInt", (journal) => journal.finishTool(A, { cents: 1n })],
    ["invalid_argument", "turn", (journal) => journal.clearEvents({ turn: "t" })],
    ["invalid_argument", "call", (journal) => journal.interruptTool("a")],
    ["too_large", "", (journal) => journal.saveState(JSON.parse("[".repeat(1100) + "]".repeat(1100)))],
  ])("refuses with %s (%s), and stores nothing", async (code, words, attempt) => {
    const { journal } = await inTurn();
    await fill(journal);
    const before = await contents(journal);
    await expect(attempt(journal)).rejects.toMatchObject(refusal(code, words));
    expect(await contents(journal)).toEqual(before);
  });
});
