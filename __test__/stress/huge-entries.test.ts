import { describe, expect, test } from "vitest";
import { expectSearchUnderCap } from "../support/capped-search.js";
import { engine } from "../support/engines.js";
import { entry } from "../support/entries.js";
import { SHAPES } from "../support/huge-entries.js";
import { openStore } from "../support/scratch.js";

const IS_FULL = process.env.STRESS === "full";
const [MIB, CAP] = IS_FULL ? [128, 1500] : [12, 500];

test("128 MiB and 1,000 levels work, and more is too large", async () => {
  const store = await openStore();
  const session = await store.create({ cwd: "/a", id: "s" });
  const nested = (depth) => Array.from({ length: depth }).reduce((inner) => [inner], 0);
  const room = (128 << 20) - JSON.stringify(entry("custom", "big", null, { data: "" })).length;
  for (const data of [nested(1100), nested(100_000), "x".repeat(room + 1)]) {
    await expect(session.appendEntry(entry("custom", "big", null, { data }))).rejects.toMatchObject({
      code: "too_large",
    });
  }
  await session.appendEntries([
    entry("custom", "big", null, { data: "x".repeat(room) }),
    entry("custom", "deep", "big", { data: nested(1000) }),
  ]);
  const [big, deep] = await (await store.session("s")).getEntries();
  expect([big.data.length, JSON.stringify(deep.data)]).toEqual([room, JSON.stringify(nested(1000))]);
});

describe.skipIf(process.platform !== "linux")("in one entry", () => {
  test("21 MB of distinct words can be searched in 700 MB", () =>
    expectSearchUnderCap("distinct words", 21e6, 700));

  // Text becomes tokens above the engines, so the short run tries the shapes on one of them.
  test.runIf(engine.isFile || IS_FULL).each(Object.keys(SHAPES))(
    `${MIB} MiB of %s can be searched in ${CAP} MB`,
    (shape) => expectSearchUnderCap(shape, MIB << 20, CAP),
  );
});
