// The database stays small.

import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { newSession } from "../support/agent-crash.js";
import { call, createHost, text, tool } from "../support/agents.js";
import { chain } from "../support/entries.js";

test("a long live session shrinks unasked, and a deleted one gives its space back", async () => {
  const { store, session } = await newSession();
  const entries = chain(4000, (index) => `${index} some words that repeat `.repeat(400));
  for (const one of entries) await session.appendEntry(one);
  const onDisk = () =>
    readdirSync(dirname(store.path)).reduce(
      (sum, name) => sum + statSync(join(dirname(store.path), name)).size,
      0,
    );
  await expect.poll(() => statSync(store.path).size, { timeout: 60_000 }).toBeLessThan(20e6);
  expect(await (await store.session("s")).getEntries()).toEqual(entries);
  await store.delete("s");
  await store.close();
  // Four pages are the roots of the tables of items and deltas, and of the index of lists.
  expect(onDisk()).toBeLessThan(300_000 + 4 * 4096);
  expect(readFileSync(store.path, "latin1")).toMatch(/^SQLite format 3/);
});

test("an optimized store keeps a tool's result once, and a repair reads it from there", async () => {
  const { store, session } = await newSession();
  const results = Array.from({ length: 30 }, () => randomBytes(100_000).toString("base64"));
  let next = 0;
  const host = await createHost("Agent 0.83", session, {
    tools: [tool("look", async (id) => text(results[id]))],
    script: () => (next < results.length ? [call("look", `${next++}`)] : "Done"),
  });
  await host.guard();
  await host.agent.prompt("Look");
  expect((await store.optimize()).bytesAfter).toBeLessThan(3.6e6);

  const damage =
    "import sqlite3,sys; c=sqlite3.connect(sys.argv[1]); c.execute('delete from records'); c.commit()";
  execFileSync("python3", ["-c", damage, store.path]);
  expect(await store.check()).toMatchObject({ ok: false });
  await store.check({ repair: true });
  expect(await store.check()).toMatchObject({ ok: true });
  expect((await session.journal.getToolCall({ callId: "3" })).result.content[0].text).toBe(results[3]);
  await store.delete("s");
  expect((await store.optimize()).bytesAfter).toBeLessThan(300_000);
});
