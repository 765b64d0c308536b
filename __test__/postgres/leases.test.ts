// Runs are owned by leases on the server's clock.

import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { query } from "../../scripts/postgres/servers.js";
import { actions, newSession } from "../support/agent-crash.js";
import { call, createHost, messagesOf, wordsOf } from "../support/agents.js";
import { said } from "../support/entries.js";
import { start } from "../support/processes.js";
import { openStore } from "../support/scratch.js";
import { lockTables, ROUTES, schemaOf, sqlAt } from "../support/servers.js";

const LEASE_MS = 3000;

/** Its tool ends when its input has a line. Afterwards it takes another prompt. */
const OWNER = `
  const agents = await import("./__test__/support/agents.js");
  const session = await (await engine.open(args[0], { leaseMs: ${LEASE_MS} })).session("s");
  const line = () => new Promise((resolve) => process.stdin.once("data", resolve));
  const tools = agents.shopTools(() => { say("paying"); return line(); });
  const host = await agents.createHost("Agent 1.10", session, { calls: [agents.call("pay", "a")], tools });
  await host.guard({ onLiveRun: "wait" });
  say(await host.agent.prompt("Pay").then(() => host.agent.state.errorMessage ?? "no error", (error) => error.message));
  await line();
  await host.agent.prompt("Again");
  say("done");`;

describe.each(ROUTES)("%s", (_, route) => {
  test("a frozen owner is replaced, and when it wakes none of its run's writes is taken", async () => {
    const { store, session } = await newSession();
    const owner = start(OWNER, [route(store.path)]);
    await owner.heard();
    const [run] = await session.journal.getOpenRuns();
    const host = await createHost("Agent 1.10", await (await openStore(route(store.path))).session("s"), {
      calls: [call("pay", "a")],
    });
    const guarded = await host.guard({ onLiveRun: "wait" });
    expect(guarded.liveRuns).toEqual([run.id]);

    owner.child.kill("SIGSTOP");
    await sleep(LEASE_MS + 100);
    const recovery = await guarded.recover();
    expect([recovery.interruptedRuns, actions(recovery)]).toEqual([[run.id], ["unknown"]]);
    await host.resume();
    const read = async () => [await session.getEntries(), await session.journal.getToolCall({ callId: "a" })];
    const settled = await read();

    owner.child.kill("SIGCONT");
    owner.child.stdin.write("\n");
    expect(await owner.heard(2)).toContain("another writer has answered first");
    expect(await read()).toEqual(settled);

    owner.child.stdin.write("\n");
    await owner.heard(3);
    await session.refresh();
    expect(wordsOf(await messagesOf(session)).slice(-3)).toEqual(["Done", "Again", "Done"]);
  });
});

test("a lease is renewed while JavaScript's thread is blocked", async () => {
  const { store, session } = await newSession();
  const owner = await (await openStore(store.path, { leaseMs: LEASE_MS })).session("s");
  await owner.journal.startRun({ id: "run" });
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LEASE_MS * 1.5);
  expect(await session.journal.claim("other")).toMatchObject({ isGranted: false, liveRuns: ["run"] });
  await owner.appendEntry(said("a", null));
});

test("a lease that has run out fences its handle even if nobody has taken over, until the run is ended", async () => {
  const { store, session } = await newSession();
  await session.journal.startRun({ id: "run" });
  await sqlAt(store.path, "UPDATE leases SET expires = now()");
  await expect(session.appendEntry(said("a", null))).rejects.toMatchObject({
    code: "conflict",
    message: expect.stringContaining("lost its lease"),
  });
  await expect(session.journal.endRun("run", "completed")).rejects.toMatchObject({ code: "conflict" });
  expect(await session.getEntryCount()).toBe(0);
  expect(await session.journal.claim("next")).toMatchObject({ isGranted: true, interruptedRuns: ["run"] });
  await session.appendEntry(said("a", null));
});

test.each([1, 3])("a run keeps its lease when its role may have only %i connections", async (limit) => {
  const { store, session } = await newSession();
  const role = schemaOf(store.path);
  await query(
    process.env.TEST_POSTGRES,
    `CREATE ROLE ${role} LOGIN CONNECTION LIMIT ${limit} IN ROLE pg_read_all_data, pg_write_all_data`,
  );
  const limited = await openStore(store.path.replace("test@", `${role}@`), {
    leaseMs: LEASE_MS,
    maxConnections: limit,
  });
  const [owner, ...readers] = await Promise.all(Array.from({ length: 6 }, () => limited.session("s")));
  await owner.journal.startRun({ id: "run" });
  // With more than one, the calls would take them all, and then wait.
  const unlock = limit > 1 ? await lockTables(store.path, "labels") : () => {};
  const reading = Promise.all(readers.map((reader) => reader.getLabel("a")));
  await sleep(LEASE_MS * 1.3);
  expect(await session.journal.claim("other")).toMatchObject({ isGranted: false, liveRuns: ["run"] });
  await unlock();
  await reading;
  await owner.appendEntry(said("a", null));
});
