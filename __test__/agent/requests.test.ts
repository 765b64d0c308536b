// Whatever is stored, the model is sent a request that a provider accepts.

import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { crashed, newSession } from "../support/agent-crash.js";
import { AGENTS, call, faultsOf, HOSTS, resultsOf, shop, text, wordsOf } from "../support/agents.js";
import { newShop } from "../support/clerks.js";
import { assistant, entry, inputs, said } from "../support/entries.js";
import { openStore } from "../support/scratch.js";

/** The request for the prompt "Next". It must be valid, and leave what was stored as it was. */
async function nextRequest(kind, session, options) {
  const before = await session.getEntries();
  const host = await shop(kind, session, options);
  await host.guard();
  await host.agent.prompt("Next");
  expect([faultsOf(host.requests[0]), host.effects]).toEqual([[], []]);
  expect(await session.getEntries({ limit: before.length })).toEqual(before);
  return wordsOf(host.requests[0]);
}

describe.each(HOSTS)("%s", (kind) => {
  test.each([
    ["null-content", ["(empty message)", "calls", "(no output)", "Next"]],
    ["orphan-result", ["a", "b", "Next"]],
  ])("%s.jsonl", async (name, expected) => {
    const store = await openStore();
    await store.importJsonl(join(inputs, `${name}.jsonl`));
    expect(await nextRequest(kind, await store.session(name))).toEqual(expected);
  });

  test("a retained tail that starts at a tool result, in another process", async () => {
    const shop = await newShop();
    const retainedTail = [{ role: "toolResult", toolCallId: "a", ...text("Paid") }, assistant("It is paid")];
    await shop.session.replaceHistory({ summary: "So far", retainedTail });
    const clerk = await shop.hireAttached(kind);
    await clerk.prompt("Next");
    expect(clerk.requests()[0]).toEqual({
      request: [expect.stringContaining("So far"), "It is paid", "Next"],
      faults: [],
    });
  });

  test("calls that a later prompt has buried get what the journal knows", async () => {
    const calls = ["a", "b", "c"].map((id) => call("pay", id));
    const { session } = await crashed(calls, ["finished", "started", "requested"]);
    await session.appendEntry(said("Later", "response"));
    expect(await nextRequest(kind, session)).toEqual([
      "ask",
      "calls",
      "pay a",
      expect.stringContaining("outcome is unknown"),
      expect.stringContaining("was not run"),
      "Later",
      "Next",
    ]);
  });

  test("a call id that the provider reuses goes out once, and each request starts as the last one did", async () => {
    const { session } = await newSession();
    const replies = [["call_0"], ["call_0", "call_0"], ["call_0_2"], ["call_0"]].map((ids, turn) =>
      ids.map((id, index) => call("pay", id, { order: `${turn}.${index}` })),
    );
    const host = await shop(kind, session, { script: () => replies.shift() ?? "Done" });
    await host.guard();
    await host.agent.prompt("Pay");
    const resumed = await shop(kind, session);
    await resumed.guard();
    await resumed.agent.prompt("Next");
    const requests = [...host.requests, ...resumed.requests];
    const last = requests.at(-1);
    expect(requests.flatMap(faultsOf)).toEqual([]);
    for (const request of requests) expect(request).toEqual(last.slice(0, request.length));
    const blocks = last.flatMap(({ content }) => content).filter((block) => block.type === "toolCall");
    const results = last.filter(({ role }) => role === "toolResult");
    expect(results.map(({ toolCallId, content }) => [toolCallId, content[0].text])).toEqual(
      blocks.map(({ id, arguments: { order } }) => [id, `pay ${order}`]),
    );
    expect((await resultsOf(session)).map(({ toolCallId }) => toolCallId).join()).toBe(
      "call_0,call_0,call_0,call_0_2,call_0",
    );
  });

  test("a prompt while a call awaits approval", async () => {
    const { session } = await crashed([call("pay", "a")], ["awaiting_approval"]);
    expect(await nextRequest(kind, session)).toEqual([
      "ask",
      "calls",
      expect.stringContaining("was not run"),
      "Next",
    ]);
  });
});

test.each(AGENTS)("%s: a host's own cut between a call and its result is mended too", async (kind) => {
  const { session } = await newSession();
  await session.appendEntries([
    entry("message", "r", null, { message: assistant("", { content: [call("pay", "a")] }) }),
    entry("message", "t", "r", { message: { role: "toolResult", toolCallId: "a", ...text("Paid") } }),
  ]);
  const transformContext = async (messages) => messages.filter(({ role }) => role !== "assistant");
  expect(await nextRequest(kind, session, { transformContext })).toEqual(["Next"]);
});
