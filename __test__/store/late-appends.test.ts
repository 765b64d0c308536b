// An append from a handle that has not seen the newest entries hides none of them.

import { expect, test } from "vitest";
import { call, text } from "../support/agents.js";
import { assistant, entry, ids, said, user } from "../support/entries.js";
import { openStore } from "../support/scratch.js";

const answer = (id, parentId, fields) => entry("message", id, parentId, { message: assistant(id, fields) });
const calling = (id, parentId) => answer(id, parentId, { content: [call("pay", id)] });
const result = (id, parentId, toolCallId) =>
  entry("message", id, parentId, { message: { role: "toolResult", toolCallId, ...text(id) } });
const rating = (id, parentId) => entry("custom", id, parentId, { customType: "rating", data: 5 });
const TURN = [said("b", "a"), answer("c", "b")];

/** `late` was opened when the session had only "a", and `other` has appended `news` since. */
async function twoHandles(news = TURN, options = {}) {
  const store = await openStore(undefined, options);
  const other = await store.create({ cwd: "/shop", id: "s" });
  await other.appendEntry(said("a", null));
  const late = await store.session("s");
  await late.getPathToRoot("a");
  await other.appendEntries(news);
  return {
    store,
    other,
    late,
    branch: async () => ids(await (await store.session("s")).getHistory()).join(" "),
  };
}

test.each([
  ["a rating", rating("x", "a")],
  ["a label", entry("label", "x", "a", { targetId: "a", label: "start" })],
  ["a name", entry("session_info", "x", "a", { name: "Orders" })],
  ["a setting", entry("thinking_level_change", "x", "a", { thinkingLevel: "high" })],
  ["a prompt", said("x", "a")],
  ["a custom message", entry("custom_message", "x", "a", { content: "Note" })],
  ["a rating under an even older parent", rating("x", null)],
])("%s goes behind a newer turn, and sending it again changes nothing", async (_what, added) => {
  const { store, late, branch } = await twoHandles();
  await late.appendEntry(added);
  expect([await branch(), await late.getEntry("x")]).toEqual(["a b c x", { ...added, parentId: "c" }]);
  expect(await late.getPathToRoot(await late.getLeafId())).toEqual(await late.getEntries());
  await late.appendEntry(added);
  await (await store.session("s")).appendEntry(added);
  expect([await late.getEntryCount(), (await store.check()).ok]).toEqual([4, true]);
});

test("a chain goes behind as a whole", async () => {
  const { late, branch } = await twoHandles();
  await late.appendEntries([said("x", "a"), answer("y", "x")]);
  expect(await branch()).toBe("a b c x y");
});

const SUMMARY = entry("compaction", "x", "a", { summary: "Only a", tokensBefore: 1, retainedTail: [] });

test.each([
  ["a response to a prompt that has one", [answer("b", "a")], [answer("x", "a")]],
  [
    "a response after the leaf has moved",
    [entry("leaf", "l", "a", { targetId: null }), said("b", null)],
    [answer("x", "a")],
  ],
  ["a result behind another's turn", TURN, [result("x", "a", "call")]],
  ["a prompt between another's call and its result", [calling("b", "a")], [said("x", "a")]],
  ["a summary that misses a turn", TURN, [SUMMARY]],
  ["a message under another parent", TURN, [said("x", null)]],
  ["two siblings", TURN, [said("x", "a"), said("y", "a")]],
])("%s is a conflict", async (_what, news, added) => {
  const { late, branch } = await twoHandles(news);
  const before = await branch();
  await expect(late.appendEntries(added)).rejects.toMatchObject({ code: "conflict" });
  expect([await branch(), await late.getEntry("x"), await late.getLeafId()]).toEqual([
    before,
    undefined,
    "a",
  ]);
});

test("a rating does not make its handle's next answer or summary pass for up to date", async () => {
  const { late, branch } = await twoHandles();
  await late.appendEntry(rating("x", "a"));
  await expect(late.appendEntry(answer("y", "x"))).rejects.toMatchObject({ code: "conflict" });
  await expect(late.replaceHistory({ summary: "Only a" })).rejects.toMatchObject({ code: "conflict" });
  await late.refresh();
  await late.appendEntry(answer("y", "x"));
  expect(await branch()).toBe("a b c x y");
});

test.each([
  ["a turn", TURN],
  [
    "a setting and a rating",
    [entry("thinking_level_change", "b", "a", { thinkingLevel: "high" }), rating("c", "b")],
  ],
])("a parent that was read before the handle went behind %s does not hide that", async (_what, news) => {
  const { late, branch } = await twoHandles(news);
  await late.appendEntry(rating("x", "a"));
  await late.appendEntry(rating("y", "a"));
  await expect(late.appendEntry(said("z", "a"))).rejects.toMatchObject({ code: "conflict" });
  expect(await branch()).toBe("a b c x y");
});

test.each([
  ["setLeafId", (late) => late.setLeafId("a").then(() => late.appendEntry(said("x", "a")))],
  ["refresh", (late) => late.refresh().then(() => late.appendEntry(said("x", "a")))],
  ["expectedSeq", (late) => late.appendEntries([said("x", "a")], { expectedSeq: 3 })],
])("with %s, a handle branches on purpose", async (_how, branchOff) => {
  const { late, branch } = await twoHandles();
  await branchOff(late);
  expect(await branch()).toBe("a x");
});

test.each([undefined, "branch", "reject"])(
  "with onConflict %j, append() goes behind the newest leaf",
  async (onConflict) => {
    const { late, other, branch } = await twoHandles([calling("b", "a")], { onConflict });
    const [first, second] = await Promise.all(
      ["one", "two"].map((words) => late.append({ type: "message", message: user(words) })),
    );
    const third = await other.append({ type: "custom", id: "mine", timestamp: "2026-01-01T00:00:00Z" });
    expect([await branch(), await late.getLeafId()]).toEqual([`a b ${first} ${second} mine`, second]);
    expect([await late.getEntry(first), await late.getEntry(third)]).toEqual([
      {
        type: "message",
        id: first,
        parentId: "b",
        timestamp: expect.stringMatching(/^\d{4}-.*Z$/),
        message: user("one"),
      },
      { type: "custom", id: "mine", parentId: second, timestamp: "2026-01-01T00:00:00Z" },
    ]);
  },
);

test("append() with the same id and content stores one entry", async () => {
  const { late, other, branch } = await twoHandles();
  const fields = { type: "message", id: "x", message: user("Once") };
  const answers = [
    await late.append(fields),
    await other.append({ type: "custom", id: "y" }),
    await late.append(fields),
  ];
  await expect(late.append({ ...fields, message: user("Other") })).rejects.toMatchObject({
    code: "invalid_entry",
  });
  expect([answers, await branch()]).toEqual([["x", "y", "x"], "a b c x y"]);
});

test.each([
  ["`type`", { message: user("No type") }],
  ["`parentId`", { type: "custom", parentId: "a" }],
  ["`id`", { type: "custom", id: 5 }],
  ["not an object", "Hello"],
  ["not an object", undefined],
])("append() refuses a bad entry, and says %s", async (cause, fields) => {
  const { late } = await twoHandles();
  await expect(late.append(fields)).rejects.toMatchObject({
    code: "invalid_entry",
    message: expect.stringContaining(cause),
  });
  expect(await late.getEntryCount()).toBe(3);
});

test("appends from many handles at once form one chain", async () => {
  const { store, branch } = await twoHandles();
  const handles = await Promise.all([0, 1, 2, 3, 4, 5].map(() => store.session("s")));
  await Promise.all(
    handles.map(async (handle, writer) => {
      for (let index = 0; index < 5; index++) {
        if (writer % 2) await handle.append({ type: "message", message: user("Hello") });
        else await handle.appendEntry(said(`${writer}.${index}`, await handle.getLeafId()));
      }
    }),
  );
  expect((await branch()).split(" ")).toHaveLength(33);
});
