// The storages in the fixtures of version 3 on SQLite and version 2 on PostgreSQL.

import { expect, test } from "vitest";
import { context, playAll, wordsOf } from "../support/durable.js";
import { restoreFixture } from "../support/released.js";
import { openStore } from "../support/scratch.js";
import { contentsOf, openChat } from "../support/storages.js";

test("they read in full, repeat nothing, and go on", async () => {
  const { location, contents } = restoreFixture("version-3.db", "postgresql-2.sql");
  const [store, effects] = [await openStore(location), []];
  const chat = await openChat(store, { id: "storage", onEffect: (effect) => effects.push(effect) });
  expect(await contentsOf(chat.storage)).toMatchObject(contents.storage);
  expect(await playAll(chat)).toEqual(["done", "completed"]);
  await chat.ask("pay scones");
  expect([effects, (await wordsOf(chat.root)).at(-2)]).toEqual([["paid scones"], "Paid scones"]);

  const { storage } = await openChat(store, { id: "sleeper", readOnly: true });
  const { items } = await storage.scanTasks({}, 10, undefined, context);
  expect(items).toMatchObject([{ kind: "test.reminder", state: { status: "sleeping" } }]);
  expect((await store.check()).problems).toEqual([]);
});
