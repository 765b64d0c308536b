// Random histories of what pi, its users and the store do to session files.

import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { engine } from "../support/engines.js";
import { entry, jsonl, usage } from "../support/entries.js";
import {
  exchange,
  recordsOf,
  SessionManager,
  spent,
  talk,
  textsOf,
  writeVersion1,
} from "../support/pi-files.js";
import { scratch } from "../support/scratch.js";

const pick = (items, choice) => items[choice % items.length];

class History {
  files = [];
  /** What the model was paid, and by session the texts that it must have. */
  paid = 0;
  texts = new Map();
  made = 0;

  constructor(folder, store) {
    Object.assign(this, { folder, store });
  }

  newPath() {
    return join(this.folder, `${this.made++}.jsonl`);
  }

  /** A text that no other exchange has, and its cost. */
  pay(id) {
    const [text, cost] = [`n${this.made++}`, this.made];
    this.paid += cost;
    this.texts.set(id, [...(this.texts.get(id) ?? []), `${text}?`, `${text}!`]);
    return [text, cost];
  }

  open(choice) {
    return SessionManager.open(pick(this.files, choice), this.folder);
  }

  goOn(manager) {
    talk(manager, ...this.pay(manager.getSessionId()));
    if (!this.files.includes(manager.getSessionFile())) this.files.push(manager.getSessionFile());
  }

  async importAndCheck() {
    expect((await this.store.importJsonl(this.folder)).failed).toEqual([]);
    const summaries = await this.store.list();
    expect(summaries.map(({ id }) => id).sort()).toEqual([...this.texts.keys()].sort());
    expect(await spent(this.store)).toBe(this.paid);
    for (const [id, texts] of this.texts)
      expect(await textsOf(this.store, id)).toEqual(expect.arrayContaining(texts));
    // Saved again, so that each file is read.
    for (const file of this.files)
      writeFileSync(file, `${readFileSync(file, "utf8").trimEnd()}${" ".repeat(this.made++)}\n`);
    expect((await this.store.importJsonl(this.folder)).imported).toEqual([]);
    expect(await this.store.list()).toEqual(summaries);
  }
}

const STEPS = {
  start: (history) => history.goOn(SessionManager.create("/shop", history.folder)),
  startVersion1(history) {
    const id = `old${history.made++}`;
    history.files.push(
      writeVersion1(
        history.newPath(),
        id,
        [1, 2].flatMap(() => exchange(...history.pay(id))),
      ),
    );
  },
  open: (history, a) => void history.open(a),
  append: (history, a) => history.goOn(history.open(a)),
  branch(history, a, b) {
    const manager = history.open(a);
    manager.branch(pick(manager.getEntries(), b).id);
    history.goOn(manager);
  },
  label(history, a, b) {
    const manager = history.open(a);
    manager.appendLabelChange(pick(manager.getEntries(), b).id, `label ${history.made++}`);
  },
  compact(history, a, b) {
    const manager = history.open(a);
    manager.appendCompaction(
      `summary ${history.made++}`,
      pick(manager.getBranch(), b).id,
      1,
      undefined,
      false,
      usage(1, 1),
    );
    history.paid += 1;
  },
  forkAtEntry(history, a, b) {
    const manager = history.open(a);
    manager.createBranchedSession(pick(manager.getEntries(), b).id);
    history.goOn(manager);
  },
  forkWhole: (history, a) =>
    history.goOn(SessionManager.forkFrom(history.open(a).getSessionFile(), "/other", history.folder)),
  copy(history, a, b) {
    const [records, copy] = [recordsOf(pick(history.files, a)), history.newPath()];
    writeFileSync(copy, jsonl(records.slice(0, 3 + (b % records.length))));
    history.files.push(copy);
  },
  move(history, a) {
    const [from, to] = [pick(history.files, a), history.newPath()];
    renameSync(from, to);
    history.files = history.files.map((file) => (file === from ? to : file));
  },
  archive: (history, a) =>
    writeFileSync(`${history.newPath()}.gz`, gzipSync(readFileSync(pick(history.files, a)))),
  rewrite(history, a) {
    const file = pick(history.files, a);
    const [first, ...rest] = recordsOf(file).map((record) =>
      Object.fromEntries(Object.entries(record).reverse()),
    );
    writeFileSync(file, jsonl({ ...first, title: `title ${history.made++}` }, rest));
  },
  async removeOnceImported(history, a) {
    const file = pick(history.files, a);
    if (history.files.length < 2) return;
    await history.store.importJsonl(file);
    rmSync(file);
    history.files = history.files.filter((other) => other !== file);
  },
  async appendInStore(history, a, b) {
    const { id } = pick(await history.store.list(), a) ?? {};
    if (!id) return;
    const [session, messages] = [await history.store.session(id), exchange(...history.pay(id))];
    for (const message of messages) {
      const fields = { message, timestamp: new Date().toISOString() };
      await session.appendEntry(
        entry("message", await session.createEntryId(), await session.getLeafId(), fields),
      );
    }
    if (b % 2) await session.replaceHistory({ summary: `summary ${history.made++}`, retainedTail: messages });
    if (b % 3 === 0) await session.setLeafId(pick(await session.getHistory(), b).id);
  },
  async export(history, a, b) {
    const { id } = pick(await history.store.list(), a) ?? {};
    if (!id) return;
    const { file } = await history.store.exportJsonl(id, history.newPath(), {
      dialect: b % 3 ? "cli" : "harness",
    });
    history.files.push(file);
  },
  importOne: (history, a) => history.store.importJsonl(pick(history.files, a)),
  importAll: (history) => history.importAndCheck(),
};

test("spend is what the model was paid, no entry is lost, and a second import changes nothing", async () => {
  const root = scratch();
  let count = 0;
  const step = fc.tuple(fc.constantFrom(...Object.keys(STEPS)), fc.nat(99), fc.nat(99));
  const steps = fc.array(step, { maxLength: 30, size: "max" });
  const property = fc.asyncProperty(
    fc.constantFrom("start", "startVersion1"),
    steps,
    async (first, drawn) => {
      const folder = join(root, `${count++}`);
      mkdirSync(folder);
      await using store = await engine.open(engine.newLocation(folder));
      const history = new History(folder, store);
      for (const [name, a, b] of [[first], ...drawn, ["importAll"]]) await STEPS[name](history, a, b);
      expect(await store.check()).toMatchObject({ ok: true });
    },
  );
  await fc.assert(property, {
    seed: Number(process.env.SEED ?? 15),
    numRuns: process.env.STRESS === "full" ? 3000 : engine.isFile ? 150 : 50,
  });
});
