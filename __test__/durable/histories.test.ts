// Random commits and reads get the answers that pi-durable's memory backend gives.

import { MemoryStorage } from "@earendil-works/pi-durable";
import fc from "fast-check";
import { expect, test } from "vitest";
import { context } from "../support/durable.js";
import { engine } from "../support/engines.js";
import { assistant, user } from "../support/entries.js";
import { openStore } from "../support/scratch.js";
import { contentsOf, openStorage, ROOT } from "../support/storages.js";

const SEEDS = process.env.STRESS === "full" ? 40 : engine.isFile ? 4 : 2;
const TEXTS = ["", "a", "b", "\0", "\ud800", "é'\"%", "__proto__"];
const TASK_STATUSES = ["pending", "running", "waiting", "sleeping", "completing", "terminal"];
const SUBMISSION_STATUSES = ["queued", "placed", "done", "unanswered"];

/** Makes writes and reads, of which some are wrong. */
function generator(seed) {
  const draws = fc.sample(fc.noBias(fc.nat(9999)), { seed, numRuns: 60_000 });
  const below = (count) => Math.floor((draws.pop() / 10_000) * count);
  const pick = (choices) => choices[below(choices.length)];
  const maybe = (make, odds = 3) => (below(odds) === 0 ? make() : undefined);
  const some = (make, most = 3) => Array.from({ length: below(most + 1) }, make);
  const ids = { conversation: [1], entry: [], task: [], submission: [], document: [] };
  const state = { minted: [], commits: 1, documents: new Map() };
  const any = () => pick(Object.values(ids).flat());
  const idOf = (kind) => maybe(any, 15) ?? pick(ids[kind]) ?? 99_999;
  const recent = () => pick(ids.document.slice(-6)) ?? 99_999;
  /** Minted ids are used out of order. */
  const fresh = () => maybe(any, 40) ?? state.minted.splice(below(3), 1)[0];
  const [conversation, text] = [() => pick(ids.conversation), () => pick(TEXTS)];
  const json = () => pick([null, 0, text(), [text()], JSON.parse(`{${JSON.stringify(text())}:1}`)]);
  const message = () => pick([user(text()), assistant(text())]);
  const scope = () =>
    pick([
      { kind: "session" },
      { kind: "task", taskId: ids.task[0] ?? 1 },
      { kind: "conversation", conversationId: conversation() },
      { conversationId: 1, kind: "conversation" },
    ]);
  const address = () => ({ kind: pick(["x", "y"]), scope: scope(), key: maybe(text, 2) });
  const point = () => pick(["current", 1 + below(state.commits + 1)]);
  const base = () => ({
    kind: "base",
    version: maybe(() => 2, 8) ?? 1,
    value: { text: text(), list: [json()] },
  });
  const op = () =>
    pick([
      ["a", ["text"], text()],
      ["t", ["text"], 1],
      ["s", ["n"], json()],
      ["p", ["list"], 0, 0, [json()]],
    ]);
  const edit = () => ({
    target: idOf("entry"),
    ...pick([{ action: "omit" }, { action: "replace", messages: some(message) }]),
  });
  const request = () => maybe(text, 2);

  const WRITES = {
    conversation: () => ({
      id: fresh(),
      parent: maybe(() => ({ conversationId: conversation(), at: idOf("entry") }), 2),
      owner: maybe(() => ({ conversationId: conversation(), taskId: idOf("task") })),
    }),
    entry: () => ({
      id: fresh(),
      conversationId: conversation(),
      kind: text(),
      model: maybe(() => some(message), 2),
      data: maybe(json),
      head: maybe(() => idOf("entry")),
      edits: maybe(() => some(edit), 6),
      newField: maybe(json),
    }),
    task: () => ({
      id: maybe(() => pick(ids.task), 2) ?? fresh(),
      conversationId: conversation(),
      kind: text(),
      background: below(2) === 0,
      abortRequested: below(2) === 0,
      input: json(),
      state: { status: pick(TASK_STATUSES), checkpoint: json() },
    }),
    submission: () => ({
      id: maybe(() => pick(ids.submission), 2) ?? fresh(),
      conversationId: pick([1, conversation()]),
      requestId: request(),
      status: pick(SUBMISSION_STATUSES),
    }),
  };

  function write() {
    const type = pick([
      "entry",
      "entry",
      "task",
      "submission",
      pick(Object.keys(WRITES)),
      "document",
      "document",
      "document",
    ]);
    if (type in WRITES) return { type, value: WRITES[type]() };
    const [record, source] = [{ id: fresh(), ...address() }, state.documents.get(recent())];
    if (record.scope.kind === "conversation")
      Object.assign(record, { history: pick(["latest", "rewindable"]), fork: "current" });
    const copy = {
      ...source,
      id: record.id,
      scope: { kind: "conversation", conversationId: conversation() },
    };
    const delta = { kind: "delta", version: 1, ops: some(op) };
    return pick([
      { type: "document.create", record, content: base() },
      { type: "document.create", record, content: base() },
      { type: "document.change", id: recent(), content: delta },
      { type: "document.change", id: recent(), content: pick([base(), delta]) },
      pick([
        { type: "document.retire", id: recent() },
        {
          type: "document.copy",
          record: source ? copy : record,
          source: { id: source?.id ?? 1, at: point() },
        },
      ]),
    ]);
  }

  const order = () => maybe(() => pick(["ascending", "descending"]), 2);
  const flag = () => maybe(() => below(2) === 0);
  const READS = {
    conversation: () => [idOf("conversation")],
    entry: () => pick([[idOf("entry")], [idOf("conversation"), idOf("entry")]]),
    findLatestHeadMarker: () => [idOf("conversation"), maybe(any)],
    task: () => [idOf("task")],
    submission: () => [idOf("submission")],
    submissionByRequest: () => [pick([1, conversation()]), text()],
    findDocument: () => [state.documents.get(idOf("document")) ?? address(), point()],
    document: () => [recent(), point()],
    scanConversations: () => [
      { ownerConversationId: maybe(conversation), ownerTaskId: maybe(() => idOf("task")), order: order() },
    ],
    scanEntries: () => [
      {
        conversationId: idOf("conversation"),
        minEntryId: maybe(any),
        maxEntryId: maybe(any),
        order: order(),
      },
    ],
    scanTasks: () => [
      {
        conversationId: maybe(conversation),
        kind: maybe(text, 6),
        status: maybe(() => pick(TASK_STATUSES), 2),
        background: flag(),
        abortRequested: flag(),
        order: order(),
      },
    ],
    scanSubmissions: () => [
      {
        conversationId: maybe(conversation),
        status: maybe(() => pick(SUBMISSION_STATUSES), 2),
        order: order(),
      },
    ],
    scanDocuments: () => [{ scope: scope(), at: point(), kind: maybe(() => "x") }],
  };

  function noteStored(writes) {
    state.commits++;
    for (const { type, value, record } of writes) {
      if (value && !ids[type].includes(value.id)) ids[type].push(value.id);
      if (record) ids.document.push(record.id) && state.documents.set(record.id, record);
    }
  }

  const batches = () =>
    JSON.parse(JSON.stringify([0, ...some(() => 0, 2)].map(() => [write(), ...some(write, 2)])));
  return { state, below, pick, batches, noteStored, READS };
}

async function commit(storage, batches) {
  const receipts = [];
  const { kind, stored } = await storage.commit(batches, (...receipt) => receipts.push(receipt), context);
  return { kind, stored, receipts };
}

/** For a scan, its first pages. */
async function read(storage, name, args, limit) {
  if (!name.startsWith("scan")) return storage[name](...args, context);
  const pages = [];
  for (let cursor = null; pages.length === 0 || (cursor && pages.length < 3); ) {
    const { items, next } = await storage[name](...args, limit, cursor ?? undefined, context);
    pages.push({ items, hasMore: next !== undefined });
    cursor = next && JSON.parse(JSON.stringify(next));
  }
  return pages;
}

test.each(Array.from({ length: SEEDS }, (_, seed) => seed + 1))("history %i", async (seed) => {
  const [store, memory, g] = [await openStore(), new MemoryStorage(), generator(seed)];
  let storage = await openStorage(store);
  const viewer = await openStorage(store, { readOnly: true });
  await Promise.all([commit(memory, [[ROOT]]), commit(storage, [[ROOT]])]);
  const [outcomes, answered] = [new Set(), new Set()];
  for (let step = 0; step < 200; step++) {
    if (g.below(15) === 0) {
      await storage.close(context);
      storage = await openStorage(store);
    }
    while (g.state.minted.length < 24) {
      // Ids that were minted and never stored may be minted again after a reopening.
      const [wanted, own] = [await memory.mintId(), await storage.mintId()];
      expect(own).toBeLessThanOrEqual(wanted);
      g.state.minted.push(wanted);
    }
    const batches = g.batches();
    const expected = await commit(memory, batches);
    expect(await commit(storage, batches), JSON.stringify(batches)).toEqual(expected);
    batches.slice(0, expected.stored).forEach(g.noteStored);
    outcomes.add(expected.kind);
    for (let count = 0; count < 4; count++) {
      const name = g.pick(Object.keys(g.READS));
      const [args, limit] = [g.READS[name](), 1 + g.below(5)];
      const answerOf = (one) => read(one, name, args, limit).catch((error) => error.constructor);
      const wanted = await answerOf(memory);
      expect(await answerOf(g.pick([storage, viewer])), `${name} ${JSON.stringify(args)}`).toStrictEqual(
        wanted,
      );
      if (wanted && typeof wanted !== "function" && wanted[0]?.items.length !== 0) answered.add(name);
    }
  }
  const points = [1 + g.below(g.state.commits), g.state.commits];
  expect(await contentsOf(viewer, points)).toStrictEqual(await contentsOf(memory, points));
  expect([outcomes.size, [...answered].sort()]).toEqual([2, Object.keys(g.READS).sort()]);
  expect((await store.check()).problems).toEqual([]);
});
