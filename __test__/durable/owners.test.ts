// A storage has one owner at a time.

import { setTimeout as sleep } from "node:timers/promises";
import { openDurableStorage } from "pi-session-sqlite/durable";
import { expect, test } from "vitest";
import { context, wordsOf } from "../support/durable.js";
import { engine } from "../support/engines.js";
import { holdLock } from "../support/processes.js";
import { newLocation, openStore } from "../support/scratch.js";
import { commitWrites, note, openChat, openStorage, ROOT } from "../support/storages.js";

const failure = (code) => expect.objectContaining({ code });

test("a second is refused, gives up or waits, and a viewer sees each commit meanwhile", async () => {
  const store = await openStore();
  const [other, first] = [await openStore(store.path), await openChat(store)];
  await expect(openDurableStorage(other, { id: "s", onLiveRun: "reject" })).rejects.toEqual(
    failure("conflict"),
  );
  await expect(openDurableStorage(other, { id: "s", signal: AbortSignal.timeout(50) })).rejects.toThrow(
    /timeout/,
  );
  const waiting = openChat(other);
  const viewer = await openChat(await openStore(store.path, { readOnly: true }), { readOnly: true });
  await first.ask("one");
  expect([await wordsOf(viewer.root), await Promise.race([waiting, sleep(50, "waits")])]).toEqual([
    ["one", "You said one"],
    "waits",
  ]);
  await first.close();
  await (await waiting).ask("two");
  expect(await wordsOf(viewer.root)).toEqual(["one", "You said one", "two", "You said two"]);
  await expect(commitWrites(viewer.storage, [note(99)], context)).rejects.toEqual(failure("read_only"));
  await expect(openDurableStorage(other, { id: "none", readOnly: true })).rejects.toEqual(
    failure("not_found"),
  );
});

test("requests that each open a new storage at once take turns", async () => {
  const location = newLocation();
  const [stores, texts] = [
    [await openStore(location), await openStore(location)],
    ["a", "b", "c", "d", "e", "f"],
  ];
  async function request(text, index) {
    const chat = await openChat(stores[index % 2]);
    await chat.ask(text);
    await chat.close();
  }
  await Promise.all(texts.map(request));
  const words = await wordsOf((await openChat(stores[0])).root);
  expect(words.filter((_, index) => index % 2 === 0).sort()).toEqual(texts);
  expect([await stores[0].runs(), (await stores[0].check()).problems]).toEqual([[], []]);
});

test("one that was taken for dead goes on only if nobody has committed since", async () => {
  const store = await openStore();
  const [first, session] = [await openStorage(store), await store.session("s")];
  const takeForDead = async () =>
    session.journal.endRun((await session.journal.getOpenRuns())[0].id, "interrupted");
  await takeForDead();
  expect(await commitWrites(first, [ROOT], context)).toBe(1);
  await takeForDead();
  const second = await openStorage(store);
  await commitWrites(second, [note(2, "second")], context);
  await second.close(context);
  await expect(commitWrites(first, [note(2, "first")], context)).rejects.toThrow("no longer owns");
  await expect(first.mintId()).rejects.toEqual(failure("closed"));
  await first.close(context);
  expect(await (await openStorage(store)).entry(2, context)).toEqual({
    entry: note(2, "second").value,
    commitSeq: 2,
  });
});

test.runIf(engine.isFile)(
  "a lock that outlasts the busy timeout holds up a commit, and not the event loop",
  async () => {
    const store = await openStore(newLocation(), { busyTimeoutMs: 20 });
    const chat = await openChat(store);
    const [holder, answering] = [await holdLock(store.path), chat.ask("hello")];
    expect(await Promise.race([answering, sleep(300, "waits")])).toBe("waits");
    holder.child.stdin.end();
    expect((await answering).status).toBe("done");
  },
);

test.each([
  [() => [undefined, { id: "s" }], "`store`"],
  [(store) => [store, {}], "`id`"],
  [(store) => [store, { id: "s", onLiveRun: "branch" }], "`onLiveRun`"],
  [(store) => [store, { id: "s", readonly: true }], "readonly"],
])("a wrong argument is named, and makes no session: %#", async (argumentsFor, name) => {
  const store = await openStore();
  await expect(openDurableStorage(...argumentsFor(store))).rejects.toThrow(name);
  expect(await store.list()).toEqual([]);
});
