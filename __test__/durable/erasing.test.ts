// A redaction reaches a storage's tasks, submissions and documents, and leaves it able to go on.

import { MemoryStorage } from "@earendil-works/pi-durable";
import { runUntilIdle } from "pi-session-sqlite/durable";
import { expect, test } from "vitest";
import { barrier } from "../support/agent-crash.js";
import { context, wordsOf } from "../support/durable.js";
import { MARK, SECRET, tracesOf, withMark } from "../support/erasing.js";
import { openStore } from "../support/scratch.js";
import { commitWrites, contentsOf, openChat, openStorage, ROOT, task } from "../support/storages.js";

test("a text goes from all records, also from what a live Harness goes on to commit", async () => {
  const [store, paying] = [await openStore(), barrier()];
  const chat = await openChat(store, { onEffect: paying.wait });
  await chat.remind(Date.now() + 1e9, SECRET);
  const answering = chat.ask(`pay ${SECRET}`);
  await paying.reached;
  expect((await tracesOf(store.path)).places).not.toEqual([]);
  expect(await store.redact(SECRET)).toEqual({ sessions: 1, entries: 2 });
  paying.release();
  expect((await answering).status).toBe("done");
  await chat.close();
  expect((await tracesOf(store.path)).places).toEqual([]);

  const { root, ask } = await openChat(store);
  // The request's id is redacted in its record, and still finds it.
  await ask(`pay ${SECRET}`);
  await ask("more");
  expect(await wordsOf(root)).toEqual([
    `pay ${MARK}`,
    "calls",
    `Paid ${MARK}`,
    "Done",
    "more",
    "You said more",
  ]);
  expect((await store.check()).problems).toEqual([]);
});

test("a text that only waits in the inbox does not become an entry", async () => {
  const [store, paying] = [await openStore(), barrier()];
  const chat = await openChat(store, { onEffect: paying.wait });
  chat.ask("pay tea");
  await paying.reached;
  const queued = await chat.root.submit(
    { type: "input", content: `my key is ${SECRET}`, whenBusy: "followUp" },
    context,
  );
  expect(await store.redact(SECRET)).toEqual({ sessions: 1, entries: 0 });
  paying.release();
  expect((await queued.wait(context)).status).toBe("done");
  expect([(await store.search("my key")).length, (await tracesOf(store.path)).places]).toEqual([2, []]);
});

test.each(["latest", "rewindable"])(
  "a text that came in pieces goes from a document with %s history",
  async (history) => {
    const [store, memory] = [await openStore(), new MemoryStorage()];
    const storage = await openStorage(store);
    const record = {
      id: 2,
      kind: "log",
      scope: { kind: "conversation", conversationId: 1 },
      history,
      fork: "initial",
    };
    const deltas = [
      [
        ["p", ["lines"], 0, 0, [{ text: "other" }, { text: "😀\nkey " }]],
        ["s", [SECRET], { seen: 1 }],
      ],
      [["a", ["lines", 1, "text"], SECRET.slice(0, 8)]],
      [
        ["a", ["lines", 1, "text"], SECRET.slice(8, 12)],
        ["s", [SECRET, "seen"], 2],
      ],
      [["a", ["lines", 1, "text"], `${SECRET.slice(12)} and`]],
      [
        ["m", ["lines"], [1, 0]],
        ["a", ["lines", 0, "text"], ` ${SECRET} again`],
      ],
      [
        ["t", ["lines", 0, "text"], 7 + SECRET.length],
        ["d", ["lines", 1]],
      ],
      [["a", ["lines", 0, "text"], "!"]],
    ];
    for (const one of [storage, memory]) {
      await commitWrites(
        one,
        [
          ROOT,
          { type: "document.create", record, content: { kind: "base", version: 1, value: { lines: [] } } },
        ],
        context,
      );
      for (const ops of deltas)
        await commitWrites(
          one,
          [{ type: "document.change", id: 2, content: { kind: "delta", version: 1, ops } }],
          context,
        );
    }
    await store.redact(SECRET);
    const points = history === "latest" ? [] : [5, 6, 7];
    const contents = await contentsOf(storage, points);
    expect(contents.documents[0].value).toEqual({
      lines: [{ text: ` and ${MARK} again!` }],
      [MARK]: { seen: 2 },
    });
    expect(contents).toEqual(withMark(await contentsOf(memory, points)));
    expect((await tracesOf(store.path, SECRET.slice(0, 8))).places).toEqual([]);
  },
);

test("neither a word of pi-durable's own nor a whole entry takes its shape along", async () => {
  const store = await openStore();
  const first = await openChat(store);
  await first.ask("pay pending");
  await first.remind(Date.now() + 1e9);
  await runUntilIdle(first.harness).finally(first.close);
  for (const word of [
    "pending",
    "sleeping",
    "status",
    "generation",
    "conversation",
    "faux-1",
    `${Date.now()}`.slice(0, 6),
  ])
    await store.redact(word);
  const session = await store.session("s");
  for (const { id, message } of await session.getEntries())
    if (message?.role !== "system") await session.redact(id);
  const { root, ask, harness } = await openChat(store);
  expect(harness.wake().at).toBeGreaterThan(Date.now());
  await ask("more");
  expect(await wordsOf(root)).toEqual([MARK, MARK, MARK, MARK, "more", "You said more"]);
});

test("an owner that goes on with a redacted string neither completes the text nor cuts too much", async () => {
  const store = await openStore();
  const [storage, record] = [await openStorage(store), { id: 2, kind: "log", scope: { kind: "session" } }];
  const content = { kind: "base", version: 1, value: { text: `${SECRET} and ${SECRET.slice(0, 4)}` } };
  await commitWrites(storage, [{ type: "document.create", record, content }], context);
  await store.redact(SECRET);
  async function textAfter(...op) {
    await commitWrites(
      storage,
      [{ type: "document.change", id: 2, content: { kind: "delta", version: 1, ops: [op] } }],
      context,
    );
    return (await (await openStorage(store, { readOnly: true })).document(2, "current", context)).value.text;
  }
  expect(await textAfter("a", ["text"], `${SECRET.slice(4)}!`)).toBe(`${MARK} and ${MARK}!`);
  expect(await textAfter("t", ["text"], SECRET.length)).toBe(` and ${MARK}!`);
  expect((await storage.document(2, "current", context)).deltasSinceBase).toBe(2);
});

test("a task keeps the id of the signal that it waits for", async () => {
  const store = await openStore();
  const state = { status: "sleeping", signals: [{ signal: "app.answer", key: "answer 1" }] };
  const waiting = task(2, state, {
    input: { key: "answer" },
    memos: { "pi.signal.app.answer/answer 1": { value: "answer" } },
  });
  const storage = await openStorage(store);
  await commitWrites(storage, [waiting], context);
  await store.redact("answer");
  expect(await storage.task(2, context)).toEqual({
    ...waiting.value,
    input: { key: MARK },
    memos: { "pi.signal.app.answer/answer 1": { value: MARK } },
  });
});
