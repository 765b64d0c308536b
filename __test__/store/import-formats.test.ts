// Format version 4, other version numbers, archives, and the files that lie beside sessions.

import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import { Session } from "@earendil-works/pi-agent-core";
import { describe, expect, test } from "vitest";
import {
  assistant,
  chain,
  entry,
  header,
  ids,
  inputs,
  jsonl,
  said,
  TIME,
  usage,
  user,
} from "../support/entries.js";
import { contextOf, recordsOf, spent, textsOf } from "../support/pi-files.js";
import { openStore, scratch } from "../support/scratch.js";

const sample = (name) => join(inputs, "version-4", `${name}.jsonl`);
const SAMPLES = ["pi-0.84", "pi-0.87", "pi-0.87-fork"];

async function withFiles(files, store) {
  const folder = scratch();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  store ??= await openStore();
  return { folder, store, report: await store.importJsonl(folder) };
}

const totalOf = async (store, field) => (await store.usage()).reduce((sum, row) => sum + row[field], 0);

/** A zstd frame of blocks that are either bytes as they are, or `{ byte, times }`. Node 20 has no zstd. */
function zstd(...blocks) {
  const parts = blocks.flatMap((block, at) => {
    const [type, size, content] = block.times
      ? [1, block.times, Buffer.from(block.byte)]
      : [0, block.length, block];
    const head = Buffer.alloc(3);
    head.writeUIntLE((size << 3) | (type << 1) | Number(at === blocks.length - 1), 0, 3);
    return [head, content];
  });
  return Buffer.concat([Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, 0x38]), ...parts]);
}

describe("format version 4", () => {
  test.each(SAMPLES)(
    "%s gives the name, labels, settings and contexts that its own package reads",
    async (name) => {
      const expected = JSON.parse(readFileSync(sample(name).replace(".jsonl", ".context.json"), "utf8"));
      const store = await openStore();
      const [{ id, warnings }] = (await store.importJsonl(sample(name), { strict: true })).imported;
      const session = await store.session(id);
      expect([warnings, await session.getSessionName(), await session.getLeafId()]).toEqual([
        [],
        expected.name,
        expected.lanes.main.leafId,
      ]);
      for (const [target, label] of Object.entries(expected.labels ?? {}))
        expect(await session.getLabel(target)).toBe(label);
      for (const { leafId, messages, thinkingLevel = "off" } of Object.values(expected.lanes)) {
        await session.setLeafId(leafId);
        expect((await new Session(session).buildContext()).messages).toEqual(messages);
        expect((await session.getContext()).map(({ message }) => message)).toEqual(messages);
        expect(await session.getSettings()).toEqual({
          model: { provider: "faux", modelId: "faux-1" },
          thinkingLevel,
          activeToolNames: ["read"],
        });
      }
      if (expected.stats) expect(await totalOf(store, "messageCount")).toBe(expected.stats.messageCount);
      expect(await store.check()).toMatchObject({ ok: true });
    },
  );

  test.each([
    ["pi-0.87", "pi-0.87-fork"],
    ["pi-0.87-fork", "pi-0.87"],
  ])("%s and then %s have the spend of the first session, and the fork leads to it", async (...names) => {
    const store = await openStore();
    for (const name of names) await store.importJsonl(sample(name));
    const [{ id: forkId, parentSessionId }] = recordsOf(sample("pi-0.87-fork"));
    expect(await store.usage({ by: "session" })).toMatchObject([
      { key: parentSessionId, input: 946, output: 32, cacheRead: 364, cacheWrite: 327, messageCount: 14 },
    ]);
    expect((await (await store.session(forkId)).getMetadata()).parentSessionPath).toBe(
      `${store.path}#${parentSessionId}`,
    );
  });

  const text = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");
  const spaced = (records) => records.map((record) => `${JSON.stringify(record, null, 2)}\n`).join("");
  const ways = {
    CRLF: (records) => `\ufeff${text(records).replaceAll("\n", "\r\n\r\n")}`,
    "UTF-16": (records) => Buffer.from(`\ufeff${text(records)}`, "utf16le"),
    indentation: spaced,
    spaces: (records) =>
      records.map((record) => ` ${JSON.stringify(record, null, 1).replaceAll("\n", "")}\t`).join("\r"),
    "sorted keys": (records) =>
      records
        .map((record) =>
          JSON.stringify(record, (_, value) =>
            value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value,
          ),
        )
        .join("\n"),
    "gzip around UTF-16": (records) => gzipSync(Buffer.from(`\ufeff${spaced(records)}`, "utf16le")),
  };
  test.each(SAMPLES.flatMap((name) => Object.keys(ways).map((way) => [name, way])))(
    "%s reads the same with %s",
    async (name, way) => {
      const clean = await withFiles({ "s.jsonl": readFileSync(sample(name)) });
      const saved = await withFiles({ "s.jsonl": ways[way](recordsOf(sample(name))) });
      const entriesOf = async ({ store, report }) =>
        (await store.session(report.imported[0].id)).getEntries();
      expect([saved.report.imported[0].warnings, await entriesOf(saved)]).toEqual([
        [],
        await entriesOf(clean),
      ]);
      expect((await clean.store.importJsonl(saved.folder)).imported).toEqual([]);
    },
  );

  test.each(SAMPLES)(
    "%s ends up the same if it is imported as it grows, and no shorter copy changes it",
    async (name) => {
      const [records, file, store, whole] = [
        recordsOf(sample(name)),
        join(scratch(), "s.jsonl"),
        await openStore(),
        await openStore(),
      ];
      const [{ id }] = (await whole.importJsonl(sample(name))).imported;
      for (let length = 1; length <= records.length; length++) {
        writeFileSync(file, text(records.slice(0, length)));
        await store.importJsonl(file);
        expect(
          (await withFiles({ "s.jsonl": readFileSync(file) }, whole)).report.imported,
          `${length}`,
        ).toEqual([]);
      }
      const view = async (each) => [
        await contextOf(each, id),
        await textsOf(each, id),
        (await each.list())[0].name,
        await each.usage(),
      ];
      expect(await view(store)).toEqual(await view(whole));
    },
  );

  test("a torn or fused line costs only the records that it cut", async () => {
    const lines = readFileSync(sample("pi-0.87"), "utf8").split("\n");
    const damaged = `${lines.slice(0, 2).join("")}\n${lines[2].slice(0, -40)}${lines.slice(3).join("\n")}`;
    const { store, report } = await withFiles({ "s.jsonl": damaged });
    expect(report.imported[0].warnings.length).toBeGreaterThan(0);
    expect(await store.usage()).toMatchObject([{ totalTokens: 1669, messageCount: 14 }]);
  });

  const millis = Date.parse(TIME);
  const start = { v: 4, kind: "header", id: "s", storageVersion: 1, createdAt: millis, cwd: "/shop" };
  const numbered = (...records) => text([start, ...records.map((record, seq) => ({ ...record, seq }))]);
  const message = (id, parentId, message) => ({
    kind: "entry",
    type: "message",
    id,
    parentId,
    message,
    timestamp: millis,
  });
  const set = (namespace, value) => ({ kind: "value", op: "set", namespace, key: "main", value });
  const paid = (input, fields) => ({
    kind: "usage",
    usage: usage(input, input),
    adjustment: false,
    ...fields,
  });

  test("spend that no entry shows is counted, and a summary of two calls once", async () => {
    const sum = { ...usage(24, 24), output: 4, cacheRead: 6, cacheWrite: 8 };
    const { store } = await withFiles({
      "s.jsonl": numbered(
        paid(1),
        paid(2, { adjustment: true }),
        message("a", null, assistant("a", { usage: usage(4, 4) })),
        paid(4, { entryId: "a" }),
        paid(8),
        paid(16),
        {
          kind: "entry",
          type: "compaction",
          id: "k",
          parentId: "a",
          summary: "S",
          retainedTail: [],
          usage: sum,
          timestamp: millis,
        },
      ),
    });
    expect([await spent(store), await contextOf(store, "s")]).toEqual([31, ["S"]]);
  });

  test("a failed attempt is paid once as the file grows", async () => {
    const [records, store] = [[message("0", null, user("q")), paid(100)], await openStore()];
    for (const id of [1, 2, 3]) {
      records.push(
        message(`${id}`, `${id - 1}`, assistant(`${id}`, { usage: usage(1, 1) })),
        paid(1, { entryId: `${id}` }),
      );
      await withFiles({ "s.jsonl": numbered(...records) }, store);
      expect(await spent(store)).toBe(100 + id);
    }
  });

  test("a version 3 file that was rewritten with new ids stays one session", async () => {
    const [answer, failure] = [
      assistant("a", { usage: usage(1, 1) }),
      assistant("no", { usage: usage(2, 2), stopReason: "error" }),
    ];
    const note = { customType: "note", content: "n", display: true };
    const { store, folder } = await withFiles({
      "s.jsonl": jsonl(
        header("s"),
        said("q", null),
        entry("model_change", "m", "q", { provider: "p", modelId: "m" }),
        entry("message", "f", "m", { message: failure }),
        entry("custom_message", "n", "f", note),
        entry("message", "a", "n", { message: answer }),
      ),
    });
    writeFileSync(
      join(folder, "s.jsonl"),
      numbered(
        message("1", null, user("q")),
        message("2", "1", failure),
        message("3", "2", { role: "custom", ...note, timestamp: millis }),
        message("4", "3", answer),
        set("pi.lane.config", {
          model: { provider: "p", modelId: "m" },
          thinkingLevel: "high",
          activeToolNames: [],
        }),
        paid(3, { adjustment: true, details: { source: "v3-import" } }),
        message("5", "4", assistant("b", { usage: usage(4, 4) })),
        paid(4, { entryId: "5" }),
        set("pi.branch.tip", "5"),
      ),
    );
    await store.importJsonl(folder);
    expect([ids(await store.list()), await spent(store), await contextOf(store, "s")]).toEqual([
      ["s"],
      7,
      ["q", "no", "n", "a", "b"],
    ]);
    expect(await (await store.session("s")).getSettings()).toMatchObject({ thinkingLevel: "high" });
  });
});

test.each([
  [header("s", { version: 7 }), { event: "said", text: "a" }],
  [header("s", { version: 7 }), { kind: "entry", ...said("a", null), timestamp: 1, seq: 1 }],
  [{ v: 7, kind: "header", id: "s", createdAt: 1 }, said("a", null)],
])("records that are not known are refused with their version, in a folder too (%#)", async (...records) => {
  const { report } = await withFiles({ "s.jsonl": jsonl(records) });
  expect(report).toMatchObject({ imported: [], failed: [{ message: expect.stringContaining("version 7") }] });
});

describe("archives", () => {
  const session = (id) =>
    Buffer.from(
      jsonl(
        header(id),
        chain(2, (at) => `${id} ${at}`),
      ),
    );

  test("are found by their names and read by their content", async () => {
    const { report, store } = await withFiles({
      "a.jsonl.gz": Buffer.concat([
        gzipSync(session("a").subarray(0, 150)),
        gzipSync(session("a").subarray(150)),
      ]),
      "b.JSONL.zst": zstd(session("b")),
      "c.jsonl.reset.2026-03-01": session("c"),
      "d.jsonl.gz.1": gzipSync(session("d")),
      "e.jsonlines": session("e"),
    });
    expect(report).toMatchObject({
      imported: [..."abcd"].map((id) => ({ id, entries: 2, warnings: [] })),
      failed: [],
    });
    expect(await contextOf(store, "b")).toEqual(["b 0", "b 1"]);
  });

  test("lead a fork to its parent", async () => {
    const name = "2026-03-02T09-00-00-000Z_a.jsonl";
    const { store } = await withFiles({
      [`${name}.gz`]: gzipSync(session("a")),
      "fork.jsonl": jsonl(header("fork", { parentSession: `/gone/${name}` })),
    });
    expect((await (await store.session("fork")).getMetadata()).parentSessionPath).toBe(`${store.path}#a`);
  });

  test("are refused if they are cut short or expand past the limit", async () => {
    const { report, store } = await withFiles({
      "bomb.jsonl.zst": zstd(session("bomb"), ...Array(80_000).fill({ byte: "\n", times: 1 << 17 })),
      "cut.jsonl.gz": gzipSync(session("cut")).subarray(0, -20),
    });
    expect(report.failed.map(({ message }) => message)).toEqual([
      expect.stringContaining("expands to more than 256 MiB"),
      expect.stringContaining("damaged or incomplete archive"),
    ]);
    expect(await store.list()).toEqual([]);
  });
});

test("in a folder, what is plainly no session is skipped, and a wreck of one fails", async () => {
  const sidecars = {
    "._s.jsonl": Buffer.from("\0\x05\x16\x07\0\x02\0\0Mac OS X        \0\x02"),
    "2026-03-02T09-00-00-000Z_s.trajectory.jsonl": jsonl({ type: "session.started", seq: 1 }),
    "empty.jsonl": "",
    "log.jsonl.gz": gzipSync(jsonl({ kind: "header", version: 2 }, { level: "info" })),
    "s.jsonl.lock": "4711\n",
    "stream.jsonl": jsonl(header("s"), { type: "agent_start" }, { type: "message_end", message: user("a") }),
  };
  const wrecks = {
    "2026-03-02T09-00-00-000Z_t.jsonl": "\x01\x02 noise",
    "array.jsonl": JSON.stringify([header("s"), said("a", null)], null, 2),
    "s.jsonl.xz": Buffer.from("\xfd7zXZ\0", "latin1"),
    "slurped.jsonl": JSON.stringify(recordsOf(sample("pi-0.84")), null, 2),
    "torn.jsonl": '{"type":"sess',
    "zeroed.jsonl": Buffer.alloc(4096),
  };
  const { report, store } = await withFiles({ ...sidecars, ...wrecks });
  const names = (list) => list.map(({ file }) => basename(file));
  expect([names(report.skipped), names(report.failed)]).toEqual([Object.keys(sidecars), Object.keys(wrecks)]);
  for (const { file } of report.skipped) expect((await store.importJsonl(file)).failed).toHaveLength(1);
});
