// An agent that moves from one chat to another takes nothing along.

import { describe, expect, test } from "vitest";
import { AGENTS, createHost, messagesOf, wordsOf } from "../support/agents.js";
import { entry, said, user } from "../support/entries.js";
import { openStore } from "../support/scratch.js";

describe.each(AGENTS)("%s", (kind) => {
  /** An agent that has answered in Ada's chat, whose stored system prompt is about her. */
  async function afterAda(beforeDetach = () => {}) {
    const { persistAgent } = await import("pi-session-sqlite/agent");
    const store = await openStore();
    const ada = await store.create({ cwd: "/" });
    const prompt = entry("message", "p", null, {
      message: { role: "system", content: "Ada likes walrus", timestamp: 1 },
    });
    await ada.appendEntries(
      kind === "Agent 1.10" ? [prompt, said("a", "p", "walrus")] : [said("a", null, "walrus")],
    );
    const host = await createHost(kind, ada);
    const persisted = await host.guard();
    await host.agent.prompt("More walrus");
    beforeDetach(host.agent);
    await persisted.detach();
    return { ...host, persistAgent, ada, next: await store.create({ cwd: "/" }), store };
  }

  test.each([
    ["as it is", () => {}],
    ["after reset()", (agent) => agent.reset()],
    ["after a turn with no session", (agent) => agent.prompt("Still walrus")],
    [
      "with its messages in a new array",
      (agent) => Object.assign(agent.state, { messages: [...agent.state.messages] }),
    ],
    [
      "with clones of its messages",
      (agent) => Object.assign(agent.state, { messages: structuredClone(agent.state.messages) }),
    ],
  ])("attached to an empty chat %s, it stores and sends only its own system prompt", async (_, between) => {
    const { agent, persistAgent, requests, next } = await afterAda();
    await between(agent);
    await persistAgent(agent, next);
    await agent.prompt("Hello");
    expect(wordsOf(await messagesOf(next))).toEqual(["Hello", "Done"]);
    expect(JSON.stringify([await next.getEntries(), requests.at(-1)])).not.toContain("walrus");
    if (kind === "Agent 1.10")
      expect(requests.at(-1)[0]).toMatchObject({ role: "system", content: "Run the shop" });
  });

  test.each(["steer", "followUp"])("what %s() has queued reaches only the chat it was for", async (how) => {
    for (const isSameChat of [false, true]) {
      const { agent, persistAgent, store, ada, next } = await afterAda((agent) => agent[how](user("heron")));
      const chat = isSameChat ? await store.session(ada.id) : next;
      await persistAgent(agent, chat);
      await agent.prompt("Hello");
      expect(wordsOf(await messagesOf(chat)).includes("heron")).toBe(isSameChat);
    }
  });

  test("a chat that has no system prompt does not get the last chat's", async () => {
    const { agent, persistAgent, requests, next } = await afterAda();
    await next.appendEntry(said("a", null, "Hello"));
    await persistAgent(agent, next);
    await agent.prompt("Again");
    expect(JSON.stringify([await next.getEntries(), requests.at(-1)])).not.toContain("walrus");
  });

  test("another agent that is given those messages does not store them either", async () => {
    const { agent, next } = await afterAda();
    await (await createHost(kind, next, { messages: agent.state.messages })).guard();
    expect(JSON.stringify(await next.getEntries())).not.toContain("walrus");
  });

  test("the host's own examples seed every chat that they are set for", async () => {
    const { agent, persistAgent, store } = await afterAda();
    const messages = [user("An example")];
    for (const isNewAgent of [true, true, false, false]) {
      const chat = await store.create({ cwd: "/" });
      const seeded = isNewAgent ? (await createHost(kind, chat, { messages })).agent : agent;
      if (!isNewAgent) agent.state.messages = messages;
      await (await persistAgent(seeded, chat)).detach();
      expect(wordsOf(await messagesOf(chat))).toEqual(["An example"]);
    }
  });
});
