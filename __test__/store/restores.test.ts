// A backup is restored while the program runs.

import { expect, test } from "vitest";
import { chain, entry, said } from "../support/entries.js";
import { restorable, testLosses } from "../support/losses.js";
import { openStore } from "../support/scratch.js";

testLosses(restorable);

test.each([
  ["a missing parent", said("late", "gone"), "Entry gone not found"],
  ["a missing target", entry("leaf", "move", "e1", { targetId: "gone" }), "Entry gone not found"],
])("check reports a leaf with %s, until the leaf is moved", async (_, last, fault) => {
  const store = await openStore();
  const session = await store.create({ cwd: "/", id: "s" });
  await session.appendEntries([...chain(2), last]);
  expect(await store.check({ repair: true })).toMatchObject({
    ok: false,
    problems: [{ sessionId: "s", message: expect.stringContaining(`cannot resume at its leaf: ${fault}`) }],
  });
  await session.setLeafId("e1");
  expect(await store.check()).toMatchObject({ ok: true, problems: [] });
});
