import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newSession } from "../support/agent-crash.js";
import { entry, header, ids, jsonl, said } from "../support/entries.js";
import { run } from "../support/processes.js";
import { newLocation, openStore, scratch } from "../support/scratch.js";

test("an id that is far too long is not repeated in the error", async () => {
  const [store, id] = [await openStore(), "x".repeat(1 << 20)];
  const session = await store.create({ cwd: "/shop" });
  for (const call of [store.session(id), session.setLeafId(id)].map((pending) =>
    pending.catch((error) => error),
  ))
    expect(await call).toMatchObject({ code: "not_found", message: expect.stringMatching(/^.{1,200}$/) });
});

const words = (count) => Array.from({ length: count }, (_, index) => `w${index}`).join(" ");
const TOO_LARGE = { code: "too_large", message: expect.stringContaining("over the limit") };

test("a query of 10,000 words is answered exactly, and a longer one is too large", async () => {
  const store = await openStore();
  const session = await store.create({ cwd: "/a" });
  await session.appendEntries([said("all", null, words(10_000)), said("most", null, words(10_000).slice(3))]);
  for (const query of [words(10_000), `"${words(10_000)}"`])
    expect(await store.search(query)).toMatchObject([{ entryId: "all" }]);
  for (const query of [words(10_001), "数".repeat(10_001), " ".repeat((1 << 20) + 1)])
    await expect(store.search(query)).rejects.toMatchObject(TOO_LARGE);
});

test("a process that is given a pasted page of 60,000 words refuses it and goes on", async () => {
  const source = `
    const store = await engine.open(args[0]);
    await (await store.create({ cwd: "/a" })).appendEntry(said("w1", null));
    await store.search(Array.from({ length: 60000 }, (_, index) => "w" + index).join(" ")).catch(({ code }) => say(code));
    say((await store.search("w1")).length);`;
  expect(await run(source, [newLocation()])).toEqual(["too_large", 1]);
});

test.each([
  ["a session's id", 2048, (text, store) => store.create({ cwd: "/a", id: text })],
  ["a fork's id", 2048, (text, store) => store.fork("s", { id: text })],
  ["an entry's id", 2048, (text, _, session) => session.appendEntry(said(text, null))],
  [
    "a label",
    65_536,
    (label, _, session) => session.appendEntry(entry("label", "l", null, { targetId: "a", label })),
  ],
  ["a name", 65_536, (name, _, session) => session.appendEntry(entry("session_info", "n", null, { name }))],
  ["a run's id", 65_536, (id, _, { journal }) => journal.startRun({ id })],
  [
    "a call's id",
    65_536,
    (callId, _, { journal }) => journal.requestTool({ entryId: "a", callId, toolName: "pay" }),
  ],
])("%s may have %i bytes, and no more", async (_what, limit, write) => {
  const { store, session } = await newSession();
  await expect(write("x".repeat(limit + 1), store, session)).rejects.toMatchObject(TOO_LARGE);
  expect([await session.getEntryCount(), (await store.list()).length]).toEqual([0, 1]);
  await write("x".repeat(limit), store, session);
  expect(await store.check()).toMatchObject({ ok: true });
});

test("longer ids and labels that are stored already can be read, forked and continued", async () => {
  const [store, file, long] = [await openStore(), join(scratch(), "long.jsonl"), "x".repeat(70_000)];
  const entries = [entry("label", "l", null, { targetId: long, label: long }), said(long, "l")];
  writeFileSync(file, jsonl(header(long), entries));
  await store.importJsonl(file);
  for (const session of [await store.openOrCreate({ id: long, cwd: "/a" }), await store.fork(long)]) {
    await session.appendEntries([entries[1], said("next", long)]);
    expect([await session.getLabel(long), ids(await session.getPathToRoot("next"))]).toEqual([
      long,
      ["l", long, "next"],
    ]);
  }
});
