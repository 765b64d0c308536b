// Edit, regenerate, and a new system prompt.

import { persistAgent } from "pi-session-sqlite/agent";
import { describe, expect, test } from "vitest";
import { barrier, crashed, newSession } from "../support/agent-crash.js";
import { AGENTS, call, createHost, messagesOf, shop, shopTools, wordsOf } from "../support/agents.js";
import { entry, textOf, user } from "../support/entries.js";

async function entryOf(session, text) {
  return (await session.getEntries()).find(({ message }) => message && textOf(message) === text);
}

function counting() {
  let answers = 0;
  return (messages) => (textOf(messages.at(-1)) === "Pay" ? [call("pay", "a")] : `Answer ${++answers}`);
}

describe.each(AGENTS)("%s", (kind) => {
  describe.each(["branch", "wait"])("under %j", (onLiveRun) => {
    test("rewind replaces a prompt, and the old branch can be switched back to", async () => {
      const { session } = await newSession();
      const host = await shop(kind, session, { script: counting() });
      const persisted = await host.guard({ onLiveRun });
      for (const text of ["One", "Two"]) await host.agent.prompt(text);
      const [two, oldLeaf] = [await entryOf(session, "Two"), await session.getLeafId()];
      await persisted.rewind(two.id);
      expect(wordsOf(host.agent.state.messages)).toEqual(["One", "Answer 1"]);
      await host.agent.prompt("Deux");
      expect(wordsOf(host.requests.at(-1))).toEqual(["One", "Answer 1", "Deux"]);
      expect(wordsOf((await session.getChildren(two.parentId)).map(({ message }) => message))).toEqual([
        "Two",
        "Deux",
      ]);

      await persisted.rewind((await entryOf(session, "One")).id);
      await host.agent.prompt("Un");
      expect(wordsOf(host.requests.at(-1))).toEqual(["Un"]);
      await session.setLeafId(oldLeaf);
      await host.agent.prompt("Three");
      expect(wordsOf(host.requests.at(-1))).toEqual(["One", "Answer 1", "Two", "Answer 2", "Three"]);
      await expect(persisted.rewind("missing")).rejects.toMatchObject({ code: "not_found" });
      expect(await session.journal.getOpenRuns()).toEqual([]);
    });

    test("retry asks again, and runs no finished tool", async () => {
      const { session } = await newSession();
      const host = await shop(kind, session, { script: counting() });
      const persisted = await host.guard({ onLiveRun });
      await expect(persisted.retry()).rejects.toMatchObject({ code: "conflict" });
      await host.agent.prompt("Pay");
      await persisted.retry();
      await persisted.retry();
      expect([wordsOf(await messagesOf(session)), host.effects]).toEqual([
        ["Pay", "calls", "pay a", "Answer 3"],
        ["a"],
      ]);
      expect(await session.getChildren((await entryOf(session, "pay a")).id)).toHaveLength(3);
    });
  });

  test("two edits of one message at once are two versions of it", async () => {
    const { store, session } = await newSession();
    const first = await shop(kind, session);
    const editors = [await first.guard({ onLiveRun: "wait" })];
    await first.agent.prompt("Helo");
    editors.push(await (await shop(kind, await store.session("s"))).guard({ onLiveRun: "wait" }));
    const typo = await entryOf(session, "Helo");
    await Promise.all(editors.map((persisted, index) => persisted.edit(typo.id, `Hello ${index}`)));
    const versions = (await session.getChildren(typo.parentId)).map(({ message }) => textOf(message));
    expect(versions.sort()).toEqual(["Hello 0", "Hello 1", "Helo"]);
  });

  test("retry keeps a setting that was changed after the response", async () => {
    const { session } = await newSession();
    const host = await shop(kind, session, { script: counting() });
    const persisted = await host.guard();
    await host.agent.prompt("One");
    await session.appendEntry(
      entry("thinking_level_change", "t", await session.getLeafId(), { thinkingLevel: "high" }),
    );
    await persisted.retry();
    expect([(await session.getSettings()).thinkingLevel, wordsOf(await messagesOf(session))]).toEqual([
      "high",
      ["One", "Answer 2"],
    ]);
  });

  test("a call that a gate blocked is not run by rewinding to its result", async () => {
    const { session } = await newSession();
    const verdicts = [{ block: true, reason: "Too dear" }];
    const host = await shop(kind, session, { script: counting(), gate: () => verdicts.shift() });
    const persisted = await host.guard({ onLiveRun: "wait" });
    await host.agent.prompt("Pay");
    await persisted.edit((await entryOf(session, "Too dear")).id, "Next");
    expect([host.effects, wordsOf(host.requests.at(-1))]).toEqual([
      [],
      ["Pay", "calls", expect.stringContaining("Too dear"), "Next"],
    ]);
  });

  test("retry replaces a failed response", async () => {
    const { session } = await newSession();
    const replies = [
      () => {
        throw new Error("Overloaded");
      },
      () => "Hello",
    ];
    const host = await createHost(kind, session, { script: () => replies.shift()() });
    const persisted = await host.guard();
    await host.agent.prompt("Hi");
    expect(host.agent.state.errorMessage).toContain("Overloaded");
    await persisted.retry();
    expect(wordsOf(await messagesOf(session))).toEqual(["Hi", "Hello"]);
  });

  test("retry keeps a summary whose tail held the response", async () => {
    const { session } = await newSession();
    const host = await shop(kind, session, { script: counting() });
    const persisted = await host.guard();
    for (const text of ["One", "Two"]) await host.agent.prompt(text);
    await persisted.replaceHistory({ summary: "So far", retainedTail: host.agent.state.messages.slice(-2) });
    await persisted.retry();
    expect((await messagesOf(session)).slice(-3).map(textOf)).toEqual(["So far", "Two", "Answer 3"]);
  });

  test("retry goes on after a crash, but not past a call that awaits approval", async () => {
    const finished = await crashed([call("pay", "a")], ["finished"]);
    const host = await shop(kind, finished.session);
    await (await host.guard()).retry();
    expect([wordsOf(await messagesOf(finished.session)), host.effects]).toEqual([
      ["ask", "calls", "pay a", "Done"],
      [],
    ]);
    const waiting = await crashed([call("pay", "a")], ["awaiting_approval"]);
    await expect((await (await shop(kind, waiting.session)).guard()).retry()).rejects.toMatchObject({
      code: "conflict",
    });
  });

  test("neither disturbs a live run, and a rename goes through", async () => {
    const { store, session } = await newSession();
    const paying = barrier();
    const live = await createHost(kind, session, { script: counting(), tools: shopTools(paying.wait) });
    const own = await live.guard({ onLiveRun: "reject" });
    const running = live.agent.prompt("Pay");
    await paying.reached;
    const other = await (await shop(kind, await store.session("s"))).guard({ onLiveRun: "reject" });
    for (const persisted of [own, other]) {
      await expect(persisted.rewind((await entryOf(session, "Pay")).id)).rejects.toMatchObject({
        code: "conflict",
      });
      await expect(persisted.retry()).rejects.toMatchObject({ code: "conflict" });
    }
    await store.update("s", { name: "Orders" });
    await Promise.all([running, paying.release()]);
    expect(wordsOf(await messagesOf(session))).toEqual(["Pay", "calls", "pay a", "Answer 1"]);
  });
});

test.each([
  ["agent", "New"],
  ["stored", "Old"],
  [undefined, "Old"],
])("with systemPrompt %j, the model gets the %s prompt", async (systemPrompt, expected) => {
  const { store, session } = await newSession();
  const before = await shop("Agent 1.10", session, { systemPrompt: "Old" });
  await before.guard();
  await before.agent.prompt("One");
  const after = await shop("Agent 1.10", await store.session("s"), { systemPrompt: "New" });
  const persisted = await after.guard({ systemPrompt });
  await after.agent.prompt("Two");
  await persisted.replaceHistory({ summary: "So far" });
  await after.agent.prompt("Three");
  await persisted.rewind((await entryOf(session, "One")).id);
  await after.agent.prompt("Un");
  for (const request of after.requests) {
    const system = request.filter(({ role }) => role === "system");
    expect(system.map(textOf)).toEqual([expected]);
    expect(system[0].toolsAdded).toHaveLength(2);
  }
});

test("the agent's prompt leaves later system messages to their own session, also after a compaction", async () => {
  const { store, session } = await newSession();
  const host = await shop("Agent 1.10", session, { systemPrompt: "Own" });
  const systemTexts = () =>
    host.requests
      .at(-1)
      .filter(({ role }) => role === "system")
      .map(textOf);
  let persisted = await host.guard({ systemPrompt: "agent" });
  await host.agent.prompt([{ role: "system", content: "Never refund", timestamp: 1 }, user("One")]);
  for (const summary of ["First", "Second"]) {
    await persisted.replaceHistory({ summary });
    await host.agent.prompt("More");
    expect(systemTexts()).toEqual(["Own", "Never refund"]);
  }
  await persisted.detach();
  host.agent.reset();
  persisted = await persistAgent(host.agent, await store.create({ cwd: "/shop" }), { systemPrompt: "agent" });
  await host.agent.prompt("Hello");
  expect(systemTexts()).toEqual(["Own"]);
});
