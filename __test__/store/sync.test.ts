// pi's files are the truth for what was synced from them. `sync` is the call that the extension and the command make.

import { appendFileSync, cpSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { assistant, corpus, entry, header, ids, inputs, jsonl, said, usage } from "../support/entries.js";
import { SessionManager, spent, spentBySession, talk, textsOf, writeVersion1 } from "../support/pi-files.js";
import { newLocation, openStore, scratch } from "../support/scratch.js";

const paid = (id, parentId, text, cost) =>
  entry("message", id, parentId, { message: assistant(text, { usage: usage(1, cost) }) });
const TALK = [
  said("a", null, "kettle walrus"),
  paid("b", "a", "a walrus", 1),
  said("c", "b", "more"),
  paid("d", "c", "walrus again", 2),
];

async function synced(entries = TALK) {
  const [location, folder] = [newLocation(), join(scratch(), "sessions")];
  const [store, file] = [await openStore(location), join(folder, "shop", "s.jsonl")];
  mkdirSync(join(folder, "shop"), { recursive: true });
  writeFileSync(file, jsonl(header("s"), entries));
  const sync = (machine) => store.sync({ folders: [folder], machine });
  /** What is shown, and what is removed, after a sync. */
  const state = async (machine) => {
    await sync(machine);
    expect(await store.check()).toMatchObject({ ok: true, problems: [] });
    return [ids(await store.list()).sort(), ids(await store.list({ removed: true })).sort()];
  };
  await sync();
  await store.search("kettle");
  return { location, store, folder, file, sync, state };
}

const sed = (file, from, to) => writeFileSync(file, readFileSync(file, "utf8").replaceAll(from, to));
const keepLines = (file, count) =>
  writeFileSync(file, `${readFileSync(file, "utf8").split("\n").slice(0, count).join("\n")}\n`);

async function expectHidden(store, word) {
  const options = { includeHidden: true };
  expect([await store.search(word, options), await store.searchSessions(word, options)]).toEqual([[], []]);
  expect(JSON.stringify(await store.list())).not.toContain(word);
}

test.each([
  ["deleted", ({ file }) => rmSync(file)],
  ["gone with its folder", ({ folder }) => rmSync(folder, { recursive: true })],
  ["emptied", ({ file }) => writeFileSync(file, "")],
])("a session whose file is %s is hidden, still counts, and comes back with the file", async (_, lose) => {
  const user = await synced();
  const { store, folder, state, sync } = user;
  const saved = scratch();
  cpSync(folder, saved, { recursive: true, preserveTimestamps: true });
  lose(user);
  expect([(await sync()).removed, (await sync()).removed, await state()]).toEqual([
    ["s"],
    undefined,
    [[], ["s"]],
  ]);
  await expectHidden(store, "walrus");
  for (const call of [store.session("s"), store.fork("s"), store.exportJsonl("s", join(saved, "out"))])
    await expect(call).rejects.toMatchObject({
      code: "not_found",
      message: expect.stringContaining("restore"),
    });
  expect(await spentBySession(store)).toEqual({ s: 3 });
  cpSync(saved, folder, { recursive: true, preserveTimestamps: true });
  expect([await state(), (await store.search("walrus")).length]).toEqual([[["s"], []], 3]);
});

test.each([
  ["masked everywhere", (file) => sed(file, "walrus", "xxxxxx"), 4],
  ["masked in its last response", (file) => sed(file, "walrus again", "x"), 4],
  ["masked in every message", (file) => sed(file, /"text":"[^"]*"/g, '"text":"x"'), 4],
  ["cut short", (file) => keepLines(file, 3), 2],
  ["cut to its header", (file) => keepLines(file, 1), 0],
  ["missing a line", (file) => sed(file, /^.*"more".*\n/gm, ""), 3],
])(
  "a file that is %s is shown as it is now, and its earlier version is removed",
  async (_, change, count) => {
    const { store, file, state } = await synced();
    const handle = await store.session("s");
    change(file);
    expect([await state(), await state()]).toEqual(Array(2).fill([["s"], ["s~earlier-1"]]));
    const texts = await textsOf(store, "s");
    expect([texts.length, texts.filter((text) => !readFileSync(file, "utf8").includes(`"${text}"`))]).toEqual(
      [count, []],
    );
    expect((await store.search("walrus")).length).toBe(
      texts.filter((text) => text.includes("walrus")).length,
    );
    expect(await store.usage({ by: "session" })).toMatchObject([{ key: "s", costTotal: 3, messageCount: 4 }]);
    await expect(handle.getEntries()).rejects.toMatchObject({ code: "not_found" });

    await store.restore("s~earlier-1");
    expect(await (await store.session("s~earlier-1")).getEntries()).toEqual(TALK);
    expect([await state(), await spent(store)]).toEqual([[["s", "s~earlier-1"], []], 3]);
  },
);

test("each response counts once through growth, several maskings, a prune and a fork", async () => {
  const { store, folder, state } = await synced([]);
  const manager = talk(talk(SessionManager.create("/shop", join(folder, "shop")), "walrus", 1), "heron", 2);
  const [file, id] = [manager.getSessionFile(), manager.getSessionId()];
  const fork = talk(SessionManager.forkFrom(file, "/shop", join(folder, "shop")), "egret", 4);
  await state();
  sed(file, "walrus", "x");
  await state();
  expect([await spent(store), (await store.search("walrus")).map(({ sessionId }) => sessionId)]).toEqual([
    7,
    Array(2).fill(fork.getSessionId()),
  ]);
  talk(SessionManager.open(file), "stork", 8);
  sed(file, "heron", "y");
  expect((await state())[1]).toEqual([`${id}~earlier-1`, `${id}~earlier-2`]);
  expect(await spent(store)).toBe(15);
  sed(fork.getSessionFile(), "walrus", "x");
  sed(fork.getSessionFile(), "heron", "y");
  await state();
  expect(await spent(store)).toBe(15);
  await expectHidden(store, "walrus");
  expect(await store.prune({ removed: true })).toHaveLength(3);
  expect([(await state())[1], await spent(store)]).toEqual([[], 15]);
});

test("what only changes a file's form removes nothing", async () => {
  const { store, folder, file, state } = await synced();
  const old = writeVersion1(join(folder, "old.jsonl"), "old", [said("a").message, assistant("b")]);
  appendFileSync(file, jsonl(said("e", "d")).slice(0, 20));
  await state();
  appendFileSync(file, jsonl(said("e", "d")).slice(20));
  talk(SessionManager.open(old), "on", 1);
  await state();
  writeFileSync(file, `\uFEFF${readFileSync(file, "utf8").replaceAll("\n", "\r\n").replaceAll('":', '": ')}`);
  await state();
  renameSync(join(folder, "shop"), join(folder, "store"));
  expect([await state(), (await textsOf(store, "s")).length]).toEqual([[["old", "s"], []], 5]);
});

test("every sample that was imported before is found whole by the first sync", async () => {
  const [store, folder] = [await openStore(), scratch()];
  cpSync(inputs, folder, { recursive: true });
  for (const [at, file] of corpus.entries()) cpSync(file, join(folder, `corpus-${at}.jsonl`));
  await store.importJsonl(folder);
  const before = await store.list();
  expect([(await store.sync({ folders: [folder] })).removed, await store.list()]).toEqual([
    undefined,
    before,
  ]);
  rmSync(folder, { recursive: true });
  expect((await store.sync({ folders: [folder] })).removed.sort()).toEqual(ids(before).sort());
});

test("a masking is noticed also if the file has moved, was away, or was imported by hand in between", async () => {
  for (const between of [
    ({ folder }) => renameSync(join(folder, "shop"), join(folder, "store")),
    ({ store, file }) => store.importJsonl(file),
    async ({ folder, sync }) => {
      renameSync(folder, `${folder}-away`);
      await sync();
      renameSync(join(`${folder}-away`, "shop"), join(`${folder}-away`, "store"));
      renameSync(`${folder}-away`, folder);
    },
  ]) {
    const user = await synced([said("1f3a9c2e", null, "kettle"), said("5b1e07d2", "1f3a9c2e", "walrus")]);
    sed(user.file, "walrus", "x");
    await between(user);
    expect(await user.state()).toEqual([["s"], ["s~earlier-1"]]);
    expect(await textsOf(user.store, "s")).toEqual(["kettle", "x"]);
  }
});

test.each([".bak", "~", "-e", ".orig"])(
  "a backup in pi's folder, s.jsonl%s, shows nothing",
  async (ending) => {
    for (const wasImported of [false, true]) {
      const { store, folder, file, state } = await synced(TALK.slice(0, 2));
      cpSync(file, `${file}${ending}`);
      sed(file, "walrus", "x");
      if (wasImported) await store.importJsonl(folder);
      const [[id, ...others]] = await state();
      expect([others, await textsOf(store, id)]).toEqual([[], ["kettle x", "a x"]]);
      await expectHidden(store, "walrus");
      rmSync(file);
      expect((await state())[0]).toEqual([]);
    }
  },
);

test("a masking that a plain import took for another conversation removes the first", async () => {
  const { store, folder, file, state } = await synced(TALK.slice(0, 2));
  sed(file, "walrus", "x");
  await store.importJsonl(folder);
  expect(await state()).toEqual([["s-2"], ["s"]]);
  await expectHidden(store, "walrus");
});

test("a file that is compressed in place is still pi's", async () => {
  const { file, state } = await synced();
  writeFileSync(`${file}.gz`, gzipSync(readFileSync(file)));
  rmSync(file);
  expect(await state()).toEqual([["s"], []]);
});

test("a session that was pruned while its folder was away comes back with it", async () => {
  const { store, folder, state } = await synced();
  renameSync(folder, `${folder}-away`);
  await state();
  expect([ids(await store.prune({ removed: true })), await spent(store)]).toEqual([["s"], 3]);
  renameSync(`${folder}-away`, folder);
  expect([await state(), await spent(store)]).toEqual([[["s"], []], 3]);
});

test("a session with two files has what they hold together", async () => {
  const { store, folder, file, state } = await synced();
  const copy = join(folder, "copy.jsonl");
  writeFileSync(copy, jsonl(header("s"), TALK, said("e", "d", "heron")));
  await state();
  rmSync(file);
  expect(await state()).toEqual([["s"], []]);
  writeFileSync(file, jsonl(header("s"), TALK));
  rmSync(copy);
  expect([await state(), await spent(store)]).toEqual([[["s"], ["s~earlier-1"]], 3]);
  await expectHidden(store, "heron");
});

test("what was imported by hand from elsewhere, or written through the store, stays", async () => {
  const { store, folder, file, state } = await synced();
  const elsewhere = scratch();
  cpSync(file, join(elsewhere, "s.jsonl"));
  writeFileSync(join(elsewhere, "hand.jsonl"), jsonl(header("hand"), said("a", null)));
  await store.importJsonl(elsewhere);
  await store.sync({ folders: [folder], file: join(elsewhere, "hand.jsonl") });
  await (await store.create({ id: "own", cwd: "/shop" })).appendEntry(said("a", null, "heron"));
  await store.exportJsonl("own", join(folder, "own.jsonl"), { dialect: "cli" });
  writeFileSync(join(folder, "grown.jsonl"), jsonl(header("grown"), said("a", null, "egret")));
  await state();
  await (await store.session("grown")).append({ type: "message", message: assistant("only here") });
  for (const gone of [folder, elsewhere]) rmSync(gone, { recursive: true });
  expect(await state()).toEqual([["grown", "hand", "own", "s"], []]);
});

test("a file in a folder that only an earlier sync was told of is still followed", async () => {
  const { store, file } = await synced();
  const usual = [scratch()];
  sed(file, "walrus", "x");
  expect((await store.sync({ folders: usual })).removed).toEqual(["s~earlier-1"]);
  await expectHidden(store, "walrus");
  rmSync(file);
  expect((await store.sync({ folders: usual })).removed).toEqual(["s"]);
});

test("a restored session stays, until a file has it again and loses it", async () => {
  const { store, folder, file, state } = await synced();
  writeFileSync(file, "");
  await state();
  await store.restore("s");
  expect(await state()).toEqual([["s"], []]);
  const exported = (await store.exportJsonl("s", join(folder, "again.jsonl"), { dialect: "cli" })).file;
  await state();
  rmSync(exported);
  expect(await state()).toEqual([[], ["s"]]);
  await expect(store.restore("none")).rejects.toMatchObject({ code: "not_found" });
});

test("a deleted session stays deleted whatever pi adds to its file, and takes its earlier versions along", async () => {
  const { store, folder, file, state } = await synced();
  sed(file, "more", "less");
  await state();
  await store.delete("s");
  appendFileSync(file, jsonl(entry("session_info", "n", "d", { name: "Renamed" })));
  expect(await state()).toEqual([[], []]);
  appendFileSync(file, jsonl(said("e", "n", "on")));
  expect([await state(), await store.getFileStatus(file)]).toEqual([[[], []], { status: "deleted" }]);
  await store.sync({ folders: [folder] }, { restoreDeleted: true });
  sed(file, "walrus", "x");
  expect(await state()).toEqual([["s"], ["s~earlier-1"]]);
});

test("a copy keeps what is removed, and an age prunes it too", async () => {
  const { store, file, state } = await synced();
  sed(file, "walrus", "x");
  await state();
  const target = await openStore();
  expect((await store.copyTo(target)).failed).toEqual([]);
  rmSync(file);
  await target.sync({ folders: [scratch()] });
  expect([ids(await target.list()), ids(await target.list({ removed: true })), await spent(target)]).toEqual([
    ["s"],
    ["s~earlier-1"],
    3,
  ]);
  expect(await target.prune({ olderThan: 0 })).toHaveLength(2);
});

test("a machine removes only the sessions of its own files", async () => {
  const [store, folder] = [await openStore(), scratch()];
  writeFileSync(join(folder, "s.jsonl"), jsonl(header("s"), TALK));
  await store.sync({ folders: [folder], machine: "laptop" });
  rmSync(join(folder, "s.jsonl"));
  expect((await store.sync({ folders: [folder], machine: "desktop" })).removed).toBeUndefined();
  expect((await store.sync({ folders: [folder], machine: "laptop" })).removed).toEqual(["s"]);
});

test("processes that notice a masking together lose nothing, and show none of it", async () => {
  const { location, store, folder, file, state } = await synced();
  const others = await Promise.all([1, 2, 3].map(() => openStore(location)));
  for (const word of ["walrus", "kettle", "more"]) {
    sed(file, word, "x");
    await Promise.all(others.map((other) => other.sync({ folders: [folder] })));
    expect([(await state())[0], await spent(store)]).toEqual([["s"], 3]);
    await expectHidden(store, word);
  }
  await store.restore("s~earlier-1");
  expect(await (await store.session("s~earlier-1")).getEntries()).toEqual(TALK);
});
