// What others append to a session while a run has it.

import { describe, expect, test } from "vitest";
import { actions, crashed, newSession } from "../support/agent-crash.js";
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
  wordsOf,
} from "../support/agents.js";
import { entry, ids, said, textOf, user } from "../support/entries.js";

const PAY = [call("pay", "a")];
const note = (session, words = "Note") => session.append({ type: "message", message: user(words) });

async function expectOneChain(store) {
  const session = await store.session("s");
  expect(ids(await session.getHistory())).toEqual(ids(await session.getEntries()));
}

function once(agent, isDue, work) {
  const stop = agent.subscribe(async (event) => {
    if (!isDue(event)) return;
    stop();
    await work();
  });
}

const endOf = (role) => (event) => event.type === "message_end" && event.message.role === role;
/** When the note comes, and the last request that the run then makes. */
const MOMENTS = {
  "after the prompt": [endOf("user"), ["Pay", "Note", "calls", "pay a"]],
  "before the response": [
    ({ type, message }) => type === "message_start" && message.role === "assistant",
    ["Pay", "Note", "calls", "pay a"],
  ],
  "before the tool": [({ type }) => type === "tool_execution_start", ["Pay", "calls", "pay a", "Note"]],
  "after the result": [endOf("toolResult"), ["Pay", "calls", "pay a", "Note"]],
  "after the turn": [({ type }) => type === "turn_end", ["Pay", "calls", "pay a", "Note"]],
};

describe.each(HOSTS)("%s", (kind) => {
  describe.each(["another", "the same"])("a message from %s handle", (whose) => {
    test.each(Object.keys(MOMENTS))("%s stays, and the model sees it", async (moment) => {
      const { store, session } = await newSession();
      const [host, other] = [await shop(kind, session, { calls: PAY }), await store.session("s")];
      await host.guard();
      once(host.agent, MOMENTS[moment][0], () => note(whose === "another" ? other : session));
      await host.agent.prompt("Pay");
      expect([wordsOf(host.requests[1]), host.requests.flatMap(faultsOf)]).toEqual([MOMENTS[moment][1], []]);
      expect([host.requests.length, host.effects]).toEqual([2, ["a"]]);
      await expectOneChain(store);
    });
  });

  test("a rating from a handle that was opened a turn ago costs no turn, between runs or within one", async () => {
    const { store, session } = await newSession();
    const old = await store.session("s");
    const rate = async (id) =>
      old.appendEntry(entry("custom", id, await old.getLeafId(), { customType: "rating" }));
    const script = (request) => (wordsOf(request).at(-1) === "Pay" ? PAY : "Done");
    const host = await createHost(kind, session, { script, tools: shopTools(() => rate("second")) });
    await host.guard();
    await host.agent.prompt("Hello");
    await rate("first");
    await host.agent.prompt("Pay");
    expect(wordsOf(host.requests.at(-1))).toEqual(["Hello", "Done", "Pay", "calls", "pay a"]);
    await expectOneChain(store);
  });

  test("a leaf that is moved during a run stays there, and the run ends on its own branch", async () => {
    const { store, session } = await newSession();
    await session.appendEntry(said("root", null));
    const other = await store.session("s");
    const tools = shopTools(() => other.setLeafId("root").then(() => note(other)));
    const host = await createHost(kind, session, { calls: PAY, tools });
    await host.guard();
    await host.agent.prompt("Pay");
    expect(wordsOf(await messagesOf(session))).toEqual(["root", "Pay", "calls", "pay a", "Done"]);
    expect(wordsOf(await messagesOf(await store.session("s")))).toEqual(["root", "Note"]);
    await host.agent.prompt("Next");
    expect(wordsOf(host.requests[2])).toEqual(["root", "Note", "Next"]);
  });

  test("a message that came while tools ran does not keep them from being recovered", async () => {
    const calls = ["a", "b", "c", "d"].map((id) => call("pay", id));
    const { session } = await crashed(calls, ["finished", "started", "requested", "approved"]);
    await note(session);
    const host = await shop(kind, session);
    const recovery = await host.guard({ resolveInterrupted: () => text("It went out") });
    expect([actions(recovery), recovery.canContinue]).toEqual([
      ["replayed", "resolved", "refused", "ran"],
      true,
    ]);
    await host.resume();
    expect([wordsOf(host.requests[0]).slice(2, 7), faultsOf(host.requests[0]), host.effects]).toEqual([
      ["pay a", "It went out", expect.stringContaining("was not run"), "pay d", "Note"],
      [],
      ["d"],
    ]);
  });
});

test.each(AGENTS)("%s: a message that comes while the history is summarised is kept", async (kind) => {
  const { store, session } = await newSession();
  await session.appendEntry(said("long", null, "word ".repeat(400)));
  const [host, other] = [await shop(kind, session), await store.session("s")];
  const summarize = () => note(other).then(() => "So far");
  await host.guard({ compact: { aboveTokens: 300, keepTokens: 1, summarize } });
  await host.agent.prompt("Next");
  expect((await messagesOf(session)).slice(-4).map(textOf)).toEqual(["So far", "Next", "Note", "Done"]);
  await expectOneChain(store);
});

test.each(AGENTS)(
  "%s: an edit that comes while a summary is written holds for that very request",
  async (kind) => {
    const { store, session } = await newSession();
    const other = await store.session("s");
    const targetId = await session.append({ type: "message", message: user("Secret") });
    const edit = {
      type: "context_edit",
      targetId,
      replacement: { content: [{ type: "text", text: "Gone" }] },
    };
    const summarize = () => other.append(edit).then(() => "About the Secret");
    const host = await createHost(kind, session);
    await host.guard({ compact: { aboveTokens: 100, keepTokens: 1, summarize } });
    await host.agent.prompt("tea ".repeat(200));
    expect(wordsOf(host.requests[0])).toEqual(["Gone", "tea ".repeat(200)]);
  },
);

test.each(AGENTS)("%s: retry() goes back past a custom message, and keeps it", async (kind) => {
  const { session } = await newSession();
  const host = await createHost(kind, session);
  const persisted = await host.guard();
  await host.agent.prompt("Hello");
  await session.append({ type: "custom_message", customType: "note", content: "Seen", display: true });
  await persisted.retry();
  const roles = (await session.getContext()).map(({ message }) => message.role);
  expect([roles.slice(-3), host.requests.length]).toEqual([["user", "custom", "assistant"], 2]);
});
