// A store for one user.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { engine } from "../support/engines.js";
import { assistant, header, ids, jsonl, said, usage, user } from "../support/entries.js";
import { openStore, scratch } from "../support/scratch.js";

const code = (code) => expect.objectContaining({ code });
const metadataOf = async (session) => (await session.getMetadata()).metadata;

async function chat(scope, id, text, cost = 1) {
  const session = await scope.create({ id, cwd: "/" });
  await session.append({ type: "message", message: user(text) });
  await session.append({ type: "message", message: assistant(text, { usage: usage(1, cost) }) });
  return session;
}

async function twoUsers() {
  const store = await openStore();
  const [ada, bert] = [store.scope({ user: "ada" }), store.scope({ user: "bert" })];
  await chat(ada, "a", "tea for ada", 1);
  await chat(bert, "b", "tea for bert", 10);
  return { store, ada, bert };
}

test("it stamps what it makes, and sees nothing else", async () => {
  const { store, ada } = await twoUsers();
  await store.create({ id: "nobody's", cwd: "/" });
  expect([
    await metadataOf(await ada.create({ cwd: "/", id: "c", metadata: { pinned: true, note: null } })),
    await metadataOf(await ada.openOrCreate({ cwd: "/", id: "d" })),
    await metadataOf(await ada.fork("c", { id: "e", metadata: { pinned: null, copy: 1 } })),
  ]).toEqual([
    { pinned: true, note: null, user: "ada" },
    { user: "ada" },
    { note: null, copy: 1, user: "ada" },
  ]);
  expect(ids(await ada.list()).sort()).toEqual(["a", "c", "d", "e"]);
  expect(ids(await ada.list({ metadata: { pinned: true } }))).toEqual(["c"]);
  expect([
    await ada.list({ metadata: { user: "bert" } }),
    await ada.list({ metadata: { user: null } }),
  ]).toEqual([[], []]);
  expect(ids(await ada.searchSessions("tea"))).toEqual(["a"]);
  expect(await ada.usage({ by: "session" })).toMatchObject([{ key: "a", costTotal: 1 }]);
  const target = await openStore();
  expect((await ada.copyTo(target)).copied).toEqual(["a", "c", "d", "e"]);
  expect(await target.search("bert")).toEqual([]);
});

test("another's id is not found, in the words for a missing one", async () => {
  const { ada, store } = await twoUsers();
  const target = await openStore();
  const calls = [
    (id) => ada.session(id),
    (id) => ada.fork(id),
    (id) => ada.update(id, { name: "Mine" }),
    (id) => ada.restore(id),
    (id) => ada.search("tea", { sessionId: id }),
    (id) => ada.exportJsonl(id, join(scratch(), "out.jsonl")),
    (id) => ada.getUnreadable(id),
    (id) => ada.copyTo(target, { ids: [id] }),
  ];
  const failures = () =>
    Promise.all(calls.map((call) => call("b").catch(({ code, message }) => ({ code, message }))));
  const ofAnother = await failures();
  for (const attempt of [
    ada.delete("b"),
    ada.create({ id: "b", cwd: "/" }),
    ada.openOrCreate({ id: "b", cwd: "/" }),
    ada.fork("a", { id: "b" }),
  ])
    await expect(attempt).rejects.toEqual(code("not_found"));
  await expect(ada.create({ id: "a", cwd: "/" })).rejects.toEqual(code("already_exists"));
  await store.delete("b");
  expect([ofAnother, ofAnother]).toEqual([await failures(), calls.map(() => code("not_found"))]);
  await ada.delete("b");
});

test("no option gives a session away, and no scope is wider than meant", async () => {
  const { store, ada } = await twoUsers();
  for (const value of ["bert", null, { toJSON: () => "bert" }, ["ada"]]) {
    const metadata = { user: value };
    for (const attempt of [
      ada.create({ cwd: "/", metadata }),
      ada.fork("a", { metadata }),
      ada.update("a", { metadata }),
    ])
      await expect(attempt).rejects.toEqual(code("invalid_argument"));
  }
  await ada.update("a", { metadata: { user: "ada", team: 1 } });
  for (const metadata of [undefined, null, {}, { user: undefined }, { user: null }, "ada"])
    expect(() => store.scope(metadata)).toThrow(code("invalid_argument"));
  expect(() => ada.scope({ user: "bert" })).toThrow(code("invalid_argument"));
  expect([ids(await ada.scope({ team: 1 }).list()), await ada.scope({ team: 2 }).list()]).toEqual([
    ["a"],
    [],
  ]);
  const changing = { user: "ada" };
  const scope = store.scope(changing);
  changing.user = "bert";
  expect(ids(await scope.list())).toEqual(["a"]);
  await expect(store.copyTo(ada)).rejects.toEqual(code("invalid_argument"));
});

test("prune takes only its own, and all of them only if it is given no condition", async () => {
  const { store, ada } = await twoUsers();
  await chat(ada, "gone", "more", 2);
  await ada.delete("gone");
  for (const options of [{ olderThan: undefined }, { metadata: undefined }, { removed: false }])
    await expect(ada.prune(options)).rejects.toEqual(code("invalid_argument"));
  await expect(store.prune({})).rejects.toEqual(code("invalid_argument"));
  expect(await ada.prune({ metadata: { user: "bert" } })).toEqual([]);
  expect(ids(await ada.prune({ olderThan: new Date(Date.now() + 60_000) }))).toEqual(["a"]);
  expect(await ada.usage({ by: "session" })).toMatchObject([{ key: "a" }, { key: "gone" }]);
  await chat(ada, "c", "again");
  expect(ids(await ada.prune({}))).toEqual(["c"]);
  expect(await store.usage({ by: "session" })).toMatchObject([{ key: "b" }]);
});

test("the store's fork keeps the owner, so that deleting a user's data takes it too", async () => {
  const { store } = await twoUsers();
  expect(await metadataOf(await store.fork("a", { metadata: { pinned: true } }))).toEqual({
    user: "ada",
    pinned: true,
  });
  expect(await store.prune({ metadata: { user: "ada" } })).toHaveLength(2);
  expect(await store.search("ada")).toEqual([]);
});

test("an empty filter is refused", async () => {
  const [store, metadata] = [await openStore(), {}];
  const calls = [
    store.list({ metadata }),
    store.search("a", { metadata }),
    store.searchSessions("a", { metadata }),
    store.usage({ metadata }),
    store.prune({ metadata }),
  ];
  await Promise.all(calls.map((call) => expect(call).rejects.toThrow(/at least one key/)));
});

/** Every method of a scope, called with arguments that may be the other user's. Each returns all that it can see. */
const DRIVERS = {
  create: (scope, g) =>
    g.fill(
      scope.create({ cwd: g.cwd(), id: g.newId(), metadata: g.patch(), parentSessionPath: g.maybe(g.id) }),
    ),
  session: (scope, g) => g.fill(scope.session(g.id())),
  openOrCreate: (scope, g) =>
    g.fill(scope.openOrCreate({ cwd: g.cwd(), id: g.newId(), metadata: g.patch() })),
  fork: (scope, g) =>
    g.fill(scope.fork(g.id(), { id: g.newId(), metadata: g.patch(), only: g.maybe(() => "branch") })),
  update: (scope, g) => scope.update(g.id(), { name: g.word, metadata: g.patch() }),
  delete: (scope, g) => scope.delete(g.id(), { keepUsage: g.flag() }),
  redact: (scope, g) =>
    scope.redact(g.pick(["tea albatross", "tea bittern"]), {
      sessionId: g.maybe(g.id),
      metadata: g.maybe(g.filter),
      replacement: `tea, ${g.word}`,
    }),
  restore: (scope, g) => scope.restore(g.id()),
  list: async (scope, g) =>
    scope.list({
      ...g.where(),
      idPrefix: g.maybe(g.id),
      removed: g.maybe(g.flag),
      cursor: g.maybe(g.cursor),
    }),
  search: (scope, g) =>
    scope.search(g.text(), { ...g.where(), sessionId: g.maybe(g.id), includeHidden: g.flag() }),
  searchSessions: (scope, g) => scope.searchSessions(g.text(), { ...g.where(), includeHidden: g.flag() }),
  usage: (scope, g) => scope.usage({ ...g.where(), by: g.pick(["session", "cwd", "model"]) }),
  getUnreadable: async (scope, g) =>
    (await scope.getUnreadable(g.id())).map(({ bytes }) => Buffer.from(bytes).toString()),
  async exportJsonl(scope, g) {
    const { file } = await scope.exportJsonl(g.id(), join(g.folder, "out.jsonl"), { overwrite: true });
    return readFileSync(file, "utf8");
  },
  async copyTo(scope, g) {
    const target = await openStore(":memory:");
    return [
      await scope.copyTo(target, { ids: g.maybe(() => [g.id()]) }),
      await everythingOf(target, undefined),
    ];
  },
  runs: (scope, g) => scope.runs({ metadata: g.maybe(g.filter) }),
  approvals: (scope, g) => scope.approvals({ metadata: g.maybe(g.filter) }),
  async resumeRuns(scope, g) {
    const seen = [];
    const look = async (session) => seen.push(await session.getEntries());
    await scope.resumeRuns(look, { metadata: g.maybe(g.filter), signal: AbortSignal.timeout(50) });
    return seen;
  },
  // Late, so that the others have sessions to work on.
  prune: (scope, g) =>
    scope.prune(
      g.pick([
        {},
        { metadata: g.filter() },
        { removed: true },
        { olderThan: "2999-01-01", dryRun: true },
        { dryRun: true },
      ]),
    ),
  scope: (scope, g) => g.pick(Object.values(DRIVERS))(scope.scope(g.filter()), g),
};

/** All that the store has of a user, or of everyone. */
async function everythingOf(store, metadata) {
  const [shown, removed] = [await store.list({ metadata }), await store.list({ metadata, removed: true })];
  const entries = await Promise.all(shown.map(async ({ id }) => (await store.session(id)).getEntries()));
  return {
    shown,
    removed,
    entries,
    runs: await store.runs({ metadata }),
    usage: await store.usage({ metadata, by: "session" }),
  };
}

test("every member of a scope is driven below", async () => {
  const members = [];
  const scope = (await openStore()).scope({ user: "ada" });
  for (let object = scope; object !== Object.prototype; object = Object.getPrototypeOf(object))
    members.push(...Reflect.ownKeys(object));
  expect(members.filter((name) => name !== "constructor").sort()).toEqual(Object.keys(DRIVERS).sort());
});

test.each(engine.isFile || process.env.STRESS === "full" ? [1, 2, 3, 4] : [1])(
  "history %i: no answer has the other user's text, and nothing of theirs changes",
  async (seed) => {
    const [store, folder] = [await openStore(), scratch()];
    const draws = fc.sample(fc.noBias(fc.nat(9999)), { seed, numRuns: 20_000 });
    const next = () => draws.pop() / 10_000;
    const pick = (choices) => choices[Math.floor(next() * choices.length)];
    const maybe = (make) => (next() < 0.3 ? make() : undefined);
    // Only what a user has written has that user's word: texts, names, folders, models and unreadable lines.
    const words = { ada: "albatross", bert: "bittern" };
    const allIds = [];
    let files = 0;

    /** Each user gets one more session from a file, and one whose file has gone. */
    async function refill() {
      const place = scratch();
      for (const [name, word] of Object.entries(words)) {
        for (const isGone of [false, true]) {
          const [id, file] = [`file-${files++}`, join(place, `${files}.jsonl`)];
          const fields = { cwd: `/${word}`, metadata: { user: name } };
          writeFileSync(file, `${jsonl(header(id, fields), said("a", null, `tea ${word}`))}torn ${word}\n`);
          await store.sync({ folders: [place] });
          if (isGone) writeFileSync(file, "");
          allIds.push(id);
        }
      }
      await store.sync({ folders: [place] });
    }

    const [answered, refused] = [new Set(), new Set()];
    for (let step = 0; step < 320; step++) {
      if (step % 40 === 0) await refill();
      const [name, other] = next() < 0.5 ? ["ada", "bert"] : ["bert", "ada"];
      const [before, own] = [
        await everythingOf(store, { user: other }),
        await store.list({ metadata: { user: name } }),
      ];
      const g = {
        pick,
        maybe,
        folder,
        word: words[name],
        flag: () => next() < 0.5,
        id: () =>
          pick([
            pick(ids(own)),
            pick(ids(own)),
            pick(ids(before.shown)),
            pick(ids(before.removed)),
            pick(allIds),
          ]) ?? "none",
        newId: () => maybe(g.id) ?? allIds[allIds.push(`chat-${step}`) - 1],
        cwd: () => pick(["/", `/${words[name]}`]),
        text: () => pick(["tea", ...Object.values(words)]),
        cursor: () => pick(before.shown)?.cursor,
        filter: () =>
          pick([{ user: other }, { user: name }, { user: null }, { pinned: true }, { pinned: null }]),
        patch: () => maybe(g.filter),
        where: () => ({ metadata: maybe(g.filter), cwd: maybe(() => `/${pick(Object.values(words))}`) }),
        async fill(opening) {
          const session = await opening;
          const seen = [await session.getMetadata(), await session.getEntries()];
          await session.append({
            type: "message",
            message: assistant(`tea ${g.word}`, { model: g.word, usage: usage(1, 1) }),
          });
          await session.journal.startRun({ id: `${g.word} ${step}` });
          await session.journal.askApproval(
            await session.journal.requestTool({ entryId: `${step}`, callId: "a", toolName: g.word }),
          );
          await session.close();
          return seen;
        },
      };
      const method = Object.keys(DRIVERS)[step % Object.keys(DRIVERS).length];
      const answer = await Promise.resolve()
        .then(() => DRIVERS[method](store.scope({ user: name }), g))
        .then(
          (value) => answered.add(method) && value,
          (error) => {
            expect(["not_found", "invalid_argument", "already_exists"], error.stack).toContain(error.code);
            return refused.add(method) && error.message;
          },
        );
      expect(JSON.stringify(answer ?? null), `${method} at ${step}`).not.toContain(words[other]);
      expect(await everythingOf(store, { user: other }), `${method} at ${step}`).toEqual(before);
    }
    expect([...answered].sort()).toEqual(Object.keys(DRIVERS).sort());
    expect([...refused]).toEqual(
      expect.arrayContaining(["session", "fork", "update", "delete", "exportJsonl"]),
    );
    expect(await store.list({ metadata: { user: null } })).toEqual([]);
    expect(await store.check()).toMatchObject({ ok: true });
  },
);
