// Files and databases get moved, copied and linked. Each session stays one, and a deleted one stays deleted.

import { appendFileSync, copyFileSync, cpSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { JsonlSessionRepo } from "@earendil-works/pi-agent-core";
import { SqliteSessionRepo } from "pi-session-sqlite";
import { describe, expect, test } from "vitest";
import { chain, header, ids, jsonl, said, user } from "../support/entries.js";
import { closing, openStore, scratch } from "../support/scratch.js";
import { swapped } from "../support/swap.js";

/** Moves something away, and leaves a link to it. */
function linkAway(path) {
  const away = join(scratch(), basename(path));
  renameSync(path, away);
  symlinkSync(away, path);
}

function whole(relocate) {
  return (from) => {
    const to = join(scratch(), "elsewhere");
    relocate(from, to);
    return to;
  };
}

function databaseAlone(root) {
  linkAway(join(root, "sessions.db"));
  return root;
}

describe.skipIf(process.platform === "win32")("a repo", () => {
  test.each([
    ["folder is moved", whole(renameSync)],
    ["folder is copied", whole((from, to) => cpSync(from, to, { recursive: true }))],
    ["database is moved and linked back", databaseAlone],
  ])("has the same sessions after its %s", async (_, relocate) => {
    const { repo, saved, options } = await swapped();
    await (await repo.open(saved)).appendMessage(user("after"));
    for (const id of ["opened", "unopened"]) {
      const doomed = await new JsonlSessionRepo(options).create({ cwd: "/shop", id });
      await doomed.appendMessage(user("secret"));
      if (id === "opened") await repo.open(await doomed.getMetadata());
      await repo.delete(await doomed.getMetadata());
    }
    await repo.close();
    const sessionsRoot = relocate(options.sessionsRoot);

    const there = closing(new SqliteSessionRepo({ sessionsRoot }));
    expect(ids(await there.list())).toEqual(["old"]);
    const file = { ...saved, path: saved.path.replace(options.sessionsRoot, sessionsRoot) };
    await (await new JsonlSessionRepo({ ...options, sessionsRoot }).open(file)).appendMessage(user("later"));
    expect(await (await there.open((await there.list())[0])).getSessionStats()).toMatchObject({
      messageCount: 3,
    });
    const store = await openStore(join(sessionsRoot, "sessions.db"));
    expect(await store.importJsonl(sessionsRoot)).toMatchObject({ imported: [], failed: [] });
  });

  test.each([
    ["file", (path) => path],
    ["folder", dirname],
  ])("lists a session whose %s is a link, and takes in its growth", async (_, linked) => {
    const { repo, saved, old, options } = await swapped();
    linkAway(linked(saved.path));
    for (const filter of [{}, { cwd: "/shop" }])
      expect(await repo.list(filter)).toEqual(await new JsonlSessionRepo(options).list(filter));
    const stored = await (await repo.open(saved)).getMetadata();
    await old.appendMessage(user("later"));
    expect((await (await repo.open(stored)).buildContext()).messages).toEqual([
      user("before"),
      user("later"),
    ]);
  });
});

describe("an import", () => {
  const NAME = "2026-03-02T09-00-00-000Z_s.jsonl";
  const entries = chain(4);
  const branchOf = async (store) =>
    (await (await store.session("s")).getContext()).map(({ entryId }) => entryId);

  async function imported() {
    const [store, file] = [await openStore(), join(scratch(), NAME)];
    writeFileSync(file, jsonl(header("s"), entries[0]));
    await store.importJsonl(file);
    return { store, file };
  }

  function moved(file) {
    const to = join(scratch(), NAME);
    renameSync(file, to);
    return to;
  }

  test("follows a file that keeps moving and growing, and leaves it deleted after that", async () => {
    let { store, file } = await imported();
    for (const next of entries.slice(1)) {
      file = moved(file);
      appendFileSync(file, jsonl(next));
      await store.importJsonl(file);
    }
    expect(await branchOf(store)).toEqual(ids(entries));
    await store.delete("s");
    expect(await store.importJsonl(moved(file))).toMatchObject({ imported: [], unchanged: [{ id: "s" }] });
  });

  test("goes on from a file whose copy was ahead of it", async () => {
    const [{ store, file }, copy] = [await imported(), join(scratch(), NAME)];
    copyFileSync(file, copy);
    await store.importJsonl(copy);
    appendFileSync(copy, jsonl(entries[1]));
    await store.importJsonl(copy);
    appendFileSync(file, jsonl(entries.slice(1)));
    await store.importJsonl(file);
    expect(await branchOf(store)).toEqual(ids(entries));
  });

  test("adds to a session what its export has gained", async () => {
    const [store, file] = [await openStore(), join(scratch(), "s.jsonl")];
    await (await store.create({ cwd: "/a", id: "s" })).appendEntry(said("a", null));
    await store.exportJsonl("s", file);
    appendFileSync(file, jsonl(said("b", "a")));
    expect((await store.importJsonl(file)).imported).toMatchObject([{ id: "s", entries: 1 }]);
    expect(await branchOf(store)).toEqual(["a", "b"]);
  });
});
