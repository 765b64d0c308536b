// What has reached the disk when a call resolves.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { newUser } from "../support/command.js";
import { header, jsonl, said } from "../support/entries.js";
import { run } from "../support/processes.js";
import { scratch } from "../support/scratch.js";
import { canTrace, logSyncs, tracer } from "../support/syncs.js";

const PRELUDE = `
  import { SqliteSessionRepo, SqliteSessionStorage } from "pi-session-sqlite";
  const [folder, file, options] = [args[0], args[0] + "/sessions.db", JSON.parse(args[1])];
  const watched = async (call) => { say("begin"); await call(); say("resolved"); };`;

/** Each gives something to append to. */
const OPENERS = {
  "a store": `await (await SessionStore.open(file, options)).create({ cwd: "/a" })`,
  "a repo": `(await new SqliteSessionRepo({ sessionsRoot: folder, ...options }).create({ cwd: "/a" })).getStorage()`,
  "a storage": `await SqliteSessionStorage.create(undefined, file, { cwd: "/a", sessionId: "s", ...options })`,
};

/** The calls of the system during each `watched` call. */
async function traced(source, options = {}, folder = scratch()) {
  const { wrapper, calls } = tracer();
  await run(`${PRELUDE} ${source}; say("end");`, [folder, JSON.stringify(options)], wrapper);
  const [trace] = calls().split(String.raw`\"end\"`);
  // The JavaScript thread is the one that says "begin".
  const [, main] = /^(\d+) .*begin/m.exec(trace);
  expect(trace).not.toMatch(new RegExp(`^${main} +f(data)?sync`, "m"));
  return [...trace.matchAll(/begin([\s\S]*?)resolved/g)].map(([, during]) => during);
}

/** Whether the file that was written last was synced after that. */
function endsSynced(calls) {
  const rest = calls.slice(calls.lastIndexOf("pwrite64("));
  const file = /<.*?sessions\.db(?:-wal)?>/.exec(rest)?.[0];
  return [...rest.matchAll(/f(?:data)?sync\(\d+(<.*?>)/g)].some(([, synced]) => synced === file);
}

describe.skipIf(!canTrace).each(Object.entries(OPENERS))("in %s (needs strace)", (_, opener) => {
  test.each([
    [{}, true],
    [{ durability: "power" }, true],
    [{ durability: "process" }, false],
  ])(
    "with the options %j, whether an append is synced before it resolves is %s",
    async (options, isSynced) => {
      const source = `const session = ${opener};
      for (const id of ["a", "b", "c"]) await watched(() => session.appendEntry(said(id, null)))`;
      expect((await traced(source, options)).map(endsSynced)).toEqual(Array(3).fill(isSynced));
    },
  );

  test("a new database's name is synced, and so are those of the folders made for it", async () => {
    const top = scratch();
    const folders = [top, join(top, "new"), join(top, "new", "newer")];
    const [calls] = await traced(`await watched(async () => ${opener})`, {}, folders[2]);
    const synced = (part) => [...part.matchAll(/sync\(\d+<([^>]*)>/g)].map(([, path]) => path);
    expect(synced(calls)).toEqual(expect.arrayContaining(folders));
    // Only a sync that comes once the files exist covers their names.
    for (const name of ["sessions.db>", "sessions.db-wal>"])
      expect(synced(calls.slice(calls.indexOf(name))), name).toContain(folders[2]);
    expect(endsSynced(calls)).toBe(true);
  });
});

describe.skipIf(!canTrace)("by default (needs strace)", () => {
  test("a tool's start is synced before it resolves", async () => {
    const source = `const { journal } = ${OPENERS["a store"]};
      for (const callId of ["a", "b", "c"]) {
        const call = await journal.requestTool({ entryId: "e", callId, toolName: "pay" });
        await watched(() => journal.startTool(call));
      }`;
    expect((await traced(source)).map(endsSynced)).toEqual([true, true, true]);
  });

  test.each([
    ["a reply", 2, "Hello", false],
    ["a tool call", 5, "Pay", false],
    ["a tool call that a subscriber hears", 5, "Pay", true],
  ])("a request with %s makes %i syncs", async (_, count, prompt, subscribes) => {
    const source = `const { request } = await import("./__test__/support/requests.js");
      const store = await SessionStore.open(file);
      await store.create({ cwd: "/a", id: "s" });
      const serve = () => request("Agent 1.10", store, "${prompt}", { subscribes: ${subscribes} });
      await serve();
      for (const _ of "abc") await watched(serve)`;
    const syncsIn = (calls) => calls.match(/sync\(/g).length;
    expect((await traced(source)).map(syncsIn)).toEqual([count, count, count]);
  });

  test("a message is synced before a subscriber hears of it, and so is a result that has to wait for another tool", async () => {
    const source = `const { call, createHost, shopTools } = await import("./__test__/support/agents.js");
      const session = ${OPENERS["a store"]};
      const mark = () => (say("resolved"), say("begin"));
      const slow = {};
      slow.promise = new Promise((resolve) => (slow.resolve = resolve));
      const tools = shopTools((order) => order === "b" && slow.promise);
      const { agent, guard } = await createHost("Agent 1.10", session, { calls: [call("pay", "a"), call("pay", "b")], tools });
      await guard();
      agent.subscribe(({ type, toolCallId }) => {
        if (type === "message_end" || (type === "tool_execution_end" && toolCallId === "a")) mark();
        if (type === "tool_execution_end") slow.resolve();
      });
      say("begin");
      await agent.prompt("Pay")`;
    expect((await traced(source)).map(endsSynced)).toEqual(Array(6).fill(true));
  });

  const SESSIONS = 30;
  const OWN = ["--db", ".pi/agent/sessions.db"];
  const OTHER = ["--db", "other.db"];

  // Opening and closing a store sync it a few times, however little is written.
  test.each([
    ["list", [], "sessions.db", false],
    ["search tea", OWN, "sessions.db", false],
    ["import", [], "sessions.db", true],
    ["import", OTHER, "other.db", true],
    ["copy --to other.db", [], "sessions.db", false],
    ["copy --to other.db", [], "other.db", true],
  ])("for `%s` %j, whether each session is synced to %s is %s", (line, db, name, isSynced) => {
    const { syncsOf } = piUser(SESSIONS);
    expect(syncsOf([...line.split(" "), ...db], name) >= SESSIONS).toBe(isSynced);
  });

  test.each(["delete s0 --yes", "prune --older-than 0s --yes"])(
    "`%s` has synced pi's store when it reports",
    (line) => {
      const { withoutDb, callsOf } = piUser(1);
      withoutDb(["list"]);
      const [untilReport] = callsOf(line.split(" ")).split(/write\(1</);
      expect(endsSynced(untilReport)).toBe(true);
    },
  );
});

function piUser(sessions) {
  const user = newUser();
  const folder = join(user.home, ".pi/agent/sessions/--shop--");
  mkdirSync(folder, { recursive: true });
  for (let at = 0; at < sessions; at++)
    writeFileSync(join(folder, `${at}.jsonl`), jsonl(header(`s${at}`), said("a", null, `tea ${at}`)));
  function callsOf(args) {
    const { wrapper, calls } = tracer();
    expect(user.withoutDb(args, { wrapper })).toMatchObject({ status: 0 });
    return calls();
  }
  return { ...user, callsOf, syncsOf: (args, name) => logSyncs(callsOf(args), name) };
}
