// A file of pi-durable's own SQLite backend.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openNodeSqliteStorage } from "@earendil-works/pi-durable/storage/sqlite/node";
import { seedStorageBenchmark } from "@earendil-works/pi-durable/testing";
import { importDurableStorage, openDurableStorage, runUntilIdle } from "pi-session-sqlite/durable";
import { expect, test } from "vitest";
import { context, openHarness, playAll, totalsOf, wordsOf } from "../support/durable.js";
import { openStore, scratch } from "../support/scratch.js";
import { contentsOf, openChat, openStorage } from "../support/storages.js";

const failure = (code, message = "") =>
  expect.objectContaining({ code, message: expect.stringContaining(message) });

test("it comes with its history and its spend, and its unfinished task is found and goes on", async () => {
  const [store, file, effects] = [await openStore(), join(scratch(), "stock é.sqlite"), []];
  const stock = await openNodeSqliteStorage(file, { prefix: "pi_" });
  const chat = await openHarness(stock, { settings: { compaction: { keepRecentTokens: 1 } } });
  await playAll(chat);
  await chat.harness.waitForTask(await chat.root.compact(undefined, context), context);
  const totals = await totalsOf(chat.harness);
  await chat.root.submit({ type: "input", content: "pay scones" }, context);
  await chat.close();
  const [bytes, options, ada] = [
    readFileSync(file),
    { id: "s", prefix: "pi_" },
    store.scope({ user: "ada" }),
  ];
  await expect(importDurableStorage(ada, file, { id: "s" })).rejects.toEqual(
    failure("not_a_store", "`prefix`"),
  );
  expect(await importDurableStorage(ada, file, options)).toEqual({ id: "s", imported: true });
  expect(readFileSync(file)).toEqual(bytes);
  expect([await ada.usage(), await ada.runs()]).toMatchObject([
    [totals],
    [{ state: "interrupted", durable: true }],
  ]);

  const again = await openNodeSqliteStorage(file, { prefix: "pi_" });
  const { storage, harness, root } = await openChat(ada, {
    onEffect: (effect) => effects.push(effect),
  });
  const { tasks: _, ...contents } = await contentsOf(again, [2, 25]);
  expect(await contentsOf(storage, [2, 25])).toMatchObject(contents);
  await again.close(context);
  await runUntilIdle(harness);
  expect([effects, (await wordsOf(root)).slice(-2)]).toEqual([["paid scones"], ["Paid scones", "Done"]]);
  expect(await ada.usage()).toMatchObject([await totalsOf(harness)]);
  expect(await importDurableStorage(ada, file, options)).toEqual({ id: "s", imported: false });
  expect((await store.check()).problems).toEqual([]);
});

test("one that is stopped halfway cannot be opened, and is whole after a repeat", async () => {
  const [store, file] = [await openStore(), join(scratch(), "stock.sqlite")];
  const stock = await openNodeSqliteStorage(file);
  const { ancientAt, recentAt } = await seedStorageBenchmark(stock);
  const stopping = new AbortController();
  let checks = 0;
  stopping.signal.throwIfAborted = () => ++checks > 3 && AbortSignal.abort().throwIfAborted();
  await expect(importDurableStorage(store, file, { id: "s", signal: stopping.signal })).rejects.toThrow(
    /aborted/,
  );
  await expect(openDurableStorage(store, { id: "s" })).rejects.toEqual(
    failure("invalid_session", "Import its file again"),
  );
  expect(await store.runs()).toEqual([]);
  const repeats = [store, await openStore(store.path)].map((one) =>
    importDurableStorage(one, file, { id: "s" }),
  );
  expect((await Promise.all(repeats)).map(({ imported }) => imported).sort()).toEqual([false, true]);
  const [storage, scope] = [await openStorage(store), { kind: "conversation", conversationId: 1 }];
  async function sample(one) {
    const { items } = await one.scanDocuments({ scope, at: "current" }, 10, undefined, context);
    return Promise.all([
      one.mintId(),
      one.scanTasks({ status: "pending" }, 1000, undefined, context),
      one.scanEntries({ conversationId: 1 }, 2000, undefined, context),
      ...["current", ancientAt, recentAt].flatMap((at) =>
        items.map(({ id }) => one.document(id, at, context)),
      ),
    ]);
  }
  expect(await sample(storage)).toEqual(await sample(stock));
  await stock.close(context);
});

test("a wrong file makes no session, and no file replaces a storage", async () => {
  const [store, file] = [await openStore(), join(scratch(), "stock.sqlite")];
  await expect(importDurableStorage(store, file, { id: "s" })).rejects.toEqual(failure("not_found", file));
  writeFileSync(`${file}.txt`, "words ".repeat(100));
  await expect(importDurableStorage(store, `${file}.txt`, { id: "s" })).rejects.toEqual(
    failure("not_a_store", "not a database"),
  );
  expect(await store.list()).toEqual([]);
  await (await openHarness(await openNodeSqliteStorage(file))).close();
  await (await openChat(store)).close();
  await expect(importDurableStorage(store, file, { id: "s" })).rejects.toEqual(failure("already_exists"));
});
