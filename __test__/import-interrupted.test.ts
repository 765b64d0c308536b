// An import that is stopped, killed or crossed by another process is all or nothing.

import { execFileSync } from "node:child_process";
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { chain, header, jsonl } from "./support/entries.js";
import { nodeArguments, root, run } from "./support/processes.js";
import { openStore, scratch } from "./support/scratch.js";

function bigFile(id, fields) {
  const file = join(scratch(), `${id}.jsonl`);
  writeFileSync(
    file,
    jsonl(
      header(id, fields),
      chain(3000, () => "x".repeat(8000)),
    ),
  );
  return file;
}

/** Options that hold an import up once, when part of it is stored, while another process has the `store`. */
function crossedBy(source, path, before = () => {}) {
  let isDone = false;
  function onProgress({ done, total }) {
    if (isDone || done / total < 0.8) return;
    isDone = true;
    before();
    const program = `const store = await SessionStore.open(args[0]); ${source}`;
    execFileSync(process.execPath, nodeArguments(program, [path]), { cwd: root });
  }
  return { onProgress };
}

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
  const dying = `await (await SessionStore.open(args[0])).importJsonl(args[1], { onProgress: (p) => p.done / p.total > 0.8 && process.kill(process.pid, "SIGKILL") })`;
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

test.skipIf(process.platform === "win32")(
  "an import that was taken for dead and cleared away fails, rather than show a part",
  async () => {
    const store = await openStore();
    const folder = dirname(store.path);
    const removeLocks = () => {
      for (const name of readdirSync(folder)) if (name.includes("-lock-")) rmSync(join(folder, name));
    };
    const report = await store.importJsonl(
      bigFile("s"),
      crossedBy("await store.optimize()", store.path, removeLocks),
    );
    expect(report.failed).toMatchObject([{ message: expect.stringContaining("Try again") }]);
    expect(await store.check()).toMatchObject({ ok: true, sessions: 0 });
  },
);

test("a fork whose source is deleted meanwhile gets its own copy of what they were to share", async () => {
  const [store, parent] = [await openStore(), bigFile("parent")];
  await store.importJsonl(parent);
  const fork = bigFile("fork", { parentSession: parent });
  const report = await store.importJsonl(fork, crossedBy('await store.delete("parent")', store.path));
  expect(report).toMatchObject({ imported: [{ id: "fork" }], failed: [] });
  expect(await store.check()).toMatchObject({ ok: true, entries: 3000 });
});
