// A run that fails while its process lives.

import { describe, expect, test, vi } from "vitest";
import { actions, barrier, newSession } from "../support/agent-crash.js";
import {
  AGENTS,
  call,
  createHost,
  faultsOf,
  HOSTS,
  messagesOf,
  shop,
  shopTools,
  text,
  tool,
  wordsOf,
} from "../support/agents.js";
import { newShop, turn } from "../support/clerks.js";
import { run } from "../support/processes.js";
import { openStore } from "../support/scratch.js";

const PAY = [call("pay", "a")];
const MENDED = ["Pay", "calls", "pay a", "Next"];

function failAt(agent, isDue, times = 1) {
  let left = times;
  return agent.subscribe((event) => {
    if (isDue(event) && left-- > 0) throw new Error("The socket is closed");
  });
}

const POINTS = {
  "the end of the response": ({ type, message }) =>
    type === "message_end" && message.stopReason === "toolUse",
  "the start of the tool": ({ type }) => type === "tool_execution_start",
  "an update of the tool": ({ type }) => type === "tool_execution_update",
  "the end of the tool": ({ type }) => type === "tool_execution_end",
  "the start of the result": ({ type, message }) => type === "message_start" && message.role === "toolResult",
  "the end of the result": ({ type, message }) => type === "message_end" && message.role === "toolResult",
  "the end of the turn": ({ type }) => type === "turn_end",
};

async function updatingShop(kind, session) {
  const effects = [];
  const pay = tool("pay", async (_id, { order }, _signal, onUpdate) => {
    effects.push(order);
    onUpdate(text("Paying"));
    return text(`pay ${order}`);
  });
  return { effects, ...(await createHost(kind, session, { calls: PAY, tools: [pay] })) };
}

async function expectMended(host, session) {
  await host.agent.prompt("Next");
  expect([wordsOf(host.requests.at(-1)), faultsOf(host.requests.at(-1)), host.effects]).toEqual([
    MENDED,
    [],
    ["a"],
  ]);
  const stored = (await messagesOf(session)).filter(({ stopReason }) => stopReason !== "error");
  expect(wordsOf(stored)).toEqual([...MENDED, "Done"]);
  expect(await session.journal.getOpenRuns()).toEqual([]);
}

/** Makes the next calls of a method fail as a full disk would. */
function failWrites(target, method, isDue = () => true) {
  const write = target[method].bind(target);
  return vi
    .spyOn(target, method)
    .mockImplementation((...args) =>
      isDue(...args) ? Promise.reject(new Error("No space")) : write(...args),
    );
}

describe.each(HOSTS)("%s", (kind) => {
  describe.each(["before", "after"])("a subscriber from %s the guard", (order) => {
    test.each(Object.keys(POINTS))("that throws at %s costs no result and repeats no tool", async (point) => {
      const { session } = await newSession();
      const host = await updatingShop(kind, session);
      if (order === "before") failAt(host.agent, POINTS[point]);
      await host.guard();
      if (order === "after") failAt(host.agent, POINTS[point]);
      await host.agent.prompt("Pay");
      expect(host.requests).toHaveLength(1);
      await expectMended(host, session);
    });
  });

  test.each(["branch", "wait"])(
    "under %j, a subscriber that stays broken leaves no live run",
    async (onLiveRun) => {
      const { session } = await newSession();
      const host = await shop(kind, session, { calls: PAY });
      const stop = failAt(host.agent, () => host.effects.length > 0, Number.POSITIVE_INFINITY);
      await host.guard({ onLiveRun });
      await expect(host.agent.prompt("Pay")).rejects.toThrow();
      expect(await session.journal.getOpenRuns()).toEqual([]);
      stop();
      await expectMended(host, session);
    },
  );

  test("another process's recovery finds the result of a run that a subscriber ended", async () => {
    const shop = await newShop();
    const failing = await shop.hireAttached(kind);
    await failing.prompt("a", { at: "tool_execution_end", how: "throw" });
    await failing.dismiss();
    const next = await shop.hire(kind);
    expect((await next.attach()).value).toMatchObject({
      recovered: [{ action: "replayed" }],
      canContinue: true,
    });
    await next.prompt("b");
    expect(await shop.branch()).toEqual([...turn("a").slice(0, 3), ...turn("b")]);
    expect(shop.effects()).toEqual(["a.0", "b.0"]);
    expect(JSON.stringify(await shop.session.getEntries())).toContain("The socket is closed");
  });

  test.each(["attached", "detached"])(
    "a tool that outlives its failed run is recorded, also when %s",
    async (state) => {
      const { store, session } = await newSession();
      const [slow, effects] = [barrier(), []];
      const tools = shopTools(async (order) => effects.push(order) && order === "b" && slow.wait());
      const host = await createHost(kind, session, { calls: [...PAY, call("pay", "b")], tools });
      const guarded = await host.guard();
      failAt(host.agent, POINTS["the end of the tool"]);
      await host.agent.prompt("Pay");
      expect(actions(await guarded.recover())).toEqual(["still_running", "still_running"]);
      let next = host;
      if (state === "detached") {
        await guarded.detach();
        next = await createHost(kind, await store.session("s"), { tools });
        await next.guard({ onLiveRun: "wait" });
      }
      await Promise.all([next.agent.prompt("Next"), slow.release()]);
      expect([wordsOf(next.requests.at(-1)), effects]).toEqual([
        ["Pay", "calls", "pay a", "pay b", "Next"],
        ["a", "b"],
      ]);
    },
  );

  test("a result whose record could not be written is recorded later, and the run holds nobody up meanwhile", async () => {
    const { store, session } = await newSession();
    const host = await shop(kind, session, { calls: PAY });
    await host.guard({ onLiveRun: "wait" });
    // With a subscriber, the result has a write of its own.
    host.agent.subscribe(() => {});
    const faults = ["note", "recordAll"].map((method) =>
      failWrites(session.journal, method, (...transitions) => transitions.flat()[0]?.finishTool),
    );
    await host.agent.prompt("Pay").catch(() => {});
    const other = await store.session("s");
    expect((await other.attach()).status).toMatchObject({ liveRuns: [], deadRuns: [expect.any(String)] });
    for (const fault of faults) fault.mockRestore();
    await expectMended(host, session);
  });

  test("a result that could not be appended reaches the next request", async () => {
    const { session } = await newSession();
    const host = await shop(kind, session, { calls: PAY });
    await host.guard();
    const fault = failWrites(session, "write", () => host.effects.length > 0);
    await expect(host.agent.prompt("Pay")).rejects.toThrow();
    fault.mockRestore();
    await expectMended(host, session);
  });

  test("a provider that fails after the tool costs nothing", async () => {
    const { session } = await newSession();
    const script = () => {
      if (host.requests.length === 2) throw new Error("Overloaded");
    };
    const host = await shop(kind, session, { calls: PAY, script });
    await host.guard();
    await host.agent.prompt("Pay");
    await expectMended(host, session);
  });

  test("a call that an abort has called off never runs, even from a leaf that moves back to it", async () => {
    const { session } = await newSession();
    const effects = [];
    const tools = shopTools((order) => effects.push(order) && void host.agent.abort()).map((one) => ({
      ...one,
      executionMode: "sequential",
    }));
    const host = await createHost(kind, session, { calls: [...PAY, call("pay", "b")], tools });
    const guarded = await host.guard({ onLiveRun: "wait" });
    await host.agent.prompt("Pay");
    expect(await guarded.recover()).toMatchObject({ recovered: [], canContinue: false });
    await host.agent.prompt("Next");
    const expected = ["Pay", "calls", "pay a", expect.stringContaining("aborted"), "Next"];
    expect([wordsOf(host.requests.at(-1)), faultsOf(host.requests.at(-1))]).toEqual([expected, []]);
    await session.setLeafId((await session.journal.getToolCall({ callId: "b" })).entryId);
    await host.agent.prompt("Next");
    expect([wordsOf(host.requests.at(-1)), effects]).toEqual([expected, ["a"]]);
  });

  test("a response that is refused as a conflict leaves no tool call in the journal", async () => {
    const store = await openStore(undefined, { onConflict: "reject" });
    const session = await store.create({ cwd: "/shop", id: "s" });
    const host = await shop(kind, session, { calls: PAY });
    await host.guard();
    const intrude = `await (await (await engine.open(args[0])).session("s")).appendEntry(said("other", null));`;
    host.agent.subscribe(async ({ type, message }) => {
      if (type === "message_end" && message.role === "user") await run(intrude, [store.path]);
    });
    await expect(host.agent.prompt("Pay")).rejects.toThrow();
    expect([host.requests.length, host.effects]).toEqual([1, []]);
    expect(await session.journal.getToolCall({ callId: "a" })).toBeUndefined();
  });
});

test.each(AGENTS)("%s: a hook that throws before the next request costs nothing", async (kind) => {
  const { session } = await newSession();
  const transformContext = async (messages) => {
    if (messages.at(-1).role === "toolResult") throw new Error("The hook failed");
    return messages;
  };
  const host = await shop(kind, session, { calls: PAY, transformContext });
  await host.guard();
  await host.agent.prompt("Pay");
  expect(host.agent.state.errorMessage).toBe("The hook failed");
  await expectMended(host, session);
});
