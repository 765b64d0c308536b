import { statSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { start } from "../../support/processes.js";
import { openStore } from "../../support/scratch.js";
import { expectAda, twoUsers, version1, versionOf } from "../../support/version-1.js";

test("a kill during the migration leaves version 1, whole, and the next start migrates", async () => {
  // So many keys that the migration writes to the log long before it commits.
  const keys = Object.fromEntries(Array.from({ length: 1000 }, (_, key) => [key, key]));
  const path = await version1(async (store) => {
    for (let made = 0; made < 400; made++) await store.create({ cwd: "/shop", metadata: { ...keys, made } });
    await twoUsers(store);
  });
  const migration = start("await SessionStore.open(args[0]);", [path]);
  await vi.waitFor(() => expect(statSync(`${path}-wal`).size).toBeGreaterThan(0), {
    timeout: 30_000,
    interval: 1,
  });
  await migration.kill();
  expect(versionOf(path)).toBe(1);
  for (const readOnly of [true, false]) {
    const store = await openStore(path, { readOnly });
    await expectAda(store);
    expect(await store.list({ metadata: { 999: 999 } })).toHaveLength(400);
  }
});
