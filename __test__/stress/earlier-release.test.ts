// A process of the last release is still at work when this one migrates its store.
// `EARLIER_RELEASE` names a built checkout of that release.

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import { actions } from "../support/agent-crash.js";
import { call, shop } from "../support/agents.js";
import { engine } from "../support/engines.js";
import { ids } from "../support/entries.js";
import { start } from "../support/processes.js";
import { newLocation, openStore } from "../support/scratch.js";

const { EARLIER_RELEASE = "" } = process.env;
const urlOf = (file) => JSON.stringify(pathToFileURL(join(EARLIER_RELEASE, file)));

const OPEN = `
  const earlier = (await import(${urlOf("dist/store.js")})).SessionStore;
  const store = await earlier[engine.isFile ? "open" : "connect"](args[0]);`;

/** Repeats each kind of write until it is killed, and reports every outcome. */
const WRITER = `${OPEN}
  const make = (id) => store.create({ cwd: "/", id });
  const [chat, named, noted, source] = await Promise.all(["chat", "named", "noted", "source"].map(make));
  await source.appendEntry(said("first", null));
  const turn = await noted.journal.startTurn((await noted.journal.startRun()).id);
  const hidden = { role: "bashExecution", output: "walrus", excludeFromContext: true };
  await named.appendEntry({ ...said("hidden", null), message: hidden });
  const writes = {
    append: async (id) => chat.appendEntry(said(id, await chat.getLeafId())),
    create: make,
    fork: (id) => store.fork("source", { id }),
    update: (id) => store.update("named", { metadata: { [id]: true } }),
    event: (id) => noted.journal.appendEvent(turn.id, id),
    run: async (id) => (await make(id + "s")).journal.startRun({ id }),
    delete: (id) => make(id).then(() => store.delete(id)),
    search: () => Promise.all([store.search("walrus"), store.usage()]),
  };
  for (const [kind, write] of Object.entries(writes))
    (async () => {
      for (let at = 0; ; at++) {
        say(await write(kind + at).then(() => ({ kind, id: kind + at }), ({ code }) => ({ kind, code })));
        await new Promise((resolve) => setTimeout(resolve, 5));
      }
    })();`;

const KINDS = ["append", "create", "fork", "update", "event", "run", "delete", "search"];

const PAYER = `${OPEN}
  import { once } from "node:events";
  import { call, createHost, shopTools } from "${new URL("../support/agents.js", import.meta.url)}";
  const { persistAgent } = await import(${urlOf("dist/agent.js")});
  const tools = shopTools(() => (say("paying"), once(process.stdin, "data")));
  const { agent } = await createHost("Agent 1.10", undefined, { tools, calls: [call("pay", "a")] });
  await persistAgent(agent, await store.create({ cwd: "/", id: "s" }));
  agent.subscribe(({ type, message }) => type === "message_end" && say(message.role));
  await agent.prompt("Hello").catch(() => {});
  process.exit();`;

describe.skipIf(!EARLIER_RELEASE)("beside the last release (needs EARLIER_RELEASE)", () => {
  test.each([0, 20, 50, 100, 200, 400])(
    "what it acknowledges stays, with a migration after %i ms",
    async (ms) => {
      const location = newLocation();
      const writer = start(WRITER, [location]);
      async function hasTriedAll() {
        const from = writer.values.length;
        const tries = (wanted) => writer.values.slice(from).filter(({ kind }) => kind === wanted).length;
        while (KINDS.some((kind) => tries(kind) < 3)) await writer.heard(writer.values.length + 1);
      }
      await hasTriedAll();
      await sleep(ms);
      const store = await openStore(location);
      await hasTriedAll();
      const { values } = await writer.kill();

      const acknowledged = (wanted) => ids(values.filter(({ kind, id }) => id && kind === wanted));
      const sessions = await store.list();
      const stored = {
        append: ids(await (await store.session("chat")).getEntries()),
        create: ids(sessions),
        fork: ids(sessions.filter(({ entryCount }) => entryCount === 1)),
        update: Object.keys(sessions.find(({ id }) => id === "named").metadata),
        event: (await (await store.session("noted")).journal.getEvents()).map(({ event }) => event),
        run: (await store.runs()).map(({ runId }) => runId),
      };
      for (const [kind, found] of Object.entries(stored)) {
        expect(acknowledged(kind), kind).not.toEqual([]);
        expect(
          acknowledged(kind).filter((id) => !found.includes(id)),
          kind,
        ).toEqual([]);
      }
      expect(acknowledged("delete").filter((id) => stored.create.includes(id))).toEqual([]);
      // A new, empty session is the one write that is the same in both schemas.
      const refused = KINDS.filter((wanted) => values.findLast(({ kind }) => kind === wanted).code);
      expect(refused).toEqual(KINDS.filter((kind) => engine.isFile || kind !== "create"));
      expect(await store.search("walrus")).toEqual([]);
      expect((await store.check()).problems).toEqual([]);
    },
  );

  test("a tool that it is in does not run again", async () => {
    const location = newLocation();
    const payer = start(PAYER, [location]);
    while (!payer.values.includes("paying")) await payer.heard(payer.values.length + 1);
    const store = await openStore(location);
    expect(await store.runs()).toMatchObject([{ sessionId: "s", state: "live" }]);
    payer.child.stdin.write("go\n");
    expect((await payer.done).values).not.toContain("toolResult");

    const { guard, effects } = await shop("Agent 1.10", await store.session("s"), {
      calls: [call("pay", "a")],
    });
    expect([actions(await guard()), effects]).toEqual([["unknown"], []]);
    expect((await store.check()).problems).toEqual([]);
  });
});
