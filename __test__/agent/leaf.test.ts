// An attached agent goes on from wherever the leaf is.

import { describe, expect, test } from "vitest";
import { newSession } from "../support/agent-crash.js";
import { AGENTS, messagesOf, shop, wordsOf } from "../support/agents.js";
import { newShop, turn } from "../support/clerks.js";
import { entry, said } from "../support/entries.js";

async function afterTwoPrompts(kind, options) {
  const { session } = await newSession();
  const host = await shop(kind, session);
  const guarded = await host.guard(options);
  await host.agent.prompt("One");
  const earlier = await session.getLeafId();
  await host.agent.prompt("Two");
  return { session, earlier, ...host, ...guarded };
}

describe.each(AGENTS)("%s", (kind) => {
  test("a process that moves its leaf sends the branch there, and not the abandoned one", async () => {
    const shop = await newShop();
    const clerk = await shop.hireAttached(kind);
    await clerk.prompt("a");
    const earlier = (await shop.session.getEntries()).at(-1).id;
    await clerk.prompt("b");
    await clerk.setLeafId(earlier);
    await clerk.prompt("c");
    expect(clerk.requests().at(-2).request).toEqual([...turn("a"), "c"]);
    await clerk.setLeafId(null);
    await clerk.prompt("d");
    expect([clerk.requests().at(-2).request, await shop.branch()]).toEqual([["d"], turn("d")]);
  });

  test.each([
    ["a prompt", {}, () => {}],
    ["a prompt that takes the session", { onLiveRun: "wait" }, () => {}],
    ["a recovery", {}, (host) => host.recover()],
  ])("from the root, %s keeps only the system prompt", async (_what, options, before) => {
    const host = await afterTwoPrompts(kind, options);
    const system = host.requests[0].filter(({ role }) => role === "system");
    await host.session.setLeafId(null);
    await before(host);
    await host.agent.prompt("Three");
    const stored = await messagesOf(host.session);
    expect([wordsOf(host.requests[2]), wordsOf(stored)]).toEqual([["Three"], ["Three", "Done"]]);
    expect([host.requests[2].slice(0, -1), stored.slice(0, -2)]).toEqual([system, system]);
  });

  test("continue() answers the prompt that the leaf has moved to", async () => {
    const { session, agent, requests } = await afterTwoPrompts(kind);
    await session.setLeafId((await session.getEntry(await session.getLeafId())).parentId);
    await agent.continue();
    expect(wordsOf(requests[2])).toEqual(["One", "Done", "Two"]);
  });

  test("a move that was not awaited counts too", async () => {
    const { session, agent, earlier, requests } = await afterTwoPrompts(kind);
    await Promise.all([session.setLeafId(earlier), agent.prompt("Three")]);
    expect(wordsOf(requests[2])).toEqual(["One", "Done", "Three"]);
  });

  test("the host's edits to the agent's messages outlive a label, but not a new message", async () => {
    const { session, agent, earlier, requests } = await afterTwoPrompts(kind);
    agent.state.messages = agent.state.messages.slice(0, -2);
    await session.appendEntry(
      entry("label", "l", await session.getLeafId(), { targetId: earlier, label: "x" }),
    );
    await agent.prompt("Three");
    await session.appendEntry(said("note", await session.getLeafId()));
    await agent.prompt("Four");
    expect(requests.slice(2).map(wordsOf)).toEqual([
      ["One", "Done", "Three"],
      ["One", "Done", "Two", "Done", "Three", "Done", "note", "Four"],
    ]);
  });

  test("a prompt that is aborted at once is stored, as without a moved leaf", async () => {
    const { session, agent, earlier } = await afterTwoPrompts(kind);
    await session.setLeafId(earlier);
    await Promise.all([agent.prompt("Three"), agent.abort()]);
    expect((await messagesOf(session)).slice(-2)).toMatchObject([
      { role: "user" },
      { stopReason: "aborted" },
    ]);
  });

  test("canContinue looks past a trailing system message", async () => {
    const { session } = await newSession();
    const system = entry("message", "system", "a", {
      message: { role: "system", content: "", timestamp: 2 },
    });
    await session.appendEntries([said("a", null), system]);
    expect(await (await shop(kind, session)).guard()).toMatchObject({ canContinue: true });
  });
});
