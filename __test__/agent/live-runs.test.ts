// Runs that meet on one session.

import { describe, expect, test } from "vitest";
import { barrier, newSession } from "../support/agent-crash.js";
import {
  AGENTS,
  call,
  createHost,
  faultsOf,
  HOSTS,
  messagesOf,
  shop,
  shopTools,
  text,
  tool,
  wordsOf,
} from "../support/agents.js";
import { newShop, turn } from "../support/clerks.js";
import { said } from "../support/entries.js";
import { openStore } from "../support/scratch.js";

const PAY = [call("pay", "a")];
const FIRST_TURN = ["First", "calls", "pay a", "Done"];

/** A host whose prompt "First" is inside its tool until `finish` is called. */
async function runHeld(kind, session, options) {
  const point = barrier();
  const host = await createHost(kind, session, { calls: PAY, tools: shopTools(point.wait) });
  await host.guard(options);
  const running = host.agent.prompt("First");
  await point.reached;
  return { ...host, finish: () => Promise.all([running, point.release()]) };
}

async function guarded(kind, store, options) {
  const session = await store.session("s");
  const host = await shop(kind, session);
  return { session, ...host, ...(await host.guard(options)) };
}

/** Resolves once the host's prompt has asked for its turn, since a handle's calls keep their order. */
function queued(host, text) {
  const take = host.session.take.bind(host.session);
  return new Promise((resolve) => {
    host.session.take = (...args) => take(...args).finally(() => resolve({ running }));
    const running = host.agent.prompt(text);
  });
}

test("three processes that each send ten prompts leave 30 whole turns in one line", async () => {
  const shop = await newShop();
  const clerks = await Promise.all(HOSTS.map((kind) => shop.hireAttached(kind)));
  const prompts = clerks.map((_, clerk) => Array.from({ length: 10 }, (_, index) => `${clerk}-${index}`));
  await Promise.all(
    clerks.map(async (clerk, index) => {
      for (const text of prompts[index]) expect(await clerk.prompt(text)).toEqual({});
    }),
  );
  const branch = await shop.branch();
  const order = branch.filter((_, index) => index % 4 === 0);
  expect(order.toSorted()).toEqual(prompts.flat());
  expect(branch).toEqual(order.flatMap(turn));
  const entries = await shop.session.getEntries();
  expect(entries.map(({ parentId }) => parentId)).toEqual([
    null,
    ...entries.slice(0, -1).map(({ id }) => id),
  ]);
  expect(shop.effects()).toEqual(order.map((text) => `${text}.0`));
  for (const { request } of clerks.flatMap((clerk) => clerk.requests()))
    expect(request).toEqual(branch.slice(0, request.length));
});

test("processes that race to an empty session store pi 1.x's system message once", async () => {
  const shop = await newShop();
  const clerks = await Promise.all([1, 2, 3, 4].map(() => shop.hire(AGENTS[0])));
  const outcomes = await Promise.all(clerks.map((clerk) => clerk.attach()));
  expect(outcomes.map(({ error }) => error)).toEqual(Array(4).fill(undefined));
  expect(await shop.session.getEntries()).toMatchObject([{ message: { role: "system" } }]);
});

test.each(["wait", "reject"])(
  "requests that attach and prompt at once under %j never drop a turn",
  async (onLiveRun) => {
    for (let round = 0; round < 20; round++) {
      const { store, session } = await newSession();
      const request = async (text) => (await guarded(AGENTS[0], store, { onLiveRun })).agent.prompt(text);
      const outcomes = await Promise.allSettled(["a", "b", "c"].map(request));
      const accepted = ["a", "b", "c"].filter((_, index) => outcomes[index].status === "fulfilled");
      for (const { reason } of outcomes)
        expect(reason?.code).toBeOneOf([undefined, onLiveRun === "reject" && "conflict"]);
      await session.refresh();
      expect(
        wordsOf(await messagesOf(session))
          .filter((word) => word !== "Done")
          .toSorted(),
      ).toEqual(accepted);
      expect([accepted.length > 0, await session.getEntryCount()]).toEqual([true, 1 + 2 * accepted.length]);
    }
  },
);

describe.each(HOSTS)("%s", (kind) => {
  test.each([
    [{}, { onLiveRun: "reject" }],
    [{ onConflict: "reject" }, { onLiveRun: "reject" }],
  ])(
    "with %j and %j a second run is refused, and goes on from the first once that has ended",
    async (opening, options) => {
      const store = await openStore(undefined, opening);
      const first = await runHeld(kind, await store.create({ cwd: "/shop", id: "s" }), options);
      const second = await guarded(kind, store, options);
      const count = await second.session.getEntryCount();
      await expect(second.agent.prompt("Second")).rejects.toMatchObject({ code: "conflict" });
      expect([second.requests, await second.session.getEntryCount()]).toEqual([[], count]);
      await first.finish();
      await second.agent.prompt("Second");
      expect(wordsOf(second.requests[0])).toEqual([...FIRST_TURN, "Second"]);
    },
  );

  test('under "branch" a second run goes ahead on its own branch, with a valid request', async () => {
    const { store, session } = await newSession();
    const first = await runHeld(kind, session, { onLiveRun: "branch" });
    const second = await guarded(kind, store, { onLiveRun: "branch" });
    await second.agent.prompt("Second");
    await first.finish();
    expect(faultsOf(second.requests[0])).toEqual([]);
    expect(wordsOf(await messagesOf(session))).toEqual(FIRST_TURN);
    expect(wordsOf(await messagesOf(second.session))).toEqual(["First", "calls", "Second", "Done"]);
  });

  test.each([undefined, "reject", "branch"])("with onConflict %j a second run waits", async (onConflict) => {
    const store = await openStore(undefined, { onConflict });
    const first = await runHeld(kind, await store.create({ cwd: "/shop", id: "s" }));
    const second = await guarded(kind, store);
    const running = second.agent.prompt("Second");
    await second.session.getEntryCount();
    await Promise.all([running, first.finish()]);
    expect(second.requests.map(wordsOf)).toEqual([[...FIRST_TURN, "Second"]]);
  });

  test("two agents that attach together and prompt one after the other keep both turns", async () => {
    const { store } = await newSession();
    const [first, second] = [await guarded(kind, store), await guarded(kind, store)];
    await first.agent.prompt("a");
    await second.agent.prompt("b");
    expect(wordsOf(second.requests[0])).toEqual(["a", "Done", "b"]);
    expect(wordsOf(await messagesOf(await store.session("s")))).toEqual(["a", "Done", "b", "Done"]);
  });

  test.each([false, true])(
    "of two replicas that can continue, one runs the tool (terminate: %s)",
    async (terminate) => {
      const { store, session } = await newSession();
      await session.appendEntry(said("Pay", null));
      const [effects, replicas] = [[], []];
      const tools = [tool("pay", async (id) => effects.push(id) && { ...text("Paid"), terminate })];
      for (const _ of "ab") {
        const replica = await createHost(kind, await store.session("s"), { calls: PAY, tools });
        expect(await replica.guard()).toMatchObject({ canContinue: true });
        replicas.push(replica);
      }
      await Promise.all(replicas.map(({ resume }) => resume()));
      expect(effects).toEqual(["a"]);
      // A harness can only go on with a prompt, which always gets its answer.
      const requests = (terminate ? 1 : 2) + (AGENTS.includes(kind) ? 0 : 1);
      expect(replicas.flatMap((replica) => replica.requests)).toHaveLength(requests);
    },
  );

  test("waiters are served in the order they came, ahead of the owner's next prompt", async () => {
    const { store, session } = await newSession();
    const first = await runHeld(kind, session);
    const waiting = [];
    for (const text of ["b", "c", "d"]) waiting.push(await queued(await guarded(kind, store), text));
    await first.finish();
    await Promise.all([first.agent.prompt("e"), ...waiting.map(({ running }) => running)]);
    expect(wordsOf(await messagesOf(session))).toEqual([
      ...FIRST_TURN,
      ..."bcde".split("").flatMap((text) => [text, "Done"]),
    ]);
  });

  test("two agents can wait on one handle", async () => {
    const { session } = await newSession();
    const first = await runHeld(kind, session);
    const second = await shop(kind, session);
    await second.guard();
    const { running } = await queued({ ...second, session }, "Second");
    await Promise.all([first.finish(), running]);
    expect(wordsOf(await messagesOf(session))).toEqual([...FIRST_TURN, "Second", "Done"]);
  });

  test.each([
    ["abort", { name: "AbortError" }, (host) => host.agent.abort()],
    ["detach", { code: "closed" }, (host) => host.detach()],
  ])("a waiting agent is busy, and %s ends its wait with nothing stored", async (_how, failure, stop) => {
    const { store, session } = await newSession();
    const first = await runHeld(kind, session);
    const second = await guarded(kind, store);
    const { running } = await queued(second, "Second");
    await expect(second.agent.prompt("Again")).rejects.toMatchObject({ code: "conflict" });
    await expect(second.recover()).rejects.toMatchObject({ code: "conflict" });
    await Promise.all([
      expect(running).rejects.toMatchObject(failure),
      second.agent.waitForIdle(),
      stop(second),
    ]);
    await first.finish();
    await first.agent.prompt("Third");
    expect([second.requests, wordsOf(await messagesOf(session))]).toEqual([
      [],
      [...FIRST_TURN, "Third", "Done"],
    ]);
  });

  test("a run that takes the session first settles what a killed owner left", async () => {
    const shop = await newShop();
    const [owner, next] = await Promise.all([1, 2].map(() => shop.hireAttached(kind)));
    expect(await owner.prompt("a", { at: "tool_execution_end", how: "kill" })).toEqual({ error: "killed" });
    await next.prompt("b");
    expect(await shop.branch()).toEqual([...turn("a").slice(0, 3), ...turn("b")]);
    expect([shop.effects(), await shop.session.journal.getOpenRuns()]).toEqual([["a.0", "b.0"], []]);
  });

  test("the session is free once the agent is idle", async () => {
    const { store } = await newSession();
    const [first, second] = [
      await guarded(kind, store, { onLiveRun: "reject" }),
      await guarded(kind, store, { onLiveRun: "reject" }),
    ];
    void first.agent.prompt("a");
    await first.agent.waitForIdle();
    await second.agent.prompt("b");
    expect(wordsOf(second.requests[0])).toEqual(["a", "Done", "b"]);
  });
});

test.each(AGENTS)("%s: a summary that misses another's turn does not replace it", async (kind) => {
  const { store } = await newSession();
  const [mine, other] = [await guarded(kind, store), await guarded(kind, store)];
  await mine.agent.prompt("a");
  await other.agent.prompt("b");
  await expect(mine.replaceHistory({ summary: "Only a" })).rejects.toMatchObject({ code: "conflict" });
  expect(wordsOf(mine.agent.state.messages)).toEqual(["a", "Done", "b", "Done"]);
  await mine.replaceHistory({ summary: "a and b" });
  await other.agent.prompt("c");
  expect(wordsOf(other.requests[1])).toEqual([expect.stringContaining("a and b"), "c"]);
});

test("a harness does not move the leaf under a live run", async () => {
  const { store, session } = await newSession();
  await session.appendEntry(said("root", null));
  const first = await runHeld(HOSTS.at(-1), session, { onLiveRun: "reject" });
  const second = await guarded(HOSTS.at(-1), store, { onLiveRun: "reject" });
  await expect(second.agent.navigateTree("root")).rejects.toMatchObject({ code: "conflict" });
  await first.finish();
  await second.agent.navigateTree("root");
  expect([await second.session.getLeafId(), await session.journal.getOpenRuns()]).toEqual([null, []]);
});

describe.each([
  ["rewind", (persisted, [{ id }]) => persisted.rewind(id)],
  ["replaceHistory", (persisted) => persisted.replaceHistory({ summary: "Nothing" })],
  ["edit", (persisted, [{ id }]) => persisted.edit(id, "Edited")],
  ["retry", (persisted) => persisted.retry()],
])("an abort ends the wait of %s, which then changes nothing", (_name, change) => {
  test.each(["not asked for yet", "taken", "free"])("when the session is %s", async (state) => {
    const { store, session } = await newSession();
    const first = await runHeld(AGENTS[0], session);
    const second = await guarded(AGENTS[0], store);
    const [asking, take] = [barrier(), second.session.take.bind(second.session)];
    second.session.take = (...args) => asking.wait().then(() => take(...args));
    const outcome = change(second, (await session.getEntries()).slice(1)).catch(({ name }) => name);
    if (state !== "not asked for yet") await asking.reached;
    second.agent.abort();
    if (state === "free") await first.finish();
    asking.release();
    expect(await outcome).toBe("AbortError");
    await first.finish();
    expect([wordsOf(await messagesOf(await store.session("s"))), await store.runs()]).toEqual([
      FIRST_TURN,
      [],
    ]);
    await second.agent.prompt("Second");
    expect(wordsOf(await messagesOf(second.session))).toEqual([...FIRST_TURN, "Second", "Done"]);
  });
});
