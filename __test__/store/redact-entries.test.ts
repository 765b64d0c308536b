// Redacting all that an entry says.

import { expect, test } from "vitest";
import { assistant, entry, said, usage, user } from "../support/entries.js";
import { MARK, message, SECRET, spendOf, storeWith, withMark } from "../support/erasing.js";

const text = (text) => ({ type: "text", text });

test("an entry loses all its content, in its copies too, and keeps its calls, its spend and its place", async () => {
  const call = { type: "toolCall", id: "c1", name: "bash", arguments: { command: SECRET } };
  const thinking = { type: "thinking", thinking: SECRET, thinkingSignature: "c2ln" };
  const response = assistant("", {
    content: [thinking, text(SECRET), call],
    errorMessage: SECRET,
    stopReason: "toolUse",
  });
  const output = {
    content: [text(SECRET), { type: "image", data: "AAAA", mimeType: "image/png" }],
    details: { SECRET },
    isError: false,
  };
  const result = { role: "toolResult", toolCallId: "c1", toolName: "bash", ...output, timestamp: 2 };
  const { store, session } = await storeWith([
    said("a", null, "harbour"),
    message("b", "a", response),
    message("c", "b", result),
  ]);
  const ref = await session.journal.requestTool({ entryId: "b", callId: "c1", toolName: "bash" });
  await session.journal.startTool(ref);
  await session.journal.finishTool(ref, output);
  const fork = await store.fork("s", { id: "f" });
  for (const handle of [session, fork, fork])
    await handle.replaceHistory({ summary: "So far", retainedTail: [user("harbour"), response, result] });
  const [stats, spend] = [await session.getSessionStats(), await spendOf(store)];

  for (const id of ["b", "c"]) expect(await session.redact(id)).toEqual({ sessions: 2, entries: 4 });
  const blank = [
    { ...response, content: [text(MARK), { ...call, arguments: {} }], errorMessage: MARK },
    { ...result, content: [text(MARK)], details: undefined },
  ];
  for (const handle of [session, fork]) {
    expect(JSON.stringify(await handle.getEntries())).not.toContain(SECRET);
    expect((await handle.getContext()).slice(1)).toEqual(
      [user("harbour"), ...blank].map((message, at) => ({ entryId: "abc"[at], message })),
    );
  }
  expect((await session.journal.getToolCall(ref)).result).toEqual({ content: [text(MARK)], isError: false });
  expect([await session.getSessionStats(), await spendOf(store), (await store.check()).problems]).toEqual([
    stats,
    spend,
    [],
  ]);
  expect(await session.redact("b")).toEqual({ sessions: 0, entries: 0 });
});

test("every type of entry can be redacted", async () => {
  const fields = {
    message: {
      message: {
        role: "bashExecution",
        command: SECRET,
        output: SECRET,
        exitCode: 1,
        excludeFromContext: true,
      },
    },
    custom_message: { customType: "note", content: SECRET, display: true, details: [SECRET] },
    context_edit: { targetId: "custom_message", replacement: { content: [text(SECRET)] } },
    custom: { customType: "note", data: { SECRET } },
    label: { targetId: "message", label: SECRET },
    session_info: { name: SECRET },
    branch_summary: { fromId: "message", summary: SECRET, details: { SECRET } },
    model_change: { provider: "p", modelId: "m" },
    unheard_of: { note: SECRET, list: [SECRET] },
    compaction: { summary: SECRET, tokensBefore: 5, retainedTail: [user(SECRET)], usage: usage(1, 1) },
  };
  const types = Object.keys(fields);
  const { store, session } = await storeWith(
    types.map((type, at) => entry(type, type, types[at - 1] ?? null, fields[type])),
  );
  const [settings, stats] = [await session.getSettings(), await session.getSessionStats()];
  for (const type of types)
    expect((await session.redact(type)).entries).toBe(type === "model_change" ? 0 : 1);
  expect(JSON.stringify([await session.getEntries(), await store.list()])).not.toContain(SECRET);
  expect((await session.getEntry("message")).message).toEqual(withMark(fields.message.message));
  expect([await session.getLabel("message"), await session.getSessionName()]).toEqual([MARK, MARK]);
  expect([
    await session.getSettings(),
    await session.getSessionStats(),
    (await store.check()).problems,
  ]).toEqual([settings, stats, []]);
});

test.each([
  ["a text", ({ store }) => store.redact(SECRET)],
  ["an entry", ({ session }) => session.redact("a")],
])(
  "a summary that was begun before the redaction of %s does not bring it back, nor does a repeated append",
  async (_, redact) => {
    const made = await storeWith([said("a", null, SECRET)]);
    const { store, session } = made;
    const retainedTail = (await session.getContext()).map(({ message }) => message);
    await redact(made);
    await session.appendEntry(said("a", null, SECRET));
    await session.replaceHistory({ summary: "So far", retainedTail });
    expect(await session.getEntries()).toMatchObject([said("a", null, MARK), { retainedTail: [user(MARK)] }]);
    // What is said anew is new.
    await session.append({ type: "message", message: user(SECRET) });
    expect(await store.search(SECRET)).toHaveLength(1);
  },
);
