// Which of the sessions that share an entry lose its text.

import { expect, test } from "vitest";
import { assistant, ids, said, usage } from "../support/entries.js";
import { entriesOf, message, SECRET, spendOf, storeWith } from "../support/erasing.js";
import { openStore } from "../support/scratch.js";

const code = (code) => expect.objectContaining({ code });

/** Ada's "s" has paid for the secret, Bert has forked it as "f", and Cleo that as "g". */
async function family() {
  const paid = message("b", "a", assistant(`your key is ${SECRET}`, { usage: usage(10, 2) }));
  const made = await storeWith([said("a", null, "harbour"), paid, said("c", "b", "thanks")]);
  await made.store.fork("s", { id: "f", metadata: { user: "bert" } });
  await made.store.fork("f", { id: "g", metadata: { user: "cleo" } });
  const { store } = made;
  const haveIt = async () => {
    const [all, found] = [ids(await store.list()).sort(), []];
    for (const id of all) {
      const hasIt = JSON.stringify(await entriesOf(store, id)).includes(SECRET);
      expect(await store.search(SECRET, { sessionId: id })).toHaveLength(Number(hasIt));
      expect(await store.search("your key", { sessionId: id })).toHaveLength(1);
      if (hasIt) found.push(id);
    }
    expect((await store.check()).problems).toEqual([]);
    return found;
  };
  await haveIt();
  return {
    ...made,
    haveIt,
    spend: () => spendOf(store, { user: "ada" }, { user: "bert" }, { user: "cleo" }),
  };
}

const WAYS = {
  "of a text": (store, sessionId) => store.redact(SECRET, { sessionId }),
  "in a scope": async (store, id) =>
    store.scope((await store.list()).find((one) => one.id === id).metadata).redact(SECRET),
  "of an entry": async (store, id) => (await store.session(id)).redact("b"),
};

test.each(Object.keys(WAYS))(
  "a redaction %s in the session that stored it reaches the forks",
  async (way) => {
    const { store, haveIt, spend } = await family();
    const before = await spend();
    expect(await WAYS[way](store, "s")).toEqual({ sessions: 3, entries: 1 });
    for (const id of ["s", "f", "g"])
      expect(JSON.stringify(await entriesOf(store, id))).not.toContain(SECRET);
    expect(await spend()).toEqual(before);
    if (way !== "of an entry") expect(await haveIt()).toEqual([]);
  },
);

test.each(Object.keys(WAYS))(
  "a redaction %s in a fork leaves its source alone, also for open handles",
  async (way) => {
    const { store, session, haveIt, spend } = await family();
    const [fork, before, original] = [await store.session("f"), await spend(), await session.getEntries()];
    await fork.getPathToRoot("c");
    expect(await WAYS[way](store, "f")).toEqual({ sessions: 1, entries: 1 });
    expect(JSON.stringify([await fork.getPathToRoot("c"), await fork.getEntry("b")])).not.toContain(SECRET);
    expect([await session.getEntries(), await entriesOf(store, "g"), await spend()]).toEqual([
      original,
      original,
      before,
    ]);
    if (way !== "of an entry") expect(await haveIt()).toEqual(["g", "s"]);

    await expect(fork.appendEntry(said("b", "c", "another"))).rejects.toEqual(code("invalid_entry"));
    await fork.appendEntry(said("d", "c"));
    await store.fork("f", { id: "h" });
    for (const id of ["s", "g"]) await store.delete(id);
    expect(await entriesOf(store, "h")).toEqual(await fork.getEntries());
    expect([
      await store.search(SECRET),
      (await store.usage())[0].costTotal,
      (await store.check()).problems,
    ]).toEqual([[], 2, []]);
  },
);

test("once the source is deleted, a redaction in one fork leaves the other alone", async () => {
  const { store, haveIt } = await family();
  await store.delete("s");
  await store.redact(SECRET, { sessionId: "f" });
  expect(await haveIt()).toEqual(["g"]);
});

test("a redacted session is copied as it is, and a second copy finds it unchanged", async () => {
  const [{ store }, target] = [await family(), await openStore()];
  await store.redact(SECRET, { sessionId: "f" });
  expect((await store.copyTo(target)).copied).toHaveLength(3);
  expect([await entriesOf(target, "f"), await spendOf(target)]).toEqual([
    await entriesOf(store, "f"),
    await spendOf(store),
  ]);
  expect((await store.copyTo(target)).unchanged).toHaveLength(3);
  await store.redact(SECRET);
  expect(ids((await store.copyTo(target)).failed).sort()).toEqual(["g", "s"]);
});
