import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { JsonlSessionStorage, Session } from "@earendil-works/pi-agent-core";
import { NodeExecutionEnv } from "@earendil-works/pi-agent-core/node";
import fc from "fast-check";
import { expect, test } from "vitest";
import { assistant, chain, corpus, entry, header, jsonl, said, user } from "../support/entries.js";
import { SessionManager } from "../support/pi-files.js";
import { openStore, scratch } from "../support/scratch.js";

const compaction = (id, parentId, fields) =>
  entry("compaction", id, parentId, { summary: id, tokensBefore: 1, ...fields });
const sessions = {
  "a final leaf entry": [...chain(3), entry("leaf", "l", "e2", { targetId: "e0" })],
  "a leaf moved to the root": [...chain(1), entry("leaf", "l", "e0", { targetId: null })],
  "a tail that the kept entries give": [
    ...chain(3),
    compaction("k", "e2", { firstKeptEntryId: "e2", retainedTail: [user("text 2")] }),
    said("z", "k"),
  ],
  "a tail of its own": [
    ...chain(2),
    entry("model_change", "m", "e1", { provider: "q", modelId: "n" }),
    compaction("k", "m", { firstKeptEntryId: "e0", retainedTail: [user("x"), assistant("y")] }),
  ],
  "an empty tail": [
    ...chain(2),
    compaction("k", "e1", { firstKeptEntryId: "e0", retainedTail: [] }),
    said("z", "k"),
  ],
  "a cut at a compaction": [
    compaction("k", "gone", { firstKeptEntryId: "gone", retainedTail: [user("x")] }),
    said("z", "k"),
  ],
};

test.each(Object.entries(sessions))("both of pi's readers resume an export with %s", async (_, entries) => {
  const [store, folder] = [await openStore(), scratch()];
  const stored = await store.create({ cwd: folder, id: "s" });
  await stored.appendEntries(entries);
  const { messages } = await new Session(stored).buildContext();
  // A tail that is written out has no usage, so that pi does not count it again.
  const unpaid = (list) => list.map(({ usage, ...message }) => message);
  for (const dialect of ["harness", "cli"]) {
    const { file } = await store.exportJsonl("s", join(folder, `${dialect}.jsonl`), { dialect });
    const storage = await JsonlSessionStorage.open(new NodeExecutionEnv({ cwd: folder }), file);
    expect((await new Session(storage).buildContext()).messages).toEqual(messages);
  }
  const resumed = SessionManager.open(join(folder, "cli.jsonl"), folder).buildSessionContext();
  expect([unpaid(resumed.messages), resumed.model]).toEqual([
    unpaid(messages),
    (await stored.getSettings()).model,
  ]);
  expect((await store.importJsonl(folder)).unchanged).toHaveLength(2);
  expect(await stored.getEntries()).toEqual(entries);
});

test.skipIf(corpus.length === 0)(
  "recorded sessions import with the context that pi builds (needs ../shared/corpus)",
  async () => {
    const [store, folder] = [await openStore(), scratch()];
    for (const [index, file] of corpus.entries()) {
      const copy = join(folder, `${index}.jsonl`);
      writeFileSync(copy, readFileSync(file));
      const { messages } = SessionManager.open(copy, folder).buildSessionContext();
      const [{ id, warnings }] = (await store.importJsonl(file)).imported;
      const session = await store.session(id);
      expect(warnings).toEqual([]);
      expect((await new Session(session).buildContext()).messages).toEqual(messages);
      expect((await session.getContext()).map(({ message }) => message)).toEqual(messages);
    }
  },
);

test("import and then export gives a clean file back byte for byte", async () => {
  const [store, folder] = [await openStore(":memory:"), scratch()];
  let count = 0;
  const lines = fc.array(
    fc.record({
      data: fc.jsonValue({ stringUnit: "binary" }),
      parent: fc.nat(),
      space: fc.constantFrom("", " "),
    }),
    { maxLength: 12 },
  );
  const property = fc.asyncProperty(lines, async (drawn) => {
    const id = `s${count++}`;
    const line = ({ data, parent, space }, index) =>
      `${JSON.stringify(entry("novel", `e${index}`, index ? `e${parent % index}` : null, { data })).slice(0, -1)},${space}"n":1.50,"u":"\\u00e9\\ud800"}\n`;
    const text = jsonl(header(id, { extra: 1 })) + drawn.map(line).join("");
    writeFileSync(join(folder, id), text);
    await store.importJsonl(join(folder, id));
    expect(
      readFileSync((await store.exportJsonl(id, join(folder, "out"), { overwrite: true })).file, "utf8"),
    ).toBe(text);
  });
  await fc.assert(property, { seed: 11, numRuns: 200 });
});

test("an export replaces a file only when asked, and leaves nothing if it stops", async () => {
  const [store, folder] = [await openStore(), scratch()];
  await (await store.create({ cwd: "/a", id: "s" })).appendEntries(chain(2));
  const file = join(folder, "out.jsonl");
  copyFileSync(new URL(import.meta.url), file);
  const before = readFileSync(file);
  await expect(store.exportJsonl("s", file)).rejects.toMatchObject({ code: "already_exists" });
  const onProgress = () => {
    throw new Error("Enough");
  };
  await expect(store.exportJsonl("s", file, { overwrite: true, onProgress })).rejects.toThrow("Enough");
  expect([readdirSync(folder), readFileSync(file)]).toEqual([["out.jsonl"], before]);
});
