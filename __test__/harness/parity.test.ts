import { JsonlSessionRepo } from "@earendil-works/pi-agent-core";
import { NodeExecutionEnv } from "@earendil-works/pi-agent-core/node";
import fc from "fast-check";
import { expect, test } from "vitest";
import { engine } from "../support/engines.js";
import { assistant, entry, usage, user } from "../support/entries.js";
import { newRepo } from "../support/repos.js";
import { newLocation, openStore, scratch } from "../support/scratch.js";

const text = fc.string({
  unit: fc.constantFrom(...'a \n"\\\0\u2028\ufeff\u0085😀', "\ud800", "\udc01"),
  maxLength: 4,
});
const number = fc.oneof(fc.integer({ min: -4, max: 12 }), fc.double());
/** Picks among the ids so far, or stands for the leaf, a root, or an entry that never comes. */
const pick = fc.oneof({ weight: 6, arbitrary: fc.nat() }, fc.constantFrom(null, "", "absent"));
const parent = fc.oneof({ weight: 5, arbitrary: fc.constant("leaf") }, pick);
const spent = fc.oneof(
  fc.tuple(number, number).map(([input, cost]) => usage(input, cost)),
  fc.constantFrom(undefined, null, { input: 1 }),
);
const typed = (type, fields) => fc.record({ type: fc.constant(type), ...fields });
const body = fc.oneof(
  { weight: 3, arbitrary: typed("message", { message: text.map(user) }) },
  {
    weight: 2,
    arbitrary: typed("message", {
      message: fc.record({ model: text, usage: spent }).map((fields) => assistant("r", fields)),
    }),
  },
  typed("compaction", {
    firstKeptEntryId: pick,
    retainedTail: fc.constantFrom(undefined, null, [], [user("tail")]),
    usage: spent,
  }),
  typed("label", { targetId: pick, label: fc.option(text) }),
  typed("leaf", { targetId: pick }),
  typed("session_info", { name: fc.option(text) }),
  typed("thinking_level_change", { thinkingLevel: text }),
  typed("active_tools_change", { activeToolNames: fc.array(text, { maxLength: 2 }) }),
  typed("custom", { data: fc.jsonValue({ maxDepth: 2 }) }),
);
const operation = fc.oneof(
  { weight: 14, arbitrary: fc.record({ append: body, parent, suffix: text }) },
  fc.record({
    fork: fc.record({ entryId: fc.option(pick), position: fc.constantFrom("at", "before", undefined) }),
    deletesSource: fc.boolean(),
  }),
  fc.record({ slice: fc.record({ afterEntrySeq: number, limit: number }, { requiredKeys: [] }) }),
  fc.constantFrom({ reopen: true }, { pack: true }),
);

const outcome = (promise) =>
  promise.then(
    (value) => JSON.stringify({ value }),
    ({ code, message }) => ({ code, message }),
  );

/** The settings over as much of the path as there is, worked out the plain way. */
async function foldSettings(storage, leafId) {
  const found = {};
  for (
    let at = await storage.getEntry(leafId);
    at;
    at = at.parentId && (await storage.getEntry(at.parentId))
  ) {
    if (at.message?.role === "assistant")
      found.model ??= { provider: at.message.provider, modelId: at.message.model };
    found.thinkingLevel ??= at.thinkingLevel;
    found.activeToolNames ??= at.activeToolNames;
  }
  return {
    model: found.model ?? null,
    thinkingLevel: found.thinkingLevel ?? "off",
    activeToolNames: found.activeToolNames ?? null,
  };
}

test("random operations get the JSONL store's answers and errors, packed or not", async () => {
  const [fs, location] = [new NodeExecutionEnv({ cwd: "/" }), newLocation()];
  const repos = [new JsonlSessionRepo({ fs, sessionsRoot: scratch() }), newRepo({ fs }, location)];
  const store = await openStore(location);

  async function play(operations) {
    let sides = await Promise.all(
      repos.map(async (repo) => (await repo.create({ cwd: "/shop" })).getStorage()),
    );
    const known = [];
    const idOf = (choice) => (typeof choice === "number" ? (known[choice % known.length] ?? null) : choice);
    async function agree(call) {
      const [expected, actual] = await Promise.all(
        sides.map((side, index) => outcome(call(side, repos[index], index))),
      );
      expect(actual).toEqual(expected);
    }
    for (const step of operations) {
      if (step.append) {
        const { type, ...fields } = step.append;
        for (const key of ["targetId", "firstKeptEntryId"])
          if (key in fields) fields[key] = idOf(fields[key]);
        const parentId =
          step.parent === "leaf" ? await sides[0].getLeafId().catch(() => null) : idOf(step.parent);
        const added = JSON.parse(
          JSON.stringify(entry(type, `${known.length}${step.suffix}`, parentId, fields)),
        );
        known.push(added.id);
        await agree((side) => side.appendEntry(added));
      } else if (step.fork) {
        const next = [...sides];
        await agree(async (side, repo, index) => {
          const source = await side.getMetadata();
          next[index] = (
            await repo.fork(source, { cwd: "/shop", ...step.fork, entryId: idOf(step.fork.entryId) })
          ).getStorage();
          if (step.deletesSource) await repo.delete(source);
        });
        sides = next;
      } else if (step.reopen) {
        sides = await Promise.all(
          sides.map(async (side, index) => (await repos[index].open(await side.getMetadata())).getStorage()),
        );
      } else if (step.pack) {
        await store.optimize();
      }
      await agree((side) => side.getEntries(step.slice));
      await agree(async (side) => side.getPathToRootOrCompaction(await side.getLeafId()));
      await agree(async (side) => [
        await side.getSessionName(),
        Object.entries(await side.getSessionStats()).map(String),
      ]);
      await agree(async (side) => side.getSettings?.() ?? foldSettings(side, await side.getLeafId()));
    }
    for (const id of known) {
      await agree(async (side) => [
        await side.getEntry(id),
        await side.getLabel(id),
        await side.findEntries("label"),
      ]);
      await agree((side) => side.getPathToRootOrCompaction(id));
    }
    // Each side makes up its own id for the leaf entry, so this comes last.
    await agree(async (side) => side.setLeafId(known[0] ?? null).then(() => side.getLeafId()));
    // The sessions that were forked from may have been left at an orphan.
    const { problems } = await store.check();
    const stuck = [];
    for (const { id } of await store.list()) {
      const session = await store.session(id);
      await session
        .getLeafId()
        .then((leafId) => session.getPathToRootOrCompaction(leafId))
        .catch(() => stuck.push([id, expect.stringContaining("cannot resume")]));
    }
    expect(problems.map(({ sessionId, message }) => [sessionId, message]).sort()).toEqual(
      stuck.sort(([a], [b]) => (a < b ? -1 : 1)),
    );
    for (const { id } of await store.list()) await store.delete(id);
  }

  await fc.assert(fc.asyncProperty(fc.array(operation, { maxLength: 60, size: "max" }), play), {
    seed: 20260302,
    numRuns: engine.isFile || process.env.STRESS === "full" ? 150 : 50,
  });
});
