// A storage is a session of its store.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { persistAgent } from "pi-session-sqlite/agent";
import { openDurableStorage } from "pi-session-sqlite/durable";
import { expect, test } from "vitest";
import { createHost } from "../support/agents.js";
import { newUser } from "../support/command.js";
import { context, playAll, totalsOf, wordsOf } from "../support/durable.js";
import { engine } from "../support/engines.js";
import { header, ids, jsonl, said, user } from "../support/entries.js";
import { tracesOf } from "../support/erasing.js";
import { openStore, scratch } from "../support/scratch.js";
import { commitWrites, contentsOf, note, openChat, openStorage, ROOT, task } from "../support/storages.js";

const failure = (code, message = "") =>
  expect.objectContaining({ code, message: expect.stringContaining(message) });

test("it is listed, searched and counted in its user's scope alone, and goes with a delete", async () => {
  const store = await openStore();
  const [ada, bert] = [store.scope({ user: "ada" }), store.scope({ user: "bert" })];
  const chat = await openChat(ada);
  expect(await playAll(chat)).toEqual(["done", "completed"]);
  await ada.update("s", { name: "Shopping" });
  await chat.ask("quince");
  const totals = await totalsOf(chat.harness);
  expect([totals.costTotal, await ada.usage()]).toMatchObject([0.5, [totals]]);
  expect(await ada.list()).toMatchObject([
    { id: "s", durable: true, name: "Shopping", firstMessage: "pay tea" },
  ]);
  expect(await ada.search("cake", { role: "toolResult" })).toMatchObject([
    { snippet: "Paid cake", abandoned: false },
  ]);
  expect(ids(await ada.searchSessions("who delegated the cake?"))).toEqual(["s"]);
  expect([await bert.list(), await bert.search("cake"), await bert.usage()]).toEqual([[], [], []]);
  for (const readOnly of [false, true])
    await expect(openDurableStorage(bert, { id: "s", readOnly })).rejects.toEqual(failure("not_found"));
  expect((await store.check()).problems).toEqual([]);

  await ada.delete("s");
  await expect(chat.ask("more")).rejects.toEqual(failure("not_found"));
  expect([await store.list(), await ada.usage()]).toMatchObject([[], [totals]]);
  for (const text of ["quince", "pi.generation"])
    expect((await tracesOf(store.path, text)).places).toEqual([]);
});

test("the spend of a summary counts, although it has no entry", async () => {
  const store = await openStore();
  const { harness, root, ask } = await openChat(store, { settings: { compaction: { keepRecentTokens: 1 } } });
  for (const text of ["pay tea", "one", "two"]) await ask(text);
  const before = await totalsOf(harness);
  await harness.waitForTask(await root.compact(undefined, context), context);
  const after = await totalsOf(harness);
  expect(after.output).toBeGreaterThan(before.output);
  expect(await store.usage()).toMatchObject([after]);
  expect((await store.usage({ by: "model" })).map(({ key }) => key)).toEqual(["faux/faux-1", "unknown"]);
});

test("a search leaves out what an edit has taken from the model", async () => {
  const store = await openStore();
  const [storage, { value }] = [await openStorage(store), note(2)];
  await commitWrites(
    storage,
    [ROOT, { type: "entry", value: { ...value, model: [user("plum"), user("plum pie")] } }],
    context,
  );
  expect(await store.search("plum")).toHaveLength(2);
  await commitWrites(
    storage,
    [{ type: "entry", value: { ...value, id: 3, edits: [{ target: 2, action: "omit" }] } }],
    context,
  );
  expect([await store.search("plum"), (await store.search("plum", { includeHidden: true })).length]).toEqual([
    [],
    2,
  ]);
});

test("a copy and a backup of one in use have all of it, and can be owned", async () => {
  const [store, target] = [await openStore(), await openStore(":memory:")];
  const chat = await openChat(store);
  await playAll(chat);
  const [contents, copies] = [await contentsOf(chat.storage, [3, 20]), [target]];
  expect(await store.copyTo(target)).toMatchObject({ copied: ["s"] });
  expect(await store.copyTo(target)).toMatchObject({ unchanged: ["s"] });
  const back = await openStore();
  await target.copyTo(back);
  copies.push(back);
  if (engine.isFile) copies.push(await openStore((await store.backup(join(scratch(), "copy.db"))).file));
  await chat.close();
  for (const copy of copies) {
    const { storage, ask, root } = await openChat(copy);
    expect(await contentsOf(storage, [3, 20])).toEqual(contents);
    await ask("more");
    expect([(await wordsOf(root)).at(-1), (await copy.check()).problems]).toEqual(["You said more", []]);
  }
});

test("a prune by age spares one that has lately had a commit, or whose task is yet to run", async () => {
  const store = await openStore();
  const storages = await Promise.all(
    ["idle", "busy", "sleeping", "due"].map((id) => openStorage(store, { id })),
  );
  for (const storage of storages) await commitWrites(storage, [ROOT, note(2)], context);
  await commitWrites(storages[2], [task(3, { status: "sleeping", until: Date.now() + 1e10 })], context);
  await commitWrites(storages[3], [task(3, { status: "pending" })], context);
  await new Promise((resolve) => setTimeout(resolve, 20));
  const olderThan = new Date(Date.now() - 10);
  await commitWrites(storages[1], [task(3, { status: "terminal" })], context);
  expect(ids(await store.prune({ olderThan }))).toEqual(["idle"]);
});

test("a call that has no meaning for it says so, and changes nothing", async () => {
  const store = await openStore();
  const chat = await openChat(store);
  await chat.ask("hello");
  const [session, contents] = [await store.session("s"), await contentsOf(chat.storage)];
  const calls = [
    () => store.fork("s"),
    () => store.exportJsonl("s", join(scratch(), "out.jsonl")),
    () => session.append({ type: "custom" }),
    () => session.setLeafId(null),
    () => session.replaceHistory({ summary: "All" }),
    () => session.getContext(),
    () => session.cancel(),
    () => session.follow().next(),
    () => session.journal.startRun(),
    () => session.journal.saveState(1),
    async () => persistAgent((await createHost("Agent 1.10", session, {})).agent, session),
  ];
  for (const call of calls)
    await expect(call(), `${call}`).rejects.toEqual(failure("invalid_session", "storage of pi-durable"));
  const file = join(scratch(), "s.jsonl");
  writeFileSync(file, jsonl(header("s"), said("a", null, "from a file")));
  await store.importJsonl(file);
  expect(await contentsOf(chat.storage)).toEqual(contents);
  expect((await chat.ask("again")).status).toBe("done");
});

test("an ordinary session becomes one only while it is empty", async () => {
  const store = await openStore();
  await (await store.create({ id: "used", cwd: "/" })).append({ type: "custom" });
  for (const readOnly of [false, true])
    await expect(openDurableStorage(store, { id: "used", readOnly })).rejects.toEqual(
      failure("invalid_session", "ordinary"),
    );
  await store.create({ id: "s", cwd: "/shop", metadata: { user: "ada" } });
  await (await openChat(store)).ask("hello");
  expect(await store.list({ metadata: { user: "ada" } })).toMatchObject([{ durable: true, cwd: "/shop" }]);
});

test("new fields and statuses pass through, and what is not understood is refused by name", async () => {
  const store = await openStore();
  const [storage, novel] = [
    await openStorage(store),
    task(2, { status: "dreaming", depth: 3 }, { priority: 1 }),
  ];
  await commitWrites(storage, [ROOT, novel], context);
  expect(await storage.scanTasks({ status: "dreaming" }, 5, undefined, context)).toEqual({
    items: [novel.value],
  });
  await expect(storage.scanTasks({ priority: 2 }, 5, undefined, context)).rejects.toThrow("`priority`");
  for (const [write, name] of [
    [{ type: "task.delete", id: 2 }, "`task.delete`"],
    [{ ...note(4), expires: 1 }, "`expires`"],
    [{ type: "document.change", id: 5, content: { kind: "patch" } }, "`patch`"],
  ])
    await expect(commitWrites(storage, [note(3), write], context)).rejects.toThrow(name);
  expect(await storage.entry(3, context)).toBeUndefined();
  await storage.close(context);
  expect(await store.runs()).toMatchObject([{ state: "interrupted" }]);
});

test("the command shows every conversation", async () => {
  const { db, home, text } = newUser();
  await playAll(await openChat(await openStore(db)));
  const shown = text("show", "s");
  expect(shown).toMatch(/user .* \d+\n {2}pay tea\n/);
  expect(shown).toMatch(/pay result .* conversation \d+\n {2}Paid cake\n/);
  text("export", "s", "s.md");
  expect(readFileSync(join(home, "s.md"), "utf8")).toMatch(/## user, conversation \d+\n\npay cake/);
  expect(text("list")).toContain("pay tea");
});
