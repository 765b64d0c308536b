import { copyFileSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { chain } from "../support/entries.js";
import { start } from "../support/processes.js";
import { newLocation, openStore, scratch } from "../support/scratch.js";

test("a backup that is copied over a killed store is not opened until that store's log is gone", async () => {
  const [path, backup] = [newLocation(), join(scratch(), "backup.db")];
  const store = await openStore(path);
  await (await store.create({ cwd: "/", id: "s" })).appendEntries(chain(2));
  await store.backup(backup);
  await store.close();
  async function appendAndDie() {
    const source = `await (await (await engine.open(args[0])).session("s")).append({ type: "custom" });
                    process.kill(process.pid, "SIGKILL");`;
    await start(source, [path]).done;
  }
  await appendAndDie();
  copyFileSync(backup, path);
  for (const readOnly of [true, false])
    await expect(openStore(path, { readOnly })).rejects.toMatchObject({
      code: "conflict",
      message: expect.stringContaining("remove the -wal"),
    });
  expect(readFileSync(path).equals(readFileSync(backup))).toBe(true);

  for (const suffix of ["-wal", "-shm"]) rmSync(path + suffix);
  // From here on a log is its own.
  await appendAndDie();
  expect(await (await openStore(path)).check()).toMatchObject({ ok: true, entries: 3 });
});
