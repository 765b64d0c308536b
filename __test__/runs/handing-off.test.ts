// A run that is handed off stops where a worker can go on, and leaves no trace of that in the conversation.

import { describe, expect, test } from "vitest";
import { barrier } from "../support/agent-crash.js";
import { AGENTS, call, messagesOf, shopTools, wordsOf } from "../support/agents.js";
import { begun, reader, soon, startWorker, statesOf, twoStores } from "../support/runs.js";
import { calling, FOR_EVER, goingOn, pageOf, speaker } from "../support/speakers.js";

const PAY = calling(call("pay", "a"), call("pay", "b"));
const PAID = ["Hello", "calls", "pay a", "pay b", "Done"];

async function finish({ store, far }, respond, options) {
  const stop = startWorker(store, goingOn(respond, options));
  await soon(() => store.runs()).toEqual([]);
  await stop();
  await far.refresh();
  return wordsOf(await messagesOf(far));
}

describe.each(AGENTS)("%s", (kind) => {
  test("a response is cut off and void, and its spend is kept", async () => {
    const chat = await twoStores();
    const [events, heard] = [reader(chat.far), []];
    await begun(chat.far);
    const host = await speaker(chat.session, () => ["Half", FOR_EVER], { kind });
    host.agent.subscribe(({ type, message }) => void heard.push(`${type} ${message?.role ?? ""}`));
    const running = host.prompt("Hello");
    await soon(() => pageOf(events).streaming).toBe("Half");
    await host.handOff();
    const [run] = await chat.store.runs();
    expect([run.state, run.error, host.agent.state.errorMessage]).toEqual([
      "interrupted",
      undefined,
      undefined,
    ]);
    await running;
    expect([heard.at(-1), heard.includes("message_end assistant")]).toEqual(["agent_end ", false]);

    expect(await finish(chat, () => ["Whole"], { kind })).toEqual(["Hello", "Whole"]);
    expect(await chat.store.usage()).toMatchObject([{ costTotal: 1 }]);
    await soon(() => statesOf(events)).toEqual(["live", "interrupted", "live", "completed"]);
    expect(new Set(events.flatMap(({ runId }) => runId ?? []))).toEqual(new Set([run.runId]));
    expect(pageOf(events)).toEqual({ responses: [{ streamed: "", stored: "Whole" }], streaming: "" });
  });

  test.each([
    ["parallel", ["a", "b"]],
    ["sequential", ["a"]],
  ])(
    "%s tools that are running end unaborted and are recorded, and the others are left",
    async (toolExecution, before) => {
      const [chat, paying, effects] = [await twoStores(), barrier(), []];
      const tools = shopTools((order) => effects.push(order) === before.length && paying.wait());
      const host = await speaker(chat.session, PAY, { kind, tools, toolExecution });
      const running = host.prompt("Hello");
      await paying.reached;
      const handing = host.handOff();
      expect(host.agent.signal.aborted).toBe(false);
      await Promise.all([paying.release(), handing, running]);
      expect([effects, wordsOf(await messagesOf(chat.session))]).toEqual([
        before,
        PAID.slice(0, 2 + before.length),
      ]);
      expect([await finish(chat, PAY, { kind, tools, toolExecution }), effects]).toEqual([PAID, ["a", "b"]]);
    },
  );

  test("a gate that waits is aborted, and its calls are left", async () => {
    const [chat, asking, effects] = [await twoStores(), barrier(), []];
    const tools = shopTools((order) => effects.push(order));
    const beforeToolCall = (_, signal) =>
      asking.wait() && new Promise((resolve) => signal.addEventListener("abort", () => resolve()));
    const host = await speaker(chat.session, PAY, { kind, tools, beforeToolCall });
    await Promise.all([host.prompt("Hello"), asking.reached.then(host.handOff)]);
    expect([effects.length, await finish(chat, PAY, { kind, tools }), effects]).toEqual([
      0,
      PAID,
      ["a", "b"],
    ]);
  });
});

test("after its signal a prompt is stored and left, at no cost of attempts, and one that has to wait is refused", async () => {
  const chat = await twoStores();
  const [{ store, session, far }, persist] = [chat, { handOffOn: AbortSignal.abort() }];
  const host = await speaker(session, () => expect.unreachable(), { persist });
  await host.prompt("Hello");
  let attempts = 0;
  const stop = startWorker(
    store,
    (session) => goingOn(() => [FOR_EVER], { persist })(session).then(() => attempts++),
    { maxAttempts: 1 },
  );
  await soon(() => attempts).toBeGreaterThan(1);
  await stop();
  expect(await store.runs()).toMatchObject([{ state: "interrupted", attempts: 0 }]);

  const { id } = await far.journal.startRun();
  await expect(host.prompt("Later")).rejects.toMatchObject({ code: "closed" });
  await far.journal.endRun(id, "completed");
  expect(await finish(chat, () => ["Done"])).toEqual(["Hello", "Done"]);
});

test("the user's stop wins over a hand-off that waits for a tool", async () => {
  const [{ store, session }, paying, effects] = [await twoStores(), barrier(), []];
  const tools = shopTools((order) => effects.push(order) && paying.wait());
  const host = await speaker(session, PAY, { tools, toolExecution: "sequential" });
  const running = host.prompt("Hello");
  await paying.reached;
  await Promise.all([host.handOff(), host.agent.abort(), paying.release(), running]);
  expect([await store.runs(), (await host.recover()).canContinue, effects]).toEqual([[], false, ["a"]]);
});

test("a tool may hand its own run off, and an idle agent has nothing to hand off", async () => {
  const { store, session } = await twoStores();
  const host = await speaker(session, calling(call("pay", "a")), { tools: shopTools(() => host.handOff()) });
  await host.handOff();
  await host.prompt("Hello");
  expect(await store.runs()).toMatchObject([{ state: "interrupted" }]);
  await host.agent.continue();
  expect([wordsOf(await messagesOf(session)), await store.runs()]).toEqual([
    ["Hello", "calls", "pay a", "Done"],
    [],
  ]);
});
