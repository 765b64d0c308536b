// The places in SQLite's files where erased text would otherwise stay.

import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { chain, said } from "../support/entries.js";
import { entriesOf, MARK, SECRET, tracesOf } from "../support/erasing.js";
import { hasNewerNode, onNewerNode } from "../support/newer-node.js";
import { run, start } from "../support/processes.js";
import { newLocation, openStore, scratch } from "../support/scratch.js";

const SQLITE = `const db = new (await import("node:sqlite")).DatabaseSync(args[0]);`;
const sql = (path, statement) =>
  run(`${SQLITE} say(db.prepare(args[1]).all());`, [path, statement], onNewerNode).then(([rows]) => rows);
const placesOf = async (path, text) => (await tracesOf(path, text)).places;

describe.skipIf(!hasNewerNode)("erased text (needs Node 22)", () => {
  /** A session "doomed" with these entries, beside one that stays. Both are indexed. */
  async function storeWith(entries, options) {
    const path = newLocation();
    const store = await openStore(path, options);
    await (await store.create({ cwd: "/", id: "doomed" })).appendEntries(entries);
    await (await store.create({ cwd: "/", id: "spared" })).appendEntries(
      chain(300, (index) => `harbour a${index} zz${index}`),
    );
    await store.search("harbour");
    return { path, store };
  }

  async function expectSound(store) {
    expect([await store.search("zz7"), await store.search("a299")]).toMatchObject([
      [{ entryId: "e7" }],
      [{ entryId: "e299" }],
    ]);
    expect((await store.check()).problems).toEqual([]);
  }

  test.each([
    ["few enough to be erased one by one", 4000, 50],
    ["so many that the index is merged", 60_000, 500],
    ["in so many entries that it is emptied", 60_000, 50],
  ])("is not in the keys of the index's pages, with words %s", async (_, count, length) => {
    const { path, store } = await storeWith(
      chain(count / length, (index) =>
        Array.from({ length }, (_, at) => `${SECRET}${index * length + at}`).join(" "),
      ),
    );
    expect(await placesOf(path)).toContain("search_idx");
    await store.delete("doomed");
    expect(await placesOf(path)).toEqual([]);
    expect(await sql(path, "SELECT count(*) AS indexed FROM search_docsize")).toEqual([
      { indexed: count / length > 300 ? 0 : 300 },
    ]);
    expect(await sql(path, "SELECT name FROM facts WHERE name IN ('erased', 'unmerged')")).toEqual([]);
    await expectSound(store);
  });

  test("is in no file with a rollback journal", async () => {
    const { path, store } = await storeWith([said("a", null, SECRET)], { journalMode: "rollback" });
    await store.redact(SECRET);
    expect(await placesOf(path)).toEqual([]);
  });

  test("goes from the files by itself once an older read has ended", async () => {
    const { path, store } = await storeWith([said("a", null, SECRET)]);
    const reader = start(
      `${SQLITE} db.exec("BEGIN"); say(db.prepare("SELECT count(*) FROM chunks").all()); setInterval(() => db, 1000);`,
      [path],
      onNewerNode,
    );
    await reader.heard();
    await store.delete("doomed");
    await (await store.session("spared")).appendEntry(said("more", "e299"));
    expect(await placesOf(path)).not.toEqual([]);
    await reader.kill();
    await vi.waitFor(async () => expect(await placesOf(path)).toEqual([]), { timeout: 60_000 });
  });

  test("is cleared away by the repeat of a delete that was cut off", async () => {
    const { path, store } = await storeWith([said("a", null, SECRET)]);
    await sql(path, "UPDATE sessions SET id = NULL, header = NULL WHERE id = 'doomed'");
    await store.delete("doomed");
    expect(await placesOf(path)).toEqual([]);
  });

  test("stays only in a damaged session, which is named and can be deleted with the spend that can be read", async () => {
    const { path, store } = await storeWith(chain(3, () => SECRET));
    await sql(path, "UPDATE chunks SET sum = 0 WHERE pos = (1 << 32) + 1");
    await expect(store.redact(SECRET)).rejects.toMatchObject({
      code: "corrupt",
      message: expect.stringContaining("doomed"),
    });
    expect(await (await store.session("doomed")).getEntry("e2")).toEqual(said("e2", "e1", MARK));
    await store.delete("doomed");
    expect(await placesOf(path)).toEqual([]);
    expect(await store.usage({ by: "session" })).toMatchObject([
      { key: "doomed", messageCount: 2 },
      { key: "spared" },
    ]);
    await expectSound(store);
  });

  function released() {
    const path = join(scratch(), "sessions.db");
    copyFileSync(new URL("../fixtures/formats/version-2.db", import.meta.url), path);
    return path;
  }

  test("that an earlier release left in free space goes with the upgrade", async () => {
    const path = released();
    await run(
      `${SQLITE} db.exec("PRAGMA secure_delete = OFF; INSERT INTO facts VALUES ('${SECRET}', 1); DELETE FROM facts WHERE name = '${SECRET}'"); db.close();`,
      [path],
      onNewerNode,
    );
    expect(readFileSync(path).includes(SECRET)).toBe(true);
    await (await openStore(path)).close();
    expect(await placesOf(path)).toEqual([]);
  });

  test("goes from the retained tails that an earlier release stored, which no index of copies has", async () => {
    const { path, store } = await storeWith([said("a", null, SECRET)]);
    const session = await store.session("doomed");
    await session.replaceHistory({ summary: "So far", retainedTail: [said("a", null, SECRET).message] });
    await sql(path, "DELETE FROM copies");
    await sql(path, "UPDATE logs SET copies_from = length");
    expect(await session.redact("a")).toEqual({ sessions: 1, entries: 2 });
    expect(JSON.stringify(await entriesOf(store, "doomed"))).not.toContain(SECRET);

    const upgraded = released();
    await (await openStore(upgraded)).close();
    expect(await sql(upgraded, "SELECT DISTINCT copies_from = length AS isSo FROM logs")).toEqual([
      { isSo: 1 },
    ]);
  });
});
