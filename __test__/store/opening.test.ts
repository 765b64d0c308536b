// Opening stores and sessions through /store, and the mistakes that are easy to make there.

import { SessionStore } from "pi-session-sqlite/store";
import { expect, test } from "vitest";
import { said } from "../support/entries.js";
import { openStore } from "../support/scratch.js";

test("openOrCreate gives stores that race one session, and later leaves it as it is", async () => {
  const first = await openStore();
  const stores = await Promise.all(Array.from({ length: 6 }, () => openStore(first.path)));
  for (const id of ["a", "b", "c", "d"]) {
    const sessions = await Promise.all(stores.map((store) => store.openOrCreate({ id, cwd: "/first" })));
    await sessions[0].appendEntry(said("e", null));
    const again = await first.openOrCreate({ id, cwd: "/second" });
    expect([again.id, (await again.getMetadata()).cwd, await again.getLeafId()]).toEqual([id, "/first", "e"]);
  }
  await expect(first.openOrCreate({ cwd: "/a" })).rejects.toThrow("`id`");
});

test("a forgotten await, a URL and `new` are named", async () => {
  const store = await openStore();
  await expect(store.session(Promise.resolve("s"))).rejects.toThrow("not a Promise. Await it first");
  await expect(SessionStore.open(new URL("file:///s.db"))).rejects.toThrow("not that URL");
  expect(() => new SessionStore("s.db")).toThrow("SessionStore.open");
});
