// A reader anywhere gets the response as it streams, and goes on from any cursor with no gap and no repeat.

import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { barrier } from "../support/agent-crash.js";
import { call, createHost, HOSTS, shopTools } from "../support/agents.js";
import { SECRET, tracesOf } from "../support/erasing.js";
import { hasNewerNode } from "../support/newer-node.js";
import { begun, cutOff, reader, soon, startWorker, statesOf, twoStores } from "../support/runs.js";
import { openStore } from "../support/scratch.js";
import { FOR_EVER, goingOn, pageOf, speaker } from "../support/speakers.js";

const gistOf = ({ type, state, text, entry }) =>
  `${type} ${state ?? text ?? entry.message?.role ?? entry.type}`;

/** A piece of a response that waits until the reader has had `gist`. */
function untilRead(events, gist) {
  return vi.waitFor(() => expect(events.map(gistOf)).toContain(gist), { timeout: 60_000, interval: 5 });
}

test("it has every kind of event in order, and from each cursor the same ones follow", async () => {
  const { store, session, far } = await twoStores();
  const [events, last] = [reader(far), barrier()];
  await begun(far);
  function* respond(messages) {
    const isFirst = messages.at(-1).role === "user";
    for (const [piece, gist] of isFirst
      ? [
          [{ thinking: "Hm" }, "thinking Hm"],
          [call("pay", "a"), 'arguments {"order":"a"}'],
        ]
      : [
          ["Paid \ud83d", "delta Paid \ud83d"],
          ["\ude00", "delta \ude00"],
        ]) {
      yield piece;
      yield untilRead(events, gist);
    }
    if (!isFirst) yield last.wait();
  }
  const running = (
    await speaker(session, respond, { kind: "Agent 0.83", tools: shopTools(() => {}) })
  ).prompt("Pay");
  await last.reached;
  expect(events[3]).toMatchObject({ index: 1, toolName: "pay" });
  const [late, second] = [
    reader(await (await openStore(store.path, { readOnly: true })).session("s")),
    reader(far, events[6].cursor),
  ];
  await soon(() => [late, second]).toEqual([events.slice(6), events.slice(7)]);
  await Promise.all([last.release(), running, untilRead(events, "run completed")]);
  expect(events.map(gistOf)).toEqual([
    ...[
      "run live",
      "entry user",
      "thinking Hm",
      'arguments {"order":"a"}',
      "entry assistant",
      "entry toolResult",
    ],
    ...["delta Paid \ud83d", "delta \ude00", "entry assistant", "run completed"],
  ]);

  const isStored = ({ type }) => type === "entry" || type === "run";
  const withoutCursor = (some) => some.map(({ cursor: _, ...event }) => event);
  const resumed = events.map(({ cursor }) => reader(far, cursor));
  await soon(() => resumed.map(withoutCursor)).toEqual(
    events.map((_, at) => withoutCursor(events.slice(at + 1).filter(isStored))),
  );
});

test.each(HOSTS)("%s: deltas are written while it streams", async (kind) => {
  const { session, far } = await twoStores();
  const [events, host] = [reader(far), await createHost(kind, session, { script: () => "word ".repeat(20) })];
  await begun(far);
  await host.guard();
  host.agent.subscribe(
    (event) =>
      event.assistantMessageEvent?.type === "text_end" &&
      soon(() => pageOf(events).streaming.length).toBe(100),
  );
  await host.agent.prompt("Hello");
  await soon(() => pageOf(events).responses).toEqual([
    { streamed: "word ".repeat(20), stored: "word ".repeat(20) },
  ]);
});

test("a short response writes no delta, and a long one does not wait for its deltas", async () => {
  const { session } = await twoStores();
  const [native, stuck, spoken] = [session.channel.store.native, barrier(), barrier()];
  const ask = native.call.bind(native);
  const writes = [];
  native.call = (...args) =>
    args[1].includes("addDeltas") && writes.push(args[1])
      ? stuck.wait().then(() => ask(...args))
      : ask(...args);
  function* respond(messages) {
    yield* ["One ", "two "];
    if (messages.length === 2) return;
    yield stuck.reached;
    yield* ["three", 60];
    spoken.wait();
  }
  const host = await speaker(session, respond);
  await host.prompt("Short");
  await sleep(100);
  expect(writes).toEqual([]);
  await Promise.all([host.prompt("Long"), spoken.reached.then(stuck.release)]);
  expect(writes).toEqual([expect.stringContaining('"One two "')]);
});

test("a reader hears once that the process has died, and a worker's response starts afresh", async () => {
  const { store, far } = await twoStores();
  const events = reader(far);
  await begun(far);
  await cutOff(store.path, "s", {
    respond: () => ["Half", FOR_EVER],
    isReady: () => untilRead(events, "delta Half"),
  });
  const [late, away] = [reader(far), events.at(-1).cursor];
  await begun(far);
  await Promise.all([events, late].map((some) => untilRead(some, "run interrupted")));
  const last = barrier();
  startWorker(
    store,
    goingOn(() => ["Whole", last.wait()]),
  );
  await untilRead(events, "delta Whole");
  const back = reader(far, away);
  await Promise.all([late, back].map((some) => untilRead(some, "delta Whole")));
  last.release();
  const rest = ["run interrupted", "run live", "delta Whole", "entry assistant", "run completed"];
  await soon(() => [events.slice(-5), late, back].map((some) => some.map(gistOf))).toEqual([
    rest,
    rest,
    rest,
  ]);
  expect(statesOf(events)).toHaveLength(4);
});

test("a run that goes on with no prompt is announced before its deltas, and an entry beside it costs none", async () => {
  const { session, far } = await twoStores();
  await session.append({ type: "message", message: { role: "user", content: "Hello" } });
  const events = reader(far);
  await begun(far);
  function* respond() {
    yield* ["One ", untilRead(events, "delta One ")];
    yield far.append({ type: "custom", customType: "rating" });
    yield* ["two", untilRead(events, "delta two")];
  }
  await (await speaker(session, respond, { kind: "Agent 0.83" })).agent.continue();
  await soon(() => events.map(gistOf)).toEqual([
    "run live",
    "delta One ",
    "entry custom",
    "delta two",
    "entry assistant",
    "run completed",
  ]);
});

test("a reader that comes late to a long response gets it from its first word, or from any cursor", async () => {
  const { session, far } = await twoStores();
  const [events, last, words] = [reader(far), barrier(), [..."abcdefg"].map((letter) => letter.repeat(120))];
  await begun(far);
  function* respond() {
    for (const word of words) yield* [word, untilRead(events, `delta ${word}`)];
    yield last.wait();
  }
  const running = (await speaker(session, respond)).prompt("Hello");
  await last.reached;
  const deltas = events.filter(({ type }) => type === "delta");
  const others = [undefined, ...deltas].map((delta) => reader(far, delta?.cursor));
  await soon(() => others).toEqual(others.map((_, at) => deltas.slice(at)));
  await Promise.all([last.release(), running]);
});

test("a reader that is far behind gets everything in order", async () => {
  const { session, far } = await twoStores();
  const first = reader(far);
  await begun(far);
  const { id } = await session.journal.startRun();
  await soon(() => first.length).toBe(1);
  const entries = Array.from({ length: 600 }, (_, at) => ({
    type: "custom",
    id: `${at}`,
    parentId: at ? `${at - 1}` : null,
    timestamp: "2026-03-02T09:00:00Z",
  }));
  await session.appendEntries(entries.slice(0, 300));
  await session.journal.endRun(id, "completed");
  await session.appendEntries(entries.slice(300));
  const events = reader(far, first[0].cursor);
  const ids = entries.map((entry) => entry.id);
  await soon(() => events.map(({ entry, state }) => state ?? entry.id)).toEqual(
    ids.toSpliced(300, 0, "completed"),
  );
});

test.runIf(hasNewerNode).each([
  ["its response is stored and redacted", (store) => store.redact(SECRET), true],
  ["a redaction", (store) => store.redact(SECRET), false],
  ["a delete", (store) => store.delete("s"), false],
])("no delta is left after %s", async (_, erase, isStored) => {
  const { store, session, far } = await twoStores();
  const [events, last] = [reader(far), barrier()];
  await begun(far);
  const running = (await speaker(session, () => [SECRET, last.wait()])).prompt("Hello").catch(() => {});
  await untilRead(events, `delta ${SECRET}`);
  expect((await tracesOf(store.path)).places.join()).toContain("deltas");
  if (isStored) await Promise.all([last.release(), running]);
  if (isStored) expect((await tracesOf(store.path)).places.join()).not.toContain("deltas");
  await erase(store);
  expect((await tracesOf(store.path)).places).toEqual([]);
  await Promise.all([last.release(), running]);
});

test("a redaction finds a text that spans deltas, and a run that was under way streams no more", async () => {
  const { store, session, far } = await twoStores();
  const [events, redacted, last] = [reader(far), barrier(), barrier()];
  await begun(far);
  function* respond() {
    yield* [SECRET.slice(0, 5), untilRead(events, `delta ${SECRET.slice(0, 5)}`), SECRET.slice(5)];
    yield redacted.wait();
    yield* [SECRET, 100];
    yield last.wait();
  }
  const running = (await speaker(session, respond)).prompt(`Say ${SECRET}`);
  await soon(() => pageOf(events).streaming).toBe(SECRET);
  await store.redact(SECRET);
  const late = reader(far);
  await begun(far);
  await Promise.all([redacted.release(), last.reached]);
  await Promise.all([
    last.release(),
    running,
    untilRead(late, "run completed"),
    untilRead(events, "run completed"),
  ]);
  expect([events, late].map((some) => pageOf(some).responses[0])).toEqual(
    [SECRET, ""].map((streamed) => ({ streamed, stored: "[redacted][redacted]" })),
  );
});

test("it refuses another session's cursor, and ends with its session", async () => {
  const { store, session, far } = await twoStores();
  const following = far.follow();
  await begun(far);
  await session.append({ type: "custom", customType: "note" });
  const { cursor } = (await following.next()).value;
  const other = await store.create({ cwd: "/" });
  for (const after of [cursor, "nonsense", `${cursor}.0`])
    await expect(other.follow({ after }).next()).rejects.toMatchObject({ code: "invalid_argument" });
  const ahead = cursor.split(".").with(2, "9").join(".");
  await expect(far.follow({ after: ahead }).next()).rejects.toMatchObject({ code: "conflict" });

  const ends = [following.next(), other.follow({ after: null }).next()];
  await Promise.all([store.delete("s"), other.close()]);
  expect(await Promise.all(ends)).toMatchObject([{ done: true }, { done: true }]);
});

test.each(["follow", "watch"])("a reader leaves %s while it waits for an idle chat", async (method) => {
  const events = (await twoStores()).far[method]();
  const waiting = events.next();
  const done = { done: true, value: undefined };
  expect([await events.return(), await waiting]).toEqual([done, done]);
});
