import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { chain, header, jsonl } from "../support/entries.js";
import { openStore, scratch } from "../support/scratch.js";

test("the older import holds what its fork's file brought in first, with a filter as without", async () => {
  const [store, folder, metadata] = [await openStore(), scratch(), { user: "ada" }];
  const [parent, fork] = ["parent", "fork"].map((id) => join(folder, `${id}.jsonl`));
  const later = { timestamp: "2026-03-03T09:00:00.000Z", parentSession: parent };
  writeFileSync(parent, jsonl(header("parent", { metadata }), chain(2)));
  writeFileSync(fork, jsonl(header("fork", { ...later, metadata: { ...metadata, isFork: true } }), chain(3)));
  for (const file of [fork, parent]) await store.importJsonl(file);

  const holders = async (options) =>
    Object.fromEntries((await store.search("text", options)).map((hit) => [hit.entryId, hit.sessionId]));
  for (const options of [{}, { metadata }]) {
    expect(await holders(options)).toEqual({ e0: "parent", e1: "parent", e2: "fork" });
    expect(await store.usage({ ...options, by: "session" })).toMatchObject([
      { key: "fork", messageCount: 1 },
      { key: "parent", messageCount: 2 },
    ]);
  }
  expect(await holders({ metadata: { isFork: true } })).toEqual({ e0: "fork", e1: "fork", e2: "fork" });
});
