// An import that is stopped, killed or crossed by another process is all or nothing.

import { expect, test } from "vitest";
import { bigFile, crossedBy } from "../support/imports.js";
import { run } from "../support/processes.js";
import { openStore } from "../support/scratch.js";

test("an import reports progress, stays out of sight, and leaves nothing when aborted or killed", async () => {
  const [file, store, stop, seen] = [bigFile("s"), await openStore(), new AbortController(), []];
  const onProgress = ({ done, total }) => {
    seen.push(done / total);
    if (done / total > 0.8) stop.abort();
  };
  await expect(store.importJsonl(file, { onProgress, signal: stop.signal })).rejects.toMatchObject({
    name: "AbortError",
  });
  expect(seen).toEqual(seen.toSorted((a, b) => a - b));
  const dying = `await (await engine.open(args[0])).importJsonl(args[1], { onProgress: (p) => p.done / p.total > 0.8 && process.kill(process.pid, "SIGKILL") })`;
  await expect(run(dying, [store.path, file])).rejects.toThrow("SIGKILL");
  expect(await store.list()).toEqual([]);
  expect((await store.importJsonl(file)).imported).toMatchObject([{ id: "s", entries: 3000 }]);
  expect(await store.check()).toMatchObject({ ok: true, entries: 3000 });
});

test("another process's clean-up spares an import that is going on", async () => {
  const store = await openStore();
  const report = await store.importJsonl(bigFile("s"), crossedBy("await store.optimize()", store.path));
  expect(report).toMatchObject({ imported: [{ id: "s" }], failed: [] });
  expect(await store.check()).toMatchObject({ ok: true, entries: 3000 });
});

test("a fork whose source is deleted meanwhile gets its own copy of what they were to share", async () => {
  const [store, parent] = [await openStore(), bigFile("parent")];
  await store.importJsonl(parent);
  const fork = bigFile("fork", { parentSession: parent });
  const report = await store.importJsonl(fork, crossedBy('await store.delete("parent")', store.path));
  expect(report).toMatchObject({ imported: [{ id: "fork" }], failed: [] });
  expect(await store.check()).toMatchObject({ ok: true, entries: 3000 });
});
