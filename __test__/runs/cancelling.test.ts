// A cancel reaches a run in any process and any state, and is final.

import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { actions, barrier } from "../support/agent-crash.js";
import {
  AGENTS,
  call,
  createHost,
  HOSTS,
  messagesOf,
  shopTools,
  text,
  tool,
  wordsOf,
} from "../support/agents.js";
import { start } from "../support/processes.js";
import { begun, cutOff, reader, soon, startWorker, statesOf, twoStores } from "../support/runs.js";
import { calling, FOR_EVER, goingOn, speaker } from "../support/speakers.js";

const PAY = [call("pay", "a"), call("pay", "b")];

/** `pay` runs until it is aborted. */
function patientShop() {
  const [entered, effects] = [barrier(), []];
  async function pay(id, _args, signal) {
    effects.push(id);
    entered.wait();
    await once(signal, "abort");
    return text("Stopped");
  }
  return { entered: entered.reached, effects, tools: [tool("pay", pay, { executionMode: "sequential" })] };
}

describe.each(AGENTS)("%s", (kind) => {
  test.each([
    ["cancel", (session) => session.cancel()],
    ["endRun", async ({ journal }) => journal.endRun((await journal.getOpenRuns())[0].id, "cancelled")],
  ])("%s stops the model, and keeps the words and the spend so far", async (_, cancel) => {
    const { store, session, far } = await twoStores();
    const [speaking, events] = [barrier(), reader(far)];
    await begun(far);
    const running = (
      await speaker(
        session,
        function* () {
          yield* ["So ", "far"];
          yield speaking.wait();
        },
        { kind },
      )
    ).prompt("Hello");
    await speaking.reached;
    const [{ runId }] = await store.runs();
    await cancel(far);
    await far.refresh();
    expect((await messagesOf(far)).at(-1)).toMatchObject({
      content: [{ text: "So far" }],
      stopReason: "aborted",
    });
    expect(await store.usage()).toMatchObject([{ costTotal: 0.5 }]);
    expect([await store.runs(), (await far.journal.getRun(runId)).status]).toEqual([[], "cancelled"]);
    await running;
    await soon(() => statesOf(events)).toEqual(["live", "cancelled"]);
  });
});

test.each(HOSTS)("%s: it aborts the tool that is running, and starts no other", async (kind) => {
  const [{ store, session, far }, { entered, effects, tools }] = [await twoStores(), patientShop()];
  const host = await createHost(kind, session, { calls: PAY, tools });
  await host.guard();
  const running = host.agent.prompt("Pay");
  await entered;
  await far.cancel();
  expect((await far.journal.getToolCall({ callId: "a" })).result).toMatchObject(text("Stopped"));
  await running;
  expect(await (await createHost(kind, far, { tools })).guard()).toMatchObject({ canContinue: false });
  expect([effects, await store.runs()]).toEqual([["a"], []]);
});

test("no call starts once it is stored, even before the run has noticed", async () => {
  const [{ session, far }, effects] = [await twoStores(), []];
  let cancelling = null;
  function* respond() {
    cancelling ??= far.cancel();
    yield far.getEntryCount();
    yield* PAY;
  }
  const { agent } = await speaker(session, respond, { tools: shopTools((order) => effects.push(order)) });
  await agent.prompt("Pay");
  await cancelling;
  expect([effects, agent.state.messages.at(-1).stopReason]).toEqual([[], "aborted"]);
  expect(JSON.stringify(agent.state.messages)).not.toContain("invalid_tool_transition");
});

test("a run that was cut off is resumed by nobody, though a new prompt is answered", async () => {
  const [{ store, session }, { entered, effects, tools }] = [await twoStores(), patientShop()];
  await cutOff(store.path, "s", { respond: calling(...PAY), tools, isReady: () => entered });
  await session.cancel();
  expect(await store.runs()).toEqual([]);

  const persist = { idempotentTools: ["pay"], resolveInterrupted: () => "retry" };
  const host = await speaker(session, () => ["Done"], { tools, persist });
  expect([actions(host), host.canContinue]).toEqual([["unknown", "refused"], false]);
  await host.agent.continue();
  await host.prompt("Next");
  expect([wordsOf(await messagesOf(session)).slice(3), effects]).toEqual([
    [expect.stringContaining("cancelled"), "Next", "Done"],
    ["a"],
  ]);
});

test("a worker that has already recovered the run does not go on with it", async () => {
  const { store, session, far } = await twoStores();
  await cutOff(store.path, "s");
  const recovered = barrier();
  const stop = startWorker(store, async (session) => {
    const { agent, canContinue } = await speaker(session, () => ["Done"]);
    await recovered.wait();
    if (canContinue) await agent.continue();
  });
  await recovered.reached;
  await far.cancel();
  await Promise.all([recovered.release(), stop()]);
  await session.refresh();
  expect([wordsOf(await messagesOf(session)), await store.runs()]).toEqual([["Hello"], []]);

  await (await speaker(session, () => ["Again"])).retry();
  expect(wordsOf(await messagesOf(session))).toEqual(["Hello", "Again"]);
});

test("it stops a tool that a worker's recovery is running", async () => {
  const [{ store, far }, { entered, effects, tools }] = [await twoStores(), patientShop()];
  const asking = barrier();
  await cutOff(store.path, "s", {
    respond: calling(...PAY),
    tools,
    gate: asking.wait,
    isReady: () => asking.reached,
  });
  const errors = [];
  const stop = startWorker(
    store,
    goingOn(() => ["Done"], { tools }),
    { onError: (error) => errors.push(error) },
  );
  await entered;
  await far.cancel();
  await stop();
  await far.refresh();
  expect(wordsOf(await messagesOf(far)).slice(2)).toEqual(["Stopped", expect.stringContaining("cancelled")]);
  expect([effects, errors, await store.runs()]).toEqual([["a"], [], []]);
});

test("it resolves when a frozen process is killed before it could stop, and its run stays cancelled", async () => {
  const { store, session } = await twoStores();
  const child = start(
    `import { speaker } from "./__test__/support/speakers.js";
    const freeze = () => [say("asked"), Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)];
    await (await speaker(await (await engine.open(args[0])).session("s"), freeze)).prompt("Hello");`,
    [store.path],
  );
  await child.heard();
  await expect(session.cancel({ signal: AbortSignal.timeout(50) })).rejects.toMatchObject({
    name: "TimeoutError",
  });
  expect(await store.runs()).toMatchObject([{ state: "live" }]);
  await Promise.all([session.cancel(), child.kill()]);
  expect([await store.runs(), await session.journal.getOpenRuns()]).toEqual([[], []]);
  expect((await speaker(session, () => [FOR_EVER])).canContinue).toBe(false);
});

test("the run's own tool may cancel it", async () => {
  const { store, session } = await twoStores();
  const { agent } = await speaker(session, calling(PAY[0]), { tools: shopTools(() => session.cancel()) });
  await agent.prompt("Pay");
  expect([agent.state.messages.at(-1).stopReason, await store.runs()]).toEqual(["aborted", []]);
});

test("a program's own run is ended at once, and with no run nothing changes", async () => {
  const { store, session, far } = await twoStores();
  await session.append({ type: "message", message: { role: "user", content: "Hello" } });
  await far.cancel();
  expect((await speaker(far, () => [])).canContinue).toBe(true);
  const { id } = await session.journal.startRun();
  await far.cancel();
  expect([(await session.journal.getRun(id)).status, await store.runs()]).toEqual(["cancelled", []]);
  await session.append({ type: "custom", customType: "note" });
});

test("a run that another handle has ended stores nothing more", async () => {
  const [{ session, far }, slow] = [await twoStores(), barrier()];
  const running = (await speaker(session, () => [slow.wait(), "Late"])).prompt("Hello");
  await slow.reached;
  await far.journal.endRun((await far.journal.getOpenRuns())[0].id, "interrupted");
  slow.release();
  await expect(running).rejects.toMatchObject({ code: "conflict" });
  await far.refresh();
  expect(wordsOf(await messagesOf(far))).toEqual(["Hello"]);
});

test.each([true, false])("a delete stops the model, and keeps its spend: %s", async (keepUsage) => {
  const [{ session, other }, spoken] = [await twoStores(), barrier()];
  const { prompt } = await speaker(session, () => spoken.wait() && ["Some words", FOR_EVER]);
  const answering = prompt("Hello").catch(({ code }) => code);
  await spoken.reached;
  await other.delete("s", { keepUsage });
  expect(await answering).toBe(keepUsage ? undefined : "not_found");
  expect((await other.usage()).map(({ costTotal }) => costTotal)).toEqual(keepUsage ? [0.5] : []);
});
