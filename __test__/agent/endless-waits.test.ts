// A wait that could never end goes ahead or fails, and one that can end is not mistaken for such.

import { describe, expect, test } from "vitest";
import { barrier, crashed, newSession } from "../support/agent-crash.js";
import { AGENTS, call, createHost, HOSTS, messagesOf, shop, shopTools, wordsOf } from "../support/agents.js";

const PAY = [call("pay", "a")];
const outcomeOf = (work) =>
  work.then(
    () => "done",
    ({ code }) => code,
  );

async function attached(kind, session, options) {
  const host = await shop(kind, session, options);
  return { ...host, ...(await host.guard()) };
}

describe.each(HOSTS)("%s", (kind) => {
  test("a prompt inside the program's own run goes ahead, also past those who wait for that run", async () => {
    const { store, session } = await newSession();
    const [host, other] = [await attached(kind, session), await attached(kind, await store.session("s"))];
    const run = await session.journal.startRun();
    const waiting = other.agent.prompt("Other");
    for (const text of ["One", "Two"]) await host.agent.prompt(text);
    await session.journal.endRun(run.id, "completed");
    await waiting;
    expect(wordsOf(other.requests[0])).toEqual(["One", "Done", "Two", "Done", "Other"]);
  });

  test("two programs that each prompt inside a run of their own do not wait for each other", async () => {
    const { store, session } = await newSession();
    const handles = [session, await store.session("s")];
    const hosts = [await attached(kind, handles[0]), await attached(kind, handles[1])];
    for (const { journal } of handles) await journal.startRun();
    const outcomes = await Promise.all(hosts.map(({ agent }) => outcomeOf(agent.prompt("Hello"))));
    expect(outcomes).toEqual(["conflict", "conflict"]);
  });

  test("a prompt fails from a subscriber that came before the guard", async () => {
    const { store, session } = await newSession();
    const [inner, outer, outcomes] = [
      await attached(kind, await store.session("s")),
      await shop(kind, session),
      [],
    ];
    outer.agent.subscribe(async ({ type }) => {
      if (type === "agent_end") outcomes.push(await outcomeOf(inner.agent.prompt("Inner")));
    });
    await outer.guard();
    await outer.agent.prompt("Outer");
    expect(outcomes).toEqual(["conflict"]);
  });

  describe.each(["another", "the same"])("a prompt on %s handle of the session", (whose) => {
    test.each(["tool", "gate", "subscriber"])("fails from a %s of its run", async (where) => {
      const { store, session } = await newSession();
      const inner = await attached(kind, whose === "another" ? await store.session("s") : session);
      const outcomes = [];
      const nest = async (at) =>
        void (at === where && outcomes.push(await outcomeOf(inner.agent.prompt("Inner"))));
      const outer = await attached(kind, session, {
        calls: PAY,
        tools: shopTools(() => nest("tool")),
        gate: () => nest("gate"),
      });
      outer.agent.subscribe(({ type }) => type === "tool_execution_end" && nest("subscriber"));
      await outer.agent.prompt("Outer");
      await inner.agent.prompt("After");
      expect(outcomes).toEqual(["conflict"]);
      expect(wordsOf(await messagesOf(await store.session("s")))).toEqual([
        "Outer",
        "calls",
        "pay a",
        "Done",
        "After",
        "Done",
      ]);
    });
  });

  test.each(["before", "after"])(
    "a prompt that a subscriber from %s the guard starts and leaves waits its turn",
    async (order) => {
      const { store, session } = await newSession();
      const handle = await store.session("s");
      const [later, polled] = [await attached(kind, handle), barrier()];
      let [queued, polls] = [undefined, 0];
      const take = handle.take.bind(handle);
      handle.take = (...args) => take(...args).finally(() => ++polls === 3 && polled.release());
      const first = await shop(kind, session, { calls: PAY });
      const start = ({ type }) => {
        if (type === "tool_execution_start") queued = later.agent.prompt("Later").finally(polled.release);
      };
      if (order === "before") first.agent.subscribe(start);
      await first.guard();
      if (order === "after") first.agent.subscribe(start);
      first.agent.subscribe(({ type }) => type === "tool_execution_start" && polled.wait());
      await first.agent.prompt("First");
      await queued;
      expect(wordsOf(later.requests[0])).toEqual(["First", "calls", "pay a", "Done", "Later"]);
    },
  );

  test("of two runs whose tools prompt each other's session, one gives way", async () => {
    const { store } = await newSession();
    await store.create({ cwd: "/shop", id: "t" });
    const [points, outcomes, hosts] = [[barrier(), barrier()], [], []];
    for (const [index, [own, other]] of ["st", "ts"].entries()) {
      const inner = await attached(kind, await store.session(other));
      const tools = shopTools(async () => {
        await points[index].wait();
        outcomes.push(await outcomeOf(inner.agent.prompt("Inner")));
      });
      hosts.push(await attached(kind, await store.session(own), { calls: PAY, tools }));
    }
    const running = hosts.map(({ agent }) => agent.prompt("Outer"));
    await Promise.all(points.map(({ reached }) => reached));
    for (const point of points) point.release();
    await Promise.all(running);
    expect(outcomes).toEqual(["conflict", "done"]);
  });

  test("a tool that recovery runs can neither prompt nor recover its own host", async () => {
    const { session } = await crashed(PAY, ["awaiting_approval"]);
    const outcomes = [];
    const tools = shopTools(async () => {
      outcomes.push(await outcomeOf(host.agent.prompt("Inner")), await outcomeOf(host.recover()));
    });
    const host = await attached(kind, session, { tools });
    await session.journal.answerApproval({ callId: "a" }, { approved: true });
    await host.recover();
    expect(outcomes).toEqual(["conflict", "conflict"]);
  });
});

test.each(AGENTS)("%s: a tool that has outlived its run cannot wait for that run", async (kind) => {
  const { store, session } = await newSession();
  const [late, ended, outcomes] = [barrier(), barrier(), []];
  const other = await attached(kind, await store.session("s"));
  async function effect(order) {
    if (order === "a") return;
    await late.wait();
    for (const { agent } of [host, other]) outcomes.push(await outcomeOf(agent.prompt("Inner")));
    void ended.wait();
  }
  const host = await createHost(kind, session, {
    calls: [...PAY, call("pay", "b")],
    tools: shopTools(effect),
  });
  await host.guard();
  host.agent.subscribe(({ type, toolCallId }) => {
    if (type === "tool_execution_end" && toolCallId === "a") throw new Error("The socket is closed");
  });
  await host.agent.prompt("Pay");
  late.release();
  await ended.reached;
  await host.agent.prompt("Next");
  expect(outcomes).toEqual(["conflict", "conflict"]);
});
