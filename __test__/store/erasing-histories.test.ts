// Seeded histories plant a made-up secret through every kind of write, move it about, and then redact or delete it.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { engine } from "../support/engines.js";
import { assistant, header, jsonl, usage, user } from "../support/entries.js";
import { MARK, SECRET, spendOf, tracesOf, withMark } from "../support/erasing.js";
import { hasNewerNode } from "../support/newer-node.js";
import { newLocation, openStore, scratch } from "../support/scratch.js";

const SEEDS = Array.from(
  { length: process.env.STRESS === "full" ? 100 : engine.isFile ? 2 : 1 },
  (_, index) => index + 1,
);
const ESCAPED = [...SECRET]
  .map((letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`)
  .join("");

class History {
  location = newLocation();
  folder = scratch();
  /** By session, what the journal is to be asked for. */
  asked = new Map();
  count = 0;

  constructor(seed) {
    this.seed = seed * 7919;
  }

  random(below) {
    this.seed = (this.seed * 48271) % 2147483647;
    return this.seed % below;
  }

  pick(items) {
    return items[this.random(items.length)];
  }

  id() {
    return `id${this.count++}`;
  }

  /** Now and then long enough to be compressed, or to fill a block. */
  text(isMarked) {
    const words = () =>
      Array.from({ length: this.pick([2, 2, 9, 300, 300, 4000]) }, () => `w${this.random(900)}`).join(" ");
    return `harbour ${isMarked ? `"${SECRET}"\n` : ""}${words()}`;
  }

  async session() {
    const { id } = this.pick((await this.store.list()).sort((a, b) => a.id.localeCompare(b.id)));
    return this.store.session(id);
  }

  /** Each writes `text` to a session in some way. */
  writes = {
    prompt: (session, text) =>
      session.append({ type: "message", message: { ...user(text), timestamp: this.count++ } }),
    bash: (session, text) =>
      session.append({
        type: "message",
        message: { role: "bashExecution", command: text, output: text, excludeFromContext: true },
      }),
    custom: (session, text) =>
      session.append({
        type: "custom",
        customType: "note",
        data: { [text.slice(0, 30)]: [{ deep: JSON.stringify({ text }) }] },
      }),
    customMessage: (session, text) =>
      session.append({
        type: "custom_message",
        customType: "note",
        content: text,
        display: true,
        details: { text },
      }),
    summary: (session, text) => session.append({ type: "branch_summary", fromId: "root", summary: text }),
    name: (session, text) => session.append({ type: "session_info", name: text.slice(0, 40) }),
    update: (session, text) =>
      this.store.update(session.id, { name: text.slice(0, 40), metadata: { topic: text.slice(0, 40) } }),
    label: async (session, text) => {
      const targetId = await session.append({ type: "custom", customType: "place" });
      await session.append({ type: "label", targetId, label: text.slice(0, 40) });
      if (this.random(3) === 0) await session.append({ type: "label", targetId, label: "later" });
    },
    edit: async (session, text) => {
      const targetId = await this.writes.prompt(session, text);
      await session.append({
        type: "context_edit",
        targetId,
        replacement: this.pick([null, { content: `edited ${text}` }]),
      });
    },
    compaction: async (session, text) => {
      await this.writes.prompt(session, text);
      const retainedTail = (await session.getContext()).slice(-3).map(({ message }) => message);
      await session.replaceHistory({ summary: text, retainedTail, usage: usage(3, 0.25) });
    },
    branch: async (session, text) => {
      await session.setLeafId(
        this.pick((await session.getEntries()).filter(({ type }) => type !== "leaf"))?.id ?? null,
      );
      await this.writes.prompt(session, text);
    },
    run: async (session, text) => {
      const [{ journal }, runId, turnId] = [session, this.id(), this.id()];
      const calls = Array.from({ length: 6 }, () => ({
        type: "toolCall",
        id: this.id(),
        name: "bash",
        arguments: { text },
      }));
      await journal.startRun({ id: runId });
      await journal.startTurn(runId, { id: turnId });
      const message = assistant("", {
        content: [{ type: "thinking", thinking: text }, ...calls],
        usage: usage(5, 0.5),
        stopReason: "toolUse",
      });
      const entryId = await session.append({ type: "message", message });
      await journal.checkpoint(turnId, { nextAction: "run_tools", data: { text } });
      await journal.appendEvent(turnId, { text });
      for (const [index, { id: callId }] of calls.entries()) {
        const call = await journal.requestTool({ entryId, callId, toolName: "bash" });
        const result = { content: [{ type: "text", text }], details: { text }, isError: false };
        if (index === 0) {
          await journal.askApproval(call);
          await journal.answerApproval(call, { approved: false, reason: text.slice(0, 40) });
        } else {
          await journal.startTool(call, { operationId: `${callId} ${text.slice(0, 40)}` });
          await journal.finishTool(call, index === 1 ? text : result);
        }
        await session.append({
          type: "message",
          message: { role: "toolResult", toolCallId: callId, toolName: "bash", ...result },
        });
      }
      await journal.checkpoint(turnId, { nextAction: "call_model", data: this.pick([text, "plain"]) });
      await journal.finishTurn(turnId);
      await journal.endRun(runId, "completed");
      await journal.saveState({ text });
      this.asked.set(session.id, [...(this.asked.get(session.id) ?? []), { turnId, entryId, calls }]);
    },
  };

  async importFile(isMarked) {
    const [id, text] = [this.id(), this.text(isMarked)];
    const timestamp = new Date(Date.UTC(2026, 0, 1, 0, this.count)).toISOString();
    const lines = jsonl(
      header(id, { timestamp, title: text.slice(0, 40), metadata: { user: "ada" } }),
      { type: "message", id: "a", parentId: null, timestamp, message: user(text) },
      {
        type: "message",
        id: "b",
        parentId: "a",
        timestamp,
        message: assistant("ESCAPED", { usage: usage(7, 1) }),
      },
    );
    const spelt = lines.replace("ESCAPED", isMarked ? ESCAPED : "plain");
    writeFileSync(
      join(this.folder, `${id}.jsonl`),
      `${spelt}{"type":"message","id":"torn","message":"${text.slice(0, 24)}\n`,
    );
    await this.store.importJsonl(this.folder);
    if (this.random(2) === 0) return;
    // A sync sets the session aside as a removed one, since its file has changed.
    await this.store.sync({ folders: [this.folder] });
    const file = join(this.folder, `${id}.jsonl`);
    writeFileSync(file, lines.replace("ESCAPED", "changed"));
    await this.store.sync({ folders: [this.folder] });
  }

  moves = {
    create: () =>
      this.store.create({ cwd: "/shop", id: this.id(), metadata: { user: this.pick(["ada", "bob"]) } }),
    fork: async () => {
      await using source = await this.session();
      const entryId = this.random(2)
        ? this.pick((await source.getEntries()).filter(({ type }) => type === "message"))?.id
        : undefined;
      await this.store.fork(source.id, {
        id: this.id(),
        entryId,
        position: entryId && "at",
        metadata: { user: this.pick(["ada", "bob"]) },
      });
    },
    pack: () => this.store.optimize(),
    index: () => Promise.all([this.store.search("harbour"), this.store.usage()]),
    import: () => this.importFile(true),
    plainImport: () => this.importFile(false),
    copy: async () => {
      const [source, location] = [this.store, newLocation()];
      [this.location, this.store] = [location, await openStore(location, { durability: "process" })];
      expect((await source.copyTo(this.store)).failed).toEqual([]);
    },
  };

  async play() {
    this.store = await openStore(this.location, { durability: "process" });
    await this.moves.create();
    const write = (isMarked) => (how) => async () => {
      await using session = await this.session();
      await how(session, this.text(isMarked));
    };
    const { copy, ...moves } = this.moves;
    const deck = [true, false].flatMap((isMarked) => [
      ...Object.values(this.writes).map(write(isMarked)),
      ...Object.values(moves),
    ]);
    deck.push(copy);
    while (deck.length > 0) await deck.splice(this.random(deck.length), 1)[0]();
    if (this.random(2) === 0) await moves.pack();
    await moves.index();
    // One that has nothing to do with the secret.
    await using spared = await this.store.create({ cwd: "/shop", id: "spared" });
    await this.writes.run(spared, this.text(false));
    return this;
  }

  /** What every call returns, by session. */
  async read() {
    const sessions = {};
    const summaries = [...(await this.store.list()), ...(await this.store.list({ removed: true }))];
    for (const { cursor, firstMessage, ...summary } of summaries) {
      await using session = await this.store.sessionEvenIfRemoved(summary.id);
      const [{ journal }, entries, runs] = [session, await session.getEntries(), []];
      for (const { turnId, entryId, calls } of this.asked.get(summary.id) ?? []) {
        for (const { id: callId } of calls) {
          const call = await journal.getToolCall({ entryId, callId });
          runs.push(call, call.operationId && (await journal.findToolCall(call.operationId)));
        }
        runs.push(await journal.getTurn(turnId));
      }
      sessions[summary.id] = {
        summary,
        title: firstMessage?.slice(0, 400).split(" ").slice(0, 3),
        entries,
        path: await session.getPathToRoot(await session.getLeafId()),
        context: await session.getContext(),
        labels: await Promise.all(entries.map(({ id }) => session.getLabel(id))),
        name: await session.getSessionName(),
        settings: await session.getSettings(),
        journal: [runs, await journal.getEvents(), await journal.loadState()],
        unreadable: (await this.store.getUnreadable(summary.id)).map(({ bytes }) =>
          Buffer.from(bytes).toString(),
        ),
      };
    }
    return JSON.parse(JSON.stringify(sessions));
  }

  async found(word) {
    const hits = await this.store.search(word, { includeHidden: true, limit: 10_000 });
    return hits.map(({ sessionId, entryId }) => `${sessionId} ${entryId}`).sort();
  }

  spend() {
    return spendOf(this.store, { user: "ada" }, { user: "bob" });
  }

  async expectGone(earlier) {
    expect((await tracesOf(this.location, SECRET, earlier)).places).toEqual([]);
    expect(await this.found(SECRET)).toEqual([]);
    expect((await this.store.check()).problems).toEqual([]);
  }
}

describe.skipIf(!hasNewerNode).each(SEEDS)("history %i (needs Node 22)", (seed) => {
  test("a redaction leaves the text nowhere, and all else as it was", async () => {
    const history = await new History(seed).play();
    const [before, spend, harbours, marked] = [
      await history.read(),
      await history.spend(),
      await history.found("harbour"),
      await history.found(SECRET),
    ];
    const traces = await tracesOf(history.location);
    expect(traces.places.length).toBeGreaterThan(8);

    const { sessions } = await history.store.redact(SECRET);
    await history.expectGone(traces);
    expect(sessions).toBe(
      Object.values(before).filter((session) => JSON.stringify(session).includes(SECRET)).length,
    );
    expect(await history.read()).toEqual(withMark(before));
    expect([await history.spend(), await history.found("harbour"), await history.found(MARK)]).toEqual([
      spend,
      harbours,
      marked,
    ]);
    expect(await history.store.redact(SECRET)).toEqual({ sessions: 0, entries: 0 });

    await history.store.importJsonl(history.folder);
    await history.store.optimize();
    await history.expectGone(traces);
    expect(await history.read()).toEqual(withMark(before));
  });

  test("redactions of one session after another reach no further than its forks, and end in the same", async () => {
    const history = await new History(seed).play();
    const [before, spend, traces] = [
      await history.read(),
      await history.spend(),
      await tracesOf(history.location),
    ];
    // The newest first, so that forks come before their sources.
    const ids = Object.keys(before).sort((a, b) => b.localeCompare(a, "en", { numeric: true }));
    for (const [index, sessionId] of ids.entries()) {
      await history.store.redact(SECRET, { sessionId });
      if (index !== ids.length >> 1) continue;
      const halfway = await history.read();
      for (const id of ids.slice(index + 1).filter((id) => !sessionId.startsWith(id)))
        expect(halfway[id]).toEqual(before[id]);
      expect((await history.store.check()).problems).toEqual([]);
    }
    await history.expectGone(traces);
    expect([await history.read(), await history.spend()]).toEqual([withMark(before), spend]);
  });

  test("deleting the sessions that have the text leaves it nowhere, and the others and the spend as they were", async () => {
    const history = await new History(seed).play();
    const [before, spend, traces] = [
      await history.read(),
      await history.spend(),
      await tracesOf(history.location),
    ];
    const doomed = Object.keys(before).filter((id) => JSON.stringify(before[id]).includes(SECRET));
    for (const id of doomed) await history.store.delete(id);
    await history.expectGone(traces);
    const after = await history.read();
    expect(Object.keys(after)).toContain("spared");
    for (const [id, session] of Object.entries(after)) expect(session).toEqual(before[id]);
    expect((await history.spend()).slice(1)).toEqual(spend.slice(1));
  });
});
