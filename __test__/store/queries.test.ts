import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { assistant, chain, entry, ids, inputs, said, usage } from "../support/entries.js";
import { run } from "../support/processes.js";
import { openStore } from "../support/scratch.js";

async function storeWith(entries) {
  const store = await openStore();
  const session = await store.create({ cwd: "/shop", id: "s" });
  await session.appendEntries(entries);
  return { store, session };
}

describe.each([false, true])("search (read-only, so without the index: %s)", (readOnly) => {
  const call = { type: "toolCall", id: "1", name: "edit", arguments: { file: { path: "src/pay_flow.ts" } } };
  const entries = [
    said("words", null, "the quick brown fox AND getUserName"),
    said("accent", null, "un cafe\u0301 très fort \ud800"),
    said("han", null, "我们使用数据库存储、データベース"),
    entry("message", "tool", null, {
      message: assistant("", { content: [call, { type: "image", data: "pixels" }] }),
    }),
    entry("compaction", "summary", null, {
      summary: "brown shoes",
      retainedTail: [said("x", null, "repeated").message],
    }),
    entry("label", "label", null, { targetId: "words", label: "milestone" }),
    entry("session_info", "name", null, { name: "Checkout" }),
  ];

  test.each([
    ["FOX quick", ["words"]],
    ['"quick brown"', ["words"]],
    ['"brown quick"', []],
    ["getusername", ["words"]],
    ["café", ["accent"]],
    ["tres", ["accent"]],
    ["数据库", ["han"]],
    ["据数", []],
    ["データ", ["han"]],
    ["src/pay_flow.ts", ["tool"]],
    ["pixels", []],
    ["repeated", []],
    ["milestone", ["label"]],
    ["checkout", ["name"]],
    ["brown", ["summary", "words"]],
    ["fox AND", ["words"]],
    ["fox OR shoes", []],
    ['-fox* ("', ["words"]],
    ["* \0 \ud800", []],
    ["", []],
  ])("%j finds %j", async (query, expected) => {
    const { store } = await storeWith(entries);
    const hits = await (await openStore(store.path, { readOnly })).search(query);
    expect(hits.map(({ entryId }) => entryId)).toEqual(expected);
  });
});

test("search sees what is new, once however many forks share it, and nothing deleted", async () => {
  const { store, session } = await storeWith([said("a", null, `${"far ".repeat(99)}needle`)]);
  expect(await store.search("needle")).toMatchObject([
    { sessionId: "s", snippet: expect.stringMatching(/^….* far needle$/) },
  ]);
  await store.fork("s", { id: "f", cwd: "/fork" });
  await session.appendEntry(entry("message", "b", "a", { message: assistant("needle") }));
  const found = async (options) =>
    (await store.search("needle", options)).map((hit) => hit.sessionId + hit.entryId);
  expect(await found()).toEqual(["sb", "sa"]);
  expect([
    await found({ cwd: "/fork" }),
    await found({ sessionId: "f" }),
    await found({ role: "user" }),
    await found({ limit: 1 }),
  ]).toEqual([["fa"], ["fa"], ["sa"], ["sb"]]);
  await store.delete("s");
  expect(await found()).toEqual(["fa"]);
});

test("usage groups spend between dates, and counts what forks share once", async () => {
  const spent = (id, timestamp, cost, model) =>
    entry("message", id, null, { timestamp, message: assistant(id, { model, usage: usage(1, cost) }) });
  const { store } = await storeWith([
    spent("a", "2026-03-01T08:00:00Z", 1, "x"),
    spent("b", "2026-03-01T20:00:00Z", 2, "y"),
    entry("usage", "u", null, { provider: "p", model: "y", usage: usage(1, 4) }),
  ]);
  await (await store.fork("s", { id: "f", cwd: "/fork", entryId: "b", position: "at" })).appendEntry(
    spent("c", "2026-03-03T00:00:00Z", 8, "x"),
  );
  const costs = async (options) =>
    Object.fromEntries((await store.usage(options)).map(({ key, costTotal }) => [key, costTotal]));
  expect(await costs({ by: "day" })).toEqual({ "2026-03-01": 3, "2026-03-02": 4, "2026-03-03": 8 });
  expect(await costs({ by: "model" })).toEqual({ "p/x": 9, "p/y": 6 });
  expect(await costs({ by: "cwd", since: "2026-03-01T12:00:00Z", until: "2026-03-02" })).toEqual({
    "/shop": 6,
  });
  await expect(store.usage({ since: "01/02/2026" })).rejects.toThrow("`since`");
  await store.delete("s", { keepUsage: false });
  expect(await costs({ by: "session" })).toEqual({ f: 10 });
});

test("list pages through summaries by latest activity", async () => {
  const { store, session } = await storeWith([said("a", null, "Hello")]);
  for (const id of ["t", "u"]) await store.create({ cwd: "/other", id });
  await session.appendEntry(entry("session_info", "n", "a", { name: "Named" }));
  const first = await store.list({ limit: 2 });
  expect(first).toMatchObject([
    { id: "s", name: "Named", firstMessage: "Hello", entryCount: 2, stats: { messageCount: 1 } },
    { id: "u" },
  ]);
  expect(ids(await store.list({ cursor: first[1].cursor }))).toEqual(["t"]);
  expect(ids(await store.list({ cwd: "/other" }))).toEqual(["u", "t"]);
  await expect(store.list({ cursor: "x" })).rejects.toMatchObject({ code: "invalid_argument" });
});

test("watch gives another process's entries in order from a cursor, with no gap or repeat", async () => {
  const { store, session } = await storeWith(chain(3));
  const writer = run(
    `const s = await (await engine.open(args[0])).session("s"); for (let i = 3; i < 600; i++) await s.appendEntry(said("e" + i, null));`,
    [store.path],
  );
  const seen = [];
  for await (const { id } of session.watch({ afterEntrySeq: 2 })) if (seen.push(id) === 598) break;
  await writer;
  expect(seen).toEqual(ids(chain(598, undefined, 2)));
});

test.each(["signal", "close", "close of the store", "delete"])(
  "watch starts at the end, and a %s ends it",
  async (how) => {
    const [{ store, session }, stop] = [await storeWith(chain(1)), new AbortController()];
    const watcher = session.watch({ signal: stop.signal });
    await session.appendEntry(said("new", null));
    expect((await watcher.next()).value.id).toBe("new");
    const next = watcher.next();
    await {
      signal: () => stop.abort(),
      close: () => session.close(),
      "close of the store": () => store.close(),
      delete: () => store.delete("s"),
    }[how]();
    expect((await next).done).toBe(true);
  },
);

test("prune deletes by age, and a dry run nothing", async () => {
  const { store } = await storeWith(chain(1));
  await store.importJsonl(join(inputs, "clean.jsonl"));
  expect(ids(await store.prune({ olderThan: "1h", dryRun: true }))).toEqual(["clean"]);
  await expect(store.prune({ olderThan: Date.now() })).rejects.toThrow("`olderThan`");
  expect(await store.prune({ olderThan: new Date("2026-01-01") })).toEqual([]);
  expect([ids(await store.prune({ olderThan: 3_600_000 })), ids(await store.list())]).toEqual([
    ["clean"],
    ["s"],
  ]);
});

test("another handle's reads and writes get through while one appends without a pause", async () => {
  const store = await openStore();
  const [busy, other] = [await store.create({ cwd: "/a", id: "s" }), await store.session("s")];
  let isDone = false;
  const appending = (async () => {
    for (let count = 0; !isDone; count++) await busy.appendEntries(chain(1, undefined, count));
  })();
  for (let round = 0; round < 10; round++) {
    expect(await other.journal.claim(`${round}`)).toMatchObject({ isGranted: true });
    await store.update("s", { name: `${round}` });
    expect(await other.getSessionName()).toBe(`${round}`);
    await other.journal.endRun(`${round}`, "completed");
  }
  isDone = true;
  await appending;
  expect(await store.check()).toMatchObject({ ok: true });
});
