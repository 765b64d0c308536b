import { describe, expect, test } from "vitest";
import { assistant, entry, ids, user } from "../support/entries.js";
import { newLocation, openStore } from "../support/scratch.js";

const output = (text) => ({ role: "toolResult", content: [{ type: "text", text }] });
const chatter = (count) =>
  Array.from({ length: count }, (_, at) => `Then we looked at part ${at} of the build and went on`);

/** Each session is a list of texts or messages, a day apart. */
async function fill(store, sessions, options = () => ({})) {
  for (const [id, messages] of Object.entries(sessions)) {
    const entries = messages.map((message, at) =>
      entry("message", `e${at}`, at ? `e${at - 1}` : null, {
        message: typeof message === "string" ? user(message) : message,
        timestamp: new Date(Date.UTC(2026, 2, 1 + at, 12)).toISOString(),
      }),
    );
    await (await store.create({ id, cwd: "/shop", ...options(id) })).appendEntries(entries);
  }
}

describe.each(["an index", "no index"])("with %s", (kind) => {
  async function storeOf(sessions, options) {
    const location = newLocation();
    const store = await openStore(location);
    await fill(store, sessions, options);
    return kind === "an index" ? store : openStore(location, { readOnly: true });
  }

  test.each([
    ["ECONNRESET", "\x1b[1;31mECONNRESET\x1b[0m"],
    ["ECONNRESET", "printf '\\033[31mECONNRESET'"],
    ["user", "call getUserName()"],
    ["user_name", "call getUserName()"],
    ["getUserName", "def get_user_name():"],
    ["http", "new XMLHttpRequest"],
    ["fixed login", "Fixing the logins"],
    ["write", "She wrote it"],
    ["1.2.3", "now at v1.2.3, at last"],
    ["9e7582a", "commit 9e7582a41c0d5be3f6a1"],
    ["数据库", "连接数据库失败"],
    ["cafe", "Cafés"],
  ])("%s finds %j, in both searches", async (text, found) => {
    const store = await storeOf({ right: [found], wrong: ["username 1.2.4 v3.2.1 9e7582b 据数 3.2"] });
    expect((await store.search(text)).map(({ sessionId }) => sessionId)).toEqual(["right"]);
    expect((await store.searchSessions(text))[0]).toMatchObject({ id: "right", hits: [{ entryId: "e0" }] });
  });

  test.each([
    ["user", "getUser getUser users"],
    ["1.2.3", "v1.2.3 v1.2.3"],
    ["9e7582a", "9e7582a41c0d"],
  ])("an exact %s ranks first, and is all that quotes find", async (text, loose) => {
    const store = await storeOf({ loose: [loose, loose], exact: [`${chatter(9)} ${text}`], later: [loose] });
    const hits = await store.search(text);
    expect([hits[0].sessionId, hits.length, (await store.search(text, { limit: 1 }))[0].sessionId]).toEqual([
      "exact",
      4,
      "exact",
    ]);
    expect(hits.map(({ score }) => score)).toEqual(hits.map(({ score }) => score).toSorted((a, b) => b - a));
    expect(await store.search(`"${text}"`)).toHaveLength(1);
    expect((await store.searchSessions(text))[0].id).toBe("exact");
  });

  test("a phrase is found where each two of its words have been before, and not where only they are", async () => {
    const store = await storeOf({
      right: ["red fox, x fox runs, y runs far, z red fox runs far"],
      wrong: ["red fox, x fox runs far"],
    });
    expect(await store.search('"red fox runs far"')).toMatchObject([{ sessionId: "right" }]);
  });

  test("a question finds its session with only some of its words, and search does not", async () => {
    const store = await storeOf({
      login: [
        ...chatter(3),
        "The login test is flaky",
        assistant("A race in the token refresh. Fixed."),
        ...chatter(3),
      ],
      other: ["Fix the test for the cart", ...chatter(5)],
      none: chatter(5),
    });
    const question = "Where did we fix that flaky login test last spring?";
    const found = await store.searchSessions(question);
    expect(ids(found)).toEqual(["login", "other"]);
    expect(found[0]).toEqual({
      ...(await store.list({ idPrefix: "login" }))[0],
      score: expect.any(Number),
      hits: expect.any(Array),
    });
    expect(found[0].hits).toMatchObject([
      { sessionId: "login", entryId: "e3", snippet: "The login test is flaky" },
      { entryId: "e4" },
    ]);
    expect([
      await store.search(question),
      await store.searchSessions("?!"),
      await store.searchSessions("flaky", { limit: 0 }),
    ]).toEqual([[], [], []]);
  });

  test.each([
    [
      "a rare word",
      { right: ["the kafka thing"], wrong: ["the timeout thing"], a: ["timeout"], b: ["timeout"] },
    ],
    [
      "words in one entry",
      { right: ["kafka timeout", ...chatter(8), "x y"], wrong: ["kafka x", ...chatter(8), "timeout y"] },
    ],
    [
      "words close together",
      { right: [`kafka timeout ${chatter(2)}`], wrong: [`kafka ${chatter(2)} timeout`] },
    ],
    ["what was said, not printed", { right: ["kafka timeout"], wrong: [output("kafka timeout")] }],
    [
      "a short session",
      {
        right: ["kafka timeout"],
        wrong: Array(20)
          .fill(["kafka", ...chatter(20), "timeout", ...chatter(20)])
          .flat(),
      },
    ],
  ])("%s counts for more", async (_, sessions) => {
    expect((await (await storeOf(sessions)).searchSessions("kafka timeout"))[0].id).toBe("right");
  });

  test("filters keep to a directory, metadata and a time", async () => {
    const options = (id) => ({ cwd: `/${id}`, metadata: { user: id } });
    const store = await storeOf({ a: ["kafka", "other", "kafka again"], b: ["other", "kafka"] }, options);
    const found = async (filter) =>
      (await store.searchSessions("kafka", filter))
        .flatMap(({ id, hits }) => hits.map(({ entryId }) => `${id}/${entryId}`))
        .sort();
    expect(await found({ cwd: "/b" })).toEqual(["b/e1"]);
    expect(await found({ metadata: { user: "a" } })).toEqual(["a/e0", "a/e2"]);
    const period = { since: "2026-03-01T13:00Z", until: "2026-03-02" };
    expect(await found(period)).toEqual(["b/e1"]);
    expect(await store.search("kafka", period)).toMatchObject([{ sessionId: "b" }]);
    await expect(store.searchSessions("kafka", { sessionId: "a" })).rejects.toMatchObject({
      code: "invalid_argument",
    });
  });
});

test("a name counts for more, also one that an update gave", async () => {
  const store = await openStore();
  await fill(store, { named: ["something else"], said: ["the billing export"] });
  await store.update("named", { name: "Billing exports" });
  expect(await store.searchSessions("billing export")).toMatchObject([
    { id: "named", hits: [] },
    { id: "said" },
  ]);
});

test("what forks share is found once, and for the fork when its source is gone or out of scope", async () => {
  const store = await openStore();
  await fill(store, { source: ["kafka"] });
  await store.fork("source", { id: "fork", cwd: "/other" });
  expect(ids(await store.searchSessions("kafka"))).toEqual(["source"]);
  expect(ids(await store.searchSessions("kafka", { cwd: "/other" }))).toEqual(["fork"]);
  await store.delete("source");
  expect(ids(await store.searchSessions("kafka"))).toEqual(["fork"]);
});

test("handles that build the index at once, while a session is deleted, each find everything", async () => {
  const location = newLocation();
  const stores = [await openStore(location), await openStore(location), await openStore(location)];
  const sessions = Array.from({ length: 8 }, (_, at) => [
    `s${at}`,
    [...Array(150).fill("filler ".repeat(2000)), "kafka"],
  ]);
  await fill(stores[0], Object.fromEntries(sessions));
  const [first, second] = await Promise.all([
    stores[0].search("kafka"),
    stores[1].search("kafka"),
    stores[2].delete("s3"),
  ]);
  for (const hits of [first, second])
    expect(hits.filter(({ sessionId }) => sessionId !== "s3")).toHaveLength(7);
  expect(await stores[2].search("filler", { limit: 2000 })).toHaveLength(7 * 150);
});
