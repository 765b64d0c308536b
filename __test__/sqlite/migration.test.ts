// From format version 1, which has no index of metadata and no record of who paid for a deleted session.

import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ids } from "../support/entries.js";
import { newLocation, openStore } from "../support/scratch.js";
import { expectAda, paid, sql, twoUsers, version1, versionOf } from "../support/version-1.js";

test("filters answer the same before and after the migration", async () => {
  const path = await version1(twoUsers);
  const [bytes, reader] = [readFileSync(path), await openStore(path, { readOnly: true })];
  await expectAda(reader);
  expect(readFileSync(path).equals(bytes)).toBe(true);

  const writer = await openStore(path);
  await expectAda(writer);
  await writer.delete("fork", { keepUsage: true });
  expect(await reader.usage({ metadata: { user: "ada" } })).toMatchObject([{ costTotal: 101 }]);
  expect(versionOf(path)).toBe(3);
});

test("with readOnly an older file shows what its release writes later, and its backup is not migrated", async () => {
  const path = await version1(twoUsers);
  const reader = await openStore(path, { readOnly: true });
  const session = await reader.session("a");
  sql(path, "DELETE FROM sessions WHERE id = 'a'");
  expect(ids(await reader.list())).toEqual(["fork", "b"]);
  await expect(session.getEntries()).rejects.toMatchObject({ code: "not_found" });
  await expect(reader.create({ cwd: "/" })).rejects.toMatchObject({ code: "read_only" });
  const { file } = await reader.backup(newLocation());
  expect([versionOf(path), versionOf(file)]).toEqual([1, 1]);
});

test("check finds a session that the index of metadata has lost, and damaged kept spend", async () => {
  const path = newLocation();
  const store = await openStore(path);
  await twoUsers(store);
  await store.delete("b", { keepUsage: true });
  sql(path, "DELETE FROM metadata_terms; UPDATE kept_spend SET tally = replace(tally, '10.0', '11.0')");
  await expect(store.usage()).rejects.toMatchObject({ code: "corrupt" });
  expect((await store.check()).problems).toHaveLength(4);
  expect(await store.check({ repair: true })).toMatchObject({ ok: true });
  await expectAda(store);
});

test("a deleted session's metadata is in no file, though its spend is still found by it", async () => {
  const path = newLocation();
  const store = await openStore(path);
  const metadata = { user: "ada@example.com" };
  await (await store.create({ cwd: "/shop", id: "a", metadata })).appendEntry(paid("e0", null, 1));
  await store.fork("a", { metadata: { user: "bert" } });
  await store.optimize();
  expect(readFileSync(path).includes(metadata.user)).toBe(true);
  await store.delete("a");
  expect(readFileSync(path).includes(metadata.user)).toBe(false);
  expect(await store.usage({ metadata })).toMatchObject([{ costTotal: 1 }]);
});
