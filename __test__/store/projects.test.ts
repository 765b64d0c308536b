// A project is a Git repository, with its sub-folders and worktrees.

import { mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { assistant, entry, ids, usage } from "../support/entries.js";
import { git, newRepository } from "../support/repositories.js";
import { openStore, scratch } from "../support/scratch.js";

const SHOP = ["feature/src", "link", "shop", "shop/gone", "shop/src"];
const ALONE = ["impostor", "plain", "plain/below", "shop/vendor"];

async function machine() {
  const top = realpathSync(scratch());
  const at = (name) => join(top, name);
  for (const name of ["shop", "shop/vendor"]) newRepository(at(name));
  git(at("shop"), "worktree", "add", at("feature"));
  for (const name of ["shop/src", "feature/src", "plain/below", "impostor"])
    mkdirSync(at(name), { recursive: true });
  symlinkSync(at("shop/src"), at("link"));
  writeFileSync(at("impostor/.git"), readFileSync(at("feature/.git")));
  const store = await openStore();
  const content = [{ type: "toolCall", id: "c", name: "read", arguments: { path: "cart.ts" } }];
  for (const id of [...SHOP, ...ALONE])
    await (await store.create({ id, cwd: at(id) })).appendEntry(
      entry("message", "a", null, { message: assistant("", { content, usage: usage(1, 1) }) }),
    );
  return { store, at };
}

test("each folder sees its repository, and no nested one or one that it only claims to be part of", async () => {
  const { store, at } = await machine();
  for (const name of [...SHOP, ...ALONE]) {
    const options = { cwd: at(name), sameProject: true };
    const expected = SHOP.includes(name) ? SHOP : [name];
    expect(ids(await store.list(options)).sort()).toEqual(expected);
    expect(ids(await store.searchSessions("cart", options)).sort()).toEqual(expected);
    expect((await store.search("cart", options)).map((hit) => hit.sessionId).sort()).toEqual(expected);
    expect(await store.usage(options)).toMatchObject([{ costTotal: expected.length }]);
  }
  expect(ids(await store.list({ cwd: at("shop") }))).toEqual(["shop"]);
});

test("a report by project has a row for each repository", async () => {
  const { store, at } = await machine();
  const rows = await store.usage({ by: "project" });
  expect(Object.fromEntries(rows.map((row) => [row.key, row.costTotal]))).toEqual({
    [at("shop")]: SHOP.length,
    ...Object.fromEntries(ALONE.map((name) => [at(name), 1])),
  });
});

test("a whole path finds the same file in another worktree", async () => {
  const { store, at } = await machine();
  expect(ids(await store.searchSessions("", { file: at("shop/src/cart.ts") })).sort()).toEqual([
    "feature/src",
    "link",
    "shop/src",
  ]);
});
