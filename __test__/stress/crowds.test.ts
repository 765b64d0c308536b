import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { run, start } from "../support/processes.js";
import { openStore, scratch } from "../support/scratch.js";

const APPENDS = process.env.STRESS === "full" ? 1000 : 150;

const WRITER = `
  const store = await SessionStore.open(args[0]);
  const session = await store.create({ cwd: "/a", id: args[1] }).catch((error) => {
    if (error.code !== "already_exists") throw error;
    return store.session(args[1]);
  });
  for (let i = 0; i < Number(args[3]); i++) await session.appendEntry(said(args[2] + "." + i, await session.getLeafId(), "x".repeat(Number(args[4]))));`;

test.each([0, 4])(
  `16 processes, %i of them on one session, append ${APPENDS} entries each to a new database`,
  async (sharing) => {
    const path = join(scratch(), "s.db");
    const sessionIds = Array.from({ length: 16 }, (_, writer) =>
      writer < sharing ? "shared" : `s${writer}`,
    );
    await Promise.all(sessionIds.map((id, writer) => run(WRITER, [path, id, writer, APPENDS, 1000])));
    const store = await openStore(path);
    expect(await store.check()).toMatchObject({ ok: true, entries: 16 * APPENDS });
    for (const [writer, id] of sessionIds.entries()) {
      const tail = (await (await store.session(id)).getPathToRoot(`${writer}.${APPENDS - 1}`)).slice(
        -APPENDS,
      );
      expect(tail.map((entry) => entry.id)).toEqual(
        Array.from({ length: APPENDS }, (_, index) => `${writer}.${index}`),
      );
    }
  },
);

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
  await run(WRITER, [store.path, "s", "w", 6000, 40_000]).finally(() => clearInterval(sampler));
  await reader.kill();
  expect(largest).toBeGreaterThan(0);
  expect(largest).toBeLessThan(100e6);
  console.log(`240 MB appended, the log at most ${(largest / 1e6).toFixed(0)} MB`);
});
