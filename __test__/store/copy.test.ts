// Copies between a SQLite file and the engine under test.

import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SessionStore } from "pi-session-sqlite/store";
import { expect, test } from "vitest";
import { actions, crashed } from "../support/agent-crash.js";
import { call, shop } from "../support/agents.js";
import { assistant, chain, entry, header, jsonl, said, usage } from "../support/entries.js";
import { readEverything } from "../support/everything.js";
import { run } from "../support/processes.js";
import { closing, openStore, scratch } from "../support/scratch.js";

const newFile = async (path = join(scratch(), "other.db")) => closing(await SessionStore.open(path));

async function spend(session, cost) {
  const message = assistant("paid", { usage: usage(10, cost) });
  await session.appendEntry(
    entry("message", await session.createEntryId(), await session.getLeafId(), { message }),
  );
}

/** Three users' forks of forks. One source is deleted with its spend kept, one without, and one is forgotten. */
async function withHistory(store) {
  for (const [id, cost] of [
    ["kept", 1],
    ["dropped", 10],
    ["forgotten", 100],
    ["alive", 1000],
  ]) {
    const source = await store.create({ cwd: "/a", id, metadata: { user: id } });
    await spend(source, cost);
    await spend(await store.fork(id, { id: `${id} fork`, metadata: { user: "forker" } }), 2 * cost);
    await store.fork(`${id} fork`, { id: `${id} fork of fork` });
    await spend(source, 4 * cost);
  }
  await store.delete("kept");
  await store.delete("dropped", { keepUsage: false });
  await store.prune({ metadata: { user: "forgotten" } });
  return store;
}

async function everything(store) {
  const filters = ["kept", "dropped", "forgotten", "alive", "forker"].map((user) => ({ user }));
  const reports = [undefined, ...filters].map((metadata) => store.usage({ by: "session", metadata }));
  const hits = (await store.search("paid")).map(({ sessionId, entryId }) => `${sessionId} ${entryId}`);
  return [await readEverything(store), await Promise.all(reports), hits.sort()];
}

test("forks still share and everybody's spend is the same, there and back, and a second copy adds nothing", async () => {
  const [first, there, back] = [await withHistory(await newFile()), await openStore(), await newFile()];
  const progress = [];
  expect((await first.copyTo(there, { onProgress: (step) => progress.push(step) })).copied).toHaveLength(9);
  expect(progress.at(-1)).toEqual({ done: 18, total: 18 });
  expect(await first.copyTo(there)).toMatchObject({ copied: [], unchanged: { length: 9 }, failed: [] });
  await there.copyTo(back);
  expect(await back.copyTo(first)).toMatchObject({ copied: [], failed: [] });
  const expected = await everything(first);
  expect(expected[1][1]).toMatchObject([{ key: "kept", costTotal: 5 }]);
  for (const store of [there, back]) {
    expect(await everything(store)).toEqual(expected);
    expect(await store.check()).toMatchObject({ ok: true, problems: [] });
  }
});

test.each([
  ["parts first, in any order", (copy) => copy({ ids: ["alive fork"] }).then(() => copy({ ids: ["alive"] }))],
  ["a source that is replaced", (copy, target) => copy().then(() => target.delete("alive"))],
  [
    "forks of deleted sessions that are replaced",
    (copy, target) => copy().then(() => target.prune({ olderThan: new Date(Date.now() + 60_000) })),
  ],
])("after %s, a whole copy counts and finds everything once", async (_, prepare) => {
  const [source, target] = [await withHistory(await newFile()), await openStore()];
  await prepare((options) => source.copyTo(target, options), target);
  expect(await source.copyTo(target)).toMatchObject({ failed: [] });
  expect(await target.usage()).toEqual(await source.usage());
  expect(await target.search("paid")).toHaveLength((await source.search("paid")).length);
});

test("a session that was deleted since the last copy is reported, and not counted again", async () => {
  const [source, target] = [await withHistory(await newFile()), await openStore()];
  await source.copyTo(target);
  await source.delete("alive", { keepUsage: true });
  expect((await source.copyTo(target)).failed).toEqual([
    { id: "alive", message: expect.stringContaining("deleted here") },
  ]);
  expect(await target.usage()).toEqual(await source.usage());
});

test("a store of the first release is copied whole, without being migrated", async () => {
  const path = join(scratch(), "old.db");
  copyFileSync(new URL("../fixtures/formats/version-1.db", import.meta.url), path);
  const [old, there] = [closing(await SessionStore.open(path, { readOnly: true })), await openStore()];
  expect(await old.copyTo(there)).toMatchObject({ failed: [] });
  expect(await readEverything(there)).toEqual(await readEverything(old));
});

test("a run that was open is recovered from its journal in the copy", async () => {
  const { store, session } = await crashed([call("pay", "a"), call("pay", "b")], ["finished", "started"]);
  await session.journal.startRun({ id: "live" });
  const other = await newFile();
  await store.copyTo(other);
  const recovery = await (await shop("Agent 1.10", await other.session("s"))).guard();
  expect([recovery.interruptedRuns, actions(recovery)]).toEqual([
    ["dead", "live"],
    ["replayed", "unknown"],
  ]);
});

test("a session that differs is left alone, and `ids` picks sessions", async () => {
  const [source, target] = [await withHistory(await newFile()), await openStore()];
  await (await target.create({ cwd: "/b", id: "alive" })).appendEntry(said("own", null));
  const report = await source.copyTo(target, { ids: ["alive", "alive fork"] });
  expect(report).toEqual({
    copied: ["alive fork"],
    unchanged: [],
    failed: [{ id: "alive", message: expect.stringContaining("differs") }],
  });
  expect(await (await target.session("alive")).getEntries()).toEqual([said("own", null)]);
  expect(await (await target.session("alive fork")).getEntries()).toEqual(
    await (await source.session("alive fork")).getEntries(),
  );
  await expect(source.copyTo(target, { ids: ["none"] })).rejects.toMatchObject({ code: "not_found" });
  await expect(target.copyTo(target)).rejects.toThrow("itself");
});

test("what was imported, or imported and deleted, is not imported again into the copy", async () => {
  const [source, target, folder] = [await newFile(), await openStore(), scratch()];
  for (const id of ["stays", "goes"])
    writeFileSync(
      join(folder, `${id}.jsonl`),
      jsonl(
        header(id),
        chain(2, () => id),
      ),
    );
  await source.importJsonl(folder);
  await source.delete("goes");
  await source.copyTo(target);
  expect(await target.importJsonl(folder)).toMatchObject({ imported: [], failed: [] });
  expect((await target.list()).map(({ id }) => id)).toEqual(["stays"]);
});

test.each([1, 6, 15])(
  "a copy that is killed at its report number %i is finished by the next",
  async (reports) => {
    const [source, target] = [await withHistory(await newFile()), await openStore()];
    const dying = `let left = ${reports};
    const onProgress = () => --left || process.kill(process.pid, "SIGKILL");
    await (await SessionStore.open(args[0])).copyTo(await engine.open(args[1]), { onProgress });`;
    await expect(run(dying, [source.path, target.path])).rejects.toThrow("SIGKILL");
    expect(await source.copyTo(target)).toMatchObject({ failed: [] });
    expect(await everything(target)).toEqual(await everything(source));
  },
);
