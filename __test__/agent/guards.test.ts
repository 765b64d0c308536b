// What the guards journal while an agent runs.

import { InMemorySessionStorage, Session } from "@earendil-works/pi-agent-core";
import { guardHarness } from "pi-session-sqlite/agent";
import { describe, expect, test } from "vitest";
import { barrier, newSession } from "../support/agent-crash.js";
import {
  AGENTS,
  call,
  createHost,
  HOSTS,
  messagesOf,
  resultsOf,
  shop,
  shopTools,
  text,
  tool,
} from "../support/agents.js";
import { textOf } from "../support/entries.js";
import { newRepo } from "../support/repos.js";

const PAY = [call("pay", "a")];

describe.each(HOSTS)("%s", (kind) => {
  test("a tool runs after its response and start are stored, and its result is journalled", async () => {
    const { store, session } = await newSession();
    const reader = await store.session("s");
    const seen = {};
    async function look(callId) {
      await reader.refresh();
      seen.last = (await messagesOf(reader)).at(-1);
      seen.call = await reader.journal.getToolCall({ callId });
      [seen.run] = await reader.journal.getOpenRuns();
      seen.turn = await reader.journal.getTurn(seen.run.lastTurnId);
    }
    const host = await createHost(kind, session, { calls: PAY, tools: shopTools(look) });
    await host.guard();
    await host.agent.prompt("Pay");
    expect(seen).toMatchObject({
      last: { role: "assistant", content: PAY },
      call: { status: "started", idempotent: false, attempts: 1 },
      turn: { finished: false, checkpoint: { nextAction: "run_tools" } },
    });
    expect(await reader.journal.getToolCall(seen.call)).toMatchObject({
      status: "finished",
      result: text("pay a"),
    });
    const run = await reader.journal.getRun(seen.run.id);
    expect(run.status).toBe("completed");
    expect(await reader.journal.getTurn(run.lastTurnId)).toMatchObject({
      finished: true,
      checkpoint: { nextAction: "call_model" },
    });
  });

  test("a tool whose start cannot be stored does not run", async () => {
    const { session } = await newSession();
    const host = await shop(kind, session, { calls: PAY, gate: () => session.close() });
    await host.guard();
    await expect(host.agent.prompt("Pay")).rejects.toThrow();
    expect(host.requests).toHaveLength(1);
    expect(host.effects).toEqual([]);
  });

  test("a part of a result that no message keeps need not be JSON", async () => {
    const { session } = await newSession();
    const tools = [tool("pay", async () => ({ ...text("Paid"), structuredContent: { cents: 1n } }))];
    const host = await createHost(kind, session, { calls: PAY, tools });
    await host.guard();
    await host.agent.prompt("Pay");
    expect((await messagesOf(session)).slice(-2).map(textOf)).toEqual(["Paid", "Done"]);
  });

  test.each([
    ["cancelled", (host) => void host.agent.abort()],
    ["interrupted", (host) => host.faux.setResponses([])],
  ])("a run that is stopped or whose model fails ends as %s", async (status, disturb) => {
    const { session } = await newSession();
    const runs = [];
    const tools = shopTools(async () => {
      runs.push(...(await session.journal.getOpenRuns()));
      disturb(host);
    });
    const host = await createHost(kind, session, { calls: PAY, tools });
    await host.guard();
    await host.agent.prompt("Pay");
    expect(await session.journal.getRun(runs[0].id)).toMatchObject({ status });
  });

  test("an idle host does not take its own failed run for a live one", async () => {
    const { session } = await newSession();
    const host = await shop(kind, session);
    host.agent.subscribe(({ type }) => {
      if (type === "agent_end") throw new Error("A listener failed");
    });
    const guarded = await host.guard();
    await expect(host.agent.prompt("Hello")).rejects.toThrow();
    expect((await guarded.recover()).liveRuns).toEqual([]);
    expect(await session.journal.getOpenRuns()).toEqual([]);
  });

  test("a call that runs after a detach in mid-turn is not run again", async () => {
    const { session } = await newSession();
    const first = await shop(kind, session, { calls: PAY, gate: () => guarded.detach() });
    const guarded = await first.guard();
    await first.agent.prompt("Pay");
    const second = await shop(kind, session);
    await second.guard();
    expect([...first.effects, ...second.effects]).toEqual(["a"]);
    expect(await resultsOf(session)).toHaveLength(1);
  });

  test("after detach nothing is journalled, and the host can be guarded anew", async () => {
    const { session } = await newSession();
    const host = await shop(kind, session, { calls: PAY });
    const guarded = await host.guard();
    await expect(host.guard()).rejects.toMatchObject({ code: "conflict" });
    await guarded.detach();
    await guarded.detach();
    await host.agent.prompt("Pay");
    expect(host.effects).toEqual(["a"]);
    expect(await session.journal.getToolCall({ callId: "a" })).toBeUndefined();
    await expect(guarded.recover()).rejects.toMatchObject({ code: "closed" });
    expect((await host.guard()).recovered).toEqual([]);
  });

  test("a running host refuses to recover", async () => {
    const { session } = await newSession();
    const point = barrier();
    const host = await createHost(kind, session, { calls: PAY, tools: shopTools(point.wait) });
    const guarded = await host.guard();
    const running = host.agent.prompt("Pay");
    await point.reached;
    await expect(guarded.recover()).rejects.toMatchObject({ code: "conflict" });
    point.release();
    await running;
    expect((await resultsOf(session)).map(textOf)).toEqual(["pay a"]);
  });

  test("a misspelt option is named", async () => {
    const host = await shop(kind, (await newSession()).session);
    await expect(host.guard({ idempotent: ["pay"] })).rejects.toThrow("Unknown option `idempotent`");
  });
});

describe("guardHarness", () => {
  const kind = HOSTS.at(-1);

  test("guards a harness on a repo's session", async () => {
    const repo = newRepo();
    const session = await repo.create({ cwd: "/shop" });
    const host = await shop(kind, session, { calls: PAY });
    await host.guard();
    await host.agent.prompt("Pay");
    expect(await session.journal.getToolCall({ callId: "a" })).toMatchObject({ status: "finished" });
  });

  test("the late end of one run does not end the journal of the next", async () => {
    const { session } = await newSession();
    const [calls, point, runs] = [[], barrier(), []];
    const host = await shop(kind, session, { calls, gate: point.wait });
    host.agent.subscribe(async ({ type }) => {
      if (type !== "agent_end" || calls.length > 0) return;
      calls.push(...PAY);
      runs.push(host.agent.prompt("Pay"));
      await point.reached;
    });
    await host.guard();
    await host.agent.prompt("Hello");
    point.release();
    await Promise.all(runs);
    expect(await session.journal.getToolCall({ callId: "a" })).toMatchObject({ status: "finished" });
  });

  test("refuses a bare agent, and a harness on another store", async () => {
    const { agent } = await createHost(AGENTS[0], (await newSession()).session);
    await expect(guardHarness(agent)).rejects.toThrow("`harness` must be an AgentHarness");
    const foreign = await createHost(kind, new Session(new InMemorySessionStorage()));
    await expect(foreign.guard()).rejects.toThrow("a session of pi-session-sqlite");
  });
});
