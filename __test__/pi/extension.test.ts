// The packed package, installed into the real `pi`.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { ids, said, textOf } from "../support/entries.js";
import { hasNewerNode } from "../support/newer-node.js";
import { newUser, unpack, unpacked } from "../support/pi-user.js";
import { holdLock } from "../support/processes.js";
import { openStore } from "../support/scratch.js";
import { canTrace, logSyncs, tracer } from "../support/syncs.js";

describe.skipIf(!hasNewerNode)("in pi (needs Node 22)", () => {
  beforeAll(unpack);

  test("the model finds and reads an earlier session of its project, and of no other", async () => {
    const { ask, db } = newUser();
    const { results, stderr } = ask([
      ["session_search", { query: "What was the staging database port, zebra?" }],
      ["session_read", { sessionId: "$sessionId", entryId: "$entryId" }],
      ["session_read", { sessionId: "bank-1" }],
    ]);
    expect([results[0].match(/sessionId: .*/g), stderr]).toEqual([["sessionId: shop-1"], ""]);
    expect(results).toEqual([
      expect.stringContaining("6543"),
      expect.stringContaining("TICKET-77"),
      expect.stringContaining("No session in reach"),
    ]);
    expect(results.join()).not.toMatch(/9911|zebra/);
    // The session that has just ended is in the store too.
    expect(await (await openStore(db)).search("zebra", { role: "user" })).toHaveLength(1);
  });

  test("the current session is left out also when another project has its id, and searches are no hits", async () => {
    const { ask, db } = newUser();
    const { results } = ask([["session_search", { query: "zebra okapi" }]], {}, ["--session-id", "bank-1"]);
    expect(results).toEqual([expect.stringContaining("No earlier session")]);
    const store = await openStore(db);
    expect([(await store.search("zebra"))[0].sessionId, await store.search("okapi")]).toEqual([
      "bank-1-2",
      [],
    ]);
  });

  test("a search's `since` is in UTC, wherever the machine is", () => {
    const from = (since) => ["session_search", { query: "staging", since }];
    const calls = ["2026-03-02T09:00", "2026-03-02T09:01", "500y"].map(from);
    const { results } = newUser().ask(calls, { TZ: "Asia/Tokyo" });
    expect(results.map((text) => text.includes("shop-1"))).toEqual([true, false, true]);
  });

  test.skipIf(!canTrace)("taking in pi's files does not wait for the disk (needs strace)", () => {
    const [{ ask, addSession, shop }, { wrapper, calls }] = [newUser(), tracer()];
    for (let at = 0; at < 30; at++) addSession(`more-${at}`, shop, said("a", null, `kettle ${at}`));
    expect(ask([["session_search", { query: "kettle" }]], {}, [], wrapper).results[0]).toContain("more-");
    expect(logSyncs(calls(), "sessions.db")).toBeLessThan(30);
  });

  test("the user's settings widen the scope, and a project's do not", () => {
    const { ask, agent, shop } = newUser();
    const [calls, wide] = [[["session_search", { query: "vault" }]], { sessionStore: { scope: "all" } }];
    mkdirSync(join(shop, ".pi"));
    writeFileSync(join(shop, ".pi/settings.json"), JSON.stringify(wide));
    expect(ask(calls).results[0]).not.toContain("9911");
    writeFileSync(join(agent, "settings.json"), JSON.stringify({ ...wide, packages: [unpacked] }));
    expect(ask(calls).results[0]).toContain("9911");
  });

  test("what the tools return is bounded, and a long entry can be read to its end", () => {
    const { ask, addSession, shop } = newUser();
    const long = Array.from({ length: 60 }, (_, at) =>
      said(`e${at}`, at ? `e${at - 1}` : null, `${"giraffe ".repeat(5000)}end of ${at}`),
    );
    addSession("long", shop, ...long);
    const { results } = ask([
      ["session_search", { query: "giraffe", limit: 1000 }],
      ["session_read", { sessionId: "long", entryId: "e30", context: 1000 }],
      ["session_read", { sessionId: "long", entryId: "e30", context: 0, offset: 36_000 }],
    ]);
    for (const result of results) expect(result.length).toBeLessThanOrEqual(16_000);
    expect(results.slice(1)).toEqual([
      expect.stringContaining("entryId: e50"),
      expect.stringMatching(/end of 30$/),
    ]);
  });

  test("/recall picks, previews and resumes a session in its own file, and /spend reports", async () => {
    const { rpc, agent } = newUser();
    const dialogs = [];
    const pi = rpc((dialog) => {
      dialogs.push(dialog);
      return dialog.method === "select" ? { value: dialog.options[0] } : { confirmed: dialogs.length > 2 };
    });
    for (const command of ["/spend", "/spend month --all", "/spend sideways", "/recall login failures"])
      await pi.type(command);
    expect(pi.notices).toEqual([
      expect.stringMatching(/2026-03-02 .* \$1\.25 +█+\n[\s\S]*All projects: \$11\.25$/),
      expect.stringMatching(/2026-03 .* \$11\.25/),
      expect.stringContaining("Give one of day, week"),
    ]);
    expect(dialogs).toMatchObject([
      { options: [expect.stringContaining("staging database")] },
      { message: expect.stringContaining("6543") },
      {},
      {},
    ]);
    expect(await pi.send({ type: "get_state" })).toMatchObject({
      sessionFile: join(agent, "sessions/shop-1/1999_shop-1.jsonl"),
    });
  });

  test("/recall resumes a session that only the store has, and what pi adds comes back to it", async () => {
    const { rpc, db, shop } = newUser();
    const store = await openStore(db);
    const session = await store.create({ cwd: shop, id: "own" });
    await session.appendEntry(said("a", null, "pelican"));
    const pi = rpc((dialog) => ({ value: dialog.options?.[0], confirmed: true }));
    await pi.type("/recall pelican");
    await pi.send({ type: "prompt", message: "more" }, (event) => event.type === "agent_end");
    await pi.end();
    await session.refresh();
    const messages = (await session.getContext())
      .map(({ message }) => message)
      .filter(({ role }) => role !== "system");
    expect([messages.map(textOf), ids(await store.list({ idPrefix: "own" }))]).toEqual([
      ["pelican", "more", "[]"],
      ["own"],
    ]);
  });

  test("pi goes on if the store fails, and says so once", () => {
    const { ask, db } = newUser();
    writeFileSync(db, "This is no database, and is long enough to tell.");
    const { results, stderr } = ask([["session_search", { query: "port" }]]);
    expect([results, stderr.match(/pi goes on without it/g)]).toEqual([
      [expect.stringContaining("sessions.db")],
      [expect.anything()],
    ]);
  });

  test("a store that stays locked holds up neither pi's start nor a turn", async () => {
    const { rpc, db } = newUser();
    await (await openStore(db)).close();
    await holdLock(db);
    const pi = rpc();
    await pi.send({ type: "prompt", message: "hello" }, (event) => event.type === "agent_settled");
    // Had pi waited, the store would have given up and said so by now.
    expect(pi.notices).toEqual([]);
    expect((await pi.end())[0]).toBe(0);
  });
});
