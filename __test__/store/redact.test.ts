// Redacting a text.

import { expect, test } from "vitest";
import { assistant, chain, entry, ids, said, usage, user } from "../support/entries.js";
import { entriesOf, MARK, message, SECRET, storeWith } from "../support/erasing.js";
import { run } from "../support/processes.js";
import { openStore, scratch } from "../support/scratch.js";

const code = (code) => expect.objectContaining({ code });
const text = (text) => ({ type: "text", text });

/** What a redaction makes of one message. */
async function redacted(original, secret = SECRET, options = {}) {
  const { store, session } = await storeWith([message("a", null, original)]);
  await store.redact(secret, options);
  expect((await store.check()).problems).toEqual([]);
  return (await session.getEntry("a")).message;
}

test.each([
  ["quotes, a backslash and a line break", 'pass"wo\\rd\nnext'],
  ["no Latin letter", "秘密のパスワード😀"],
  ["a lone surrogate", "secret\ud800word"],
])("a text with %s is found, also as JSON inside a string", async (_, secret) => {
  const once = JSON.stringify({ secret });
  const ascii = once.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const { content } = await redacted(
    { role: "user", content: [secret, once, ascii, JSON.stringify(once)].map(text) },
    secret,
  );
  const expected = JSON.stringify({ secret: MARK });
  expect(content).toEqual([MARK, expected, expected, JSON.stringify(expected)].map(text));
});

test("a text is found where grep has coloured part of it, and as a number", async () => {
  const result = {
    role: "toolResult",
    content: [text("a 4111\x1b[31m1111\x1b[m2222 b")],
    details: { card: 411111112222 },
    timestamp: 411111112222,
  };
  expect(await redacted(result, "411111112222")).toEqual({
    ...result,
    content: [text(`a ${MARK} b`)],
    details: { card: MARK },
  });
});

test("a replacement and its neighbours do not spell the text again", async () => {
  expect((await redacted(user("abcabcdefdef"), "abcdef", { replacement: "" })).content).toEqual([text("")]);
  expect(
    (await redacted(user("xxxxxx".padEnd(60, "y")), "xxxxxy", { replacement: "xxxxx" })).content,
  ).toEqual([text("xxxxx")]);
});

test.each([
  "assistant",
  "content",
  "timestamp",
  "toolCall",
  "arguments",
  "message",
  "2026-03-02",
  "claude",
  "string",
])("redacting %s changes only what was said", async (word) => {
  const tool = {
    name: word,
    description: word,
    parameters: { type: "object", properties: { [word]: { type: "string" } } },
  };
  const saying = (said) => [
    message("s", null, { role: "system", content: said, toolsAdded: [{ ...tool, description: said }] }),
    message(
      word,
      "s",
      assistant("", {
        model: word,
        content: [text(said), { type: "toolCall", id: word, name: word, arguments: { said } }],
      }),
    ),
    entry("label", "l", word, { targetId: word, label: said }),
  ];
  const { store, session } = await storeWith(saying(word));
  expect(await store.redact(word)).toEqual({ sessions: 1, entries: 3 });
  expect([await session.getEntries(), await session.getLabel(word)]).toEqual([saying(MARK), MARK]);
});

test("a block that changes loses its signature, an image gives way to text, and the other blocks stay", async () => {
  const kept = [
    { type: "thinking", thinking: "fine", thinkingSignature: "c2ln" },
    { type: "image", data: "AAAA", mimeType: "image/png" },
  ];
  const content = [
    { type: "thinking", thinking: `use ${SECRET}`, thinkingSignature: "c2ln" },
    { type: "text", text: SECRET, textSignature: "msg_1" },
    { type: "toolCall", id: "c", name: "bash", arguments: { key: SECRET }, thoughtSignature: "c2ln" },
    { type: "image", data: `AA${SECRET}`, mimeType: "image/png" },
  ];
  expect((await redacted(assistant("", { content: [...content, ...kept] }))).content).toEqual([
    { type: "thinking", thinking: `use ${MARK}` },
    text(MARK),
    { type: "toolCall", id: "c", name: "bash", arguments: { key: MARK } },
    text(MARK),
    ...kept,
  ]);
});

test("a title that cuts the text in two keeps no part of it", async () => {
  const { store } = await storeWith([said("a", null, `${"x".repeat(490)} ${SECRET}`)]);
  await store.redact(SECRET, { replacement: "…" });
  expect((await store.list())[0].firstMessage).toBe(`${"x".repeat(490)} …`);
});

test("bad input is refused, with nothing changed and the text in no message", async () => {
  const { store, session, location } = await storeWith([said("a", null, SECRET)]);
  for (const short of ["", "abc", "12345", "  abc   ", " ".repeat(20)])
    await expect(store.redact(short)).rejects.toThrow(/at least 6 characters/);
  const refusals = [
    [store.redact(SECRET, { replacement: `<${SECRET}>` }), "invalid_argument"],
    [store.redact([SECRET]), "invalid_argument"],
    [store.redact(SECRET, { metadata: {} }), "invalid_argument"],
    [store.redact(SECRET, { session: "s" }), "invalid_argument"],
    [store.redact(SECRET, { sessionId: "none" }), "not_found"],
    [store.redact(SECRET.repeat(100_000)), "too_large"],
    [session.redact("none"), "not_found"],
    [openStore(location, { readOnly: true }).then((reader) => reader.redact(SECRET)), "read_only"],
  ].map(([call, code]) =>
    expect(call).rejects.toMatchObject({ code, message: expect.not.stringContaining(SECRET) }),
  );
  await Promise.all(refusals);
  expect(await session.getEntries()).toEqual([said("a", null, SECRET)]);
});

test("a user whose id is redacted keeps their sessions, their spend and the means to delete both", async () => {
  const store = await openStore();
  const [ada, bert] = ["ada", "bert"].map((name) => store.scope({ user: `${name}@${SECRET}` }));
  for (const id of ["a", "given", "gone"])
    await (await ada.create({ cwd: "/", id })).appendEntry(
      message("x", null, assistant("Hello", { usage: usage(1, 2) })),
    );
  await bert.create({ cwd: "/", id: "b" });
  await store.redact(SECRET);
  await store.redact("ada@[redacted]");
  await ada.delete("gone");
  await store.update("given", { metadata: { user: "cleo" } });
  expect(await ada.list()).toMatchObject([{ id: "a", metadata: { user: MARK } }]);
  expect([ids(await bert.list()), await ada.search("hello")]).toMatchObject([["b"], [{ sessionId: "a" }]]);
  expect(await ada.usage()).toMatchObject([{ costTotal: 4 }]);
  expect((await store.check()).problems).toEqual([]);
  await store.fork("a", { id: "fork", metadata: { pinned: true } });
  await store.fork("a", { id: "gift", metadata: { user: "cleo" } });
  expect([ids(await ada.prune({})).sort(), await ada.usage()]).toEqual([["a", "fork"], []]);
});

test.each([
  ["Unix", "Windows", "first\nsecond", "first\r\nsecond"],
  ["Windows", "Unix", "first\r\nsecond", "first\nsecond"],
  ["Linux", "macOS", "pässwört", "pässwört".normalize("NFD")],
])("a text from %s is found as %s spells it", async (_, __, given, stored) => {
  expect(await redacted(user(`<${stored}> <${given}>`), given)).toEqual(user(`<${MARK}> <${MARK}>`));
});

test("what was under way loses the text until the handle's next prompt, which keeps it", async () => {
  const { store, session } = await storeWith([said("a", null, SECRET)]);
  const ref = { entryId: "b", callId: "c" };
  await store.redact(SECRET);
  await session.appendEntry(message("b", "a", assistant(SECRET)));
  await session.journal.requestTool({ ...ref, toolName: "pay" });
  await session.journal.startTool(ref);
  await session.journal.finishTool(ref, SECRET);
  expect([await session.getEntry("b"), (await session.journal.getToolCall(ref)).result]).toEqual([
    message("b", "a", assistant(MARK)),
    MARK,
  ]);
  const anew = [said("c", "b", SECRET), message("d", "c", assistant(SECRET))];
  for (const one of anew) await session.appendEntry(one);
  expect([(await session.getEntries()).slice(2), (await store.check()).problems]).toEqual([anew, []]);
});

test("an entry that an export has written out is redacted with its original", async () => {
  const { store, session } = await storeWith([said("a", null, SECRET)]);
  await session.replaceHistory({ summary: "So far", retainedTail: [{ ...user(SECRET) }] });
  const { file } = await store.exportJsonl("s", `${scratch()}/s.jsonl`, { dialect: "cli" });
  const other = await openStore();
  await other.importJsonl(file);
  const copy = await other.session("s");
  await copy.redact((await copy.getContext()).at(-1).entryId);
  expect(JSON.stringify(await copy.getEntries())).not.toContain(SECRET);
});

test("a scope redacts only its own sessions, which stay its own", async () => {
  const store = await openStore();
  const [ada, bert] = ["ada@example.com", "bert@example.com"].map((user) => store.scope({ user }));
  for (const [scope, id] of [
    [ada, "a"],
    [bert, "b"],
  ])
    await (await scope.create({ cwd: "/", id, metadata: { note: "ada@example.com" } })).appendEntry(
      said("x", null, "ada@example.com"),
    );
  await expect(ada.redact("ada@example.com", { sessionId: "b" })).rejects.toEqual(code("not_found"));
  expect(await ada.redact("ada@example.com", { replacement: "bert@example.com" })).toEqual({
    sessions: 1,
    entries: 1,
  });
  expect(await ada.list()).toMatchObject([
    { id: "a", metadata: { user: "ada@example.com", note: "bert@example.com" } },
  ]);
  expect(await bert.list()).toMatchObject([{ id: "b", firstMessage: "ada@example.com" }]);
});

test("a handle's cached paths end with another process's redaction, and its appends go on", async () => {
  const { session, location } = await storeWith([said("a", null, SECRET)]);
  const paths = async (id) => [await session.getPathToRoot(id), await session.getPathToRootOrCompaction(id)];
  await paths("a");
  await run(`await (await engine.open(args[0])).redact(args[1]);`, [location, SECRET]);
  expect(await paths("a")).toEqual(Array(2).fill([said("a", null, MARK)]));
  await session.appendEntries([said("b", "a")], { expectedSeq: 1 });
  expect(await paths("b")).toEqual(Array(2).fill([said("a", null, MARK), said("b", "a")]));
});

test("it reports progress and stops at its signal, and a repeat does the rest", async () => {
  const { store, session } = await storeWith(chain(1500, (index) => `${SECRET} ${index} `.padEnd(4000, "x")));
  const stop = new AbortController();
  await expect(
    store.redact(SECRET, { signal: stop.signal, onProgress: () => stop.abort() }),
  ).rejects.toMatchObject({ name: "AbortError" });
  const left = (await session.getEntries()).filter((entry) => JSON.stringify(entry).includes(SECRET)).length;
  expect(left).toBeGreaterThan(0);
  expect((await store.check()).problems).toEqual([]);
  const progress = [];
  expect((await store.redact(SECRET, { onProgress: (step) => progress.push(step) })).sessions).toBe(1);
  expect(progress.at(-1)).toEqual({ done: 1500, total: 1500 });
  expect(JSON.stringify(await session.getEntries())).not.toContain(SECRET);
});

test("forks, searches, checks and packing beside redactions bring nothing back", async () => {
  const secrets = Array.from({ length: 25 }, (_, index) => `${SECRET}n${index}x`);
  const { store, location } = await storeWith([
    said("e0", null, secrets.join(" ")),
    ...chain(60, (index) => secrets[index % 25], 1),
  ]);
  const [other, writer] = [await openStore(location), await (await openStore(location)).session("s")];
  let isDone = false;
  const beside = [
    (round) =>
      round < 30
        ? other.fork("s", { id: `f${round}`, entryId: round % 2 ? "e50" : undefined })
        : other.list(),
    () => writer.append({ type: "message", message: user("harbour") }).then(() => other.search("harbour")),
    async () => expect((await other.check()).problems).toEqual([]),
    () => other.optimize(),
  ].map(async (work) => {
    for (let round = 0; !isDone; round++) await work(round);
  });
  const redacting = (async () => {
    for (const secret of secrets) await store.redact(secret, { sessionId: "s" });
  })().finally(() => {
    isDone = true;
  });
  await Promise.all([redacting, ...beside]);
  const summaries = await store.list();
  expect(
    JSON.stringify([summaries, await Promise.all(summaries.map(({ id }) => entriesOf(store, id)))]),
  ).not.toContain(SECRET);
  expect((await store.check()).problems).toEqual([]);
});
