import { expect, test } from "vitest";
import { entry } from "../support/entries.js";
import { openStore } from "../support/scratch.js";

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
