import { expect, test } from "vitest";
import { said } from "../support/entries.js";
import { openStore } from "../support/scratch.js";

const words = (count, from = 0) => Array.from({ length: count }, (_, index) => from + index).join(" ");

test("check finds nothing wrong after appends and searches in turn", async () => {
  const store = await openStore();
  const session = await store.create({ cwd: "/a" });
  for (let round = 0; round < 100; round++) {
    await session.appendEntry(said(`e${round}`, null, words(50, round)));
    expect(await store.search(`${round + 49}`)).toHaveLength(1);
    expect((await store.check()).problems).toEqual([]);
  }
});

test("an entry with too many words for the index is found like any other, and only within the filters", async () => {
  const store = await openStore();
  const session = await store.create({ cwd: "/a", id: "s", metadata: { user: "ann" } });
  await session.appendEntries([
    said("huge", null, `${words(600_000)} needles`),
    said("small", "huge", "needle"),
  ]);
  await (await store.create({ cwd: "/b", id: "t", metadata: { user: "bob" } })).appendEntry(
    said("other", null),
  );
  const found = async (text, options) => (await store.search(text, options)).map((hit) => hit.entryId);
  const sessions = async (text, options) => (await store.searchSessions(text, options)).map(({ id }) => id);

  expect(await found("needle")).toEqual(["small", "huge"]);
  expect(await found("needles", { limit: 1 })).toEqual(["huge"]);
  for (const options of [{}, { cwd: "/a" }, { metadata: { user: "ann" } }]) {
    expect(await found('0 "32767 32768" 599999', { ...options, role: "user" })).toEqual(["huge"]);
    expect(await sessions("300000", options)).toEqual(["s"]);
  }
  for (const options of [{ cwd: "/b" }, { metadata: { user: "bob" } }, { since: "2027-01-01" }])
    expect([await found("300000", options), await sessions("300000", options)]).toEqual([[], []]);
  expect([await found("0", { role: "assistant" }), await sessions("600000")]).toEqual([[], []]);

  await store.fork("s", { id: "fork" });
  await store.delete("s");
  expect(await store.search("300000")).toMatchObject([{ sessionId: "fork", entryId: "huge" }]);
  await store.delete("fork");
  expect(await found("300000")).toEqual([]);
});
