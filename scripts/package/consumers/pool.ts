import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { SessionStore } from "pi-session-sqlite/store";
import { expect, test } from "vitest";

test("a worker can use a store, and end without closing it", async () => {
  const store = await SessionStore.open(join(mkdtempSync("pool-"), "sessions.db"));
  await store.create({ cwd: "/shop", id: "one" });
  expect(await store.list()).toMatchObject([{ id: "one" }]);
});
