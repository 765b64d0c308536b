// An agent that is attached, in this process or another, sends no redacted text again.

import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { AGENTS, call, createHost, faultsOf, HOSTS, text, tool, wordsOf } from "../support/agents.js";
import { assistant, entry, said } from "../support/entries.js";
import { MARK, SECRET } from "../support/erasing.js";
import { nodeArguments, root } from "../support/processes.js";
import { newLocation, openStore } from "../support/scratch.js";

async function newSession() {
  const location = newLocation();
  const store = await openStore(location);
  /** It blocks this process, so that nothing here can notice meanwhile. */
  const redactElsewhere = () =>
    execFileSync(
      process.execPath,
      nodeArguments("await (await engine.open(args[0])).redact(args[1]);", [location, SECRET]),
      { cwd: root },
    );
  return { store, session: await store.create({ cwd: "/shop", id: "s" }), redactElsewhere };
}

describe.each(HOSTS)("%s", (kind) => {
  const guards = [
    ["by default", {}],
    ["when runs branch", { onLiveRun: "branch" }],
    ...(AGENTS.includes(kind) ? [] : [["with no guard", null]]),
  ];

  test.each(guards)("between two prompts, %s", async (_, options) => {
    const { session, redactElsewhere } = await newSession();
    const { agent, requests, guard } = await createHost(kind, session);
    if (options) await guard(options);
    await agent.prompt(`My key is ${SECRET}`);
    redactElsewhere();
    await agent.prompt("Go on");
    expect(wordsOf(requests[1])).toEqual([`My key is ${MARK}`, "Done", "Go on"]);
  });

  test.each(guards)("while a tool runs, %s", async (_, options) => {
    const { store, session, redactElsewhere } = await newSession();
    const tools = [tool("pay", async () => text(`${redactElsewhere()}paid ${SECRET}`))];
    const { agent, requests, guard } = await createHost(kind, session, {
      tools,
      calls: [call("pay", "a", { order: SECRET })],
    });
    if (options) await guard(options);
    await agent.prompt(`My key is ${SECRET}`);
    expect(wordsOf(requests[1])).toEqual([`My key is ${MARK}`, "calls", `paid ${MARK}`]);
    expect([
      JSON.stringify(requests[1]).includes(SECRET),
      faultsOf(requests[1]),
      (await store.check()).problems,
    ]).toEqual([false, [], []]);
  });

  test("after every entry is redacted whole, the request is one that providers accept, and no tool runs again", async () => {
    const [{ session }, orders] = [await newSession(), []];
    const tools = [tool("pay", async (_, { order }) => text(`${orders.push(order)} ${order}`))];
    const { agent, requests, guard } = await createHost(kind, session, {
      tools,
      calls: [call("pay", "a", { order: SECRET })],
    });
    await guard();
    await agent.prompt(SECRET);
    for (const { id } of await session.getEntries()) await session.redact(id);
    await agent.prompt("Go on");
    expect([wordsOf(requests[2]), faultsOf(requests[2]), orders]).toEqual([
      [MARK, MARK, MARK, MARK, "Go on"],
      [],
      [SECRET],
    ]);
    expect(JSON.stringify(requests[2])).not.toContain(SECRET);
  });
});

describe("what pi sends to a provider", () => {
  /** The request is built by pi's own code, and stopped before it leaves. */
  async function payloadAfterRedaction(api, provider, content) {
    const { store, session } = await newSession();
    const result = {
      role: "toolResult",
      toolCallId: content.at(-1).id,
      toolName: "pay",
      content: text("paid").content,
      isError: false,
    };
    await session.appendEntries([
      said("a", null),
      entry("message", "b", "a", {
        message: assistant("", { api, provider, content, stopReason: "toolUse" }),
      }),
      entry("message", "c", "b", { message: result }),
    ]);
    const { stream } = await import(`pi-ai-1/api/${api}`);
    const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
    const model = {
      id: "m",
      name: "m",
      api,
      provider,
      baseUrl: "http://127.0.0.1:1",
      reasoning: true,
      input: ["text"],
      cost,
      contextWindow: 1000,
      maxTokens: 100,
    };
    async function payload() {
      let built = {};
      function onPayload(request) {
        built = request;
        throw new Error("It is not to be sent");
      }
      const messages = (await session.getContext()).map(({ message }) => message);
      await stream(model, { messages }, { apiKey: "made-up", onPayload }).result();
      return JSON.stringify(built);
    }
    const before = await payload();
    await store.redact(SECRET);
    return [before, await payload()];
  }

  test("Anthropic gets no thinking block that does not fit its signature", async () => {
    const thinking = { type: "thinking", thinking: SECRET, thinkingSignature: "c2lnbmVk" };
    const [before, after] = await payloadAfterRedaction("anthropic-messages", "anthropic", [
      thinking,
      call("pay", "toolu_1"),
    ]);
    expect(before).toContain('"signature":"c2lnbmVk"');
    expect(after).toContain("toolu_1");
    expect(after).not.toMatch(new RegExp(`${SECRET}|"signature"`));
  });

  test("OpenAI gets no id whose reasoning item is gone", async () => {
    const item = {
      type: "reasoning",
      id: "rs_1",
      summary: [{ type: "summary_text", text: SECRET }],
      encrypted_content: "c2lnbmVk",
    };
    const content = [
      { type: "thinking", thinking: SECRET, thinkingSignature: JSON.stringify(item) },
      { type: "text", text: "Paying", textSignature: "msg_paired" },
      call("pay", "call_1|fc_paired", { order: "a" }),
    ];
    const [before, after] = await payloadAfterRedaction("openai-responses", "openai", content);
    expect(before).toMatch(/rs_1.*msg_paired.*fc_paired/);
    expect(after).toMatch(/Paying.*"function_call".*"function_call_output"/);
    expect(after).not.toMatch(new RegExp(`${SECRET}|c2lnbmVk|paired`));
  });
});
