// A `context_edit` changes one message, wherever that is kept, and goes on holding.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { newSession } from "../support/agent-crash.js";
import { AGENTS, call, messagesOf, shop, wordsOf } from "../support/agents.js";
import { chain, entry, textOf, user } from "../support/entries.js";
import { scratch } from "../support/scratch.js";

async function edit(session, targetId, content) {
  const replacement = content === null ? null : { content };
  const [id, parentId] = [await session.createEntryId(), await session.getLeafId()];
  await session.appendEntry(entry("context_edit", id, parentId, { targetId, replacement }));
}

const textsOf = async (session) => (await messagesOf(session)).map(textOf);
const idOf = async (session, words) =>
  (await session.getContext()).find(({ message }) => textOf(message) === words).entryId;

/** The messages "0" to "<count - 1>", and a compaction that keeps those in `tail`. */
async function compacted(tail, count = 4) {
  const { store, session } = await newSession();
  await session.appendEntries(chain(count, String));
  await session.replaceHistory({ summary: "S", retainedTail: tail.map(user) });
  return { store, session };
}

test.each([
  ["its own entry", ["2", "3"], 4, () => "e2"],
  ["its own entry, far above the others", ["2", "99"], 100, () => "e2"],
  ["the id from getContext", ["2", "3"], 4, (session) => idOf(session, "2")],
  [
    "the id from getContext, where no entry has it",
    ["Made up", "3"],
    4,
    (session) => idOf(session, "Made up"),
  ],
])(
  "an edit of a retained message by %s changes only that one, also in a fork",
  async (_by, tail, count, target) => {
    const { store, session } = await compacted(tail, count);
    const targetId = await target(session);
    for (const [content, expected] of [
      ["Edited", ["S", "Edited", tail[1]]],
      [null, ["S", tail[1]]],
    ]) {
      await edit(session, targetId, content);
      const fork = await store.fork("s", { entryId: await session.getLeafId(), position: "at" });
      expect([await textsOf(session), await textsOf(fork)]).toEqual([expected, expected]);
    }
  },
);

test("of two equal messages in a tail, the one that is named is edited", async () => {
  const { session } = await newSession();
  await session.appendEntries(chain(3, () => "Yes"));
  await session.replaceHistory({ summary: "S", retainedTail: [user("Yes"), user("Yes")] });
  await edit(session, "e1", "No");
  expect(await textsOf(session)).toEqual(["S", "No", "Yes"]);
});

test("a message can be edited before, between and after the compactions that keep it", async () => {
  const { session } = await newSession();
  await session.appendEntries(chain(3, String));
  for (const words of ["First", "Second", "Third"]) {
    await edit(session, "e1", words);
    await session.replaceHistory({ summary: "S", retainedTail: (await messagesOf(session)).slice(-2) });
    expect(await textsOf(session)).toEqual(["S", words, "2"]);
  }
});

test("a tail that was copied without an earlier edit does not undo it", async () => {
  const { session } = await newSession();
  await session.appendEntries(chain(3, String));
  await edit(session, "e1", null);
  await session.replaceHistory({ summary: "S", retainedTail: [user("1"), user("2")] });
  expect(await textsOf(session)).toEqual(["S", "2"]);
});

test("an export for the pi command edits the copy that pi reads, and imports as the same session", async () => {
  const { store, session } = await compacted(["2", "3"]);
  await edit(session, "e2", "Edited");
  const file = join(scratch(), "s.jsonl");
  await store.exportJsonl("s", file, { dialect: "cli" });
  const lines = readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines.at(-1).targetId).toBe(lines.find(({ type }) => type === "compaction").firstKeptEntryId);
  const other = (await newSession()).store;
  await other.delete("s");
  for (const target of [store, other]) {
    await target.importJsonl(file);
    expect([(await target.list()).length, await textsOf(await target.session("s"))]).toEqual([
      1,
      ["S", "Edited", "3"],
    ]);
  }
});

describe.each(AGENTS)("%s", (kind) => {
  async function afterPrompts(...prompts) {
    const { session } = await newSession();
    let answers = 0;
    const script = (request) =>
      wordsOf(request).at(-1) === "Pay" ? [call("pay", "a")] : `Answer ${++answers}`;
    const host = await shop(kind, session, { script });
    const persisted = await host.guard();
    for (const prompt of prompts) await host.agent.prompt(prompt);
    const hide = async (words, content = [{ type: "text", text: "Hidden" }]) =>
      edit(session, await idOf(session, words), content);
    return { ...host, session, persisted, hide, asked: () => wordsOf(host.requests.at(-1)) };
  }

  test("retry() keeps an edit, and drops one of the response that it replaces", async () => {
    const { persisted, hide, asked } = await afterPrompts("Secret", "Two");
    await hide("Secret");
    await hide("Answer 2");
    for (const _ of "ab") {
      await persisted.retry();
      expect(asked()).toEqual(["Hidden", "Answer 1", "Two"]);
    }
  });

  test("edit() of a later message keeps it", async () => {
    const { session, persisted, hide, asked } = await afterPrompts("Secret", "Two");
    await hide("Secret");
    await persisted.edit(await idOf(session, "Two"), "Deux");
    await persisted.edit(await idOf(session, "Deux"), "Zwei");
    expect(asked()).toEqual(["Hidden", "Answer 1", "Zwei"]);
  });

  test("both keep an edit of a retained message", async () => {
    const { agent, session, persisted, hide, asked } = await afterPrompts("One", "Secret", "Three");
    await persisted.replaceHistory({ summary: "S", retainedTail: agent.state.messages.slice(-4) });
    await hide("Secret");
    await persisted.retry();
    expect(asked().slice(1)).toEqual(["Hidden", "Answer 2", "Three"]);
    await persisted.edit(await idOf(session, "Three"), "Drei");
    expect(asked()).toEqual(["One", "Answer 1", "Hidden", "Answer 2", "Drei"]);
  });

  test("rewinding to before an edit itself takes it back", async () => {
    const { session, persisted, hide } = await afterPrompts("Secret");
    await hide("Secret");
    await persisted.rewind(await session.getLeafId());
    expect(wordsOf(await messagesOf(session))).toEqual(["Secret", "Answer 1"]);
  });

  test.each(["the context", "a retained tail"])(
    "the journal does not bring back a result that was removed from %s",
    async (where) => {
      const { agent, session, persisted, hide, asked, effects } = await afterPrompts("Pay");
      await hide("pay a", null);
      await hide("Answer 1", null);
      await persisted.recover();
      if (where !== "the context")
        await persisted.replaceHistory({ summary: "S", retainedTail: agent.state.messages.slice(-2) });
      await agent.prompt("Next");
      expect([asked().slice(-4), effects]).toEqual([
        ["Pay", "calls", expect.stringContaining("removed"), "Next"],
        ["a"],
      ]);
      expect(await textsOf(session)).not.toContain("pay a");
    },
  );
});
