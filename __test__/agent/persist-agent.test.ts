import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { persistAgent } from "pi-session-sqlite/agent";
import { describe, expect, test } from "vitest";
import { barrier, newSession } from "../support/agent-crash.js";
import { AGENTS, call, createHost, messagesOf, resultsOf, shopTools, text, tool } from "../support/agents.js";
import { assistant, chain, entry, header, jsonl, said, textOf, user } from "../support/entries.js";
import { openStore, scratch } from "../support/scratch.js";

const PAY = [call("pay", "a")];

const spoken = (messages) => messages.filter(({ role }) => role !== "system").map(textOf);
const prompts = (messages) => messages.filter(({ role }) => role === "system").map(textOf);

async function persisted(kind, session, options) {
  const host = await createHost(kind, session, options);
  return { ...host, ...(await host.guard()) };
}

/** A tool that answers with the status that the journal has for its call while it runs. */
function witness(session) {
  return tool("pay", async (callId) => text((await session.journal.getToolCall({ callId })).status));
}

describe.each(AGENTS)("%s", (kind) => {
  test("a new agent resumes with the messages that the last one had", async () => {
    const { store, session } = await newSession();
    const options = { calls: PAY, tools: shopTools(() => {}) };
    const first = await persisted(kind, session, options);
    await first.agent.prompt("Pay");
    const second = await persisted(kind, await store.session("s"), options);
    expect(spoken(second.agent.state.messages)).toEqual(["Pay", undefined, "pay a", "Done"]);
    expect(second.agent.state.messages).toEqual(first.agent.state.messages);
  });

  test("every message is stored before the loop goes on", async () => {
    const { session } = await newSession();
    const { agent } = await persisted(kind, session, { calls: PAY, tools: shopTools(() => {}) });
    const behind = [];
    agent.subscribe(async ({ type }) => {
      if (type === "message_end") behind.push(agent.state.messages.length - (await session.getEntryCount()));
    });
    await agent.prompt("Pay");
    expect(behind).toEqual([0, 0, 0, 0]);
  });

  test("an empty session takes the agent's messages, and any other replaces them", async () => {
    const { session } = await newSession();
    await (await persisted(kind, session, { messages: [user("first")] })).detach();
    const { agent } = await persisted(kind, session, { messages: [user("second")] });
    expect(spoken(agent.state.messages)).toEqual(["first"]);
    expect(spoken(await messagesOf(session))).toEqual(["first"]);
  });

  test("a prompt that does not wait for persistAgent is refused, rather than sent without the history", async () => {
    const { session } = await newSession();
    await session.appendEntries([said("a", null), entry("message", "b", "a", { message: assistant("b") })]);
    const { agent, guard, requests } = await createHost(kind, session);
    const loading = guard();
    await expect(agent.prompt("too soon")).rejects.toThrow("Await persistAgent");
    const { canContinue } = await loading;
    await agent.prompt("c");
    expect([canContinue, spoken(requests[0])]).toEqual([false, ["a", "b", "c"]]);
  });

  test("a message that could not be stored is stored before the next", async () => {
    const store = await openStore(undefined, { onConflict: "reject" });
    const session = await store.create({ cwd: "/shop", id: "s" });
    const { agent, guard } = await createHost(kind, session);
    const { recover } = await guard({ onLiveRun: "branch" });
    const other = await store.session("s");
    await other.appendEntry(said("other", await other.getLeafId()));
    await expect(agent.prompt("mine")).rejects.toMatchObject({ code: "conflict" });
    await session.refresh();
    expect((await recover()).liveRuns).toEqual([]);
    expect(spoken(await messagesOf(session)).slice(0, 2)).toEqual(["other", "mine"]);
  });

  test("an imported session is restored through its compaction and context edits", async () => {
    const file = join(scratch(), "cli.jsonl");
    const entries = [
      ...chain(4),
      entry("compaction", "c", "e3", { summary: "So far", firstKeptEntryId: "e1", tokensBefore: 9 }),
      entry("context_edit", "x", "c", { targetId: "e1", replacement: null }),
      entry("context_edit", "y", "x", { targetId: "e2", replacement: { content: "edited" } }),
    ];
    writeFileSync(file, jsonl(header("cli"), entries));
    const store = await openStore();
    await store.importJsonl(file);
    const { agent, requests } = await persisted(kind, await store.session("cli"));
    expect(spoken(agent.state.messages)).toEqual(["So far", "edited", "text 3"]);
    await agent.continue();
    expect(spoken(requests[0])).toEqual([expect.stringContaining("So far"), "edited", "text 3"]);
  });

  test("a branch summary reaches the model, also through a converter that is set later", async () => {
    const { session } = await newSession();
    await session.appendEntry(entry("branch_summary", "b", null, { summary: "A dead end", fromId: "x" }));
    const { agent, requests } = await persisted(kind, session);
    await agent.prompt("One");
    agent.convertToLlm = (messages) => messages.filter(({ role }) => role === "user");
    await agent.prompt("Two");
    expect(requests.map((request) => spoken(request)[0])).toEqual(
      Array(2).fill(expect.stringContaining("A dead end")),
    );
  });

  test("a converter that knows summaries keeps its own wording", async () => {
    const { session } = await newSession();
    await session.replaceHistory({ summary: "So far" });
    const convertToLlm = (messages) => messages.map((one) => (one.summary ? user(`<${one.summary}>`) : one));
    const { agent, requests } = await persisted(kind, session, { convertToLlm });
    await agent.prompt("Next");
    expect(spoken(requests[0])).toEqual(["<So far>", "Next"]);
  });

  test("replaceHistory stores one compaction, which this agent and the next go on from", async () => {
    const { store, session } = await newSession();
    const { agent, replaceHistory } = await persisted(kind, session);
    await agent.prompt("One");
    await agent.prompt("Two");
    const count = await session.getEntryCount();
    const retainedTail = (await messagesOf(session)).slice(-2);
    const id = await replaceHistory({ summary: "So far", retainedTail, tokensBefore: 7 });
    expect(await session.getEntries({ afterEntrySeq: count })).toMatchObject([
      { type: "compaction", id, summary: "So far", retainedTail, tokensBefore: 7 },
    ]);
    const next = await persisted(kind, await store.session("s"));
    expect(next.agent.state.messages).toEqual(agent.state.messages);
    await next.agent.prompt("Three");
    expect(spoken(next.requests[0])).toEqual([expect.stringContaining("So far"), "Two", "Done", "Three"]);
  });

  test("replaceHistory changes nothing when it is malformed or the agent is running", async () => {
    const { session } = await newSession();
    const point = barrier();
    const { agent, replaceHistory } = await persisted(kind, session, {
      calls: PAY,
      tools: shopTools(point.wait),
    });
    for (const bad of [undefined, {}, { summary: "s", retainedTail: "all" }, { summary: "s", tail: [] }]) {
      await expect(replaceHistory(bad)).rejects.toMatchObject({ code: "invalid_argument" });
    }
    const running = agent.prompt("Pay");
    await point.reached;
    await expect(replaceHistory({ summary: "s" })).rejects.toMatchObject({ code: "conflict" });
    point.release();
    await running;
    expect(await session.findEntries("compaction")).toEqual([]);
  });

  test.each([
    ["assigned", (agent, added) => Object.assign(agent.state, { tools: [added] })],
    ["pushed", (agent, added) => agent.state.tools.push(added)],
  ])("a tool that is %s later is journalled", async (_how, add) => {
    const { session } = await newSession();
    const { agent } = await persisted(kind, session, { calls: PAY });
    add(agent, witness(session));
    await agent.prompt("Pay");
    expect((await resultsOf(session)).map(textOf)).toEqual(["started"]);
  });

  test("a tool that a hook puts into a turn is journalled, also behind a gate that is set later", async () => {
    const { session } = await newSession();
    const calls = [];
    const { agent } = await persisted(kind, session, { calls });
    agent.beforeToolCall = async () => undefined;
    agent.prepareNextTurn = () => {
      calls.splice(0, 1, ...PAY);
      return { context: { messages: agent.state.messages.slice(), tools: [witness(session)] } };
    };
    agent.followUp(user("Pay"));
    await agent.prompt("Hello");
    expect((await resultsOf(session)).map(textOf)).toEqual(["started"]);
  });

  test("a tool that is a class with private fields still works", async () => {
    class Till {
      #name = "pay";
      description = "Pays";
      parameters = tool().parameters;
      get name() {
        return this.#name;
      }
      prepareArguments() {
        return { order: this.#name };
      }
      async execute(_id, { order }) {
        return text(`${this.#name} ${order}`);
      }
    }
    const { session } = await newSession();
    const { agent } = await persisted(kind, session, { calls: PAY, tools: [new Till()] });
    await agent.prompt("Pay");
    expect((await resultsOf(session)).map(textOf)).toEqual(["pay pay"]);
  });

  test("detach stops storing, and gives the agent its own tools and hooks back", async () => {
    const { session } = await newSession();
    const tools = shopTools(() => {});
    const { agent, guard } = await createHost(kind, session, { tools });
    const { convertToLlm } = agent;
    const { detach } = await guard();
    const gate = async () => undefined;
    agent.beforeToolCall = gate;
    await detach();
    await agent.prompt("Hello");
    expect(spoken(await messagesOf(session))).toEqual([]);
    expect(agent.state.tools[0]).toBe(tools[0]);
    expect(agent.convertToLlm).toBe(convertToLlm);
    expect(agent.beforeToolCall).toBe(gate);
  });
});

describe("pi 1.x's system message", () => {
  const [kind] = AGENTS;

  test("is stored once, however often the session is resumed, and wins over a new prompt", async () => {
    const { store, session } = await newSession();
    for (const systemPrompt of ["First", "First", "Second"]) {
      const tools = shopTools(() => {});
      const { agent, requests } = await persisted(kind, await store.session("s"), { systemPrompt, tools });
      await agent.prompt("Hello");
      expect(prompts(requests[0])).toEqual(["First"]);
    }
    await session.refresh();
    expect(prompts(await messagesOf(session))).toEqual(["First"]);
  });

  test("comes from the agent when the session has none", async () => {
    const { session } = await newSession();
    await session.appendEntries([said("a", null), entry("message", "b", "a", { message: assistant("b") })]);
    const { agent, requests, recover } = await persisted(kind, session);
    await recover();
    await agent.prompt("c");
    expect(requests[0].map(textOf)).toEqual(["Run the shop", "a", "b", "c"]);
  });

  test("outlives replaceHistory, with the tools that were added since", async () => {
    const { session } = await newSession();
    const { agent, replaceHistory } = await persisted(kind, session);
    agent.state.tools = shopTools(() => {});
    await agent.prompt("Hello");
    await replaceHistory({ summary: "So far", retainedTail: agent.state.messages });
    const messages = await messagesOf(session);
    expect(messages.map(({ role }) => role)).toEqual(["system", "compactionSummary", "user", "assistant"]);
    expect(messages[0].toolsAdded.map(({ name }) => name)).toEqual(["pay", "look"]);
    expect(agent.state.systemPrompt).toBe("Run the shop");
  });
});

test("persistAgent names an argument that is not an agent or not a session", async () => {
  const { session } = await newSession();
  const { agent } = await createHost(AGENTS[0], session);
  await expect(persistAgent(session, agent)).rejects.toThrow("`agent` must be");
  await expect(persistAgent(agent, undefined)).rejects.toThrow("`session` must be");
});
