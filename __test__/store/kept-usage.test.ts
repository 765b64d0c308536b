// Whose spend is whose, once sessions are forked and deleted.

import { join } from "node:path";
import { expect, test } from "vitest";
import { assistant, entry, ids, usage } from "../support/entries.js";
import { openStore, scratch } from "../support/scratch.js";

const [ADA, BERT] = [{ user: "ada" }, { user: "bert" }];

async function spend(session, cost, timestamp = "2026-03-02T09:00:00.000Z") {
  const message = assistant("a secret", { usage: usage(10, cost) });
  await session.appendEntry(
    entry("message", await session.createEntryId(), await session.getLeafId(), { message, timestamp }),
  );
}

/** Ada pays 1 in "a". Bert forks it as "b" and pays 10, and then Ada pays 100. */
async function forked() {
  const store = await openStore();
  const source = await store.create({ cwd: "/shop", id: "a", metadata: ADA });
  await spend(source, 1);
  await spend(await store.fork("a", { id: "b", metadata: BERT }), 10);
  await spend(source, 100);
  return store;
}

/** Ada's, Bert's and everybody's, by session. */
function costs(store) {
  const of = async (metadata) =>
    Object.fromEntries(
      (await store.usage({ by: "session", metadata })).map((row) => [row.key, row.costTotal]),
    );
  return Promise.all([ADA, BERT, undefined].map(of));
}

test("a delete removes the text and changes no report", async () => {
  const store = await openStore();
  const session = await store.create({ cwd: "/shop", id: "a", metadata: { user: "nobody" } });
  for (const [cost, time] of [
    [1, "02T09"],
    [2, "02T15"],
    [4, "03T09"],
    [8, "02T23"],
  ])
    await spend(session, cost, `2026-03-${time}:00:00Z`);
  await store.update("a", { metadata: ADA });
  const questions = ["day", "model", "cwd", "session"].flatMap((by) => [
    { by },
    { by, metadata: ADA },
    { by, metadata: ADA, since: "2026-03-02T12:00Z", until: "2026-03-02" },
  ]);
  const reports = () => Promise.all(questions.map((options) => store.usage(options)));
  const before = await reports();
  expect(before[2]).toMatchObject([{ costTotal: 10 }]);
  await store.delete("a");
  await store.optimize();
  expect(await reports()).toEqual(before);
  expect([await store.list(), await store.search("secret"), await store.usage({ metadata: BERT })]).toEqual([
    [],
    [],
    [],
  ]);

  await spend(await store.create({ cwd: "/shop", id: "a", metadata: BERT }), 32);
  expect(await costs(store)).toEqual([{ a: 15 }, { a: 32 }, { a: 47 }]);
  expect(await store.check()).toMatchObject({ ok: true });
});

test("inherited entries stay with who paid, as sessions are deleted", async () => {
  const store = await forked();
  const expected = [{ a: 101 }, { b: 10 }, { a: 101, b: 10 }];
  expect(await costs(store)).toEqual(expected);
  for (const id of ["a", "b"]) {
    await store.delete(id);
    expect(await costs(store)).toEqual(expected);
  }
});

test("without keepUsage, what a fork still has is not charged to the fork's user", async () => {
  const store = await forked();
  await store.delete("a", { keepUsage: false });
  expect(await costs(store)).toEqual([{ a: 1 }, { b: 10 }, { b: 11 }]);
  await store.delete("b", { keepUsage: false });
  expect(await costs(store)).toEqual([{}, {}, {}]);
});

test("deleting the last fork of a deleted session lowers nobody's total", async () => {
  const store = await forked();
  await store.delete("a", { keepUsage: false });
  await store.delete("b");
  expect(await costs(store)).toEqual([{ a: 1 }, { b: 10 }, { a: 1, b: 10 }]);
});

test.each([true, false])("prune removes a user and their spend, deleted before: %s", async (isDeleted) => {
  const store = await forked();
  if (isDeleted) await store.delete("a");
  await store.prune({ metadata: ADA, dryRun: true });
  expect((await costs(store))[0]).toEqual({ a: 101 });
  expect(ids(await store.prune({ metadata: ADA }))).toEqual(isDeleted ? [] : ["a"]);
  expect(await costs(store)).toEqual([{}, { b: 10 }, { b: 11 }]);
  expect(await (await store.session("b")).getEntryCount()).toBe(2);
  expect(await store.check()).toMatchObject({ ok: true });
});

test("an age alone prunes no kept spend, and with a filter only what is that old", async () => {
  const store = await forked();
  await store.delete("a");
  await store.prune({ olderThan: 0, keepUsage: false });
  await store.prune({ metadata: ADA, olderThan: "1d" });
  expect(await costs(store)).toEqual([{ a: 101 }, {}, { a: 101 }]);
  await store.prune({ metadata: ADA, olderThan: 0 });
  expect(await costs(store)).toEqual([{}, {}, {}]);
});

test.each([
  ["by age", (store) => store.prune({ olderThan: new Date(Date.now() + 1000) })],
  ["of a user, if asked to,", (store) => store.prune({ metadata: ADA, keepUsage: true })],
  ["of a scope, if asked to,", (store) => store.scope(ADA).prune({ keepUsage: true })],
])("a prune %s keeps the spend", async (_, prune) => {
  const store = await forked();
  const before = await costs(store);
  expect(ids(await prune(store))).toContain("a");
  expect(await costs(store)).toEqual(before);
});

test("kept spend passes every filter that its session did, and no other", async () => {
  const store = await openStore();
  await spend(await store.create({ cwd: "/", metadata: { user: "7", plan: 7, trial: null, tags: [] } }), 1);
  const filters = [
    { user: "7" },
    { user: 7 },
    { plan: 7.0, user: "7" },
    { trial: null },
    { other: null },
    { tags: null },
    { plan: null },
  ];
  const passed = () => Promise.all(filters.map(async (metadata) => (await store.usage({ metadata })).length));
  expect(await passed()).toEqual([1, 0, 1, 1, 1, 0, 0]);
  await store.prune({ olderThan: new Date(Date.now() + 1000) });
  expect(await passed()).toEqual([1, 0, 1, 1, 1, 0, 0]);
});

test("what is appended while the delete is under way is kept too", async () => {
  const store = await openStore();
  const session = await store.create({ cwd: "/shop", id: "a", metadata: ADA });
  let [paid, deleting] = [0, undefined];
  await expect(async () => {
    for (;;) {
      await spend(session, 1);
      if (++paid === 3000) deleting = store.delete("a");
    }
  }).rejects.toMatchObject({ code: "not_found" });
  await deleting;
  expect((await costs(store))[0]).toEqual({ a: paid });
});

test("delete and backup refuse options that are no object, and an aborted delete or prune deletes nothing", async () => {
  const [store, signal] = [await forked(), AbortSignal.abort()];
  for (const call of [() => store.delete("a", 1), () => store.backup(join(scratch(), "copy.db"), 1)])
    await expect(call()).rejects.toMatchObject({ code: "invalid_argument" });
  await expect(store.delete("a", { signal })).rejects.toBe(signal.reason);
  await expect(store.prune({ olderThan: 0, signal })).rejects.toBe(signal.reason);
  expect(await store.list()).toHaveLength(2);
  await Promise.all(["a", "b"].map((id) => store.delete(id)));
  expect([await store.list(), await store.usage()]).toMatchObject([[], [{ costTotal: 111 }]]);
});
