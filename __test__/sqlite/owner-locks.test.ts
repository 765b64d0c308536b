// The lock files that tell whether the owner of a run or an import is alive.

import { readdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { newSession } from "../support/agent-crash.js";
import { bigFile, crossedBy } from "../support/imports.js";
import { openStore } from "../support/scratch.js";

test("a run's lock file goes when the run ends or its handle closes", async () => {
  const { store, session } = await newSession();
  const { journal } = session;
  await journal.startRun({ id: "r" });
  const locks = () => readdirSync(dirname(store.path)).filter((name) => name.includes("-lock-"));
  await journal.startRun();
  await expect(journal.startRun({ id: "r" })).rejects.toThrow();
  expect(locks()).toHaveLength(2);
  await journal.endRun("r", "completed");
  expect(locks()).toHaveLength(1);
  await session.close();
  expect(locks()).toEqual([]);
});

test.skipIf(process.platform === "win32")(
  "an import that was taken for dead and cleared away starts over, rather than show a part",
  async () => {
    const store = await openStore();
    const folder = dirname(store.path);
    const locks = () => readdirSync(folder).filter((name) => name.includes("-lock-"));
    const crossing = crossedBy("await store.optimize()", store.path, () => {
      for (const name of locks()) rmSync(join(folder, name));
    });
    const owners = new Set();
    function onProgress(progress) {
      for (const name of locks()) owners.add(name);
      crossing.onProgress(progress);
    }
    const report = await store.importJsonl(bigFile("s"), { onProgress });
    expect(report).toMatchObject({ imported: [{ id: "s" }], failed: [] });
    expect(owners.size).toBe(2);
    expect(await store.check()).toMatchObject({ ok: true, sessions: 1, entries: 3000 });
  },
);
