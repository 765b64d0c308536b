// A storage behind a network.

import { expect, test } from "vitest";
import { context, playAll, totalsOf, wordsOf } from "../../support/durable.js";
import { CUTS, newProxy } from "../../support/proxy.js";
import { newLocation, openStore } from "../../support/scratch.js";
import { sqlAt } from "../../support/servers.js";
import { commitWrites, openChat, openStorage, ROOT, task } from "../../support/storages.js";

async function behindProxy(options) {
  const location = newLocation();
  const proxy = await newProxy(location);
  return { location, proxy, store: await openStore(proxy.url, { leaseMs: 3_600_000, ...options }) };
}

test("a commit is one round trip, also the first after a reopening", async () => {
  const [{ proxy, store }, trips] = [await behindProxy(), []];
  await (await openChat(store)).close();
  const { storage, ask } = await openChat(store);
  const { commit } = storage;
  storage.commit = async (...given) => {
    const before = proxy.requests;
    return commit(...given).finally(() => trips.push(proxy.requests - before));
  };
  for (const text of ["hello", "pay tea", "delegate cake"]) await ask(text);
  expect([trips.length > 30, trips]).toEqual([true, trips.map(() => 1)]);
});

test("connections that break around every third request cost the Harness nothing", async () => {
  const [{ proxy, store }, effects] = [await behindProxy(), []];
  const chat = await openChat(store, { onEffect: (effect) => effects.push(effect) });
  proxy.fault = (number) => (number % 3 === 0 ? CUTS[(number / 3) % CUTS.length] : undefined);
  expect(await playAll(chat)).toEqual(["done", "completed"]);
  proxy.fault = () => undefined;
  expect([proxy.cuts > 20, effects.slice(0, 2)]).toEqual([true, ["paid tea", "paid cake"]]);
  expect([await store.usage(), (await store.check()).problems]).toMatchObject([
    [await totalsOf(chat.harness)],
    [],
  ]);
});

test("a commit whose answer is lost in an outage that outlasts the timeout and the lease is stored once", async () => {
  const { location, proxy, store } = await behindProxy({ busyTimeoutMs: 200 });
  const chat = await openChat(store);
  proxy.fault = (_, request) => (request.includes("save_items") ? "before the answer" : undefined);
  proxy.afterCut = () => void Object.assign(proxy, { isDown: true, fault() {} });
  const answering = chat.ask("hello");
  await new Promise((resolve) => setTimeout(resolve, 1500));
  await sqlAt(location, "UPDATE leases SET expires = now()");
  proxy.isDown = false;
  expect([(await answering).status, proxy.cuts, await wordsOf(chat.root)]).toEqual([
    "done",
    1,
    ["hello", "You said hello"],
  ]);
});

test("nothing is stored on top of a commit that the server has lost", async () => {
  const { location, store } = await behindProxy();
  const storage = await openStorage(store);
  await commitWrites(storage, [ROOT], context);
  await sqlAt(location, "CREATE TABLE old_items AS TABLE items; CREATE TABLE old_heads AS TABLE heads");
  await commitWrites(storage, [task(2, { status: "terminal" })], context);
  await sqlAt(
    location,
    "TRUNCATE items, heads; INSERT INTO items TABLE old_items; INSERT INTO heads TABLE old_heads",
  );
  await expect(commitWrites(storage, [task(3, { status: "terminal" })], context)).rejects.toThrow(
    "lost commits",
  );
  expect(await sqlAt(location, "SELECT FROM items WHERE bucket = 'task'")).toEqual([]);
});
