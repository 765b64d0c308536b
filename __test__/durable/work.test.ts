// Workers find a storage whose tasks are due, and no other.

import { runUntilIdle } from "pi-session-sqlite/durable";
import { expect, test } from "vitest";
import { barrier } from "../support/agent-crash.js";
import { context, wordsOf } from "../support/durable.js";
import { soon, startWorker } from "../support/runs.js";
import { openStore } from "../support/scratch.js";
import { commitWrites, note, openChat, openStorage, ROOT, task } from "../support/storages.js";

const statesIn = async (store) => (await store.runs()).map(({ state }) => state);

function goingOn(store, options) {
  return async ({ id }) => {
    const { harness, close } = await openChat(store, { id, ...options });
    await runUntilIdle(harness).finally(close);
  };
}

test("one whose owner has died in a tool is finished, and one that was idle is left alone", async () => {
  const [store, paying, effects] = [await openStore(), barrier(), []];
  const dying = await openStore(store.path);
  await (await openChat(dying, { id: "idle" })).ask("hello");
  const chat = await openChat(dying, { onEffect: paying.wait, onReport() {} });
  chat.ask("pay tea").catch(() => {});
  await paying.reached;
  expect(await store.runs()).toMatchObject([{ sessionId: "s", state: "live", durable: true }]);
  await dying.close();
  paying.release();
  expect(await statesIn(store)).toEqual(["interrupted"]);
  const stop = startWorker(store, goingOn(store, { onEffect: (effect) => effects.push(effect) }));
  await soon(() => store.runs()).toEqual([]);
  await stop();
  expect([(await wordsOf((await openChat(store)).root)).at(-1), effects]).toEqual(["Done", []]);
  expect((await store.check()).problems).toEqual([]);
});

test("a sleep that comes due while nobody has the storage open is woken once", async () => {
  const [store, effects] = [await openStore(), []];
  for (const [id, delay] of [
    ["soon", 1000],
    ["late", 1e9],
  ]) {
    const { remind, harness, close } = await openChat(store, { id, onWake() {} });
    await remind(Date.now() + delay, id);
    await runUntilIdle(harness).finally(close);
  }
  for (const other of [store, await openStore(store.path)])
    startWorker(other, goingOn(other, { onEffect: (effect) => effects.push(effect) }));
  await soon(async () => [effects, await store.runs()]).toEqual([["rang soon"], []]);
});

const SIGNAL = { status: "sleeping", signals: [{ signal: "answer", key: "a" }] };
const [ENDED, FAILED] = ["completed", "failed"].map((status) => ({
  status: "terminal",
  outcome: { status },
}));
const HOLDING = { ...ENDED, status: "completing" };
const waiting = (policy) => ({ status: "waiting", on: [2, 3], policy });
const OWNED = { type: "conversation", value: { id: 9, owner: { conversationId: 1, taskId: 2 } } };

test.each([
  ["a sleep that is due", true, [task(2, { status: "sleeping", until: 1 })]],
  ["a sleep without end", false, [task(2, { status: "sleeping", until: 1e300 })]],
  ["a wait for a signal", false, [task(2, SIGNAL)]],
  ["a signal", true, [task(2, SIGNAL, { memos: { "pi.signal.answer/a": { value: 1 } } })]],
  ["an abort", true, [task(2, SIGNAL, { abortRequested: true })]],
  [
    "a wait for all, of which one has ended",
    false,
    [task(2, ENDED), task(3, SIGNAL), task(4, waiting("allSettled"))],
  ],
  [
    "a wait for all, which have ended",
    true,
    [task(2, ENDED), task(3, ENDED), task(4, waiting("allSettled"))],
  ],
  ["a wait for any", true, [task(2, ENDED), task(3, SIGNAL), task(4, waiting("any"))]],
  [
    "a wait that fails fast",
    true,
    [task(2, SIGNAL), task(3, SIGNAL), task(4, waiting("failFast")), task(2, FAILED)],
  ],
  ["an outcome that is held for a child", false, [task(2, HOLDING), task(3, SIGNAL, { owner: 2 })]],
  [
    "an outcome that is held for a subagent",
    false,
    [task(2, HOLDING), OWNED, task(3, SIGNAL, { conversationId: 9 })],
  ],
  ["an outcome that is held for nothing", true, [task(2, HOLDING), task(3, SIGNAL)]],
])("after %s, a process is needed: %s", async (name, isDue, writes) => {
  const store = await openStore();
  for (const batch of name.includes("fails fast") ? [[ROOT, ...writes]] : [[ROOT, ...writes], [note(20)]]) {
    const storage = await openStorage(store);
    await commitWrites(storage, batch, context);
    await storage.close(context);
    expect(await statesIn(store)).toEqual(isDue ? ["interrupted"] : []);
  }
});

test("a task that no extension defines is given up with the reason, until an owner commits again", async () => {
  const store = await openStore();
  const { storage, close } = await openChat(store);
  await commitWrites(storage, [task(50, { status: "pending", checkpoint: { phase: "start" } })], context);
  await close();
  const stop = startWorker(store, goingOn(store, { onReport() {} }), { maxAttempts: 2 });
  await soon(() => store.runs()).toMatchObject([
    { state: "abandoned", attempts: 2, error: expect.stringContaining("no extension") },
  ]);
  await stop();
  await commitWrites(await openStorage(store), [note(60)], context);
  expect(await store.runs()).toMatchObject([{ state: "live", attempts: 0 }]);
});
