import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { actions, crashed, newSession } from "../support/agent-crash.js";
import { call, createHost, HOSTS, messagesOf, ORDERS, resultsOf, work } from "../support/agents.js";
import { engine } from "../support/engines.js";
import { textOf } from "../support/entries.js";
import { start } from "../support/processes.js";
import { scratch } from "../support/scratch.js";

const OPEN = `
  import * as agents from "./__test__/support/agents.js";
  const session = await (await engine.open(args[0])).session("s");
`;

/** Kills a child at one step, restarts, and returns what recovery did. Nothing, if the child ran out of steps. */
async function killAndRestart(kind, step, { store, session }, effectsSoFar) {
  const ledger = join(scratch(), "ledger");
  writeFileSync(ledger, effectsSoFar);
  const source = `${OPEN} await agents.workUntilKilled(args[1], session, args[2], Number(args[3]));`;
  const { code, signal, stderr } = await start(source, [store.path, kind, ledger, step]).done;
  expect(stderr).toBe("");
  if (code === 0) return undefined;
  expect(signal ?? code).toBe(process.platform === "win32" ? 1 : "SIGKILL");

  const restart = await work(kind, session, ledger);
  const where = `killed at step ${step}`;
  const messages = await messagesOf(session);
  const results = await resultsOf(session);
  expect(textOf(messages.at(-1)), where).toBe("Done");
  expect(results.map(({ toolCallId }) => toolCallId).join(""), where).toBe("abcd");
  expect(messages.filter(({ role }) => role === "system").length, where).toBeLessThanOrEqual(1);
  const effects = [...readFileSync(ledger, "utf8")];
  for (const result of results) {
    const { toolName, toolCallId, isError } = result;
    const count = effects.filter((order) => order === toolCallId).length;
    if (toolName === "pay") expect(isError ? [0, 1] : [1], where).toContain(count);
    else expect([isError, count > 0], where).toEqual([false, true]);
    expect(textOf(result), where).toMatch(isError ? "outcome is unknown" : `${toolName} ${toolCallId}`);
  }
  for (const request of restart.requests.slice(-1)) {
    expect(request.filter(({ role }) => role === "toolResult")).toEqual(results);
  }
  expect(await session.journal.getOpenRuns(), where).toEqual([]);
  expect((await store.check()).problems, where).toEqual([]);
  return actions(restart);
}

/** Tries step after step, two at a time, until a child lives to the end. */
async function atEveryStep(attempt) {
  const outcomes = [];
  while (!outcomes.includes(undefined)) {
    outcomes.push(...(await Promise.all([attempt(outcomes.length + 1), attempt(outcomes.length + 2)])));
  }
  return outcomes.filter(Boolean);
}

// The short run takes only the newest agent and the harness, and on a server only the harness.
describe.each(process.env.STRESS === "full" ? HOSTS : HOSTS.slice(engine.isFile ? -2 : -1))("%s", (kind) => {
  test("killed at any step of a turn, it completes and pays at most once", async () => {
    const outcomes = await atEveryStep(async (step) => killAndRestart(kind, step, await newSession(), ""));
    // Attach, take, prompt, two responses and the end; and each call's start, effect, result and message.
    expect(outcomes.length).toBeGreaterThanOrEqual(6 + 4 * ORDERS.length);
    expect(new Set(outcomes.flat())).toEqual(new Set(["ran", "replayed", "unknown"]));
  });

  test("killed at any step of recovery, it completes and pays at most once", async () => {
    const statuses = ["finished", "started", "started", "requested"];
    const outcomes = await atEveryStep(async (step) =>
      killAndRestart(kind, step, await crashed(ORDERS, statuses), "abc"),
    );
    const ofUnstarted = outcomes.map((outcome) => outcome[3]);
    expect(new Set(ofUnstarted)).toEqual(new Set(["ran", "unknown", "replayed", undefined]));
  });
});

test("a run is left alone while its process lives, and recovered once it is dead", async () => {
  const { store, session } = await newSession();
  const child = start(
    `${OPEN}
    const tools = agents.shopTools(() => new Promise(() => { say("paying"); process.stdin.resume(); }));
    const host = await agents.createHost("Agent 1.10", session, { calls: [agents.call("pay", "a")], tools });
    await host.guard();
    await host.agent.prompt("Pay");`,
    [store.path],
  );
  await child.heard();
  const [run] = await session.journal.getOpenRuns();
  const entries = await session.getEntries();

  const guarded = await (await createHost("Agent 1.10", session, { calls: [call("pay", "a")] })).guard();
  expect(guarded).toMatchObject({ liveRuns: [run.id], interruptedRuns: [], canContinue: false });
  expect(actions(guarded)).toEqual(["still_running"]);
  expect(await session.getEntries()).toEqual(entries);
  expect(await session.journal.getToolCall({ callId: "a" })).toMatchObject({ status: "started" });

  await child.kill();
  const recovery = await guarded.recover();
  expect(recovery).toMatchObject({ liveRuns: [], interruptedRuns: [run.id] });
  expect(actions(recovery)).toEqual(["unknown"]);
});
