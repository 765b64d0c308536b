// Workers find the runs that were cut off, and exactly one takes each.

import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { barrier } from "../support/agent-crash.js";
import { call, createHost, messagesOf, shopTools, wordsOf } from "../support/agents.js";
import { start } from "../support/processes.js";
import { begun, cutOff, reader, soon, startWorker, statesOf, twoStores } from "../support/runs.js";
import { openStore } from "../support/scratch.js";
import { calling, FOR_EVER, goingOn, speaker } from "../support/speakers.js";

const answer = () => ["Done"];
const wordsIn = async (session) => wordsOf(await messagesOf(await session.refresh().then(() => session)));

test("a run is listed while it is live or cut off, and stays the same run through a recovery", async () => {
  const { store, session } = await twoStores();
  const live = [];
  const runId = await cutOff(store.path, "s", {
    isReady: async () => live.push(...(await store.runs())),
  });
  const run = {
    sessionId: "s",
    runId,
    startedAt: expect.any(String),
    attempts: 0,
    cursor: expect.any(String),
  };
  expect(live).toEqual([{ ...run, state: "live" }]);
  expect(await store.runs()).toEqual([{ ...run, state: "interrupted" }]);

  const { agent, canContinue } = await speaker(session, answer);
  expect([canContinue, await store.runs({ state: "interrupted" })]).toEqual([
    true,
    [{ ...run, state: "interrupted" }],
  ]);
  expect(await store.runs({ state: "live" })).toEqual([]);
  await agent.continue();
  expect(await store.runs()).toEqual([]);
  expect((await store.check()).problems).toEqual([]);
});

test("the list is paged oldest first, is a scope's own, and loses a session that is deleted", async () => {
  const store = await openStore();
  for (const [id, user] of ["ada", "bert", "ada", "ada"].entries()) {
    await using session = await store.scope({ user }).create({ cwd: "/", id: `${id}` });
    await session.journal.startRun();
  }
  const [ada, idsOf] = [
    store.scope({ user: "ada" }),
    (runs) => runs.map(({ sessionId }) => sessionId).join(""),
  ];
  const page = await ada.runs({ limit: 2 });
  expect([page, await ada.runs({ cursor: page[1].cursor })].map(idsOf)).toEqual(["02", "3"]);
  expect(await ada.runs({ metadata: { user: "bert" } })).toEqual([]);
  await store.delete("2");
  expect(idsOf(await store.runs())).toBe("013");
  for (const options of [{ cursor: "1.2" }, { state: "completed" }, { metadata: {} }, { status: "live" }])
    await expect(store.runs(options)).rejects.toMatchObject({ code: "invalid_argument" });

  const taken = [];
  startWorker(ada, ({ id }) => taken.push(id));
  await soon(async () => idsOf(await store.runs())).toBe("1");
  expect(taken.sort()).toEqual(["0", "3"]);
});

test("of three workers one takes each run, none takes a live one, and none has more than its share at once", async () => {
  const { store, session } = await twoStores();
  const ids = ["a", "b", "c", "d", "e", "f", "g", "h"];
  for (const id of ids) await cutOff(store.path, id);
  const slow = barrier();
  const live = (await speaker(session, () => [slow.wait(), "Done"])).agent.prompt("Hello");
  const [taken, loads] = [[], []];
  for (let count = 0; count < 3; count++) {
    let load = 0;
    async function handler(session) {
      taken.push(session.id);
      loads.push(++load);
      await goingOn(() => [20, "Done"])(session);
      load--;
    }
    startWorker(await openStore(store.path), handler, { concurrency: 2 });
  }
  await soon(() => store.runs()).toMatchObject([{ sessionId: "s", state: "live" }]);
  await Promise.all([slow.release(), live]);
  expect([taken.sort(), Math.max(...loads)]).toEqual([ids, 2]);
  for (const id of ids) expect(await wordsIn(await store.session(id))).toEqual(["Hello", "Done"]);
});

test("a run that keeps killing its process backs off, and is abandoned until somebody takes it up", async () => {
  const { store, session } = await twoStores();
  const runId = await cutOff(store.path, "s");
  const source = `await (await engine.open(args[0])).resumeRuns((_, { attempts }) => {
    say([attempts, Date.now()]);
    process.kill(process.pid, "SIGKILL");
  }, { maxAttempts: 2 });`;
  const [[first], [second]] = [
    (await start(source, [store.path]).done).values,
    (await start(source, [store.path]).done).values,
  ];
  expect([first[0], second[0]]).toEqual([1, 2]);
  // The pause is counted from just before the handler.
  expect(second[1] - first[1]).toBeGreaterThan(500);
  expect(await store.runs({ state: "abandoned" })).toMatchObject([{ runId, attempts: 2 }]);
  expect(await store.runs({ state: "interrupted" })).toEqual([]);

  await (await speaker(session, answer)).agent.continue();
  expect(await store.runs()).toEqual([]);
});

test.runIf(process.env.TEST_ENGINE === "sqlite")(
  "by default a handler that throws gets five attempts, ever further apart",
  async () => {
    const { store } = await twoStores();
    await cutOff(store.path, "s");
    const [times, errors] = [[], []];
    const fail = () => Promise.reject(new Error(`No key ${times.push(Date.now())}`));
    startWorker(store, fail, { onError: (error, run) => errors.push(`${error.message} ${run.sessionId}`) });
    await soon(() => store.runs()).toMatchObject([{ state: "abandoned", attempts: 5, error: "No key 5" }]);
    expect(errors).toEqual([1, 2, 3, 4, 5].map((attempt) => `No key ${attempt} s`));
    for (const [index, pause] of [1000, 2000, 4000, 8000].entries())
      expect(times[index + 1] - times[index]).toBeGreaterThanOrEqual(pause - 1);
  },
);

test("a run that the model has failed keeps its error, is asked again only by retry(), and loses the error to a redaction", async () => {
  const { store, session } = await twoStores();
  await (await speaker(session, () => [new Error("Overloaded by zq7plum")])).agent.prompt("Hello");
  const [{ runId, ...run }] = await store.runs();
  expect(run).toMatchObject({ state: "interrupted", error: "Overloaded by zq7plum" });
  const stop = startWorker(store, goingOn(answer));
  await soon(() => store.runs()).toMatchObject([{ state: "abandoned", attempts: 1, error: run.error }]);
  await stop();

  const errors = async () => [(await store.runs())[0].error, (await session.journal.getRun(runId)).error];
  await store.redact("zq7plum");
  expect(await errors()).toEqual(Array(2).fill("Overloaded by [redacted]"));
  await session.redact((await session.getHistory({ limit: 1 }))[0].id);
  expect(await errors()).toEqual(Array(2).fill("[redacted]"));
  await (await speaker(session, answer)).retry();
  expect([await store.runs(), (await store.check()).problems]).toEqual([[], []]);
});

test("a new prompt takes the place of an unfinished run, with attempts of its own", async () => {
  const { store } = await twoStores();
  await cutOff(store.path, "s");
  const stop = startWorker(store, () => {});
  await soon(() => store.runs()).toMatchObject([
    { state: "abandoned", error: expect.stringContaining("without going on") },
  ]);
  await stop();
  const runId = await cutOff(store.path, "s");
  expect(await store.runs()).toEqual([expect.objectContaining({ runId, state: "interrupted", attempts: 0 })]);
});

test("an attempt that finds another's run in its way does not count", async () => {
  const { store, far } = await twoStores();
  await cutOff(store.path, "s");
  const attempts = [];
  startWorker(store, async (session, run) => {
    const other = attempts.push(run.attempts) === 1 && (await far.journal.startRun());
    await goingOn(answer)(session);
    if (other) await far.journal.endRun(other.id, "completed");
  });
  await soon(() => wordsIn(far)).toEqual(["Hello", "Done"]);
  expect(attempts).toEqual([1, 1]);
});

test("a harness goes on by a prompt, which is part of the attempt", async () => {
  const { store, session } = await twoStores();
  const runId = await cutOff(store.path, "s", { kind: "Agent 0.83" });
  const [events, seen] = [reader(session), []];
  await begun(session);
  startWorker(store, async (session) => {
    const host = await createHost("AgentHarness 0.83", session);
    host.agent.on("context", async () => void seen.push(...(await store.runs())));
    if ((await host.guard()).canContinue) await host.resume();
  });
  await soon(() => statesOf(events)).toEqual(["interrupted", "live", "completed"]);
  expect(seen).toMatchObject([{ runId, state: "live", attempts: 1 }]);
});

test("a worker stops taking runs at its signal, and waits for those that it has", async () => {
  const { store, session } = await twoStores();
  await cutOff(store.path, "s");
  const slow = barrier();
  const stop = startWorker(
    store,
    goingOn(() => [slow.wait(), "Done"]),
  );
  await slow.reached;
  const stopping = stop().then(() => wordsIn(session));
  await cutOff(store.path, "later");
  slow.release();
  expect([await stopping, await store.runs()]).toMatchObject([
    ["Hello", "Done"],
    [{ sessionId: "later", attempts: 0 }],
  ]);
});

test("a worker refuses what it cannot work with, and ends with its store", async () => {
  const { store, other } = await twoStores();
  for (const args of [[undefined], [answer, { concurrency: 0 }], [answer, { maxAttempts: 0 }]])
    await expect(store.resumeRuns(...args)).rejects.toMatchObject({ code: "invalid_argument" });
  await expect((await openStore(store.path, { readOnly: true })).resumeRuns(answer)).rejects.toMatchObject({
    code: "read_only",
  });
  const working = other.resumeRuns(answer);
  await other.close();
  await working;
});

test("runs, recoveries, waits and retries are published with ids and times, and no text", async () => {
  const { store, session, far } = await twoStores();
  const heard = [];
  for (const name of ["run", "recovery", "wait", "retry"]) {
    const listener = (message) => heard.push({ name, ...message });
    subscribe(`pi-session-sqlite:${name}`, listener);
    onTestFinished(() => void unsubscribe(`pi-session-sqlite:${name}`, listener));
  }
  const [paying, respond] = [barrier(), calling(call("pay", "a", { order: "zq7plum" }))];
  const runId = await cutOff(store.path, "s", {
    respond,
    tools: shopTools(() => paying.wait() && FOR_EVER),
    isReady: () => paying.reached,
  });
  startWorker(store, goingOn(respond));
  await soon(() => heard.at(-1)).toMatchObject({ name: "retry", event: "end", runId, attempt: 1 });
  const holder = await far.journal.startRun();
  const waiting = (await speaker(session, () => [new Error("zq7plum")])).prompt("zq7plum");
  await soon(() => heard.at(-1).name).toBe("wait");
  await sleep(20).then(() => far.journal.endRun(holder.id, "completed"));
  await waiting;

  expect(
    heard.map(({ name, event, outcome, calls }) => [name, outcome ?? event ?? calls[0].action].join(" ")),
  ).toEqual([
    ...[
      "run start",
      "retry start",
      "run start",
      "recovery unknown",
      "run completed",
      "run start",
      "run completed",
      "retry end",
    ],
    ...["wait start", "wait end", "run start", "run failed"],
  ]);
  for (const message of heard)
    expect(message).toMatchObject({ sessionId: "s", runId: expect.any(String), time: expect.any(Number) });
  expect(heard.at(-3).durationMs).toBeGreaterThan(0);
  expect(JSON.stringify(heard)).not.toContain("zq7plum");
});

test.each(["cancel", "prompt"])("a worker's retry does nothing after the user's %s", async (act) => {
  const [{ store, session, other }, taken, asked] = [await twoStores(), barrier(), []];
  const user = await speaker(session, (messages) => [messages.length > 2 ? "Fine" : new Error("Overloaded")]);
  await user.prompt("Hello");
  const stop = startWorker(other, async (session) => {
    const { retry } = await speaker(session, () => asked.push("again") && ["Again"]);
    await taken.wait();
    await retry();
  });
  await taken.reached;
  await (act === "cancel" ? session.cancel() : user.prompt("Are you there?"));
  const entries = await session.getEntries();
  taken.release();
  await stop();
  expect([asked, await session.getEntries(), await store.runs()]).toEqual([[], entries, []]);
});
