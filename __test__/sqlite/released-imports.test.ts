// A store of format version 1 that has twins, beside the files that it imported. Never regenerate the fixture.
//
// - `old` was imported, rewritten by pi, continued, and imported again as `old-2`. A shorter copy became `old-3`.
// - `own` began in the store, and its export for pi, with a written-out tail, came back as `own-2`.
// - `heir` is a fork of a fork of `old` whose middle file is gone.
// - `both` grew on both sides under one entry id, and `gone` was deleted.

import { appendFileSync, cpSync, readdirSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { inputs, jsonl, said } from "../support/entries.js";
import {
  contextOf,
  exchange,
  recordsOf,
  SessionManager,
  spent,
  spentBySession,
  talk,
  writeVersion1,
} from "../support/pi-files.js";
import { openStore, scratch } from "../support/scratch.js";

const PAID = { old: 3, "old-2": 4, heir: 24, own: 32, "own-2": 64, both: 0 };

async function released(options) {
  const folder = scratch();
  cpSync(join(inputs, "../formats/version-1-imports"), folder, { recursive: true });
  for (const name of readdirSync(folder)) utimesSync(join(folder, name), 1000, 1000);
  return {
    folder,
    store: await openStore(join(folder, "sessions.db"), options),
    file: (name) => join(folder, `${name}.jsonl`),
  };
}

test.each([true, false])("its twins are counted once, with readOnly: %s", async (readOnly) => {
  const { store } = await released({ readOnly });
  expect([await spentBySession(store), (await store.list()).length]).toEqual([PAID, 7]);
});

test("a sync leaves its sessions alone while their files hold them, and then keeps them all as removed", async () => {
  const { store, folder } = await released();
  const entriesOf = async (ids) => Promise.all(ids.map(async (id) => (await store.session(id)).getEntries()));
  const all = (await store.list()).map(({ id }) => id);
  const before = await entriesOf(all);
  expect((await store.sync({ folders: [folder] })).removed).toBeUndefined();
  for (const name of readdirSync(folder)) if (name.endsWith(".jsonl")) rmSync(join(folder, name));
  const { removed } = await store.sync({ folders: [folder] });
  expect([removed.sort(), await spentBySession(store)]).toEqual([["heir", "old-2", "old-3", "own-2"], PAID]);
  for (const id of removed) await store.restore(id);
  expect(await entriesOf(all)).toEqual(before);
});

test("a twin can be deleted without changing the total", async () => {
  const { store } = await released();
  for (const id of ["old", "old-3", "own"]) {
    await store.delete(id);
    expect(await spent(store)).toBe(127);
  }
});

test("its files are known, and go on in the sessions that they were imported as", async () => {
  const { store, folder, file } = await released();
  expect(await store.importJsonl(folder)).toMatchObject({ imported: [], unchanged: { length: 6 } });
  talk(SessionManager.open(file("old")), "more", 128);
  appendFileSync(file("both"), jsonl(said("c", "b")));
  expect((await store.importJsonl(folder)).imported).toMatchObject([
    { id: "both", entries: 1 },
    { id: "old-2", entries: 2 },
  ]);
  expect(await spentBySession(store)).toEqual({ ...PAID, "old-2": 132 });
  expect(await contextOf(store, "both")).toEqual(["a", "in the store"]);
  expect((await (await store.session("both")).getPathToRoot("c"))[1].message.content[0].text).toBe(
    "in the file",
  );
});

test("its deleted session stays deleted through a copy and a rewrite, and hides no other with its id", async () => {
  const { store, folder, file } = await released();
  writeFileSync(file("shorter"), jsonl(recordsOf(file("gone")).slice(0, 3)));
  expect((await store.importJsonl(folder)).imported).toEqual([]);
  writeVersion1(file("stranger"), "gone", exchange("stranger", 0));
  expect((await store.importJsonl(folder)).imported).toHaveLength(1);

  const second = await released();
  const manager = SessionManager.open(second.file("gone"));
  expect((await second.store.importJsonl(second.folder)).imported).toEqual([]);
  talk(manager, "back", 0);
  expect((await second.store.importJsonl(second.folder)).imported).toMatchObject([
    { id: "gone", entries: 6 },
  ]);
});
