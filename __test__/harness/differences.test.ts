// Where we differ from the JSONL store on purpose, and what we refuse.

import { Session, SessionError } from "@earendil-works/pi-agent-core";
import { SqliteSession, StoreError } from "pi-session-sqlite";
import { expect, onTestFinished, test } from "vitest";
import { chain, entry, ids, said, user } from "../support/entries.js";
import { newRepo } from "../support/repos.js";
import { openStore } from "../support/scratch.js";

const newStorage = async () => (await newRepo().create({ cwd: "/shop" })).getStorage();

test("large appends in flight together all arrive, in call order and as they were at the call", async () => {
  const storage = await newStorage();
  const entries = chain(6, (index) => "x".repeat(index % 2 ? 1 : 530_000));
  const expected = structuredClone(entries);
  const appends = entries.map((one) => storage.appendEntry(one));
  for (const one of entries) one.message.content = "changed";
  expect(await storage.getLeafId()).toBe("e5");
  await Promise.all(appends);
  expect(await storage.getEntries()).toEqual(expected);
});

test("create refuses an existing session, and changes nothing", async () => {
  const repo = newRepo();
  await (await repo.create({ cwd: "/a", id: "s" })).appendMessage(user("kept"));
  await expect(repo.create({ cwd: "/b", id: "s" })).rejects.toMatchObject({
    cause: { code: "already_exists" },
  });
  expect(await (await repo.open((await repo.list())[0])).getEntries()).toHaveLength(1);
});

const circular = { inner: {} };
circular.inner.back = circular;

test.each([
  ["parentId", { parentId: undefined }],
  ["id", { id: "" }],
  ["type", { type: 1 }],
  ["timestamp", { timestamp: 5 }],
  ["targetId", { type: "leaf" }],
  ["label", { type: "label", label: 5 }],
  ["data.0.n", { data: [{ n: 1n }] }],
  ["data.inner.back", { data: circular }],
])("an entry with a bad %s is refused by name, with its whole batch", async (field, fault) => {
  const storage = await newStorage();
  const error = await storage
    .appendEntries([said("a", null), { ...said("b", "a"), ...fault }])
    .catch((reason) => reason);
  expect(error).toBeInstanceOf(SessionError);
  expect(error.cause).toBeInstanceOf(StoreError);
  expect(error).toMatchObject({ code: "invalid_entry", message: expect.stringContaining(`\`${field}\``) });
  expect([await storage.getEntries(), await storage.getLeafId()]).toEqual([[], null]);
});

test("an id appended twice has no effect with the same content, and is refused with other", async () => {
  const storage = await newStorage();
  await storage.appendEntries(chain(2));
  await storage.appendEntry(Object.fromEntries(Object.entries(chain(1)[0]).reverse()));
  await expect(storage.appendEntry(said("e0", null, "other"))).rejects.toMatchObject({
    code: "invalid_entry",
  });
  expect([await storage.getEntries(), await storage.getLeafId()]).toEqual([chain(2), "e1"]);
});

test("a parent cycle is an error", async () => {
  const storage = await newStorage();
  await storage.appendEntries([said("a", "b"), said("b", "a")]);
  await expect(storage.getPathToRootOrCompaction("b")).rejects.toMatchObject({
    code: "invalid_session",
    message: expect.stringContaining("cycle"),
  });
});

test("an append after delete is not found, even once the id is in use again", async () => {
  const repo = newRepo();
  const session = await repo.create({ cwd: "/a", id: "s" });
  await repo.delete(await session.getMetadata());
  const successor = await repo.create({ cwd: "/a", id: "s" });
  await expect(session.appendMessage(user("late"))).rejects.toMatchObject({ code: "not_found" });
  expect(await successor.getEntries()).toEqual([]);
});

test("list matches a cwd exactly", async () => {
  const repo = newRepo();
  expect(await repo.list()).toEqual([]);
  for (const cwd of ["/a/b", "/a-b"]) await repo.create({ cwd });
  expect(await repo.list({ cwd: "/a/b" })).toMatchObject([{ cwd: "/a/b" }]);
});

test('under onConflict "branch" two writers leave two whole chains and one warning each; taking turns leaves none', async () => {
  const warnings = [];
  const listen = (warning) => warnings.push(warning.code);
  process.on("warning", listen);
  onTestFinished(() => void process.off("warning", listen));
  const repo = newRepo({ onConflict: "branch" });
  const metadata = await (await repo.create({ cwd: "/a" })).getMetadata();
  for (const text of ["one", "two"]) await (await repo.open(metadata)).appendMessage(user(text));
  await new Promise(setImmediate);
  expect(warnings).toEqual([]);

  const writers = [await repo.open(metadata), await repo.open(metadata)];
  for (let round = 0; round < 3; round++)
    for (const [index, writer] of writers.entries()) await writer.appendMessage(user(`${index}`));
  await new Promise(setImmediate);
  expect(warnings).toEqual(["PI_SESSION_CONFLICT", "PI_SESSION_CONFLICT"]);
  for (const [index, writer] of writers.entries()) {
    expect((await writer.buildContext()).messages).toEqual(
      ["one", "two", index, index, index].map(String).map(user),
    );
  }
});

test("reject and expectedSeq give a conflict until the writer has caught up", async () => {
  const store = await openStore(undefined, { onConflict: "reject" });
  const [first, second] = [await store.create({ cwd: "/a", id: "s" }), await store.session("s")];
  await first.appendEntry(said("a", null));
  await expect(second.appendEntry(said("b", null))).rejects.toMatchObject({ code: "conflict" });
  expect(await second.getLeafId()).toBeNull();
  await second.refresh();
  expect(await second.getLeafId()).toBe("a");
  await expect(second.appendEntries([said("b", "a")], { expectedSeq: 0 })).rejects.toMatchObject({
    code: "conflict",
  });
  await second.appendEntries([said("b", "a")], { expectedSeq: 1 });
  expect(ids(await first.getEntries())).toEqual(["a", "b"]);
});

test("settings are completed by a parent that arrives late", async () => {
  const storage = await newStorage();
  await storage.appendEntry(said("b", "a"));
  expect(await storage.getSettings()).toEqual({ model: null, thinkingLevel: "off", activeToolNames: null });
  await storage.appendEntry(entry("thinking_level_change", "a", null, { thinkingLevel: "high" }));
  expect(await storage.getSettings("b")).toMatchObject({ thinkingLevel: "high" });
});

test("concurrent appends form one chain, unless the fixes are off", async () => {
  const messages = Array.from({ length: 20 }, (_, index) => user(`${index}`));
  for (const [harnessFixes, expected] of [
    [true, messages],
    [false, messages.slice(-1)],
  ]) {
    const session = await newRepo({ harnessFixes }).create({ cwd: "/a" });
    expect(session.constructor).toBe(harnessFixes ? SqliteSession : Session);
    await Promise.all(messages.map((message) => session.appendMessage(message)));
    expect((await session.buildContext()).messages).toEqual(expected);
  }
});
