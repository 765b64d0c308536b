// The fixtures of version 3 on SQLite and version 2 on PostgreSQL. Never regenerate them.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { messagesOf, shopTools, wordsOf } from "../support/agents.js";
import { header, jsonl, said } from "../support/entries.js";
import { readEverything, readRunsAndMarks } from "../support/everything.js";
import { restoreFixture } from "../support/released.js";
import { openStore, scratch } from "../support/scratch.js";
import { speaker } from "../support/speakers.js";

const restore = () => restoreFixture("version-3.db", "postgresql-2.sql");

test.each([true, false])("it reads in full, with readOnly: %s", async (readOnly) => {
  const { location, contents } = restore();
  const store = await openStore(location, { readOnly });
  const { storage, ...expected } = contents;
  expect({ ...(await readEverything(store)), ...(await readRunsAndMarks(store)) }).toMatchObject(expected);
  expect((await store.check()).problems).toEqual([]);
});

test("its runs go on where they stood, and no request is stored twice", async () => {
  const [store, effects] = [await openStore(restore().location), []];
  const [asked] = await store.approvals();
  await (await store.session("parked")).journal.answerApproval(asked, { approved: true });
  const tools = shopTools((order) => effects.push(order));
  const ends = {};
  for (const id of ["parked", "handed-off", "streaming", "cancelled", "answered"]) {
    const session = await store.session(id);
    await (await speaker(session, () => ["Resumed"], { tools })).prompt("Again", { requestId: "first" });
    ends[id] = wordsOf(await messagesOf(session));
  }
  expect(ends).toEqual({
    parked: ["Hello", "calls", "pay a", "Resumed"],
    "handed-off": ["Hello", "Resumed"],
    streaming: ["Hello", "Resumed"],
    cancelled: ["Hello", "Stop"],
    answered: ["Hello", "calls", expect.stringContaining("blocked"), "Done"],
  });
  expect(effects).toEqual(["a"]);
  expect((await store.check()).problems).toEqual([]);
});

test("what it has erased stays so, and a redaction reaches its copies and its deltas", async () => {
  const [store, file] = [await openStore(restore().location), join(scratch(), "pasted.jsonl")];
  const pasted = [said("b0", null, "The password is plumcake42"), said("b1", "b0", "Thanks")];
  writeFileSync(file, jsonl(header("pasted"), pasted));
  await store.importJsonl(file);
  expect(wordsOf(await messagesOf(await store.session("pasted")))).toEqual([
    "The password is [redacted]",
    "Thanks",
  ]);

  const edited = await store.session("edited");
  await edited.redact("e1");
  expect(JSON.stringify(await edited.getEntries())).not.toContain("medlars");
  expect(await store.redact("word17")).toMatchObject({ sessions: 1 });
  await store.restore("vanished");
  expect(await store.search("gone")).toMatchObject([{ sessionId: "vanished" }]);
  expect((await store.check()).problems).toEqual([]);
});
