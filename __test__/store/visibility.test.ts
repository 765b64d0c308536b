// What pi keeps from the model is in no hit, snippet, title or ranking.

import { describe, expect, test } from "vitest";
import { assistant, chain, entry, ids, said, user } from "../support/entries.js";
import { newLocation, openStore } from "../support/scratch.js";

const message = (id, parentId, fields) => entry("message", id, parentId, { message: fields });
const ran = (id, parentId, output, excludeFromContext) =>
  message(id, parentId, { role: "bashExecution", command: "cat notes", output, excludeFromContext });
const edit = (id, parentId, targetId, content) =>
  entry("context_edit", id, parentId, { targetId, replacement: content === null ? null : { content } });

async function storeWith(sessions, location = newLocation()) {
  const store = await openStore(location);
  for (const [id, entries] of Object.entries(sessions))
    await (await store.create({ id, cwd: "/shop" })).appendEntries(entries);
  return store;
}

const titleOf = async (store, id) => (await store.list()).find((listed) => listed.id === id).firstMessage;

describe.each(["indexed", "read-only"])("%s", (state) => {
  async function searchable(sessions) {
    const location = newLocation();
    const store = await storeWith(sessions, location);
    return state === "indexed" ? store : openStore(location, { readOnly: true });
  }

  /** The entries that both searches give, which must be the same. */
  async function found(store, text, options) {
    const entriesOf = (hits) => hits.map(({ sessionId, entryId }) => `${sessionId} ${entryId}`).sort();
    const [hits, matches] = [await store.search(text, options), await store.searchSessions(text, options)];
    expect(entriesOf(matches.flatMap((match) => match.hits))).toEqual(entriesOf(hits));
    expect(matches.filter((match) => match.hits.length === 0)).toEqual([]);
    return entriesOf(hits);
  }

  test("the output of !! is found only when asked for", async () => {
    const store = await searchable({ s: [ran("a", null, "walrus", true), ran("b", "a", "walrus", false)] });
    expect(await found(store, "walrus")).toEqual(["s b"]);
    expect(await found(store, "walrus", { role: "bashExecution" })).toEqual(["s b"]);
    expect(await found(store, "walrus", { includeHidden: true })).toEqual(["s a", "s b"]);
  });

  test("an edit hides what it took back, and its last replacement is found as the message", async () => {
    const store = await searchable({
      s: [
        said("a", null, "first walrus"),
        message("b", "a", assistant("second walrus")),
        entry("custom_message", "c", "b", { content: "third walrus" }),
        edit("x", "c", "a", null),
        edit("y", "x", "b", "a heron, and the walrus still"),
        edit("z", "y", "b", "a heron"),
        edit("w", "z", "c", [{ type: "text", text: "an egret" }]),
      ],
    });
    expect(await found(store, "walrus")).toEqual([]);
    expect(await store.search("heron")).toMatchObject([
      { entryId: "b", role: "assistant", snippet: "a heron" },
    ]);
    expect(await found(store, "heron", { role: "assistant" })).toEqual(["s b"]);
    expect(await found(store, "heron", { role: "user" })).toEqual([]);
    expect(await found(store, "egret")).toEqual(["s c"]);
    expect(await found(store, "first", { includeHidden: true })).toEqual(["s a"]);
  });

  test("an edit holds on every branch, and in a retained tail", async () => {
    const store = await searchable({
      rewound: [said("a", null, "walrus"), edit("x", "a", "a", null), said("b", "a", "on")],
      compacted: [
        said("a", null, "walrus"),
        entry("compaction", "k", "a", { summary: "S", retainedTail: [user("walrus")] }),
        edit("x", "k", "a", "heron"),
      ],
    });
    expect([await found(store, "walrus"), await found(store, "heron")]).toEqual([[], ["compacted a"]]);
  });

  test("the system prompt is found only when `role` names it, and `role` takes a list", async () => {
    const store = await searchable({
      s: [
        message("p", null, { role: "system", content: "walrus" }),
        said("a", "p", "walrus"),
        message("b", "a", assistant("walrus")),
      ],
    });
    expect(await found(store, "walrus")).toEqual(["s a", "s b"]);
    expect(await found(store, "walrus", { includeHidden: true })).toEqual(["s a", "s b"]);
    expect(await found(store, "walrus", { role: "system" })).toEqual(["s p"]);
    expect(await found(store, "walrus", { role: ["system", "assistant"] })).toEqual(["s b", "s p"]);
    await expect(store.search("walrus", { role: [] })).rejects.toMatchObject({ code: "invalid_argument" });
  });

  test("hidden words lift no session, and crowd out no hit", async () => {
    const plain = [said("a", null, "kettle"), said("b", "a", "other words")];
    const many = Array.from({ length: 30 }, (_, at) => at);
    const store = await searchable({
      edited: [
        ...plain,
        ...many.map((at) => said(`m${at}`, "b", "kettle walrus")),
        ...many.map((at) => edit(`x${at}`, "b", `m${at}`, null)),
      ],
      excluded: [...plain, ...many.map((at) => ran(`m${at}`, "b", "kettle walrus", true))],
      best: [said("a", null, "kettle kettle"), said("b", "a", "kettle")],
    });
    const ranked = async (text) => (await store.searchSessions(text)).map(({ id, score }) => [id, score]);
    expect(await ranked("kettle walrus")).toEqual(await ranked("kettle absent"));
    expect((await ranked("kettle walrus"))[0][0]).toBe("best");
    expect(await store.search("kettle", { limit: 4 })).toHaveLength(4);
  });
});

test("an edit that comes after a search holds in the next one, and in a fork only for that fork", async () => {
  const store = await storeWith({ s: [said("a", null, "walrus")] });
  expect(await store.search("walrus")).toHaveLength(1);
  await (await store.fork("s", { id: "f" })).appendEntry(edit("x", "a", "a", null));
  expect(await store.search("walrus")).toMatchObject([{ sessionId: "s" }]);
  expect(await store.search("walrus", { sessionId: "f" })).toEqual([]);
  await store.delete("s");
  expect([await store.search("walrus"), await store.searchSessions("walrus")]).toEqual([[], []]);
});

test("an edit that names the copy in an exported tail hides the original too", async () => {
  const store = await storeWith({
    s: [
      said("a", null, "walrus"),
      entry("compaction", "k", "a", { summary: "S", retainedTail: [user("walrus")] }),
    ],
  });
  const [, copy] = await (await store.fork("s", { id: "cut", entryId: "k", position: "at" })).getContext();
  await store.delete("cut");
  await (await store.session("s")).appendEntry(edit("x", "k", copy.entryId, null));
  expect([copy.entryId === "a", await store.search("walrus"), await titleOf(store, "s")]).toEqual([
    false,
    [],
    undefined,
  ]);
});

test("the title follows the current branch and its edits, for every handle", async () => {
  const location = newLocation();
  const store = await storeWith({ s: [said("a", null, "one"), said("b", "a", "two")] }, location);
  const [session, reader] = [await store.session("s"), await openStore(location, { readOnly: true })];
  const steps = [
    [() => session.setLeafId(null), undefined],
    [() => session.appendEntry(said("c", null, "three")), "three"],
    [() => session.appendEntry(said("d", "c", "four")), "three"],
    [() => session.appendEntry(edit("x", "d", "c", "five")), "five"],
    [() => session.appendEntry(edit("y", "x", "c", null)), "four"],
    [() => session.setLeafId("b"), "one"],
  ];
  for (const [step, title] of steps) {
    await step();
    expect([await titleOf(reader, "s"), await titleOf(store, "s"), await titleOf(reader, "s")]).toEqual([
      title,
      title,
      title,
    ]);
    expect(await store.check()).toMatchObject({ ok: true, problems: [] });
  }
  await session.setLeafId("y");
  await store.fork("s", { id: "f" });
  expect(await titleOf(store, "f")).toBe("four");
  expect(await store.searchSessions("four")).toMatchObject([{ firstMessage: "four" }]);
  expect((await store.prune({ olderThan: 0, dryRun: true }))[0].firstMessage).toBe("four");
});

test('a fork with only: "branch" has the whole path, and nothing of another branch', async () => {
  const store = await storeWith({
    s: [
      said("old", null, "walrus"),
      ...chain(3),
      entry("compaction", "k", "e2", { summary: "S", retainedTail: [] }),
      said("aside", "k", "walrus"),
      said("last", "k"),
    ],
  });
  await store.update("s", { name: "Shared" });
  const fork = await store.fork("s", { id: "f", only: "branch" });
  expect(ids(await fork.getEntries())).toEqual(["e0", "e1", "e2", "k", "last"]);
  expect([await titleOf(store, "f"), await fork.getSessionName(), await fork.getLeafId()]).toEqual([
    "text 0",
    "Shared",
    "last",
  ]);
  const earlier = await store.fork("s", { only: "branch", entryId: "last" });
  expect(ids(await earlier.getEntries())).toEqual(["e0", "e1", "e2", "k"]);
  await store.create({ id: "empty", cwd: "/" });
  expect(await (await store.fork("empty", { only: "branch" })).getEntries()).toEqual([]);
  await store.delete("s");
  expect(await store.search("walrus", { includeHidden: true })).toEqual([]);
});
