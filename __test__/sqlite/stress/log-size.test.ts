import { statSync } from "node:fs";
import { expect, test } from "vitest";
import { run, start, WRITER } from "../../support/processes.js";
import { openStore } from "../../support/scratch.js";

test("the log stays bounded under steady writes while another process keeps reading", async () => {
  const store = await openStore();
  await store.create({ cwd: "/a", id: "s" });
  const reader = start(
    `const s = await (await SessionStore.open(args[0], { readOnly: true })).session("s"); say(1); for (;;) await s.getEntries();`,
    [store.path],
  );
  await reader.heard();
  let largest = 0;
  const sampler = setInterval(() => {
    largest = Math.max(largest, statSync(`${store.path}-wal`).size);
  }, 5);
  // A writer that does not wait for the disk is the one that can outrun the checkpoints.
  await run(WRITER, [store.path, "s", "w", 6000, 40_000, "process"]).finally(() => clearInterval(sampler));
  await reader.kill();
  expect(largest).toBeGreaterThan(0);
  expect(largest).toBeLessThan(100e6);
  console.log(`240 MB appended, the log at most ${(largest / 1e6).toFixed(0)} MB`);
});
