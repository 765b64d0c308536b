import { expect, test } from "vitest";
import { newSession } from "../support/agent-crash.js";
import { chain, entry, ids, said } from "../support/entries.js";

test("getChildren gives the branches in append order, without leaf entries", async () => {
  const { store, session } = await newSession();
  await session.appendEntries([said("early", "b"), said("a", null), said("b", "a"), said("c", "b")]);
  await session.setLeafId("a");
  await session.appendEntries([said("d", "a"), said("root", null)]);
  for (const reader of [session, await store.fork("s")]) {
    const children = await Promise.all([null, "a", "b", "c"].map((id) => reader.getChildren(id)));
    expect(children.map(ids)).toEqual([["a", "root"], ["b", "d"], ["early", "c"], []]);
  }
  await expect(session.getChildren("missing")).rejects.toMatchObject({ code: "not_found" });
});

test("getHistory pages to the root through compactions, along the leaf's branch", async () => {
  const { session } = await newSession();
  expect(await session.getHistory()).toEqual([]);
  await session.appendEntries([...chain(500), said("abandoned", "e499")]);
  await session.appendEntry(entry("compaction", "e500", "e499", { summary: "So far", retainedTail: [] }));
  await session.appendEntries(chain(20, undefined, 501));
  const pages = [await session.getHistory({ limit: 50 })];
  while (pages[0].length > 0) pages.unshift(await session.getHistory({ before: pages[0][0].id, limit: 50 }));
  expect(pages.map((page) => page.length)).toEqual([0, 21, ...Array(10).fill(50)]);
  expect(pages.flat()).toEqual(await session.getPathToRoot("e520"));
  expect(await session.getHistory()).toEqual(pages.flat());
  expect([
    await session.getHistory({ limit: 0 }),
    await session.getHistory({ before: "e9", limit: 0 }),
  ]).toEqual([[], []]);
  await expect(session.getHistory({ before: "missing" })).rejects.toMatchObject({ code: "not_found" });
  await expect(session.getHistory({ limit: -1 })).rejects.toThrow("`limit` must be");
});

test.each([
  ["a retained tail", { retainedTail: [] }, ["summary", "after"]],
  ["a first kept entry", { firstKeptEntryId: "e2" }, ["e2", "summary", "after"]],
])(
  "in a fork that was cut at a compaction with %s, the history and the path end there",
  async (_, kept, path) => {
    const { store, session } = await newSession();
    const compaction = entry("compaction", "summary", "e2", { summary: "So far", ...kept });
    await session.appendEntries([...chain(3), compaction, said("after", "summary")]);
    const fork = await store.fork("s", { entryId: "after", position: "at" });
    expect(ids(await fork.getHistory({ limit: 10 }))).toEqual(path);
    expect(await fork.getHistory({ before: path[0] })).toEqual([]);
    expect(ids(await fork.getPathToRoot("after"))).toEqual(path);
  },
);

test("the path to the root fails if a parent is missing that the context needs", async () => {
  const { session } = await newSession();
  const compaction = entry("compaction", "summary", "a", { summary: "So far", firstKeptEntryId: "lost" });
  await session.appendEntries([said("a", "lost"), compaction]);
  for (const id of ["a", "summary"])
    await expect(session.getPathToRoot(id)).rejects.toMatchObject({ code: "invalid_session" });
});
