// Harnesses that share a session in the drop-in, with no guard and no option.

import { expect, test } from "vitest";
import { barrier } from "../support/agent-crash.js";
import { call, createHost, faultsOf, HOSTS, shopTools, wordsOf } from "../support/agents.js";
import { engine } from "../support/engines.js";
import { user } from "../support/entries.js";
import { newRepo } from "../support/repos.js";

const turn = (order) => [order, "calls", `pay ${order}`, "Done"];

async function newChat() {
  const repo = newRepo();
  const metadata = await (await repo.create({ cwd: "/shop" })).getMetadata();
  const open = () => repo.open(metadata);
  /** Its model pays for each prompt that is one letter. */
  async function harness(effect = () => {}) {
    const script = (request) => {
      const last = wordsOf(request).at(-1);
      return last.length === 1 ? [call("pay", last)] : "Done";
    };
    return createHost(HOSTS.at(-1), await open(), { script, tools: shopTools(effect) });
  }
  return { open, harness, messages: async () => (await (await open()).buildContext()).messages };
}

test("two that prompt in turn each see the other's turns", async () => {
  const chat = await newChat();
  const [first, second] = [await chat.harness(), await chat.harness()];
  await first.agent.prompt("a");
  await second.agent.prompt("b");
  await first.agent.prompt("c");
  expect(wordsOf(second.requests[0])).toEqual([...turn("a"), "b"]);
  expect(wordsOf(await chat.messages())).toEqual(["a", "b", "c"].flatMap(turn));
});

test("a prompt from an older handle is refused while the other's tool runs, and taken afterwards", async () => {
  const [chat, paying] = [await newChat(), barrier()];
  const [first, second] = [await chat.harness(paying.wait), await chat.harness()];
  const running = first.agent.prompt("a");
  await paying.reached;
  await expect(second.agent.prompt("b")).rejects.toThrow();
  await Promise.all([running, paying.release()]);
  await second.agent.prompt("b");
  expect(wordsOf(await chat.messages())).toEqual(["a", "b"].flatMap(turn));
});

test("two that prompt at once never interleave calls and results, and keep what they acknowledged", async () => {
  for (let round = 0; round < 10; round++) {
    const [chat, acknowledged] = [await newChat(), []];
    const hosts = [await chat.harness(), await chat.harness()];
    for (const { agent } of hosts)
      agent.subscribe(({ type, message }) => void (type === "message_end" && acknowledged.push(message)));
    const outcomes = await Promise.allSettled(hosts.map(({ agent }, index) => agent.prompt("ab"[index])));
    const messages = await chat.messages();
    expect(outcomes.map(({ status }) => status)).toContain("fulfilled");
    expect(faultsOf(messages.filter(({ stopReason }) => stopReason !== "error"))).toEqual([]);
    expect(messages).toEqual(expect.arrayContaining(JSON.parse(JSON.stringify(acknowledged))));
  }
});

test("a rating, a label, a name and a message from beside a run all stay, and the run goes on", async () => {
  const chat = await newChat();
  const early = await chat.open();
  const target = await early.appendMessage(user("Hello"));
  const host = await chat.harness(async () => {
    await early.appendCustomEntry("rating", 5);
    await early.appendLabel(target, "start");
    await early.appendSessionName("Orders");
    await early.getStorage().append({ type: "message", message: user("Hurry") });
  });
  await host.agent.prompt("a");
  expect([wordsOf(host.requests[1]), faultsOf(host.requests[1])]).toEqual([
    ["Hello", "a", "calls", "pay a", "Hurry"],
    [],
  ]);
  const reader = await chat.open();
  expect(await reader.getBranch()).toEqual(await reader.getEntries());
});

test.each(["power", "process"])(
  "right after its own append, a handle's context has another's (%s)",
  async (durability) => {
    const repo = newRepo(engine.isFile ? { durability } : {});
    const own = await repo.create({ cwd: "/shop" });
    const other = await repo.open(await own.getMetadata());
    for (let round = 0; round < 50; round++) {
      await own.appendMessage(user("Mine"));
      await other.getStorage().append({ type: "message", message: user(`Theirs ${round}`) });
      expect(wordsOf((await own.buildContext()).messages).at(-1)).toBe(`Theirs ${round}`);
    }
  },
);
