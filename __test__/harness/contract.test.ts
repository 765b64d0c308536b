// One suite for the harness's two stores and ours.

import { InMemorySessionRepo, JsonlSessionRepo, Session, SessionError } from "@earendil-works/pi-agent-core";
import { NodeExecutionEnv } from "@earendil-works/pi-agent-core/node";
import { describe, expect, test } from "vitest";
import { assistant, chain, entry, ids, said, usage, user } from "../support/entries.js";
import { newRepo } from "../support/repos.js";
import { scratch } from "../support/scratch.js";

const fs = new NodeExecutionEnv({ cwd: "/" });
const repos = {
  memory: () => new InMemorySessionRepo(),
  JSONL: () => new JsonlSessionRepo({ fs, sessionsRoot: scratch() }),
  ours: () => newRepo({ fs }),
};

async function refuses(promise, code, message) {
  const error = await promise.then(
    () => undefined,
    (reason) => reason,
  );
  expect(error).toBeInstanceOf(SessionError);
  expect(error).toMatchObject(message ? { code, message } : { code });
}

describe.each(Object.keys(repos))("the store: %s", (name) => {
  async function holding(...entries) {
    const repo = repos[name]();
    const session = await repo.create({ cwd: "/shop", metadata: { owner: "\ud800" } });
    const storage = session.getStorage();
    for (const one of entries) await storage.appendEntry(one);
    const metadata = await storage.getMetadata();
    return { repo, session, storage, metadata, reopened: (await repo.open(metadata)).getStorage() };
  }

  async function pathOf(...entries) {
    return ids(await (await holding(...entries)).reopened.getPathToRootOrCompaction(entries.at(-1).id));
  }

  const compaction = (id, parentId, fields) => entry("compaction", id, parentId, { summary: "S", ...fields });

  test("starts as an empty session of the harness's own class", async () => {
    const { session, storage, metadata } = await holding();
    expect(session).toBeInstanceOf(Session);
    expect(metadata.id).toMatch(/^[0-9a-f-]{36}$/);
    expect(new Date(metadata.createdAt).toISOString()).toBe(metadata.createdAt);
    expect(await storage.getLeafId()).toBeNull();
    expect(await storage.getPathToRootOrCompaction(null)).toEqual([]);
    expect([
      await storage.getEntry("x"),
      await storage.getLabel("x"),
      await storage.getSessionName(),
    ]).toEqual([undefined, undefined, undefined]);
  });

  test("makes a new short id each time", async () => {
    const { storage } = await holding(said("a", null));
    const made = [
      await storage.createEntryId(),
      await storage.createEntryId(),
      await storage.createEntryId(),
    ];
    expect(new Set(made).size).toBe(3);
    for (const id of made) expect(id).toMatch(/^[0-9a-f]{8}$/);
  });

  test("moves the leaf with every append, and with a visible leaf entry", async () => {
    const { storage } = await holding(...chain(2));
    expect(await storage.getLeafId()).toBe("e1");
    await storage.setLeafId("e0");
    expect(await storage.getLeafId()).toBe("e0");
    await storage.setLeafId(null);
    expect(await storage.getLeafId()).toBeNull();
    expect(await storage.findEntries("leaf")).toMatchObject([
      { parentId: "e1", targetId: "e0" },
      { parentId: "e0", targetId: null },
    ]);
    await refuses(storage.setLeafId("x"), "not_found", "Entry x not found");
    await storage.appendEntry(entry("leaf", "l", null, { targetId: "gone" }));
    await refuses(storage.getLeafId(), "invalid_session", "Entry gone not found");
  });

  test("ends a path at a retained tail, even an empty one, but not at null", async () => {
    expect(await pathOf(...chain(2), compaction("k", "e1", { retainedTail: [] }), said("z", "k"))).toEqual([
      "k",
      "z",
    ]);
    expect(await pathOf(...chain(2), compaction("k", "e1", { retainedTail: null }))).toEqual([
      "e0",
      "e1",
      "k",
    ]);
  });

  test("goes on to the first kept entry, which an older compaction replaces", async () => {
    const older = compaction("k", "e2", { firstKeptEntryId: "e1" });
    expect(await pathOf(...chain(3), older)).toEqual(["e1", "e2", "k"]);
    expect(await pathOf(...chain(3), older, compaction("n", "k", { firstKeptEntryId: "e2" }))).toEqual([
      "e1",
      "e2",
      "k",
      "n",
    ]);
  });

  test("takes an empty parent id for a root", async () => {
    expect(await pathOf(said("a", null), said("b", ""))).toEqual(["b"]);
  });

  test("fails only the walk that needs an absent parent, and only until it arrives", async () => {
    const { storage } = await holding(said("b", "a"));
    await refuses(storage.getPathToRootOrCompaction("b"), "invalid_session", "Entry a not found");
    await refuses(storage.getPathToRootOrCompaction("\ud800"), "not_found", "Entry \ud800 not found");
    await storage.appendEntry(said("a", null));
    expect(ids(await storage.getPathToRootOrCompaction("b"))).toEqual(["a", "b"]);
  });

  test.each([
    ["\ufeff x\n", "x"],
    ["\u0085x", "\u0085x"],
    [" \u2028", undefined],
    [undefined, undefined],
    [" \ud800", "\ud800"],
  ])("trims the label and name %j as JavaScript does", async (given, expected) => {
    const naming = (id, text) => [
      entry("label", `l${id}`, null, { targetId: "a", label: text }),
      entry("session_info", `n${id}`, null, { name: text }),
    ];
    const { reopened } = await holding(...naming(1, "old"), ...naming(2, given));
    expect([await reopened.getLabel("a"), await reopened.getSessionName()]).toEqual([expected, expected]);
  });

  test("sums every branch in append order, and skips a malformed usage", async () => {
    const spending = (id, spent) => entry("message", id, null, { message: assistant(id, { usage: spent }) });
    const { reopened } = await holding(
      spending("a", usage(1, 0.1)),
      compaction("k", "a", { usage: usage(1, 0.2) }),
      entry("branch_summary", "s", null, { usage: usage(1, 0.3) }),
      spending("b", { ...usage(1, 9), output: "2" }),
      entry("message", "u", null, { message: { ...user("u"), usage: usage(1, 9) } }),
    );
    expect(await reopened.getSessionStats()).toEqual({
      messageCount: 3,
      cachedTokens: 9,
      uncachedTokens: 15,
      totalTokens: 30,
      costTotal: 0.1 + 0.2 + 0.3,
    });
  });

  test("slices entries as an array does, in append order whatever their times", async () => {
    const entries = chain(5).map((one, index) => ({ ...one, timestamp: `${2030 - index}` }));
    const { reopened } = await holding(...entries);
    const numbers = [undefined, 0, 2, 9, -2, -9, 1.5, -0.5, Number.NaN, Number.POSITIVE_INFINITY];
    for (const afterEntrySeq of numbers) {
      for (const limit of numbers) {
        const start = afterEntrySeq ?? 0;
        expect(await reopened.getEntries({ afterEntrySeq, limit })).toEqual(
          entries.slice(start, limit === undefined ? undefined : start + limit),
        );
      }
    }
  });

  test("reads an entry back as it was written", async () => {
    const data = JSON.parse('{"z":1,"a":"\\ud83d\\u0000\\u2028","__proto__":{"x":1},"\\udc00":1e21}');
    const entries = [entry("novel", "\ud800", null, { data }), entry("novel", "\ud801", "\ud800")];
    const { reopened } = await holding(...entries);
    expect(JSON.stringify(await reopened.findEntries("novel"))).toBe(JSON.stringify(entries));
    expect(JSON.stringify(await reopened.getEntry("\ud800"))).toBe(JSON.stringify(entries[0]));
    expect(await reopened.getEntry("\ufffd")).toBeUndefined();
  });

  test("forks everything, or the live path at or before an entry", async () => {
    const reply = entry("message", "r", "e1", { message: assistant("r") });
    const { repo, metadata } = await holding(
      ...chain(2),
      reply,
      compaction("k", "r", { retainedTail: [] }),
      said("z", "k"),
      said("side", "e0"),
    );
    const fork = async (options) =>
      ids(await (await repo.fork(metadata, { cwd: "/fork", ...options })).getEntries());
    expect(await fork({})).toEqual(["e0", "e1", "r", "k", "z", "side"]);
    expect(await fork({ entryId: "e1" })).toEqual(["e0"]);
    expect(await fork({ entryId: "e0" })).toEqual([]);
    expect(await fork({ entryId: "z", position: "at" })).toEqual(["k", "z"]);
    await refuses(fork({ entryId: "r" }), "invalid_fork_target", "Entry r is not a user message");
    await refuses(fork({ entryId: "x" }), "invalid_fork_target", "Entry x not found");
  });

  test("deletes a session, and resolves if it is missing", async () => {
    const { repo, metadata } = await holding(said("a", null));
    await repo.delete(metadata);
    await repo.delete(metadata);
    expect(await repo.list()).toEqual([]);
    await refuses(repo.open(metadata), "not_found");
  });

  // The store in memory has no paths, metadata or order.
  test.skipIf(name === "memory")(
    "lists newest first, and gives a fork its source's metadata and path",
    async () => {
      const { repo, metadata } = await holding();
      await new Promise((resolve) => setTimeout(resolve, 3));
      const fork = await (await repo.fork(metadata, { cwd: "/fork", id: "f" })).getMetadata();
      expect(fork).toMatchObject({
        id: "f",
        cwd: "/fork",
        parentSessionPath: metadata.path,
        metadata: { owner: "\ud800" },
      });
      expect(await repo.list()).toStrictEqual([fork, metadata]);
      expect(await repo.list({ cwd: "/shop" })).toStrictEqual([metadata]);
    },
  );
});
