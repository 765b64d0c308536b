// Calls that take long can be stopped, do no needless work, and leave nothing behind.

import { mkdirSync, readdirSync, statSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { newSession } from "../support/agent-crash.js";
import { chain, header, jsonl } from "../support/entries.js";
import { run, start } from "../support/processes.js";
import { newLocation, scratch } from "../support/scratch.js";

test.skipIf(process.platform === "win32")(
  "an import visits each folder once, however many links lead to it",
  async () => {
    // Two links from each level to the next make 2 ** 40 paths to the last.
    const folder = scratch();
    for (let level = 0; level <= 40; level++) {
      mkdirSync(join(folder, `${level}`));
      for (const name of ["a", "b"]) symlinkSync(`../${(level + 1) % 41}`, join(folder, `${level}`, name));
    }
    const file = join(folder, "40", "s.jsonl");
    writeFileSync(file, jsonl(header("s"), chain(2)));
    const source = "say(await (await engine.open(args[0])).importJsonl(args[1]));";
    expect(await run(source, [newLocation(), folder])).toMatchObject([
      { imported: [{ file }], unchanged: [], failed: [] },
    ]);
  },
);

test("an abort stops an import while it is still looking for files", async ({ skip }) => {
  const [{ store }, root, stop] = [await newSession(), scratch(), new AbortController()];
  // So deep that resolving each folder's real path takes a while.
  const parent = join(root, ...Array(400).fill("d"));
  const folders = Array.from({ length: 1000 }, (_, index) => join(parent, `${index}`));
  for (const folder of folders) mkdirSync(folder, { recursive: true });
  const wasListed = (folder) => statSync(folder).atimeMs > 0;
  const forget = (folder) => utimesSync(folder, 0, 0);
  forget(root);
  readdirSync(root);
  skip(!wasListed(root), "this file system keeps no access times");
  for (const folder of folders) forget(folder);

  const importing = store.importJsonl(root, { signal: stop.signal });
  while (!folders.some(wasListed)) await sleep(1);
  stop.abort(new Error("Enough"));
  await expect(importing).rejects.toThrow("Enough");
  await store.close();
  expect(folders.filter(wasListed).length).toBeLessThan(folders.length);
});

const EXPORT = `
  const store = await engine.open(args[0]);
  await store.exportJsonl("s", args[1], { onProgress() { say("writing"); for (;;); } });`;

test("the next export clears away what a killed one left, and spares one that is going on", async () => {
  const [{ store, session }, folder] = [await newSession(), scratch()];
  await session.appendEntries(chain(100, () => "x".repeat(40_000)));
  const stalled = start(EXPORT, [store.path, join(folder, "killed.jsonl")]);
  await stalled.heard();
  const hidden = readdirSync(folder);
  expect(hidden).toHaveLength(1);
  await store.exportJsonl("s", join(folder, "first.jsonl"));
  expect(readdirSync(folder)).toEqual([...hidden, "first.jsonl"]);
  await stalled.kill();
  await run('await (await engine.open(args[0])).exportJsonl("s", args[1]);', [
    store.path,
    join(folder, "second.jsonl"),
  ]);
  expect(readdirSync(folder)).toEqual(["first.jsonl", "second.jsonl"]);
});
