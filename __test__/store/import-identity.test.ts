// One conversation is one session and is paid for once, whatever pi and other tools do to its files.

import { appendFileSync, copyFileSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import {
  assistant,
  corpus,
  entry,
  header,
  ids,
  jsonl,
  said,
  textOf,
  usage,
  user,
} from "../support/entries.js";
import {
  contextOf,
  exchange,
  recordsOf,
  SessionManager,
  spent,
  spentBySession,
  talk,
  textsOf,
  writeVersion1,
} from "../support/pi-files.js";
import { run } from "../support/processes.js";
import { openStore, scratch } from "../support/scratch.js";

/** A session that pi has written, of two exchanges that cost 1 and 2. */
function started(folder = scratch()) {
  const manager = talk(talk(SessionManager.create("/shop", folder), "one", 1), "two", 2);
  return { folder, manager, id: manager.getSessionId(), file: manager.getSessionFile() };
}

async function imported(...files) {
  const store = await openStore();
  for (const file of files) expect((await store.importJsonl(file)).failed).toEqual([]);
  return store;
}

function rewrite(file, change, to = file) {
  writeFileSync(to, jsonl(change(recordsOf(file))));
  return to;
}

const orders = (items) =>
  items.length < 2
    ? [items]
    : items.flatMap((first, at) => orders(items.toSpliced(at, 1)).map((rest) => [first, ...rest]));

/** Makes sure that the next entry is from a later millisecond. */
const tick = () => new Promise((resolve) => setTimeout(resolve, 3));

describe("a version 1 file that pi rewrites", () => {
  test("stays one session, which gets the new entries", async () => {
    const file = writeVersion1(join(scratch(), "s.jsonl"), "s", [
      ...exchange("one", 1),
      ...exchange("two", 2),
    ]);
    const store = await imported(file);
    const manager = SessionManager.open(file);
    expect(await store.importJsonl(file)).toEqual({
      imported: [],
      unchanged: [{ id: "s", file }],
      failed: [],
    });

    const [, , kept] = ids(manager.getEntries());
    manager.appendLabelChange(kept, "here");
    talk(manager, "three", 4).appendCompaction("S", kept, 9, undefined, false, usage(1, 8));
    expect((await store.importJsonl(file)).imported).toEqual([{ id: "s", file, entries: 4, warnings: [] }]);
    talk(manager, "four", 16);
    await store.importJsonl(file);
    expect(await contextOf(store, "s")).toEqual(manager.buildSessionContext().messages.map(textOf));
    const session = await store.session("s");
    expect(await session.getLabel((await session.getEntries())[2].id)).toBe("here");
    expect([await spentBySession(store), await session.getEntryCount()]).toEqual([{ s: 31 }, 10]);
  });

  test("stays one session when pi has dropped a line that the import had recovered", async () => {
    const file = writeVersion1(
      join(scratch(), "s.jsonl"),
      "s",
      [1, 2, 4].flatMap((cost) => exchange(`n${cost}`, cost)),
    );
    writeFileSync(file, readFileSync(file, "utf8").replace(/(n2\?.*)\n/, "$1"));
    const store = await imported(file);
    talk(SessionManager.open(file), "more", 8);
    await store.importJsonl(file);
    expect([await spentBySession(store), (await textsOf(store, "s")).length]).toEqual([{ s: 15 }, 8]);
  });

  test.skipIf(corpus.length === 0)(
    "changes nothing for recorded sessions (needs ../shared/corpus)",
    async () => {
      const folder = scratch();
      const files = corpus.map((file) => join(folder, basename(file)));
      for (const [at, file] of files.entries()) writeFileSync(file, readFileSync(corpus[at]));
      const store = await imported(folder);
      const before = [await store.list(), await store.usage()];
      for (const file of files) SessionManager.open(file);
      expect((await store.importJsonl(folder)).unchanged).toHaveLength(2);
      expect([await store.list(), await store.usage()]).toEqual(before);
      expect(await spent(store)).toBeCloseTo(72.93, 2);
    },
  );
});

test.each([1, 2, 4])("a copy of the first %i lines changes nothing, elsewhere or in place", async (lines) => {
  const { file, id } = started();
  const store = await imported(file);
  const before = [await store.list(), await store.usage()];
  for (const copy of [`${file}.checkpoint`, file]) {
    rewrite(file, (records) => records.slice(0, lines), copy);
    expect(await store.importJsonl(copy)).toEqual({
      imported: [],
      unchanged: [{ id, file: copy }],
      failed: [],
    });
  }
  expect([await store.list(), await store.usage()]).toEqual(before);
});

test("two machines that went on from one file give two branches, and the later one is current", async () => {
  const { file, id } = started();
  const [base, other] = [`${file}.base`, join(scratch(), basename(file))];
  for (const copy of [base, other]) copyFileSync(file, copy);
  talk(SessionManager.open(file), "here", 4);
  await tick();
  talk(SessionManager.open(other), "there", 8);
  for (const files of orders([base, file, other])) {
    const store = await imported(...files);
    expect(await spentBySession(store)).toEqual({ [id]: 15 });
    expect(await contextOf(store, id)).toEqual(["one?", "one!", "two?", "two!", "there?", "there!"]);
    expect(await textsOf(store, id)).toHaveLength(8);
  }
  const store = await imported(file, other);
  await tick();
  talk(SessionManager.open(file), "back", 16);
  await store.importJsonl(file);
  expect((await contextOf(store, id)).slice(4)).toEqual(["here?", "here!", "back?", "back!"]);
});

describe("an export for pi, of a session with a moved leaf and a retained tail,", () => {
  async function exported() {
    const [store, file] = [await openStore(), join(scratch(), "s.jsonl")];
    const [one, two, three] = [exchange("one", 1), exchange("two", 2), exchange("three", 4)];
    const message = (id, parentId, message) => entry("message", id, parentId, { message });
    await (await store.create({ cwd: "/shop", id: "s" })).appendEntries([
      message("a", null, one[0]),
      message("b", "a", one[1]),
      message("c", "b", two[0]),
      message("d", "c", two[1]),
      entry("compaction", "k", "d", { summary: "S", tokensBefore: 1, retainedTail: [...one, ...two] }),
      message("e", "k", three[0]),
      message("f", "e", three[1]),
      entry("leaf", "l", "f", { targetId: "k" }),
    ]);
    await store.exportJsonl("s", file, { dialect: "cli" });
    return { store, file, manager: SessionManager.open(file) };
  }
  const expectSameContext = async (store, manager) =>
    expect(await contextOf(store, "s")).toEqual(manager.buildSessionContext().messages.map(textOf));

  test("comes back as the same session, and neither pi nor a store counts the tail again", async () => {
    const { store, file, manager } = await exported();
    talk(manager, "four", 8);
    expect(
      manager.getEntries().reduce((sum, { message }) => sum + (message?.usage?.cost.total ?? 0), 0),
    ).toBe(15);
    expect((await store.importJsonl(file)).imported).toEqual([{ id: "s", file, entries: 2, warnings: [] }]);
    talk(manager, "five", 16);
    await store.importJsonl(file);
    await expectSameContext(store, manager);
    expect(await (await store.session("s")).getEntryCount()).toBe(12);
    for (const each of [store, await imported(file)])
      expect(await each.usage({ by: "session" })).toMatchObject([
        { key: "s", costTotal: 31, messageCount: 10 },
      ]);
  });

  test.each([
    [
      "compacts again from within the tail",
      (manager, copy) => talk(manager, "four", 0).appendCompaction("T", copy, 1),
    ],
    ["goes back into the tail", (manager, copy) => manager.branch(copy)],
  ])("keeps pi's context when pi %s", async (_, change) => {
    const { store, file, manager } = await exported();
    change(manager, manager.getEntries().findLast(({ message }) => message && textOf(message) === "one!").id);
    talk(manager, "five", 8);
    await store.importJsonl(file);
    await expectSameContext(store, manager);
    expect(await spentBySession(store)).toEqual({ s: 15 });
  });

  test("is not paid for again in a fork that pi makes of it", async () => {
    const { store, file } = await exported();
    const fork = talk(SessionManager.forkFrom(file, "/shop", scratch()), "four", 8);
    await store.importJsonl(fork.getSessionFile());
    expect(await spentBySession(store)).toEqual({ s: 7, [fork.getSessionId()]: 8 });
  });
});

describe("a fork of a fork whose middle file is gone", () => {
  async function family(file) {
    const manager = SessionManager.open(file);
    // pi leaves labels out of a fork's path, so the next entry has another parent there.
    manager.appendLabelChange(manager.getLeafId(), "here");
    talk(manager, "three", 4);
    await tick();
    const middle = manager.createBranchedSession(manager.getLeafId());
    talk(manager, "middle", 8);
    await tick();
    const last = manager.createBranchedSession(manager.getLeafId());
    talk(manager, "last", 16);
    rmSync(middle);
    return { last, lastId: manager.getSessionId() };
  }

  test("pays only for what its source has not, in either order", async () => {
    const { file, id } = started();
    const { last, lastId } = await family(file);
    for (const files of orders([file, last])) {
      const store = await imported(...files);
      expect(await store.usage({ by: "session" })).toMatchObject([
        { key: id, costTotal: 7, messageCount: 6 },
        { key: lastId, costTotal: 24, messageCount: 4 },
      ]);
      expect(await store.search("one")).toMatchObject([{ sessionId: id }, { sessionId: id }]);
      await store.delete(id, { keepUsage: false });
      expect(await spentBySession(store)).toEqual({ [lastId]: 31 });
    }
  });

  test("does so too when its source is stored under other ids, or only its spend is left", async () => {
    const file = writeVersion1(join(scratch(), "s.jsonl"), "s", [
      ...exchange("one", 1),
      ...exchange("two", 2),
    ]);
    const store = await imported(file);
    const { last, lastId } = await family(file);
    for (const each of [last, file]) await store.importJsonl(each);
    expect(await spentBySession(store)).toEqual({ s: 7, [lastId]: 24 });
    expect(await spent(store, { since: "2025-01-01T00:00:03Z" })).toBe(30);
    await store.delete("s", { keepUsage: true });
    expect(await spentBySession(store)).toEqual({ s: 7, [lastId]: 24 });
    await store.importJsonl(file, { restoreDeleted: true });
    expect([await spentBySession(store), (await store.list()).length]).toEqual([{ s: 7, [lastId]: 24 }, 2]);
  });
});

describe("a tool that rewrites a file in place", () => {
  test.each([
    [
      "a title above the header",
      (records, title) => [{ type: "title", v: 1, title }, ...records.filter(({ id }) => id)],
    ],
    ["a title in the header", ([first, ...rest], title) => [{ ...first, title }, ...rest]],
  ])("renames the session with %s, and an older copy does not undo that", async (_, retitle) => {
    const { file, id } = started();
    const store = await imported(rewrite(file, (records) => retitle(records, "First")));
    copyFileSync(file, `${file}.old`);
    await store.importJsonl(rewrite(file, (records) => retitle(records, "Second title")));
    await store.importJsonl(`${file}.old`);
    expect(await store.list()).toMatchObject([{ id, name: "Second title", entryCount: 4 }]);
    await store.update(id, { name: "Mine" });
    appendFileSync(file, jsonl(said("x", null)));
    await store.importJsonl(file);
    expect(await store.list()).toMatchObject([{ name: "Mine" }]);
    await store.importJsonl(rewrite(file, (records) => retitle(records, "Third")));
    expect(await store.list()).toMatchObject([{ name: "Third" }]);
  });

  test("changes the directory and metadata, and leaves the store's own keys and the id", async () => {
    const { file, id } = started();
    const withHeader = (fields) => rewrite(file, ([first, ...rest]) => [{ ...first, ...fields }, ...rest]);
    const store = await imported(withHeader({ metadata: { a: 1, b: 1, c: 1 } }));
    await store.update(id, { metadata: { c: 2, d: 2 } });
    await store.importJsonl(withHeader({ id: "other", cwd: "/moved", metadata: { a: 3, c: 1 } }));
    const [summary, ...others] = await store.list({ cwd: "/moved", metadata: { a: 3 } });
    expect([summary.id, summary.metadata, others]).toEqual([id, { a: 3, c: 2, d: 2 }, []]);
    expect(await spentBySession(store)).toEqual({ [id]: 3 });
  });

  test("renames it by editing the name's entry", async () => {
    const { file, id, manager } = started();
    manager.appendSessionInfo("First");
    talk(manager, "three", 4);
    const store = await imported(file);
    writeFileSync(file, readFileSync(file, "utf8").replace("First", "Second"));
    await store.importJsonl(file);
    expect(await store.list()).toMatchObject([{ id, name: "Second" }]);
    expect([await spent(store), (await contextOf(store, id)).length]).toEqual([7, 6]);
  });

  test("adds no spend by masking a response, and the masked line is kept", async () => {
    const { file, id } = started();
    const store = await imported(file);
    writeFileSync(file, readFileSync(file, "utf8").replace("one!", "***"));
    expect((await store.importJsonl(file)).imported).toMatchObject([
      { id, entries: 0, warnings: [{ line: 3 }] },
    ]);
    expect(await spentBySession(store)).toEqual({ [id]: 3 });
    expect(Buffer.from((await store.getUnreadable(id))[0].bytes).toString()).toContain("***");
  });
});

describe("a secret that is masked", () => {
  function masked(text) {
    const [file, ids] = [join(scratch(), "s.jsonl"), ["9e7582a1", "4c1d07be", "f30a9d52", "71b8e6c4"]];
    const messages = [...exchange("one", 1), ...exchange("two", 2)];
    const content = jsonl(
      header("s"),
      messages.map((message, at) => entry("message", ids[at], ids[at - 1] ?? null, { message })),
    );
    writeFileSync(`${file}.bak`, content);
    writeFileSync(file, content.replace(text, "***"));
    return [`${file}.bak`, file];
  }

  test.each(["one?", "two!"])(
    "in %s makes no twin, adds no spend, and brings no deleted session back",
    async (text) => {
      for (const [first, second] of orders(masked(text))) {
        expect(await spentBySession(await imported(first, second))).toEqual({ s: 3 });
        const store = await imported(first);
        await store.delete("s");
        expect((await store.importJsonl(second)).imported).toEqual([]);
      }
    },
  );
});

test("masking the prompt of a session of one turn in place makes no twin", async () => {
  const file = join(scratch(), "s.jsonl");
  const [prompt, response] = exchange("secret", 1);
  writeFileSync(
    file,
    jsonl(
      header("s"),
      entry("message", "9e7582a1", null, { message: prompt }),
      entry("message", "4c1d07be", "9e7582a1", { message: response }),
    ),
  );
  const store = await imported(file);
  writeFileSync(file, readFileSync(file, "utf8").replace("secret?", "***"));
  await store.importJsonl(file);
  expect(await spentBySession(store)).toEqual({ s: 1 });
});

test("what is done to a stale copy, short of going on with it, takes neither the leaf nor a later name", async () => {
  const { file, id, manager } = started();
  const stale = SessionManager.open(rewrite(file, (records) => records.slice(0, 3), `${file}.stale`));
  stale.appendSessionInfo("Earlier");
  await tick();
  manager.appendSessionInfo("Later");
  await tick();
  stale.appendThinkingLevelChange("high");
  for (const files of orders([file, stale.getSessionFile()])) {
    const store = await imported(...files);
    expect([(await store.list())[0].name, (await contextOf(store, id)).length]).toEqual(["Later", 4]);
  }
});

describe("different conversations", () => {
  const file = (id, ...messages) => {
    const path = join(scratch(), "s.jsonl");
    writeFileSync(
      path,
      jsonl(
        header(id),
        messages.map((message, at) => entry("message", `e${at}`, at ? `e${at - 1}` : null, { message })),
      ),
    );
    return path;
  };
  const ok = assistant("ok", { usage: usage(1, 1) });
  const system = { role: "system", content: "Be brief", timestamp: 1 };

  test("stay apart and both pay, even with one id, the same times and the same answers", async () => {
    const store = await imported(...["a", "b", "c"].map((text) => file("s", system, user(text), ok)));
    expect(await spentBySession(store)).toEqual({ s: 1, "s-2": 1, "s-3": 1 });
  });

  test("are each found again among many with their id", async () => {
    const conversations = Array.from({ length: 20 }, (_, at) => [user(`n${at}`), ok]);
    const store = await imported(...conversations.map((messages) => file("s", ...messages)));
    for (const messages of conversations) await store.importJsonl(file("s", ...messages, user("more"), ok));
    expect(Object.values(await spentBySession(store))).toEqual(Array(20).fill(2));
  });

  test("is not what a copy under another id is", async () => {
    const store = await imported(file("s", user("a"), ok), file("t", user("a"), ok));
    expect([await spent(store), (await store.list()).length]).toEqual([1, 2]);
  });
});

test("a deleted session stays deleted until a file of it gains entries", async () => {
  const folder = scratch();
  const file = writeVersion1(join(folder, "s.jsonl"), "s", [...exchange("one", 1), ...exchange("two", 2)]);
  const store = await imported(folder);
  await store.delete("s");
  SessionManager.open(file);
  rewrite(file, (records) => records.slice(0, 3), join(folder, "shorter.jsonl"));
  rewrite(file, (records) => records.slice(0, 1), join(folder, "empty.jsonl"));
  rewrite(file, ([first, ...rest]) => [{ ...first, title: "New" }, ...rest]);
  writeFileSync(`${file}.gz`, gzipSync(readFileSync(file)));
  renameSync(file, `${file}.reset.2026-03-01`);
  expect(await store.importJsonl(folder)).toMatchObject({
    imported: [],
    unchanged: { length: 4 },
    failed: [],
  });

  talk(SessionManager.open(join(folder, "shorter.jsonl")), "new", 4);
  await store.importJsonl(folder);
  expect(await contextOf(store, "s")).toEqual(["one?", "one!", "new?", "new!"]);
});

test("what each copy could not give is kept, and once", async () => {
  const { file, id } = started();
  const copies = ["a", "a", "b"].map((torn, at) => {
    writeFileSync(`${file}.${at}`, `${readFileSync(file)}{"${torn}`);
    return `${file}.${at}`;
  });
  const store = await imported(...copies);
  appendFileSync(copies[0], "\n");
  await store.importJsonl(copies[0]);
  expect((await store.getUnreadable(id)).map(({ bytes }) => Buffer.from(bytes).toString())).toEqual([
    '{"a',
    '{"b',
  ]);
});

test("processes that import differently rewritten copies at once store each entry once", async () => {
  const messages = Array.from({ length: 200 }, (_, at) => exchange(`n${at}`, 1)).flat();
  const store = await imported(writeVersion1(join(scratch(), "s.jsonl"), "s", messages.slice(0, 2)));
  const copies = [1, 2, 3].map(() => writeVersion1(join(scratch(), "s.jsonl"), "s", messages));
  for (const copy of copies) SessionManager.open(copy);
  await Promise.all(
    copies.map((copy) => run("await (await engine.open(args[0])).importJsonl(args[1])", [store.path, copy])),
  );
  expect([await spentBySession(store), await contextOf(store, "s")]).toEqual([
    { s: 200 },
    messages.map(textOf),
  ]);
});
