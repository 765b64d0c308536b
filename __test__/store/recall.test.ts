// What a hit is, and the words and files by which it is found.

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { assistant, entry, ids, said } from "../support/entries.js";
import { newLocation, openStore } from "../support/scratch.js";

const samples = fileURLToPath(new URL("../fixtures/recall/", import.meta.url));

/** A store with a session for each list of texts or messages. */
async function storeWith(sessions, location = newLocation()) {
  const store = await openStore(location);
  for (const [id, items] of Object.entries(sessions)) {
    const messageOf = (item) => (typeof item === "string" ? said("", null, item).message : item);
    const entries = items.map((item, at) =>
      entry("message", `e${at}`, at ? `e${at - 1}` : null, { message: messageOf(item) }),
    );
    await (await store.create({ cwd: "/shop", id })).appendEntries(entries);
  }
  return store;
}

const marks = (hits) => hits.map(({ entryId, abandoned }) => [entryId, abandoned]);

describe("words", () => {
  test.each([
    ...JSON.parse(readFileSync(`${samples}words.json`, "utf8")),
    ["BLAD POLACZENIA", "błąd połączenia"],
    ["Søren's Œuvre", "soren oeuvre"],
    ["שָׁלוֹם", "שלום"],
    ["یک کتاب", "كتاب"],
    ["новый сервер".normalize("NFD"), "новая"],
    ["τα προβλήματα", "πρόβλημα"],
    ["new OAuth2Token()", "oauth2"],
    ["an XMLHttpRequest", "xmlhttp"],
    ["listUserNames", "username"],
    [assistant("", { content: [], stopReason: "error", errorMessage: "529 overloaded" }), "overloaded"],
  ])("%j is found by %s", async (text, query) => {
    const store = await storeWith({ s: [text], other: ["the user has a name"] });
    expect([
      (await store.search(query)).map((hit) => hit.sessionId),
      ids(await store.searchSessions(query)),
    ]).toEqual([["s"], ["s"]]);
  });

  test("a question's words are prefixes only if they find nothing, and never short or quoted ones", async () => {
    const store = await storeWith({ long: ["Kubernetes crashed"], short: ["a kube"], other: ["tea"] });
    const found = async (question) => ids(await store.searchSessions(question));
    expect(await Promise.all(["kuber", "kube", "ku", "kuber tea", '"kuber cra"x'].map(found))).toEqual([
      ["long"],
      ["short"],
      [],
      ["other"],
      ["long"],
    ]);
    expect((await store.searchSessions("kuber"))[0].hits).toMatchObject([{ snippet: "Kubernetes crashed" }]);
  });
});

describe("a title", () => {
  test("is the request behind a skill, and a redaction reaches the skill's text too", async () => {
    const store = await openStore();
    await store.importJsonl(`${samples}skill-prompt.jsonl`);
    expect(await store.list()).toMatchObject([{ firstMessage: "the payment retry branch" }]);
    await store.redact("with care");
    expect([(await store.list())[0].firstMessage, (await store.check()).problems]).toEqual([
      "the payment retry branch",
      [],
    ]);
  });

  test.each([
    ['<skill name="review" location="/s.md">\nRead.\n</skill>', "/skill:review"],
    ['<file name="/a.ts">\n1\n</file>\n<file name="/b.png"></file>\nCompare', "Compare"],
    ['<file name="/a.ts">\n1\n</file>\n', "@/a.ts"],
    ['<skill name="x" is what pi writes', '<skill name="x" is what pi writes'],
  ])("of %j is %s", async (text, firstMessage) => {
    expect(await (await storeWith({ s: [text] })).list()).toMatchObject([{ firstMessage }]);
  });
});

describe("a decision that was rewound", () => {
  async function rewound(location) {
    const store = await storeWith(
      { s: ["Pick a queue", "queue: Redis", "queue: Redis it is", "queue queue Redis"] },
      location,
    );
    const session = await store.session("s");
    await session.setLeafId("e0");
    await session.appendEntry(
      said("new", "e0", "After all we take Postgres for the queue, as the team knows that well"),
    );
    return { store, session };
  }

  test("comes last and is marked, until the leaf goes back to it", async () => {
    const { store, session } = await rewound();
    expect(marks(await store.search("queue", { limit: 3 }))).toEqual([
      ["e0", false],
      ["new", false],
      ["e3", true],
    ]);
    const [{ hits }] = await store.searchSessions("redis queue");
    expect([hits.length, hits[0].abandoned, hits.at(-1).abandoned]).toEqual([3, false, true]);
    await session.setLeafId("e2");
    await session.appendEntry(said("on", "e2", "Redis then"));
    expect(marks(await store.search("redis")).sort()).toEqual([
      ["e1", false],
      ["e2", false],
      ["e3", true],
      ["on", false],
    ]);
  });

  test("is marked for a reader that may not write, and in a fork", async () => {
    const location = newLocation();
    const { store } = await rewound(location);
    await store.fork("s", { id: "fork" });
    const reader = await openStore(location, { readOnly: true });
    for (const sessionId of ["s", "fork"])
      expect(marks(await reader.search('"it is"', { sessionId }))).toEqual([["e2", true]]);
  });

  test("ranks its session below one that stands by it", async () => {
    const store = await storeWith({
      stands: ["Hello", "We take Redis"],
      rewound: ["Hello", "We take Redis"],
    });
    await (await store.session("rewound")).setLeafId("e0");
    expect(ids(await store.searchSessions("redis"))).toEqual(["stands", "rewound"]);
  });

  test("is known among more rewinds than the hints hold", async () => {
    const store = await storeWith({ s: ["root"] });
    const pairs = Array.from({ length: 300 }, (_, at) =>
      ["off", "on"].map((kind) => said(`${kind}${at}`, at ? `on${at - 1}` : "e0", `${kind} n${at}`)),
    );
    await (await store.session("s")).appendEntries(pairs.flat(), { expectedSeq: 1 });
    await store.list();
    expect(marks(await store.search("n299"))).toEqual([
      ["on299", false],
      ["off299", true],
    ]);
  });
});

test("a fork that has gone on comes before its stale source, and one that has not stays out", async () => {
  const store = await storeWith({ source: ["The checkout test is flaky", "Looking"], other: ["tea"] });
  const fork = await store.fork("source", { id: "finished" });
  await fork.appendEntry(said("done", "e1", `Fixed with a fake clock. ${"And more words. ".repeat(50)}`));
  await store.fork("source", { id: "idle" });
  const found = await store.searchSessions("flaky checkout");
  expect(ids(found)).toEqual(["finished", "source"]);
  expect(found[0].hits).toMatchObject([{ sessionId: "finished", entryId: "e0" }]);

  await fork.appendEntry(entry("context_edit", "edit", "done", { targetId: "e0", replacement: null }));
  expect(ids(await store.searchSessions("flaky checkout"))).toEqual(["source"]);
});

test("the session that asks finds only what a compaction has taken out of its context", async () => {
  const store = await storeWith({ s: ["The port is 6543", "Which port?"] });
  const found = async () =>
    (await store.searchSessions("port", { currentSessionId: "s" })).flatMap(({ hits }) => marks(hits));
  await store.update("s", { name: "port" });
  expect(await store.searchSessions("port", { currentSessionId: "s" })).toEqual([]);
  await (await store.session("s")).appendEntry(
    entry("compaction", "c", "e1", { summary: "A port", firstKeptEntryId: "e1" }),
  );
  expect(await found()).toEqual([["e0", false]]);
});

describe("by file", () => {
  const calling = (name, args) =>
    assistant("", { content: [{ type: "toolCall", id: "c", name, arguments: args }] });
  const sessions = {
    read: ["Why is it slow?", calling("read", { path: "src/cart.ts" })],
    changed: [
      "Add a discount",
      calling("edit", { path: "/shop/lib/../src/cart.ts" }),
      calling("write", { file_path: "@src\\cart.ts" }),
    ],
    talked: [
      "src/cart.ts is slow",
      calling("grep", { path: "src/cart.ts" }),
      calling("write", { path: "a.md", content: "src/cart.ts" }),
    ],
    near: [
      calling("read", { path: "test/cart.ts" }),
      calling("read", { path: "mysrc/cart.ts" }),
      calling("read", { path: "src/cart.tsx" }),
    ],
  };

  test.each([
    ["src/cart.ts", ["changed", "read"]],
    ["/shop/src/cart.ts", ["changed", "read"]],
    [" @src/cart.ts", ["changed", "read"]],
    ["cart.ts", ["near", "changed", "read"]],
    ["/src/cart.ts", []],
    ["lib/cart.ts", []],
    ["src", []],
  ])("%s was touched by %j, with the index and without", async (file, expected) => {
    const location = newLocation();
    const store = await storeWith(sessions, location);
    for (const one of [await openStore(location, { readOnly: true }), store])
      expect(ids(await one.searchSessions("", { file }))).toEqual(expected);
  });

  test("the hits are the calls, or with a question its passages", async () => {
    const store = await storeWith(sessions);
    const file = "src/cart.ts";
    expect(await store.searchSessions("", { file, limit: 1 })).toMatchObject([
      { hits: [{ entryId: "e2" }, { snippet: "edit /shop/lib/../src/cart.ts" }] },
    ]);
    expect(await store.searchSessions("slow", { file })).toMatchObject([
      { id: "read", hits: [{ entryId: "e0" }] },
    ]);
    await expect(store.searchSessions("", { file: " " })).rejects.toMatchObject({ code: "invalid_argument" });
  });
});
