import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { assistant, entry, said, usage, user } from "../support/entries.js";
import { hasNewerNode, onNewerNode } from "../support/newer-node.js";
import { spent } from "../support/pi-files.js";
import { run, start } from "../support/processes.js";
import { reader, soon, statesOf } from "../support/runs.js";
import { newLocation, openStore, scratch } from "../support/scratch.js";

const PRELUDE = `
  process.env.PI_OFFLINE = "1";
  const { calling, openSdk, reply } = await import("${new URL("../support/sdk.js", import.meta.url)}");
  const store = await engine.open(args[0]);
  const open = async (responses, options) => openSdk(await store.openOrCreate({ id: "s", cwd: args[1] }), args[1], responses, options);
  const never = () => new Promise(() => setInterval(() => {}, 1000));
  const failure = (work) => work.then(() => "no failure", ({ code, message }) => ({ code, message }));
`;

describe.skipIf(!hasNewerNode)("a program on pi's SDK (needs Node 22)", () => {
  async function newProgram() {
    const [location, folder] = [newLocation(), scratch()];
    const store = await openStore(location);
    const args = (source) => [PRELUDE + source, [location, folder], onNewerNode];
    return {
      store,
      folder,
      run: (source) => run(...args(source)),
      start: (source) => start(...args(source)),
      entries: async () => (await store.session("s")).getEntries(),
    };
  }

  test("sends no redacted text again, neither in a run nor after it, and keeps its entries", async () => {
    const program = await newProgram();
    const [{ requests, entries }] = await program.run(`
      const other = await engine.open(args[0]);
      const tools = { forget: () => other.redact("first-made-up") };
      const { session, requests, flush } = await open([calling("forget"), reply("Done"), reply("Again")], { tools });
      await session.prompt("Use first-made-up and second-made-up");
      await other.redact("second-made-up");
      await session.prompt("Go on");
      await flush();
      say({ requests, entries: session.sessionManager.getEntries() });`);
    expect(requests.map(([prompt]) => prompt)).toEqual([
      "Use first-made-up and second-made-up",
      "Use [redacted] and second-made-up",
      "Use [redacted] and [redacted]",
    ]);
    expect(requests[2].slice(1)).toEqual(["forget", "forget done", "Done", "Go on"]);
    expect(entries).toEqual(await program.entries());
  });

  test("is followed and cancelled from another process, and refuses `needsApproval`", async () => {
    const program = await newProgram();
    const session = await program.store.create({ id: "s", cwd: program.folder });
    const events = reader(session);
    const child = program.start(`
      say(await failure(open([], { needsApproval: () => true })));
      const stopped = () => new Promise((resolve) => session.agent.signal.addEventListener("abort", resolve));
      const tools = { charge: () => (say("charging"), stopped()), ship() {} };
      const { session } = await open([calling("charge", "ship"), reply("Sent")], { tools });
      process.stdin.resume();
      await session.prompt("Order");
      say(session.messages.at(-1).stopReason);`);
    await child.heard(2);
    await session.cancel();
    await child.heard(3);
    expect(child.values).toMatchObject([{ code: "invalid_argument" }, "charging", "aborted"]);
    expect([readFileSync(join(program.folder, "effects"), "utf8"), await program.store.runs()]).toEqual([
      "charge\n",
      [],
    ]);
    await soon(() => statesOf(events)).toEqual(["live", "cancelled"]);
  });

  test("is killed mid-tool, and resumes with no tool run twice and the entries of its manager", async () => {
    const program = await newProgram();
    const killed = program.start(`
      const tools = { reserve() {}, charge: () => (say("charging"), never()), ship() {} };
      const { session } = await open([calling("reserve", "charge", "ship")], { tools });
      await session.prompt("Order");`);
    await killed.heard();
    await killed.kill();
    const [{ recovered, canContinue, requests, entries }] = await program.run(`
      const resolveInterrupted = () => ({ content: [{ type: "text", text: "was charged" }] });
      const tools = { reserve() {}, charge() {}, ship() {} };
      const { session, ...rest } = await open([reply("Sent"), reply("Welcome")], { tools, resolveInterrupted });
      await rest.continue();
      await session.prompt("Thanks");
      session.setSessionName("An order");
      session.sessionManager.appendLabelChange(session.sessionManager.getLeafId(), "end");
      session.dispose();
      await store.close();
      say({ recovered: rest.recovered, canContinue: rest.canContinue, requests: rest.requests, entries: session.sessionManager.getEntries() });`);
    expect([recovered.map(({ action }) => action), canContinue]).toEqual([["resolved", "ran"], true]);
    expect(readFileSync(join(program.folder, "effects"), "utf8")).toBe("reserve\ncharge\nship\n");
    expect(requests[1]).toEqual([
      "Order",
      "reserve",
      "reserve done",
      "was charged",
      "ship done",
      "Sent",
      "Thanks",
    ]);
    expect(await program.entries()).toEqual(entries);
    expect(await program.store.list()).toMatchObject([{ name: "An order" }]);
  });

  test('waits its turn, is refused with "reject", and then sees what the other has added', async () => {
    const program = await newProgram();
    const [refusal, requests, names] = await program.run(`
      const gate = Promise.withResolvers();
      const entered = Promise.withResolvers();
      const first = await open([calling("slow"), reply("One")], { tools: { slow: () => (entered.resolve(), gate.promise) } });
      const second = await open([reply("Two")]);
      const third = await open([], { onLiveRun: "reject" });
      const running = first.session.prompt("first");
      await entered.promise;
      say(await failure(third.session.prompt("third")));
      third.session.setSessionName("Named meanwhile");
      const waiting = second.session.prompt("second");
      gate.resolve();
      await Promise.all([running, waiting, third.flush()]);
      say(second.requests);
      say((await store.list()).map(({ name }) => name));`);
    expect([refusal.code, requests, names]).toEqual([
      "conflict",
      [["first", "slow", "slow done", "One", "second"]],
      ["Named meanwhile"],
    ]);
    const entries = await program.entries();
    expect(entries.map(({ parentId }) => parentId)).toEqual([
      null,
      ...entries.slice(0, -1).map(({ id }) => id),
    ]);
  });

  test("of two replicas that can continue, one runs the tool", async () => {
    const program = await newProgram();
    await (await program.store.create({ id: "s", cwd: program.folder })).appendEntry(said("Pay", null));
    const [requests] = await program.run(`
      const replica = () => open([calling("charge"), reply("Paid")], { tools: { charge() {} } });
      const replicas = [await replica(), await replica()];
      await Promise.all(replicas.map((one) => one.canContinue && one.continue()));
      say(replicas.flatMap(({ requests }) => requests));`);
    expect([requests.length, readFileSync(join(program.folder, "effects"), "utf8")]).toEqual([2, "charge\n"]);
  });

  test("sees what is appended during its run, and its manager has the stored branch", async () => {
    const program = await newProgram();
    const [requests, branch, refusal] = await program.run(`
      const [other, named] = [await store.openOrCreate({ id: "s", cwd: args[1] }), await open([])];
      const note = (content) => other.append({ type: "message", message: { role: "user", content: [{ type: "text", text: content }], timestamp: 1 } });
      let refusal;
      async function look() {
        await note("In the tool");
        named.session.setSessionName("Named");
        await named.flush();
        refusal = await failure(named.session.prompt("nested"));
      }
      const answering = () => note("In the answer").then(() => reply("One"));
      const { session, requests } = await open([calling("look"), answering, reply("Two")], { tools: { look } });
      await session.prompt("first");
      await session.prompt("second");
      say(requests);
      say(session.sessionManager.getBranch());
      say(refusal.code);`);
    const turn = ["first", "look", "look done", "In the tool"];
    expect(requests.slice(1)).toEqual([turn, [...turn, "In the answer", "One", "second"]]);
    expect([branch, refusal]).toEqual([await program.entries(), "conflict"]);
  });

  test("honours an edit of a message that a retained tail keeps", async () => {
    const program = await newProgram();
    await (await program.store.create({ id: "s", cwd: program.folder })).appendEntries([
      said("a", null),
      said("b", "a"),
      entry("compaction", "k", "b", { summary: "S", tokensBefore: 1, retainedTail: [user("a"), user("b")] }),
      entry("context_edit", "e", "k", { targetId: "a", replacement: null }),
    ]);
    const [request] = await program.run(`
      const { session, requests } = await open([reply("One")]);
      await session.prompt("first");
      say(requests[0].slice(1));`);
    expect(request).toEqual(["b", "first"]);
  });

  test("can be aborted while it waits, and keeps the session through a retry", async () => {
    const program = await newProgram();
    const [aborted, requests] = await program.run(`
      const settings = { retry: { enabled: true, maxRetries: 1, baseDelayMs: 400 } };
      const asked = Promise.withResolvers();
      const failing = () => (asked.resolve(), reply("", { stopReason: "error", errorMessage: "529 overloaded" }));
      const first = await open([failing, reply("One")], { settings });
      const [second, third] = [await open([reply("Two")]), await open([])];
      const running = first.session.prompt("first");
      await asked.promise;
      const [waiting, given] = [second.session.prompt("second"), third.session.prompt("third").catch(({ name }) => name)];
      while (!third.session.isStreaming) await new Promise(setImmediate);
      await third.session.abort();
      say(await given);
      await Promise.all([running, waiting]);
      say(second.requests);`);
    expect([aborted, requests]).toEqual(["AbortError", [["first", "One", "second"]]]);
  });

  test("resumes a moved leaf and a retained tail, and stores its own moves and compactions", async () => {
    const program = await newProgram();
    const tail = [user("kept"), assistant("answer", { usage: usage(1, 5) })];
    await (await program.store.create({ id: "s", cwd: program.folder })).appendEntries([
      said("a", null),
      entry("compaction", "k", "a", { summary: "S", tokensBefore: 1, retainedTail: tail }),
      said("b", "k"),
      entry("leaf", "l", "b", { targetId: "k" }),
    ]);
    const [first, second] = await program.run(`
      const { session, requests, flush } = await open([reply("One"), reply("Two")]);
      const manager = session.sessionManager;
      await session.prompt("first");
      const back = manager.getLeafId();
      await session.prompt("second");
      await session.navigateTree(back);
      manager.appendCompaction("T", manager.getEntries().find(({ message }) => message?.content[0]?.text === "answer").id, 1);
      await flush();
      say(requests[0].slice(1));
      const again = await open([reply("Three")]);
      await again.session.prompt("third");
      say(again.requests[0]);`);
    expect(first).toEqual(["kept", "answer", "first"]);
    expect(second).toEqual([expect.stringContaining("T"), "answer", "first", "One", "third"]);
    expect(await spent(program.store)).toBe(0);
  });

  test("has what an extension adds in a hook before the tool or the model is called", async () => {
    const program = await newProgram();
    const seen = await program.run(`
      const stored = async () => say((await (await store.session("s")).findEntries("custom")).map(({ customType }) => customType));
      const extension = (pi) => ["context", "tool_call"].forEach((hook) => pi.on(hook, () => void pi.appendEntry(hook)));
      const asking = () => stored().then(() => calling("look"));
      const { session } = await open([asking, reply("One")], { extensionFactories: [extension], tools: { look: stored } });
      await session.prompt("first");`);
    expect(seen).toEqual([["context"], ["context", "tool_call"]]);
  });

  test("refuses a prompt once it has been disposed of", async () => {
    const [refusal] = await (await newProgram()).run(`
      const { session } = await open([reply("One")]);
      session.dispose();
      say(await failure(session.prompt("first")));`);
    expect(refusal.code).toBe("closed");
  });

  test.each([
    ["user", ["first"]],
    ["assistant", ["first", "One"]],
  ])("stores the %s's message although a subscriber throws at it", async (role, words) => {
    const program = await newProgram();
    await program.run(`
      const { session } = await open([reply("One")]);
      const stop = session.subscribe(({ type, message }) => {
        if (type !== "message_end" || message.role !== "${role}") return;
        stop();
        throw new Error("The socket is closed");
      });
      await session.prompt("first");`);
    const messages = (await program.entries()).flatMap(({ message }) =>
      message?.role === "system" ? [] : (message ?? []),
    );
    expect(messages.map(({ content, errorMessage }) => errorMessage ?? content[0].text)).toEqual([
      ...words,
      "The socket is closed",
    ]);
  });

  test("has stored a message by the time that its agent's subscribers hear of its end", async () => {
    const found = await (await newProgram()).run(`
      const { session } = await open([reply("One")]);
      session.agent.subscribe(async ({ type, message }) => {
        if (type === "message_end" && message.role !== "system")
          say((await (await store.session("s")).getContext()).at(-1).message.content[0].text);
      });
      await session.prompt("first");`);
    expect(found).toEqual(["first", "One"]);
  });

  test("does not call the model for a prompt that cannot be stored", async () => {
    const program = await newProgram();
    const [requests] = await program.run(`
      const { session, requests } = await open([reply("One")]);
      await store.delete("s");
      await failure(session.prompt("first"));
      say(requests);`);
    expect(requests).toEqual([]);
  });

  test.each([
    ["delete SessionManager.prototype._persist", "no _persist"],
    ["SessionManager.prototype._appendEntry = () => {}", "does not pass new entries to _persist"],
    ["delete AgentSession.prototype._startRun", "no _startRun"],
  ])("fails at once on a pi where `%s`", async (change, fault) => {
    const program = await newProgram();
    const [{ message }] = await program.run(`
      const { AgentSession, SessionManager } = await import("@earendil-works/pi-coding-agent");
      ${change};
      say(await failure(open([])));`);
    expect([message, await program.entries()]).toEqual([expect.stringContaining(fault), []]);
  });
});
