// Compaction that happens by itself.

import { estimateTokens } from "@earendil-works/pi-agent-core";
import { describe, expect, test, vi } from "vitest";
import { barrier, newSession } from "../support/agent-crash.js";
import { AGENTS, call, createHost, faultsOf, messagesOf, text, tool } from "../support/agents.js";
import { assistant, entry, said, textOf, usage } from "../support/entries.js";
import { start } from "../support/processes.js";
import { newLocation, openStore } from "../support/scratch.js";

const asStored = (messages) => JSON.parse(JSON.stringify(messages));
const sizeOf = (messages) => messages.reduce((sum, message) => sum + estimateTokens(message), 0);

/** A prompt, a response that reports `tokens`, and so on for two turns, each message 100 tokens by estimate. */
async function sessionReporting(tokens, fields) {
  const { store, session } = await newSession();
  const reply = (id, parentId, total) =>
    entry("message", id, parentId, {
      message: assistant(id.padEnd(400, "."), {
        usage: { ...usage(0), output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: total },
        ...fields,
      }),
    });
  await session.appendEntries([
    said("a", null, "a".padEnd(400, ".")),
    reply("b", "a", 0),
    said("c", "b", "c".padEnd(400, ".")),
    reply("d", "c", tokens),
  ]);
  return { store, session };
}

describe.each(AGENTS)("%s", (kind) => {
  test.each(["branch", "wait"])(
    "a run of 40 tool turns under %j stays valid and bounded",
    async (onLiveRun) => {
      const { store, session } = await newSession();
      let turns = 0;
      const host = await createHost(kind, session, {
        tools: [tool("read", async (id) => text(id.padEnd(2000, " word")))],
        script: () => (++turns > 40 ? "Done" : [call("read", `${turns}a`), call("read", `${turns}b`)]),
      });
      const summarize = vi.fn(() => ({
        summary: `Summary ${summarize.mock.calls.length}`,
        usage: usage(100, 1),
      }));
      await host.guard({ onLiveRun, compact: { aboveTokens: 8000, keepTokens: 2500, summarize } });
      await host.agent.prompt("Read it all");

      expect([host.agent.state.errorMessage, host.requests.length]).toEqual([undefined, 41]);
      expect(host.requests.flatMap(faultsOf)).toEqual([]);
      expect(Math.max(...host.requests.map(sizeOf))).toBeLessThanOrEqual(8000);
      const batches = summarize.mock.calls.map(([messages]) => messages);
      expect(batches.length).toBeGreaterThan(4);
      expect(batches.length).toBeLessThan(14);
      expect(batches.map(([first]) => textOf(first))).toEqual(
        batches.map((_, index) => (index ? `Summary ${index}` : "Read it all")),
      );
      const results = [...batches.flat(), ...host.agent.state.messages].filter(
        ({ role }) => role === "toolResult",
      );
      expect(results.map(({ toolCallId }) => toolCallId)).toEqual(
        Array.from({ length: 40 }, (_, turn) => [`${turn + 1}a`, `${turn + 1}b`]).flat(),
      );
      expect((await session.getSessionStats()).costTotal).toBe(batches.length);

      const resumed = await createHost(kind, await store.session("s"));
      await resumed.guard();
      expect(resumed.agent.state.messages).toEqual(asStored(host.agent.state.messages));
    },
  );

  test.each([
    ["the provider's count and the new prompt", 1000, {}, 1001],
    ["an estimate where the provider gave none", 0, {}, 401],
    ["an estimate where the response failed", 1000, { stopReason: "error" }, 401],
  ])("the size is %s", async (_, reported, fields, size) => {
    for (const aboveTokens of [size, size - 1]) {
      const { session } = await sessionReporting(reported, fields);
      const host = await createHost(kind, session);
      await host.guard({ compact: { aboveTokens, keepTokens: 150, summarize: () => "So far" } });
      await host.agent.prompt("Next");
      const compactions = await session.findEntries("compaction");
      expect(compactions.map(({ tokensBefore }) => tokensBefore)).toEqual(aboveTokens < size ? [size] : []);
    }
  });

  test("a count from before a compaction does not bring on another", async () => {
    const { session } = await sessionReporting(1000);
    await session.replaceHistory({ summary: "So far", retainedTail: await messagesOf(session) });
    const [host, summarize] = [await createHost(kind, session), vi.fn()];
    await host.guard({ compact: { aboveTokens: 900, keepTokens: 150, summarize } });
    await host.agent.prompt("Next");
    expect([summarize.mock.calls, host.requests.length]).toEqual([[], 1]);
  });

  test.each([
    ["throws", () => Promise.reject(new Error("Overloaded")), "Overloaded"],
    ["returns nothing", () => " ", "`summarize` must return"],
    ["returns a broken usage", () => ({ summary: "So far", usage: { input: 1 } }), "`usage` must have"],
  ])("if summarize %s, the host hears of it and nothing is lost", async (_, failing, message) => {
    const { session } = await sessionReporting(1000);
    const summarize = vi.fn(() => "So far").mockImplementationOnce(failing);
    const host = await createHost(kind, session);
    const persisted = await host.guard({ compact: { aboveTokens: 900, keepTokens: 150, summarize } });
    await host.agent.prompt("Next");
    expect([host.agent.state.errorMessage, host.requests]).toEqual([expect.stringContaining(message), []]);
    expect((await messagesOf(session)).map((stored) => textOf(stored)[0]).join("")).toBe("abcdN");
    await persisted.retry();
    expect(
      host.agent.state.messages
        .filter(({ role }) => role !== "system")
        .map((kept) => textOf(kept)[0])
        .join(""),
    ).toBe("ScdND");
  });

  test("an abort ends the run although summarize goes on, and its late answer is dropped", async () => {
    const { session } = await sessionReporting(1000);
    const slow = barrier();
    const summarize = vi.fn(() => slow.wait().then(() => "So far"));
    const host = await createHost(kind, session);
    await host.guard({ compact: { aboveTokens: 900, keepTokens: 150, summarize } });
    await Promise.all([host.agent.prompt("Next"), slow.reached.then(() => host.agent.abort())]);
    slow.release();
    await summarize.mock.results[0].value;
    expect([summarize.mock.calls[0][1].signal.aborted, host.agent.state.messages.at(-1).stopReason]).toEqual([
      true,
      "aborted",
    ]);
    expect([await session.findEntries("compaction"), await session.journal.getOpenRuns()]).toEqual([[], []]);
  });

  test("a kill inside summarize loses nothing", async () => {
    const location = newLocation();
    const source = `
      const { createHost } = await import("${new URL("../support/agents.js", import.meta.url)}");
      const host = await createHost(args[1], await (await engine.open(args[0])).create({ cwd: "/shop", id: "s" }));
      await host.guard({ compact: { aboveTokens: 500, keepTokens: 1, summarize: () => process.kill(process.pid, "SIGKILL") } });
      for (const prompt of ["One", "Two".padEnd(4000)]) await host.agent.prompt(prompt);`;
    expect((await start(source, [location, kind]).done).signal).toBe("SIGKILL");
    const host = await createHost(kind, await (await openStore(location)).session("s"));
    const summarize = vi.fn(() => "So far");
    expect(await host.guard({ compact: { aboveTokens: 500, keepTokens: 1, summarize } })).toMatchObject({
      canContinue: true,
    });
    await host.agent.continue();
    expect(summarize.mock.calls.map(([messages]) => messages.map(textOf))).toEqual([["One", "Done"]]);
  });

  test("messages that the host appends before and during the summary neither stop it nor go missing", async () => {
    const { session } = await sessionReporting(1000);
    const note = async (id) =>
      session.appendEntry(entry("custom_message", id, await session.getLeafId(), { content: id }));
    const host = await createHost(kind, session);
    await host.guard({
      compact: { aboveTokens: 900, keepTokens: 3, summarize: () => note("during").then(() => "So far") },
    });
    host.agent.subscribe(
      ({ type, message }) => type === "message_end" && message.role === "user" && note("before"),
    );
    await host.agent.prompt("Next");
    expect((await messagesOf(session)).slice(-5).map(textOf)).toEqual([
      "So far",
      "Next",
      "before",
      "during",
      "Done",
    ]);
  });

  test("what pi keeps from the model neither starts a compaction nor reaches summarize", async () => {
    const { session } = await newSession();
    const secret = "walrus ".repeat(2000);
    const output = { role: "bashExecution", command: "cat .env", output: secret, excludeFromContext: true };
    await session.appendEntries([
      said("a", null, "One"),
      entry("message", "b", "a", { message: output }),
      said("c", "b", secret),
      said("d", "c", secret),
      entry("context_edit", "x", "d", { targetId: "c", replacement: null }),
      entry("context_edit", "y", "x", { targetId: "d", replacement: { content: "Two" } }),
    ]);
    const summarize = vi.fn(() =>
      session.append({ type: "custom_message", content: "during" }).then(() => "So far"),
    );
    const host = await createHost(kind, session);
    await host.guard({ compact: { aboveTokens: 500, keepTokens: 1, summarize } });
    await host.agent.prompt("Three");
    expect(summarize).not.toHaveBeenCalled();
    await host.agent.prompt("Four".padEnd(4000));
    expect(summarize.mock.calls.map(([messages]) => messages.map(textOf))).toEqual([
      ["One", "Two", "Three", "Done"],
    ]);
    expect(await session.findEntries("compaction")).toHaveLength(1);
    expect(JSON.stringify(host.requests)).not.toContain("walrus");
  });

  test("the host's own transformContext gets the compacted messages", async () => {
    const { session } = await sessionReporting(1000);
    const transformContext = vi.fn(async (messages) => messages.slice());
    const host = await createHost(kind, session, { transformContext });
    await host.guard({ compact: { aboveTokens: 900, keepTokens: 0, summarize: () => "So far" } });
    await host.agent.prompt("Next");
    expect((await transformContext.mock.results[0].value).slice(-2).map(textOf)).toEqual(["So far", "Next"]);
  });

  test.each([{ keepTokens: 900 }, { aboveTokens: "900" }, { summarize: undefined }])(
    "%j is refused",
    async (wrong) => {
      const host = await createHost(kind, (await newSession()).session);
      const compact = { aboveTokens: 900, keepTokens: 150, summarize: () => "So far", ...wrong };
      await expect(host.guard({ compact })).rejects.toThrow(`\`${Object.keys(wrong)}\` must be`);
    },
  );
});
