// A prompt that is sent again under its request's id adds no second turn.

import { describe, expect, test, vi } from "vitest";
import { barrier } from "../support/agent-crash.js";
import { AGENTS, call, messagesOf, shopTools, wordsOf } from "../support/agents.js";
import { cutOff, twoStores } from "../support/runs.js";
import { calling, speaker } from "../support/speakers.js";

const ONCE = { requestId: "r1" };
const never = () => ["Twice"];

async function wordsIn(store) {
  return wordsOf(await messagesOf(await store.session("s")));
}

describe.each(AGENTS)("%s", (kind) => {
  test("repeats that race with the first resolve once that has ended, and have its answer", async () => {
    const [{ store, other }, slow] = [await twoStores(), barrier()];
    async function send(where, onLiveRun) {
      const host = await speaker(await where.session("s"), () => [slow.wait(), "Done"], {
        kind,
        persist: { onLiveRun },
      });
      await host.prompt("Hello", ONCE);
      return wordsOf(host.agent.state.messages);
    }
    const sent = [send(store), send(other), send(store)];
    await slow.reached;
    sent.push(send(other, "reject"));
    setTimeout(slow.release, 100);
    expect(await Promise.all(sent)).toEqual(Array(4).fill(["Hello", "Done"]));
    expect(await wordsIn(store)).toEqual(["Hello", "Done"]);
  });

  test("a repeat goes on with a run that was cut off, and so does the next", async () => {
    const { store, session } = await twoStores();
    await cutOff(store.path, "s", { kind, ...ONCE });
    await cutOff(store.path, "s", { kind, ...ONCE });
    await (await speaker(session, () => ["Done"], { kind })).prompt("Hello", ONCE);
    expect([await wordsIn(store), await store.runs()]).toEqual([["Hello", "Done"], []]);
  });
});

test("a repeat does not wait for a later run, and the id belongs to its session", async () => {
  const [{ store, session, far }, slow] = [await twoStores(), barrier()];
  const host = await speaker(session, ({ length }) => (length > 2 ? [slow.wait(), "Later"] : ["Done"]));
  await host.prompt("Hello", ONCE);
  const later = host.prompt("Hello", { requestId: "r2" });
  await slow.reached;
  await (await speaker(far, never)).prompt("Hello", ONCE);
  await Promise.all([slow.release(), later]);
  await host.prompt("Bye");
  expect(await wordsIn(store)).toEqual(["Hello", "Done", "Hello", "Later", "Bye", "Later"]);

  const elsewhere = await speaker(await store.create({ cwd: "/" }), () => ["Done"]);
  await elsewhere.prompt("Hello", ONCE);
  expect(wordsOf(elsewhere.agent.state.messages)).toEqual(["Hello", "Done"]);
});

test("a repeat leaves a parked run parked, and a cancelled one cancelled", async () => {
  const { store, session, far } = await twoStores();
  const options = { tools: shopTools(() => {}), persist: { needsApproval: () => true } };
  await (await speaker(session, calling(call("pay", "a")), options)).prompt("Hello", ONCE);
  await (await speaker(far, never, options)).prompt("Hello", ONCE);
  expect([await store.runs(), await store.approvals()]).toMatchObject([
    [{ state: "awaiting_approval" }],
    [{ callId: "a" }],
  ]);
  await far.cancel();
  await (await speaker(far, never, options)).prompt("Hello", ONCE);
  expect(await wordsIn(store)).toEqual(["Hello", "calls", expect.stringContaining("cancelled")]);
});

test("a prompt that could not be stored is refused, and its repeat is the first", async () => {
  const { store, session } = await twoStores();
  const host = await speaker(session, () => ["Done"]);
  vi.spyOn(session, "write").mockRejectedValueOnce(new Error("No space"));
  await expect(host.prompt("Hello", ONCE)).rejects.toThrow("No space");
  expect([await wordsIn(store), await store.runs()]).toEqual([[], []]);
  await host.prompt("Hello", ONCE);
  expect([await wordsIn(store), wordsOf(host.agent.state.messages)]).toEqual(
    Array(2).fill(["Hello", "Done"]),
  );
});

test("an id that cannot tell a repeat is refused", async () => {
  const { store, session, far } = await twoStores();
  const [host, branching] = [
    await speaker(session, never),
    await speaker(far, never, { persist: { onLiveRun: "branch" } }),
  ];
  for (const sending of [
    host.prompt("Hello", { requestId: "" }),
    host.prompt("Hello", { requestId: 7 }),
    host.prompt(),
    branching.prompt("Hello", ONCE),
  ])
    await expect(sending).rejects.toMatchObject({ code: "invalid_argument" });
  await expect(host.prompt("Hello", { requestId: "r".repeat(3000) })).rejects.toMatchObject({
    code: "too_large",
  });
  expect(await wordsIn(store)).toEqual([]);
});
