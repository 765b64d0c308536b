// A database written by each earlier format must open whole, for good. Never regenerate a fixture.

import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { newUser } from "../support/command.js";
import { header, ids, jsonl, said } from "../support/entries.js";
import { readEverything } from "../support/everything.js";
import { openStore, scratch } from "../support/scratch.js";

const folder = fileURLToPath(new URL("../fixtures/formats", import.meta.url));

const fixtures = readdirSync(folder).filter((name) => /^version-[12].*\.db$/.test(name));
const contentsOf = (name) => JSON.parse(readFileSync(join(folder, name.replace(".db", ".json")), "utf8"));

test.each(fixtures)("%s reads in full with readOnly, and is not migrated", async (name) => {
  const path = join(scratch(), name);
  copyFileSync(join(folder, name), path);
  const store = await openStore(path, { readOnly: true });
  expect(await store.check()).toMatchObject({ ok: true, problems: [] });
  expect(await readEverything(store)).toMatchObject(contentsOf(name));
  await store.close();
  expect(readFileSync(path).equals(readFileSync(join(folder, name)))).toBe(true);
});

test.each(fixtures)("%s reads in full, and takes new writes", async (name) => {
  const path = join(scratch(), name);
  copyFileSync(join(folder, name), path);
  const store = await openStore(path);
  expect(await store.check()).toMatchObject({ ok: true, problems: [] });
  expect(await readEverything(store)).toMatchObject(contentsOf(name));

  expect(await store.runs()).toMatchObject([{ sessionId: "main", runId: "open", state: "interrupted" }]);

  // The fixture has imported this file, from beside it.
  const beside = join(dirname(path), "--shop--", "beside.jsonl");
  mkdirSync(dirname(beside));
  writeFileSync(beside, jsonl(header("beside"), said("b0", null, "a file beside the database")));
  await store.delete("beside");
  expect(await store.importJsonl(beside)).toMatchObject({ imported: [], unchanged: [{ id: "beside" }] });

  await (await store.session("fork")).appendEntry(said("new", "e3", "afterwards"));
  await store.delete("main");
  await store.optimize();
  expect(await store.search("afterwards")).toHaveLength(1);
  expect(await store.check()).toMatchObject({ ok: true, problems: [] });
});

// In version-1.db a program has run tools in `beside`, which so stays.
test.each([
  ["version-1.db", []],
  ["version-1-deletions.db", ["beside", "torn"]],
  ["version-2.db", ["beside", "torn"]],
])("%s loses nothing when a sync finds that its files have gone", async (name, gone) => {
  const path = join(scratch(), name);
  copyFileSync(join(folder, name), path);
  const store = await openStore(path);
  const sync = () => store.sync({ folders: [join(dirname(path), "--shop--")] });
  await sync();
  expect(ids(await store.list({ removed: true })).sort()).toEqual(gone);
  expect(await store.usage({ by: "model" })).toMatchObject(contentsOf(name).usage);
  for (const id of gone) await store.restore(id);
  await sync();
  expect(await readEverything(store)).toMatchObject(contentsOf(name));
  expect(await store.check()).toMatchObject({ ok: true, problems: [] });
});

test.each(fixtures)("the command migrates %s only to write to it", async (name) => {
  const { db, attempt, text, json } = newUser();
  copyFileSync(join(folder, name), db);
  const isUntouched = () => readFileSync(db).equals(readFileSync(join(folder, name)));
  const answers = () => [json("list"), json("usage")];
  const before = answers();
  for (const command of ["find", "search"]) attempt([command, "tea"]);
  expect(isUntouched()).toBe(true);
  const store = await openStore(db, { migrate: false });
  await expect(store.create({ cwd: "/" })).rejects.toMatchObject({ code: "read_only" });
  await store.close();
  text("optimize");
  expect(answers()).toEqual(before);
  await (await openStore(db, { migrate: false })).create({ cwd: "/" });
});
