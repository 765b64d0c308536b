// Makes a store lose its last writes under a running program, and holds what must be true afterwards.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findProgram } from "../../scripts/postgres/servers.js";
import { createHost, HOSTS, messagesOf, wordsOf } from "./agents.js";
import { engine } from "./engines.js";
import { chain, ids, said } from "./entries.js";
import { newLocation, openStore, scratch } from "./scratch.js";
import { schemaOf } from "./servers.js";

/** A new store. `backUp` returns a function that takes the store back to that moment. */
export async function restorable() {
  const [location, file] = [newLocation(), join(scratch(), "backup")];
  const store = await openStore(location);
  async function backUp() {
    if (engine.isFile) {
      const restore = "import sqlite3,sys; sqlite3.connect(sys.argv[1]).backup(sqlite3.connect(sys.argv[2]))";
      await store.backup(file);
      return () => execFileSync("python3", ["-c", restore, file, location]);
    }
    const server = ["-d", process.env.TEST_POSTGRES];
    execFileSync(findProgram("pg_dump"), [...server, "-Fc", "-n", schemaOf(location), "-f", file]);
    return () => execFileSync(findProgram("pg_restore"), [...server, "--clean", file]);
  }
  return { store, backUp };
}

const codeOf = (promise) =>
  promise.then(
    () => "resolved",
    (error) => error.code,
  );

export function testLosses(newStore) {
  test("a handle on a lost session is not found, whoever has its key and its id by then", async () => {
    const { store, backUp } = await newStore();
    const restore = await backUp();
    async function chatsOf(user, idOf) {
      const sessions = [];
      for (let number = 0; number < 50; number++) {
        sessions.push(await store.scope({ user }).create({ cwd: "/", id: idOf(number) }));
        await sessions[number].appendEntry(said("e0", null, user));
      }
      return sessions;
    }
    const lost = await chatsOf("ada", (number) => `${number}`);
    await restore();
    const others = await chatsOf("bob", (number) => (number % 2 ? `${number}` : `bob's ${number}`));

    for (const session of lost) {
      const calls = [
        session.getEntries(),
        session.getContext(),
        session.getSessionName(),
        session.refresh(),
        session.appendEntry(said("e1", "e0", "ada")),
        session.append({ type: "custom" }),
        session.journal.saveState("ada"),
      ];
      expect(new Set(await Promise.all(calls.map(codeOf)))).toEqual(new Set(["not_found"]));
    }
    for (const session of others)
      expect([await session.getEntries(), await session.journal.loadState()]).toEqual([
        [said("e0", null, "bob")],
        undefined,
      ]);
    expect(await store.check()).toMatchObject({ ok: true });
  });

  test("nothing is stored under a lost parent, however far the session has grown again", async () => {
    const { store, backUp } = await newStore();
    const sessions = [];
    for (const regrown of [0, 1, 2, 5]) {
      const writer = await store.create({ cwd: "/" });
      await writer.appendEntries(chain(2));
      sessions.push({ regrown, writer, reader: await store.session(writer.id) });
    }
    const restore = await backUp();
    for (const session of sessions) {
      for (const one of chain(2, undefined, 2)) await session.writer.appendEntry(one);
      expect(await session.reader.getEntries()).toHaveLength(4);
      session.appender = await store.session(session.writer.id);
    }
    await restore();

    for (const { regrown, writer, reader, appender } of sessions) {
      const other = await store.session(writer.id);
      for (let count = 0; count < regrown; count++)
        await other.appendEntry(said(`n${count}`, await other.getLeafId()));
      const late = said("late", "e3");
      const refusal = { code: "conflict", message: expect.stringContaining("has lost entries") };
      await expect(writer.appendEntry(late)).rejects.toMatchObject(refusal);
      await expect(writer.getContext()).rejects.toMatchObject(refusal);
      await expect(reader.appendEntries([late], { expectedSeq: 4 })).rejects.toMatchObject({
        code: "conflict",
      });
      await writer.refresh();
      await expect(writer.appendEntry(late)).rejects.toMatchObject(refusal);
      await writer.appendEntry(said("next", await writer.getLeafId()));
      await appender.append({ type: "message", id: "last", message: { role: "user", content: "last" } });

      const all = ids(await other.getEntries());
      expect(all.filter((id) => !/^n\d/.test(id))).toEqual(["e0", "e1", "next", "last"]);
      expect(ids(await appender.getPathToRootOrCompaction("last"))).toEqual(all);
    }
    expect(await store.check()).toMatchObject({ ok: true });
  });

  test("an agent fails the run that lost its prompt, and goes on from what is there", async () => {
    const { store, backUp } = await newStore();
    const chats = [];
    for (const kind of HOSTS)
      for (const isRunning of [false, true]) {
        const session = await store.create({ cwd: "/" });
        const host = await createHost(kind, session);
        await host.guard();
        await host.agent.prompt("Kept");
        chats.push({ ...host, session, isRunning });
      }
    const restore = await backUp();
    let goOn = () => {};
    const restored = new Promise((resolve) => {
      goOn = resolve;
    });
    const running = [];
    for (const { agent, isRunning } of chats) {
      await agent.prompt("Lost");
      if (!isRunning) continue;
      await new Promise((reached) => {
        agent.subscribe(({ type, message }) => {
          if (type === "message_end" && message.role === "user") return reached() ?? restored;
        });
        running.push(agent.prompt("Cut off").catch(() => {}));
      });
    }
    await restore();
    goOn();
    await Promise.all(running);

    for (const { agent, session, requests } of chats) {
      await agent.prompt("Next");
      expect(wordsOf(requests.at(-1))).toEqual(["Kept", "Done", "Next"]);
      expect(wordsOf(await messagesOf(await store.session(session.id)))).toEqual([
        "Kept",
        "Done",
        "Next",
        "Done",
      ]);
    }
    expect(await store.check()).toMatchObject({ ok: true });
  });

  test("a watch ends with an error, and does not skip entries", async () => {
    const { store, backUp } = await newStore();
    const sessions = [await store.create({ cwd: "/" }), await store.create({ cwd: "/" })];
    const restore = await backUp();
    const watches = sessions.map((session) => session.watch());
    for (const [index, session] of sessions.entries()) {
      await session.appendEntry(said("lost", null));
      expect((await watches[index].next()).value.id).toBe("lost");
    }
    const waiting = codeOf(watches[0].next());
    await restore();
    await (await store.session(sessions[1].id)).appendEntries(chain(3));
    expect([await waiting, await codeOf(watches[1].next())]).toEqual(["conflict", "conflict"]);
  });
}
