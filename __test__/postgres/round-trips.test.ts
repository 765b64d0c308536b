// A request is one round trip for each of its steps.

import { describe, expect, test, vi } from "vitest";
import { AGENTS, messagesOf, wordsOf } from "../support/agents.js";
import { newProxy } from "../support/proxy.js";
import { request } from "../support/requests.js";
import { soon } from "../support/runs.js";
import { newLocation, openStore } from "../support/scratch.js";
import { lockTables, sqlAt } from "../support/servers.js";

/** A store behind a proxy, whose chat "s" has 36 messages. No lease comes up for renewal, and no statement for a repeat. */
async function newChat(kind) {
  const location = newLocation();
  const proxy = await newProxy(location);
  const store = await openStore(proxy.url, { leaseMs: 3_600_000, busyTimeoutMs: 3_600_000 });
  await store.create({ cwd: "/", id: "s" });
  for (let count = 0; count < 18; count++) await request(kind, store, "Hello");
  async function tripsOf(work) {
    // On a slow machine no request is short, and each would be polled for a cancel.
    vi.useFakeTimers({ toFake: ["performance"] });
    const before = proxy.requests;
    await work().finally(() => vi.useRealTimers());
    return proxy.requests - before;
  }
  return { location, proxy, store, tripsOf };
}

describe.each(AGENTS)("%s", (kind) => {
  test.each([
    ["a reply", 6, "Hello", {}, ["Hello", "Done"]],
    ["a reply that a subscriber hears", 6, "Hello", { subscribes: true }, ["Hello", "Done"]],
    ["a reply to a request with an id", 6, "Hello", { hasIds: true }, ["Hello", "Done"]],
    ["a tool call", 9, "Pay", {}, ["Pay", "calls", "pay a", "Done"]],
    [
      "a tool call that a subscriber hears",
      10,
      "Pay",
      { subscribes: true },
      ["Pay", "calls", "pay a", "Done"],
    ],
  ])("%s takes %i", async (_, trips, prompt, options, words) => {
    const { location, store, tripsOf } = await newChat(kind);
    expect(await tripsOf(() => request(kind, store, prompt, options))).toBe(trips);
    expect(wordsOf(await messagesOf(await store.session("s"))).slice(36)).toEqual(words);
    expect(
      await sqlAt(location, "SELECT FROM leases UNION ALL SELECT FROM records WHERE owner IS NOT NULL"),
    ).toEqual([]);
    expect((await store.check()).problems).toEqual([]);
  });

  test("each further prompt of an attached agent takes 4", async () => {
    const { store, tripsOf } = await newChat(kind);
    expect(await tripsOf(() => request(kind, store, ["Hello", "Hello", "Hello"]))).toBe(6 + 4 + 4);
  });
});

test("opens do not wait for each other, and still come behind a delete", async () => {
  const { location, proxy, store } = await newChat(AGENTS[0]);
  const [first, unlock] = [proxy.requests, await lockTables(location, "sessions")];
  const opens = [store.session("s"), store.session("s")];
  await soon(() => proxy.requests).toBe(first + 2);
  const later = Promise.allSettled([store.delete("s"), store.session("s")]);
  await unlock();
  expect((await Promise.all(opens)).map(({ id }) => id)).toEqual(["s", "s"]);
  expect(await later).toMatchObject([{ status: "fulfilled" }, { reason: { code: "not_found" } }]);
});
