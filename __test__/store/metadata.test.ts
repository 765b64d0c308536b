// Changing a session's name and metadata, and choosing sessions by it.

import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { JsonlSessionStorage } from "@earendil-works/pi-agent-core";
import { NodeExecutionEnv } from "@earendil-works/pi-agent-core/node";
import { describe, expect, test } from "vitest";
import { chain, entry, ids, jsonl, said } from "../support/entries.js";
import { newLocation, openStore, scratch } from "../support/scratch.js";

async function storeWith(sessions, options) {
  const store = await openStore(newLocation(), options);
  for (const [id, metadata] of Object.entries(sessions))
    await (await store.create({ cwd: "/shop", id, metadata })).appendEntry(said("e0", null, "a teapot"));
  return store;
}

describe("update", () => {
  test("merges keys, and moves neither the leaf nor the session's place", async () => {
    const store = await storeWith(
      { a: { user: "ada", pinned: true, deep: { x: 1 } }, b: {} },
      { onConflict: "reject" },
    );
    const [session, [, before]] = [await store.session("a"), await store.list()];
    await store.update("a", {
      name: " Tea ",
      metadata: { pinned: null, deep: { y: 2 }, 'quote"': 1, user: undefined },
    });
    const metadata = { user: "ada", deep: { y: 2 }, 'quote"': 1 };
    expect((await store.list())[1]).toEqual({ ...before, name: "Tea", metadata });
    expect([(await session.getMetadata()).metadata, await session.getSessionName()]).toEqual([
      metadata,
      "Tea",
    ]);
    expect(await store.list({ metadata: { pinned: true } })).toEqual([]);
    expect(ids(await store.list({ metadata: { 'quote"': 1 } }))).toEqual(["a"]);
    await session.appendEntry(said("e1", "e0"));
    expect(await store.check()).toMatchObject({ ok: true });
  });

  test("the later of an update and a session_info entry wins, everywhere", async () => {
    const store = await storeWith({ a: {} });
    const [session, file] = [await store.session("a"), join(scratch(), "a.jsonl")];
    async function expectName(name) {
      await store.exportJsonl("a", file, { overwrite: true });
      const exported = await JsonlSessionStorage.open(new NodeExecutionEnv({ cwd: "/" }), file);
      const names = [
        await session.getSessionName(),
        (await store.list())[0].name,
        await exported.getSessionName(),
      ];
      expect(names).toEqual([name, name, name]);
      expect(await exported.getLeafId()).toBe(await session.getLeafId());
    }
    await store.update("a", { name: "First" });
    await expectName("First");
    await session.appendEntry(entry("session_info", "n", "e0", { name: "Second" }));
    await expectName("Second");
    await store.update("a", { name: "Third" });
    await session.appendEntry(said("e1", "n"));
    await store.update("a", { metadata: { user: "ada" } });
    await expectName("Third");
    await store.exportJsonl("a", file, { overwrite: true, dialect: "cli" });
    const lines = readFileSync(file, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect([lines[0].metadata, lines.at(-1)]).toMatchObject([
      { user: "ada" },
      { name: "Third", parentId: "e1" },
    ]);
    await store.update("a", { name: null });
    await expectName(undefined);
  });

  test.each(["harness", "cli"])(
    "a name in a %s export comes back as a name, and not as entries",
    async (dialect) => {
      const [store, mirror, file] = [
        await storeWith({ a: {} }),
        await openStore(),
        join(scratch(), "a.jsonl"),
      ];
      const session = await store.session("a");
      for (const [index, name] of ["First", "First", "Second"].entries()) {
        await store.update("a", { name });
        await session.appendEntry(said(`e${index + 1}`, `e${index}`));
        await store.exportJsonl("a", file, { overwrite: true, dialect });
        await mirror.importJsonl(file);
        expect(await mirror.list()).toMatchObject([{ id: "a", name, entryCount: index + 2 }]);
      }
      await store.update("a", { name: "Third" });
      await store.importJsonl(file);
      expect(await store.list()).toMatchObject([{ name: "Third", entryCount: 4 }]);

      const last = JSON.parse(readFileSync(file, "utf8").trim().split("\n").at(-1));
      appendFileSync(file, jsonl(said("later", last.targetId ?? last.id)));
      expect((await mirror.importJsonl(file)).imported).toMatchObject([{ id: "a", warnings: [] }]);
      expect(await (await mirror.session("a")).getContext()).toHaveLength(5);
      expect(await mirror.list()).toMatchObject([{ name: "Second" }]);
    },
  );

  test("a fork of everything inherits the name and metadata of the moment", async () => {
    const store = await storeWith({ a: { user: "ada" } });
    await store.update("a", { name: "Tea", metadata: { user: "bert" } });
    await store.fork("a", { id: "fork" });
    await store.update("a", { name: "Coffee" });
    expect(await store.list({ metadata: { user: "bert" } })).toMatchObject([
      { name: "Tea" },
      { name: "Coffee" },
    ]);
  });

  test("of updates that race, none loses another's key", async () => {
    const location = newLocation();
    const stores = [await openStore(location), await openStore(location)];
    await stores[0].create({ cwd: "/shop", id: "a" });
    await Promise.all(
      Array.from({ length: 40 }, (_, key) => stores[key % 2].update("a", { metadata: { [key]: key } })),
    );
    expect(Object.keys((await stores[0].list())[0].metadata)).toHaveLength(40);
  });

  test.each([
    ["missing", { name: "x" }, "not_found"],
    ["a", { name: 7 }, "invalid_argument"],
    ["a", { metadata: { user: Number.NaN } }, "invalid_argument"],
    ["a", { title: "x" }, "invalid_argument"],
    ["a", { name: "x", metadata: new Map() }, "invalid_argument"],
    ["a", { name: "x".repeat(70_000), metadata: { user: null } }, "too_large"],
  ])("of %s is refused, case %#", async (id, changes, code) => {
    const store = await storeWith({ a: { user: "ada" } });
    const before = await store.list();
    await expect(store.update(id, changes)).rejects.toMatchObject({ code });
    expect(await store.list()).toEqual(before);
  });
});

describe("a filter", () => {
  async function chosen(store, metadata) {
    const answers = [
      ids(await store.list({ metadata })),
      (await store.search("teapot", { metadata, limit: 99 })).map(({ sessionId }) => sessionId),
      (await store.usage({ metadata, by: "session" })).map(({ key }) => key),
      ids(await store.prune({ metadata, dryRun: true })),
    ].map((found) => found.sort());
    expect(answers).toEqual(answers.map(() => answers[0]));
    return answers[0];
  }

  test("compares values with their types, and keys and values as text", async () => {
    const values = [
      1,
      "1",
      true,
      "true",
      0,
      false,
      "",
      "null",
      0.1,
      1e21,
      "ada",
      "Ada",
      "a%",
      "' OR 1=1 --",
      "\0",
      "\ud800",
      "\ufffd",
    ];
    const keys = ["a.b", '$."a"', "a[0]", "", "__proto__", 'x":"y'];
    const cases = [...values.map((value) => ({ user: value })), ...keys.map((key) => ({ [key]: "ada" }))];
    const store = await storeWith({
      ...Object.fromEntries(cases.entries()),
      nested: { a: { b: "ada" }, user: ["ada"] },
    });
    for (const [index, metadata] of cases.entries())
      expect(await chosen(store, metadata)).toEqual([`${index}`]);
  });

  test("needs every key, and null matches an absent one", async () => {
    const store = await storeWith({
      a: { user: "ada" },
      b: { user: "ada", old: true },
      c: undefined,
      d: { old: null },
    });
    expect(await chosen(store, { user: "ada", old: true })).toEqual(["b"]);
    expect(await chosen(store, { user: "ada", old: null })).toEqual(["a"]);
    expect(await chosen(store, { old: null })).toEqual(["a", "c", "d"]);
    await expect(store.list({ metadata: {} })).rejects.toMatchObject({ code: "invalid_argument" });
  });

  test.each([undefined, {}, [], Number.NaN, Number.POSITIVE_INFINITY, new Date(0), 1n, () => {}])(
    "with the value %s is refused by name",
    async (value) => {
      const store = await storeWith({ a: { team: "red" } });
      const metadata = { team: "red", user: value };
      for (const ask of [
        () => store.list({ metadata }),
        () => store.search("", { metadata }),
        () => store.usage({ metadata }),
        () => store.prune({ metadata }),
      ])
        await expect(ask()).rejects.toMatchObject({
          code: "invalid_argument",
          message: expect.stringContaining("`metadata.user`"),
        });
      expect(await store.list()).toHaveLength(1);
    },
  );

  test.each([
    null,
    "ada",
    new Map([["user", "ada"]]),
    Promise.resolve({}),
    Object.create({ user: "ada" }),
    { [Symbol("user")]: "ada" },
  ])("that JSON would empty is refused, case %#", async (metadata) => {
    await expect((await storeWith({ a: {} })).list({ metadata })).rejects.toThrow("`metadata` must be");
  });

  test("counts also if the options inherit it", async () => {
    const [store, options] = [
      await storeWith({ a: { user: "ada" } }),
      Object.create({ metadata: { user: "bert" } }),
    ];
    const answers = [
      store.list(options),
      store.search("teapot", options),
      store.usage(options),
      store.prune(options),
    ];
    expect(await Promise.all(answers)).toEqual([[], [], [], []]);
  });

  test("that is empty prunes nothing", async () => {
    const store = await storeWith({ a: {} });
    for (const options of [{}, { metadata: undefined }, { metadata: {} }, { metadata: {}, olderThan: 0 }])
      await expect(store.prune(options)).rejects.toMatchObject({ code: "invalid_argument" });
    expect(await store.list()).toHaveLength(1);
  });

  test.each([30, 4500])("pages through a third or two of %i sessions as through all", async (count) => {
    const store = await openStore();
    for (let made = 0; made < count; made++)
      await store.create({ cwd: `/${made % 2}`, metadata: { isRare: made % 3 === 0 } });
    const all = await store.list({ cwd: "/1" });
    for (const isRare of [true, false]) {
      const first = await store.list({ cwd: "/1", metadata: { isRare }, limit: 3 });
      const rest = await store.list({ cwd: "/1", metadata: { isRare }, cursor: first[2].cursor });
      expect([first.length, [...first, ...rest]]).toEqual([
        3,
        all.filter(({ metadata }) => metadata.isRare === isRare),
      ]);
    }
  });

  test.each([5, 11_000])("comes before ranking and the limit, with %i matches", async (count) => {
    const store = await openStore();
    const others = await store.create({ cwd: "/shop", metadata: { user: "bert" } });
    await others.appendEntries(chain(50, () => "teapot teapot teapot"));
    const mine = await store.create({ cwd: "/shop", id: "mine", metadata: { user: "ada" } });
    await mine.appendEntries(
      chain(count, (index) => (index === 2 ? "a teapot" : "a teapot among many other things")),
    );
    const hits = await store.search("teapot", { metadata: { user: "ada" }, limit: 3 });
    expect(hits).toMatchObject([
      { sessionId: "mine", entryId: "e2" },
      { sessionId: "mine" },
      { sessionId: "mine" },
    ]);
  });

  test("finds what a fork inherits under the fork, and nothing that its source added later", async () => {
    const store = await storeWith({ a: { user: "ada" } });
    await store.fork("a", { id: "b", metadata: { user: "bert" } });
    await (await store.session("a")).appendEntry(said("e1", "e0", "a secret teapot"));
    expect(await store.search("teapot", { metadata: { user: "bert" } })).toMatchObject([
      { sessionId: "b", entryId: "e0" },
    ]);
    expect(await store.search("teapot", { metadata: { user: "bert" }, sessionId: "a" })).toEqual([]);
  });
});
