// What responses, side calls and subagents have cost, however a file says it.

import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { assistant, entry, header, jsonl, said } from "../support/entries.js";
import { SECRET } from "../support/erasing.js";
import { restoreFixture } from "../support/released.js";
import { openStore, scratch } from "../support/scratch.js";

const samples = fileURLToPath(new URL("../fixtures/spend/", import.meta.url));

const usage = (cost, fields) => ({ input: 100, output: 10, cacheRead: 0, cacheWrite: 0, cost, ...fields });
const response = (usage, model = "m") => assistant(SECRET, { usage, model });
const result = (fields) => ({
  role: "toolResult",
  toolCallId: "c",
  toolName: "subagent",
  content: [],
  ...fields,
});

async function storeWith(message) {
  const store = await openStore();
  const session = await store.create({ cwd: "/shop", id: "s" });
  await session.appendEntry(entry("message", "a", null, { message }));
  return { store, session };
}

async function byModel(store) {
  const rows = await store.usage({ by: "model" });
  return Object.fromEntries(rows.map((row) => [row.key, [row.costTotal, row.totalTokens, row.unpriced]]));
}

test.each(Object.entries(JSON.parse(readFileSync(`${samples}expected.json`, "utf8"))))(
  "usage and list show what %s has cost",
  async (name, { cost, tokens }) => {
    const store = await openStore();
    await store.importJsonl(samples + name);
    const totals = { costTotal: cost, totalTokens: tokens };
    const unpriced = name === "negative-cost.jsonl" ? 1 : 0;
    const title = `Look at ${name.replace(".jsonl", "")}`;
    expect(await store.usage({ by: "session" })).toMatchObject([{ ...totals, unpriced, title }]);
    expect(await store.list()).toMatchObject([{ stats: totals }]);
    expect((await store.check()).problems).toEqual([]);
  },
);

test("the totals, titles and index that release 0.2 made of the samples are rebuilt by themselves", async () => {
  const { location } = restoreFixture("reports/version-2.db", "reports/postgresql-1.sql");
  const store = await openStore(location);
  for (const [text, query] of JSON.parse(readFileSync(`${samples}../recall/words.json`, "utf8")))
    expect(await store.search(query)).toMatchObject([{ snippet: text, abandoned: query === "username" }]);
  const [rows, listed] = [await store.usage({ by: "session" }), await store.list()];
  for (const [name, { cost, tokens }] of Object.entries(
    JSON.parse(readFileSync(`${samples}expected.json`, "utf8")),
  )) {
    const figures = [
      rows.find(({ key }) => `${key}.jsonl` === name),
      listed.find(({ id }) => `${id}.jsonl` === name).stats,
    ];
    expect(figures).toMatchObject(Array(2).fill({ costTotal: cost, totalTokens: tokens }));
  }
  expect(rows.find(({ key }) => key === "deleted")).toMatchObject({ costTotal: 12, unpriced: 1 });
  expect(rows.find(({ key }) => key === "skill-prompt").title).toBe("the payment retry branch");
  expect((await store.check()).problems).toEqual([]);
});

test.each(["Message", "message.", " message ", "ｍessage"])(
  "an import warns of a response whose type is %j",
  async (type) => {
    const file = `${scratch()}/s.jsonl`;
    writeFileSync(file, jsonl(header("s"), entry(type, "a", null, { message: response(usage(1)) })));
    const { imported } = await (await openStore()).importJsonl(file);
    expect(imported).toMatchObject([
      { entries: 1, warnings: [{ line: 2, message: expect.stringContaining("misspelt") }] },
    ]);
  },
);

test("getSessionStats goes on counting as the JSONL store does", async () => {
  const store = await openStore();
  await store.importJsonl(samples);
  const costOf = async (id) => (await (await store.session(id)).getSessionStats()).costTotal;
  expect(await Promise.all(["negative-cost", "tool-usage", "missing-field"].map(costOf))).toEqual([
    -2088, 0.5, 0,
  ]);
});

test.each([
  ["no cost", usage(undefined), [0, 110, 1]],
  ["a cost of null", usage({ total: null }), [0, 110, 1]],
  ["a cost in words", usage("unknown"), [0, 110, 1]],
  ["a decimal comma", usage({ total: "1,5" }), [0, 110, 1]],
  ["a cost that no float holds", usage({ total: "1e999" }), [0, 110, 1]],
  ["a cost of nothing", usage({ total: 0 }), [0, 110, 0]],
  ["parts and no total", usage({ input: 1, output: "0.5" }), [1.5, 110, 0]],
  ["a negative part and no total", usage({ input: 1, output: -5 }), [0, 110, 1]],
  ["a negative count", usage(2, { output: -1 }), [2, 100, 0]],
  ["only a total of tokens", { totalTokens: 50, cost: 2 }, [2, 50, 0]],
  ["no usage", undefined, [0, 0, 1]],
])("a response with %s", async (_, usage, expected) => {
  expect(await byModel((await storeWith(response(usage))).store)).toEqual({ "p/m": expected });
});

const scout = { agent: "scout", task: SECRET, model: "p/small", usage: usage(2) };
const withMessages = {
  ...scout,
  model: "asked-for",
  usage: usage(0.1 + 0.2, { input: 200, output: 20 }),
  messages: [response(usage({ total: 0.1 }), "one"), response(usage({ total: 0.2 }), "two")],
};

test.each([
  ["only in details", { details: { results: [scout, scout] } }, { "p/small": [4, 220, 0] }],
  [
    "also as the tool's usage",
    { usage: usage({ total: 2 }), details: { results: [scout] } },
    { "p/small": [2, 110, 0] },
  ],
  [
    "as a part of the tool's usage",
    { usage: usage({ total: 3 }, { input: 150 }), details: { results: [scout] } },
    { "p/small": [2, 110, 0], unknown: [1, 50, 0] },
  ],
  [
    "also in its messages",
    { details: { results: [withMessages] } },
    { "p/one": [0.1, 110, 0], "p/two": [0.2, 110, 0] },
  ],
  [
    "by a subagent",
    {
      details: {
        results: [
          {
            ...scout,
            model: "p/m",
            usage: usage(1),
            messages: [response(usage(1)), result({ details: { results: [scout] } })],
          },
        ],
      },
    },
    { "p/m": [1, 110, 0], "p/small": [2, 110, 0] },
  ],
  ["by no subagent", { details: { results: [{ usage: "ls [-l]" }, { usage: { input: 3 } }, null] } }, {}],
])(
  "spend that is reported %s counts once, also after either redaction and a delete",
  async (_, fields, expected) => {
    const { store, session } = await storeWith(result(fields));
    expect(await byModel(store)).toEqual(expected);
    for (const text of [SECRET, "p/small"]) await store.redact(text);
    expect(JSON.stringify(await session.getEntries())).not.toContain(SECRET);
    await session.redact("a");
    expect(JSON.stringify(await session.getEntries())).not.toContain("scout");
    // A copy has no tally from before the redactions.
    const copy = await openStore();
    await store.copyTo(copy);
    await copy.delete("s");
    expect([await byModel(store), await byModel(copy), (await store.check()).problems]).toEqual([
      expected,
      expected,
      [],
    ]);
  },
);

test("a row has its session's name, and none once that is deleted", async () => {
  const { store, session } = await storeWith(response(usage(1)));
  await session.appendEntry(said("b", "a", "Why?"));
  await store.update("s", { name: "Checkout" });
  expect(await store.usage({ by: "session" })).toMatchObject([{ key: "s", title: "Checkout" }]);
  await store.delete("s");
  expect((await store.usage({ by: "session" }))[0]).not.toHaveProperty("title");
});
