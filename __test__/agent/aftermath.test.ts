// What a failed or aborted run leaves behind must not act later, out of its place.

import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { barrier, crashed, newSession } from "../support/agent-crash.js";
import {
  AGENTS,
  call,
  createHost,
  HOSTS,
  messagesOf,
  shop,
  shopTools,
  text,
  tool,
  wordsOf,
} from "../support/agents.js";
import { user } from "../support/entries.js";
import { soon } from "../support/runs.js";
import { closing } from "../support/scratch.js";

const TWO_CALLS = [call("pay", "a"), call("pay", "b")];

function failOnce(agent, type) {
  const stop = agent.subscribe((event) => {
    if (event.type !== type) return;
    stop();
    throw new Error("The socket is closed");
  });
}

describe.each(HOSTS)("%s", (kind) => {
  test("a handle that is closed amid a tool holds the session until that tool is recorded", async () => {
    const [{ store, session }, paying] = [await newSession(), barrier()];
    const first = await createHost(kind, session, {
      calls: [call("pay", "a")],
      tools: shopTools(paying.wait),
    });
    await first.guard();
    const running = first.agent.prompt("Pay").catch(() => {});
    await paying.reached;
    await session.close();

    const second = await shop(kind, await store.session("s"));
    const guarded = await second.guard({ resolveInterrupted: () => "retry" });
    expect(guarded.recovered).toMatchObject([{ action: "still_running" }]);
    await Promise.all([running, paying.release()]);
    await second.agent.prompt("Again");
    expect([wordsOf(second.requests[0]), second.effects]).toEqual([["Pay", "calls", "pay a", "Again"], []]);
  });

  test("closing the handle does not cost the result of a tool that outlives its run", async () => {
    const { store, session } = await newSession();
    const slow = barrier();
    const host = await createHost(kind, session, {
      calls: TWO_CALLS,
      tools: shopTools((order) => order === "b" && slow.wait()),
    });
    await host.guard({ onLiveRun: "wait" });
    failOnce(host.agent, "tool_execution_end");
    await host.agent.prompt("Pay");
    await session.close();
    const next = await shop(kind, await store.session("s"));
    expect((await next.guard({ onLiveRun: "wait" })).liveRuns).toHaveLength(1);
    await Promise.all([next.agent.prompt("Next"), slow.release()]);
    expect(wordsOf(next.requests[0])).toEqual(["Pay", "calls", "pay a", "pay b", "Next"]);
    await expect(session.getEntryCount()).rejects.toMatchObject({ code: "closed" });
  });

  test("abort reaches a tool that outlives its run", async () => {
    const { session } = await newSession();
    const pay = tool("pay", (id, _, signal) =>
      id === "a" ? text("Paid") : sleep(600_000, undefined, { signal }),
    );
    const host = await createHost(kind, session, { calls: TWO_CALLS, tools: [pay] });
    await host.guard({ onLiveRun: "wait" });
    failOnce(host.agent, "tool_execution_end");
    await host.agent.prompt("Pay");
    expect(await session.journal.getOpenRuns()).toHaveLength(1);
    await host.agent.abort();
    await soon(() => session.journal.getOpenRuns()).toEqual([]);
  });

  test.each(["an earlier tool", "its gate"])(
    "a call that is aborted during %s never runs, although the handle is closed at once",
    async (during) => {
      const { store, session } = await newSession();
      const [effects, held] = [[], barrier()];
      const tools = shopTools((order) => effects.push(order) && held.wait()).map((one) => ({
        ...one,
        executionMode: "sequential",
      }));
      const gate = during === "its gate" ? held.wait : undefined;
      const host = await createHost(kind, session, { calls: TWO_CALLS, tools, gate });
      await host.guard();
      const running = host.agent.prompt("Pay");
      await held.reached;
      const ending = [running, host.agent.abort(), session.close()];
      const other = await store.session("s");
      // While it is held, so that a kill would change nothing either.
      await soon(() => other.journal.getToolCall({ callId: "b" })).toMatchObject({ status: "denied" });
      held.release();
      await Promise.allSettled(ending);

      const next = await shop(kind, other);
      await next.guard();
      await next.agent.prompt("Never mind");
      expect([effects, next.effects]).toEqual([gate ? [] : ["a"], []]);
    },
  );

  test("a call that was approved and then aborted never runs", async () => {
    const { session } = await newSession();
    async function gate(callId) {
      await session.journal.askApproval({ callId });
      await session.journal.answerApproval({ callId }, { approved: true });
      failOnce(host.agent, "tool_execution_end");
      void host.agent.abort();
    }
    const host = await shop(kind, session, { calls: TWO_CALLS, gate });
    await host.guard({ onLiveRun: "wait" });
    await host.agent.prompt("Pay");
    expect((await session.journal.getToolCall({ callId: "a" })).status).toBe("denied");
    await host.agent.prompt("Never mind");
    expect(host.effects).toEqual([]);
  });
});

describe.each(AGENTS)("%s", (kind) => {
  test.each(["another agent has answered", "the leaf has moved back"])(
    "an unsaved response does not pay once %s",
    async (event) => {
      const { store, session } = await newSession();
      const effects = [];
      const hostOf = (handle, id) =>
        createHost(kind, handle, {
          tools: shopTools((order) => effects.push(order)),
          script: (messages) =>
            wordsOf(messages).at(-1) === "Buy" ? [call("pay", id, { order: "42" })] : "Done",
        });
      const isAnswered = event === "another agent has answered";
      const host = await hostOf(session, "first");
      await host.guard({ onLiveRun: isAnswered ? "wait" : "branch" });
      await host.agent.prompt("Hello");
      const [before, append] = [await session.getLeafId(), session.write.bind(session)];
      const fault = vi
        .spyOn(session, "write")
        .mockImplementation((entries, options) =>
          entries[0].message.role === "user"
            ? append(entries, options)
            : Promise.reject(new Error("No space")),
        );
      await host.agent.prompt("Buy").catch(() => {});
      fault.mockRestore();
      if (isAnswered) {
        const other = await hostOf(await store.session("s"), "second");
        await other.guard({ onLiveRun: "wait" });
        await other.agent.continue();
      } else {
        await session.setLeafId(before);
      }
      await host.agent.prompt("Thanks");
      const answer = isAnswered ? ["Buy", "calls", "pay 42", "Done"] : [];
      expect(wordsOf(await messagesOf(session))).toEqual(["Hello", "Done", ...answer, "Thanks", "Done"]);
      expect(effects).toEqual(isAnswered ? ["42"] : []);
      expect(JSON.stringify(await session.getEntries())).toContain('"id":"first"');
    },
  );

  test("a reset after a failed run gives its calls up", async () => {
    const { session } = await newSession();
    const host = await shop(kind, session, {
      script: (messages) => (wordsOf(messages).at(-1) === "Pay" ? TWO_CALLS : "Done"),
    });
    await host.guard();
    failOnce(host.agent, "tool_execution_start");
    await host.agent.prompt("Pay");
    host.agent.reset();
    await host.agent.prompt("New topic");
    expect([wordsOf(host.requests.at(-1)), host.effects]).toEqual([["New topic"], []]);
  });

  test("a prompt that may branch starts at once although a read is under way", async () => {
    const { session } = await newSession();
    const host = await shop(kind, session);
    await host.guard({ onLiveRun: "branch" });
    const calls = [session.getEntries(), host.agent.prompt("Hello")];
    expect(host.agent.signal).toBeDefined();
    await Promise.all(calls);
  });

  test("of two agents that continue after a crash, one asks the model and neither fails", async () => {
    const { store, session } = await crashed([call("pay", "a")], ["finished"]);
    const hosts = [await shop(kind, session), await shop(kind, await store.session("s"))];
    for (const host of hosts)
      expect(await host.guard({ onLiveRun: "wait" })).toMatchObject({ canContinue: true });
    await Promise.all(hosts.map(({ agent }) => agent.continue()));
    expect(hosts.flatMap(({ requests }) => requests)).toHaveLength(1);
  });
});

test("what a harness is given while it waits is stored although the wait is aborted", async () => {
  const { store, session } = await newSession();
  await closing(await store.session("s")).journal.startRun();
  const host = await shop("AgentHarness 0.83", session);
  await host.guard({ onLiveRun: "wait" });
  const waiting = host.agent.prompt("Hello").catch((error) => error.name);
  await host.agent.appendMessage(user("A note"));
  await host.agent.abort();
  expect([await waiting, wordsOf(await messagesOf(session))]).toEqual(["AbortError", ["A note"]]);
});
