// pi's files still have what was redacted. No import of them brings it back, or makes a twin.

import { appendFileSync, copyFileSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { entry, header, ids, jsonl, said, user } from "../support/entries.js";
import { entriesOf, MARK, SECRET } from "../support/erasing.js";
import {
  exchange,
  recordsOf,
  SessionManager,
  spent,
  spentBySession,
  talk,
  writeVersion1,
} from "../support/pi-files.js";
import { openStore, scratch } from "../support/scratch.js";

const WAYS = {
  "a text": (store) => store.redact(SECRET),
  "a text in one session": (store, sessionId) => store.redact(SECRET, { sessionId }),
  async "whole entries"(store, id) {
    const session = await store.session(id);
    for (const entry of await session.getEntries())
      if (JSON.stringify(entry).includes(SECRET)) await session.redact(entry.id);
  },
};

async function everything(store) {
  const all = [...(await store.list()), ...(await store.list({ removed: true }))];
  const read = async ({ id }) => [
    await (await store.sessionEvenIfRemoved(id)).getEntries(),
    (await store.getUnreadable(id)).map(({ bytes }) => `${Buffer.from(bytes)}`),
  ];
  return JSON.stringify([all, await Promise.all(all.map(read))]);
}

describe.each(Object.keys(WAYS))("after the redaction of %s", (way) => {
  /** A synced session whose first prompt and response have the secret. They cost 1, and the next 2. */
  async function redacted() {
    const [store, folder] = [await openStore(), scratch()];
    const manager = talk(talk(SessionManager.create("/shop", folder), SECRET, 1), "harbour", 2);
    const [id, file, sync] = [
      manager.getSessionId(),
      manager.getSessionFile(),
      () => store.sync({ folders: [folder] }),
    ];
    await sync();
    await WAYS[way](store, id);
    async function expectOnly(shown, cost) {
      expect(await everything(store)).not.toContain(SECRET);
      expect([ids(await store.list()).sort(), await spent(store), (await store.check()).problems]).toEqual([
        shown.sort(),
        cost,
        [],
      ]);
    }
    return { store, folder, manager, id, file, sync, expectOnly };
  }

  test("the file changes nothing, whether it is touched, copied or exported", async () => {
    const { store, id, file, sync, expectOnly } = await redacted();
    const [before, copies] = [await entriesOf(store, id), scratch()];
    utimesSync(file, 1, 1);
    await sync();
    copyFileSync(file, join(copies, "copy.jsonl"));
    for (const dialect of ["harness", "cli"])
      await store.exportJsonl(id, join(copies, `${dialect}.jsonl`), { dialect });
    expect(await store.importJsonl(copies)).toMatchObject({ imported: [], failed: [] });
    await expectOnly([id], 3);
    expect([await entriesOf(store, id), await store.list({ removed: true })]).toEqual([before, []]);
  });

  test.each([false, true])(
    "the file grows by a retained tail that repeats it; the store has grown too: %s",
    async (hasGrown) => {
      const { store, manager, id, file, sync, expectOnly } = await redacted();
      if (hasGrown) await (await store.session(id)).append({ type: "custom", customType: "own" });
      talk(manager, "later", 4);
      const retainedTail = recordsOf(file).flatMap(({ message }) => message ?? []);
      appendFileSync(
        file,
        jsonl(entry("compaction", "cafe0123", manager.getLeafId(), { summary: "So far", retainedTail })),
      );
      await sync();
      await expectOnly([id], 7);
      expect(await entriesOf(store, id)).toHaveLength(7 + Number(hasGrown));
      expect(await store.list({ removed: true })).toEqual([]);
    },
  );

  test("pi forks it, and forks the fork", async () => {
    const { folder, id, file, sync, expectOnly } = await redacted();
    const fork = talk(SessionManager.forkFrom(file, "/shop", folder), "fork", 4);
    await sync();
    const second = talk(SessionManager.forkFrom(fork.getSessionFile(), "/shop", folder), "second", 8);
    await sync();
    await expectOnly([id, fork.getSessionId(), second.getSessionId()], 15);
  });

  test.each([
    ["another text", "harbour", "XXXX"],
    ["that text", SECRET, "XXXX"],
    ["that text in the same way", SECRET, MARK],
  ])("%s is masked in the file, and what is removed is pruned", async (_, text, mask) => {
    const { store, id, file, sync, expectOnly } = await redacted();
    writeFileSync(file, readFileSync(file, "utf8").replaceAll(text, mask));
    await sync();
    await expectOnly([id], 3);
    await store.prune({ removed: true });
    await expectOnly([id], 3);
  });

  test("the session is deleted, and then restored from its file, also in a copy of the store", async () => {
    const { store, id, file, sync, expectOnly } = await redacted();
    await store.delete(id);
    utimesSync(file, 1, 1);
    await sync();
    await expectOnly([], 3);
    const copy = await openStore();
    await store.copyTo(copy);
    for (const one of [store, copy]) await one.importJsonl(file, { restoreDeleted: true });
    await expectOnly([id], 3);
    expect(await entriesOf(copy, id)).toEqual(await entriesOf(store, id));
  });

  test("a file without ids gets them", async () => {
    const [store, folder] = [await openStore(), scratch()];
    const file = writeVersion1(join(folder, "old.jsonl"), "old", [
      ...exchange(SECRET, 1),
      ...exchange("harbour", 2),
    ]);
    await store.sync({ folders: [folder] });
    await WAYS[way](store, "old");
    talk(SessionManager.open(file), "later", 4);
    await store.sync({ folders: [folder] });
    expect(await everything(store)).not.toContain(SECRET);
    expect([await spentBySession(store), await store.list({ removed: true })]).toEqual([{ old: 7 }, []]);
  });
});

test("the header, a torn line and what the file says anew lose the text, and another session's file keeps it", async () => {
  const [store, folder] = [await openStore(), scratch()];
  const [file, torn] = [join(folder, "s.jsonl"), jsonl(said("b", "a", `${SECRET} and more`))];
  writeFileSync(
    file,
    jsonl(header("s", { title: SECRET, metadata: { note: SECRET } }), said("a", null)) + torn.slice(0, -30),
  );
  await store.importJsonl(folder);
  expect(await store.redact(SECRET)).toEqual({ sessions: 1, entries: 0 });
  appendFileSync(file, `${torn.slice(-30)}${jsonl(said("c", "b", SECRET))}broken ${SECRET}\n`);
  await store.importJsonl(folder);
  expect(await everything(store)).not.toContain(SECRET);
  expect(await store.list()).toMatchObject([{ name: MARK, metadata: { note: MARK }, entryCount: 3 }]);

  writeFileSync(
    join(folder, "other.jsonl"),
    jsonl(header("other"), entry("message", "z", null, { message: user(SECRET) })),
  );
  await store.importJsonl(folder);
  expect(await store.search(SECRET)).toMatchObject([{ sessionId: "other" }]);
});

test.each(["source", "fork"])(
  "when the fork's file came in first, a redaction in the %s reaches as far as ever",
  async (which) => {
    const [store, folder] = [await openStore(), scratch()];
    const source = talk(SessionManager.create("/shop", folder), SECRET, 1);
    await new Promise((resolve) => setTimeout(resolve, 5));
    const managers = {
      fork: talk(SessionManager.forkFrom(source.getSessionFile(), "/shop", folder), "fork", 2),
      source,
    };
    for (const manager of Object.values(managers)) await store.importJsonl(manager.getSessionFile());
    const before = await spentBySession(store);
    await store.redact(SECRET, { sessionId: managers[which].getSessionId() });
    for (const manager of Object.values(managers)) talk(manager, "later", 0);
    await store.importJsonl(folder);
    const hasIt = async (manager) =>
      JSON.stringify(await entriesOf(store, manager.getSessionId())).includes(SECRET);
    expect([await hasIt(source), await hasIt(managers.fork)]).toEqual([which === "fork", false]);
    expect([await spentBySession(store), (await store.check()).problems]).toEqual([before, []]);
  },
);
