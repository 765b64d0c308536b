import {
  appendFileSync,
  copyFileSync,
  mkdirSync,
  readFileSync,
  renameSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { Session } from "@earendil-works/pi-agent-core";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { chain, entry, header, ids, inputs, jsonl, said, textOf } from "../support/entries.js";
import { openStore, scratch } from "../support/scratch.js";

async function contextOf(store, id) {
  return (await new Session(await store.session(id)).buildContext()).messages.map(textOf);
}

async function withFile(content) {
  const file = join(scratch(), "session.jsonl");
  writeFileSync(file, content);
  const store = await openStore();
  return { file, store, report: await store.importJsonl(file) };
}

test.each(Object.entries(JSON.parse(readFileSync(join(inputs, "expected.json"), "utf8"))))(
  "%s gives its expected result",
  async (name, { contexts, warnLines, fails }) => {
    const original = readFileSync(join(inputs, name));
    const { file, store, report } = await withFile(original);
    const strictly = await (await openStore()).importJsonl(file, { strict: true });
    expect(readFileSync(file)).toEqual(original);
    if (fails)
      return expect(report).toEqual({
        imported: [],
        unchanged: [],
        failed: [{ file, message: expect.stringContaining(fails) }],
      });

    expect(await Promise.all(report.imported.map(({ id }) => contextOf(store, id)))).toEqual(contexts);
    const lines = report.imported.flatMap(({ warnings }) => warnings.map(({ line }) => line));
    expect(lines).toEqual(warnLines.length > 0 ? expect.arrayContaining(warnLines) : []);
    expect(strictly.failed.map(({ message }) => Number(/line (\d+)/.exec(message)[1]))).toEqual(warnLines);
    expect(await store.check()).toMatchObject({ ok: true });
  },
);

describe("a file as an editor saves it", () => {
  const records = [header("s"), ...chain(3, (index) => `é ${index}`)];
  const clean = jsonl(records);
  test.each(
    Object.entries({
      "UTF-16": Buffer.from(`\ufeff${clean}`, "utf16le"),
      "big-endian UTF-16": Buffer.from(`\ufeff${clean}`, "utf16le").swap16(),
      "CR line ends": clean.replaceAll("\n", "\r"),
      "spaces and blank lines": clean.replaceAll('":', '" : ').replaceAll("\n", " \n\n\t"),
      "other key order": jsonl(records.map((record) => Object.fromEntries(Object.entries(record).reverse()))),
      indentation: records.map((record) => `${JSON.stringify(record, null, 2)}\n`).join(""),
    }),
  )("with %s gives the clean file's result", async (_, content) => {
    const { store, report } = await withFile(content);
    expect(report.imported).toMatchObject([{ id: "s", warnings: [] }]);
    expect(await (await store.session("s")).getEntries()).toEqual(records.slice(1));
  });

  test("in UTF-16 with no byte order mark is refused, with how to save it", async () => {
    for (const content of [Buffer.from(clean, "utf16le"), Buffer.from(clean, "utf16le").swap16()])
      expect((await withFile(content)).report).toMatchObject({
        imported: [],
        failed: [{ message: expect.stringContaining("save it as UTF-8") }],
      });
  });
});

test("unreadable bytes are kept, a title becomes the name, and made-up ids are stable", async () => {
  const content = `${jsonl({ type: "title", title: "Bug" }, header("s"), { ...said("a", null), id: undefined })}{"torn`;
  const [first, second] = [await withFile(content), await withFile(content)];
  expect(await first.store.getUnreadable("s")).toEqual([
    { line: 4, bytes: new TextEncoder().encode('{"torn') },
  ]);
  expect(await first.store.list()).toMatchObject([{ name: "Bug", entryCount: 1 }]);
  expect(await (await first.store.session("s")).getEntries()).toEqual(
    await (await second.store.session("s")).getEntries(),
  );
});

test("a cycle, a lost leaf and a lost first kept entry are mended, and a later parent is no fault", async () => {
  const cases = [
    [[said("r", null), said("a", "b"), said("b", "a")], ["r", "a", "b"], 1],
    [[said("a", null), entry("leaf", "l", "a", { targetId: "gone" })], ["a"], 1],
    [
      [
        said("a", null),
        said("c", "b"),
        entry("compaction", "k", "c", { summary: "S", firstKeptEntryId: "b" }),
      ],
      ["S", "c"],
      2,
    ],
    [[said("b", "a"), said("a", null), said("c", "b")], ["a", "b", "c"], 0],
    [
      [said("b", "cut"), entry("compaction", "k", "b", { summary: "S", firstKeptEntryId: "b" })],
      ["S", "b"],
      0,
    ],
  ];
  for (const [entries, context, repairs] of cases) {
    const { store, report } = await withFile(jsonl(header("s"), entries));
    expect([await contextOf(store, "s"), report.imported[0].warnings.length]).toEqual([context, repairs]);
  }
});

test.each([
  ["2.0", ["S", "b", "c"], 0],
  ['"2"', ["S", "b", "c"], 0],
  ["null", ["S", "c"], 1],
])(
  "version 1's first kept index may be %s, and is never dropped in silence",
  async (index, context, repairs) => {
    const { store, report } = await withFile(
      readFileSync(join(inputs, "version-1.jsonl"), "utf8").replace('Index":2', `Index":${index}`),
    );
    expect([await contextOf(store, "v1"), report.imported[0].warnings.length]).toEqual([context, repairs]);
  },
);

test("an unchanged file is not read, and one that grew adds only what is new", async () => {
  const [line, whole] = [jsonl(said("b", "a")), jsonl(header("s"), said("a", null))];
  const { file, store } = await withFile(whole + line.slice(0, 30));
  utimesSync(file, 1000, 1000);
  await store.importJsonl(file);
  writeFileSync(file, "?".repeat(whole.length + 30));
  utimesSync(file, 1000, 1000);
  expect(await store.importJsonl(file)).toEqual({ imported: [], unchanged: [{ id: "s", file }], failed: [] });

  writeFileSync(file, whole + line);
  expect((await store.importJsonl(file)).imported).toEqual([{ id: "s", file, entries: 1, warnings: [] }]);
  expect([await contextOf(store, "s"), await store.getUnreadable("s")]).toEqual([["a", "b"], []]);
});

test("growth on both sides is kept as branches, even under one id, and the store's leaf stays", async () => {
  const { file, store } = await withFile(jsonl(header("s"), said("a", null)));
  await (await store.session("s")).appendEntry(said("b", "a", "in the store"));
  for (const added of [said("b", "a", "in the file"), said("c", "b")]) {
    appendFileSync(file, jsonl(added));
    await store.importJsonl(file);
    expect(await contextOf(store, "s")).toEqual(["a", "in the store"]);
  }
  expect((await (await store.session("s")).getPathToRoot("c")).map(({ message }) => textOf(message))).toEqual(
    ["a", "in the file", "c"],
  );
});

test("two files with one id are both kept, but a copied or moved file is the same session", async () => {
  const { file, store } = await withFile(jsonl(header("s"), said("a", null, "one")));
  copyFileSync(file, `${file}.copy`);
  expect((await store.importJsonl(`${file}.copy`)).unchanged).toHaveLength(1);
  renameSync(file, `${file}.moved`);
  appendFileSync(`${file}.moved`, jsonl(said("b", "a")));
  await store.importJsonl(`${file}.moved`);
  writeFileSync(`${file}.other`, jsonl(header("s"), said("a", null, "two")));
  expect((await store.importJsonl(`${file}.other`)).imported).toMatchObject([{ id: "s-2" }]);
  expect([await contextOf(store, "s"), await contextOf(store, "s-2")]).toEqual([["one", "b"], ["two"]]);
});

test.each(["a", "z"])(
  "a fork leads to its parent and shares its entries, when its file is %s.jsonl",
  async (name) => {
    const [folder, store] = [scratch(), await openStore()];
    mkdirSync(join(folder, "deep"));
    writeFileSync(join(folder, "parent.jsonl"), jsonl(header("parent"), chain(2)));
    writeFileSync(join(folder, "broken.jsonl"), '{"type":"session","id":"to');
    writeFileSync(
      join(folder, "deep", `${name}.jsonl`),
      jsonl(header("fork", { parentSession: join(folder, "parent.jsonl") }), chain(3)),
    );
    expect((await store.importJsonl(folder)).failed).toHaveLength(1);
    expect((await (await store.session("fork")).getMetadata()).parentSessionPath).toBe(
      `${store.path}#parent`,
    );
    expect(await store.search("text")).toHaveLength(3);
    await store.delete("parent");
    expect(await (await store.session("fork")).getEntries()).toEqual(chain(3));
  },
);

test("a deleted session comes back only when asked", async () => {
  const { file, store } = await withFile(jsonl(header("s"), chain(1)));
  await store.delete("s");
  expect([(await store.importJsonl(file)).imported, await store.list()]).toEqual([[], []]);
  expect((await store.importJsonl(file, { restoreDeleted: true })).imported).toMatchObject([{ id: "s" }]);
});

test.each([
  ["", "it is empty"],
  [JSON.stringify([header("s"), said("a", null)]), "one JSON array"],
  [JSON.stringify([header("s"), said("a", null)], null, 2), "one JSON array"],
  ["Dear diary", "no session header"],
])("a file that is no session is refused with the cause (%#)", async (text, cause) => {
  const file = join(scratch(), "s.jsonl");
  writeFileSync(file, text);
  expect(await (await openStore()).importJsonl(file)).toMatchObject({
    imported: [],
    failed: [{ message: expect.stringContaining(cause) }],
  });
});

test("in a file cut, fused or zeroed anywhere, every untouched record survives and the session resumes", async () => {
  const [file, store] = [join(scratch(), "damaged.jsonl"), await openStore(":memory:")];
  const texts = fc.array(fc.string({ unit: fc.constantFrom(...'ab{}[]",:\\é') }), {
    minLength: 2,
    maxLength: 8,
  });
  let count = 0;
  const property = fc.asyncProperty(
    texts,
    fc.constantFrom("cut", "fuse", "zero"),
    fc.nat(),
    fc.integer({ min: 1, max: 300 }),
    async (words, damage, place, length) => {
      const entries = chain(words.length, (index) => words[index]);
      const bytes = Buffer.from(jsonl(header(`s${count++}`), entries));
      const start = place % bytes.length;
      const end = damage === "cut" ? bytes.length : Math.min(start + length, bytes.length);
      const path = `${file}${count}`;
      writeFileSync(
        path,
        Buffer.concat([
          bytes.subarray(0, start),
          Buffer.alloc(damage === "zero" ? end - start : 0),
          bytes.subarray(end),
        ]),
      );
      const untouched = entries.filter((one) => {
        const text = Buffer.from(JSON.stringify(one));
        return bytes.indexOf(text) + text.length <= start || bytes.indexOf(text) >= end;
      });
      const { imported } = await store.importJsonl(path);
      const stored = [];
      for (const { id } of imported) {
        const session = await store.session(id);
        await session.getPathToRootOrCompaction(await session.getLeafId());
        stored.push(...(await session.getEntries()));
      }
      expect(stored.filter(({ id }) => ids(untouched).includes(id)).map(({ message }) => message)).toEqual(
        untouched.map(({ message }) => message),
      );
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 1500 });
});
