// A file whose first kept entry has lost its parent looks like a fork, until a branch goes round the compaction.

import { appendFileSync, cpSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SessionStore } from "pi-session-sqlite/store";
import { expect, test } from "vitest";
import { assistant, entry, header, inputs, jsonl, said, usage } from "../support/entries.js";
import { contextOf, SessionManager, spent } from "../support/pi-files.js";
import { closing, openStore, scratch } from "../support/scratch.js";

const paid = (id, parentId, cost) =>
  entry("message", id, parentId, { message: assistant(id, { usage: usage(1, cost) }) });
const compaction = (id, parentId, firstKeptEntryId) =>
  entry("compaction", id, parentId, { summary: id, firstKeptEntryId });

const ABOVE = [entry("thinking_level_change", "t", null, { thinkingLevel: "high" }), paid("a", "t", 1)];
const CUT = [said("b", "lost"), paid("c", "b", 2), compaction("k", "c", "b")];
const BRANCH = [paid("d", "c", 4)];

function fileOf(...entries) {
  const file = join(scratch(), "s.jsonl");
  writeFileSync(file, jsonl(header("s"), ...entries));
  return file;
}

async function storeOf(file) {
  const store = await openStore();
  await store.importJsonl(file);
  return store;
}

/** What a resume finds at the leaf, and then at each of the `others`. */
async function resumed(store, others = []) {
  const session = await store.session("s");
  const found = [
    await session.getLeafId(),
    await spent(store),
    await session.getSettings(),
    await session.getContext(),
  ];
  for (const id of others) {
    await session.setLeafId(id);
    found.push(await session.getContext());
  }
  expect(await store.check()).toMatchObject({ ok: true });
  return found;
}

const entriesOf = async (store) => (await store.session("s")).getEntries();

test.each([
  ["a branch", [ABOVE, CUT], BRANCH, ["k"]],
  ["a branch, with nothing above the lost line", [CUT], BRANCH, ["k"]],
  ["only a move of the leaf", [ABOVE, CUT], [entry("leaf", "l", "k", { targetId: "c" })], ["k"]],
  ["a branch that is left again", [ABOVE, CUT], [...BRANCH, said("e", "k")], ["d"]],
  ["a compaction that keeps from the lost line", [ABOVE, CUT], [compaction("k2", "c", "lost")], ["k"]],
  [
    "a branch above which a second line is lost",
    [ABOVE, CUT, said("f", "gone"), compaction("k2", "f", "f")],
    [...BRANCH, said("g", "f")],
    ["d", "k2"],
  ],
  [
    "branches at two children of the lost line",
    [ABOVE, CUT, said("f", "lost"), compaction("k2", "f", "f")],
    [...BRANCH, said("g", "f")],
    ["d", "k2"],
  ],
])("a file that gains %s resumes as if it were imported in one go", async (_, first, gained, others) => {
  const file = fileOf(...first);
  const store = await storeOf(file);
  const before = await entriesOf(store);
  appendFileSync(file, jsonl(gained));
  const { imported } = await store.importJsonl(file);
  expect(imported).toMatchObject([{ id: "s", entries: gained.length }]);
  expect(imported[0].warnings[0].message).toMatch(/parent lost is missing/);
  const after = await entriesOf(store);
  expect(after.slice(0, before.length)).toEqual(before);

  appendFileSync(file, "\n");
  expect([(await store.importJsonl(file)).imported, await entriesOf(store)]).toEqual([[], after]);
  expect(await resumed(store, others)).toEqual(await resumed(await storeOf(file), others));
});

test("a branch that comes in a copy of the file resumes, and so do the session's forks and exports", async () => {
  const store = await storeOf(fileOf(ABOVE, CUT));
  await store.importJsonl(fileOf(ABOVE, CUT, BRANCH));
  await store.fork("s", { id: "fork", entryId: "d", position: "at" });
  const contexts = [await contextOf(store, "s"), await contextOf(store, "fork")];
  for (const dialect of ["harness", "cli"]) {
    const { file } = await store.exportJsonl("s", join(scratch(), "out.jsonl"), { dialect });
    expect((await store.importJsonl(file)).imported).toEqual([]);
    contexts.push(await contextOf(await storeOf(file), "s"));
    if (dialect === "cli")
      contexts.push(
        SessionManager.open(file)
          .buildSessionContext()
          .messages.map(({ content }) => content[0].text),
      );
  }
  expect([contexts, await spent(store)]).toEqual([Array(5).fill(["a", "b", "c", "d"]), 7]);
  expect(await store.check()).toMatchObject({ ok: true });
});

test("the lost line is kept, and paid once, if it turns up after all", async () => {
  const store = await storeOf(fileOf(ABOVE, CUT));
  await store.importJsonl(fileOf(ABOVE, CUT, BRANCH));
  for (const entries of [1, 0]) {
    const { imported } = await store.importJsonl(fileOf(ABOVE, paid("lost", "a", 8), CUT, BRANCH));
    expect([imported[0]?.entries ?? 0, await spent(store)]).toEqual([entries, 15]);
  }
  expect((await contextOf(store, "s")).at(-1)).toBe("d");
});

test("a child that the file has before the orphan does not become its parent", async () => {
  const file = fileOf(said("early", "b"), compaction("k0", "early", "b"), CUT);
  const store = await storeOf(file);
  appendFileSync(file, jsonl(BRANCH));
  await store.importJsonl(file);
  expect(await contextOf(store, "s")).toEqual(["b", "c", "d"]);
});

test("a fork that only goes on below its compaction gains nothing else", async () => {
  const [gained, file] = [[said("d", "k"), said("e", "k")], fileOf(CUT)];
  const store = await storeOf(file);
  appendFileSync(file, jsonl(gained));
  await store.importJsonl(file);
  expect(await entriesOf(store)).toEqual([...CUT, ...gained]);
});

// Release 0.2 imported the fixture's file before and after it gained its last line. Never regenerate it.
test.each([
  ["is as it was", []],
  ["has grown", [paid("e", "d", 8)]],
])(
  "a session that was stored with such a branch resumes after an import of its file, which %s",
  async (_, gained) => {
    const folder = scratch();
    cpSync(join(inputs, "../formats/version-2-false-fork"), folder, { recursive: true });
    const file = join(folder, "s.jsonl");
    expect(readFileSync(file, "utf8")).toBe(jsonl(header("s"), ABOVE, CUT, BRANCH));
    appendFileSync(file, jsonl(gained));
    utimesSync(file, 1000, 1000);
    const store = await openStore();
    await closing(await SessionStore.open(join(folder, "sessions.db"))).copyTo(store);
    await expect(contextOf(store, "s")).rejects.toMatchObject({ code: "invalid_session" });

    expect((await store.importJsonl(file)).imported).toMatchObject([{ id: "s", entries: gained.length }]);
    expect(await resumed(store, ["k"])).toEqual(await resumed(await storeOf(file), ["k"]));
  },
);
