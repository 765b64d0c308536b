// The server forgets its last writes: between two calls, and between two statements of one.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { query } from "../../scripts/postgres/servers.js";
import { chain, header, ids, jsonl, said, textOf, user } from "../support/entries.js";
import { testLosses } from "../support/losses.js";
import { newProxy } from "../support/proxy.js";
import { newLocation, openStore, scratch } from "../support/scratch.js";
import { ownCluster, ownStandby, promote, schemaOf, sqlAt } from "../support/servers.js";

describe("a standby that is behind takes over", () => {
  testLosses(async () => {
    const primary = await (await ownCluster(["fsync = off"])).start();
    async function backUp() {
      const standby = await ownStandby(primary, primary.port);
      return async () => {
        await primary.stop();
        await promote(await standby.start());
      };
    }
    return { store: await openStore(primary.url, { leaseMs: 60_000 }), backUp };
  });
});

test("a write is not acknowledged while its synchronous standby lacks it, even if it can be read", async () => {
  const primary = await (await ownCluster(["fsync = off"])).start();
  const session = await (await openStore(primary.url, { busyTimeoutMs: 2500 })).create({ cwd: "/" });
  async function requireStandby(name) {
    await query(primary.url, `ALTER SYSTEM SET synchronous_standby_names = '${name}'`);
    await primary.stop();
    await primary.start();
  }
  await requireStandby("absent");
  const unknown = { code: "io", message: expect.stringContaining("outcome is unknown") };
  await expect(session.appendEntry(said("a", null))).rejects.toMatchObject(unknown);
  expect(ids(await session.getEntries())).toEqual(["a"]);
  await expect(session.appendEntry(said("a", null))).rejects.toMatchObject(unknown);
  expect(await query(primary.url, "SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'")).toEqual([]);
  await requireStandby("");
  await session.appendEntry(said("a", null));
});

describe("a loss before any one statement", () => {
  /** Quicker than `pg_restore`, with the same result. */
  async function backUp(location) {
    const [schema, copy] = [schemaOf(location), schemaOf(newLocation())];
    const rows = await sqlAt(location, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema");
    const each = (statement) => rows.map(({ tablename }) => `${statement(tablename)};`).join("");
    await sqlAt(
      location,
      `CREATE SCHEMA ${copy}; ${each((name) => `CREATE TABLE ${copy}.${name} AS TABLE ${name}`)}`,
    );
    return () =>
      sqlAt(
        location,
        `SET session_replication_role = replica;
         ${each((name) => `DELETE FROM ${name}; INSERT INTO ${name} OVERRIDING SYSTEM VALUE TABLE ${copy}.${name}`)}
         SELECT setval('${schema}.sessions_key_seq', max(key)) FROM sessions`,
      );
  }
  const talk = (word, count, start = 0) => chain(count, () => word, start);

  async function textsOf(store, id) {
    return (await (await store.session(id)).getEntries()).map(({ message }) => textOf(message));
  }

  test.each(
    Object.entries({
      "a read": ({ lost }) => lost.getContext(),
      "a write": ({ lost }) => lost.append({ type: "message", message: user("apple") }),
      "a fork of a lost session": ({ ada }) =>
        ada.fork("lost", { id: "fork" }).then(() => textsOf(ada, "fork")),
      "a fork of a shortened session": ({ ada }) =>
        ada.fork("short", { id: "fork", entryId: "e3", position: "at" }).then(() => textsOf(ada, "fork")),
      "a delete of a lost session": ({ store }) => store.delete("lost", { keepUsage: true }),
      "a delete that is lost": ({ store }) => store.delete("short"),
      "a search": ({ ada }) => ada.search("apple"),
      "a report": ({ ada }) => ada.usage(),
    }),
  )("of %s shows nobody another's text, and damages nothing", async (_, work) => {
    const location = newLocation();
    const [direct, proxy] = [await openStore(location), await newProxy(location)];
    const store = await openStore(proxy.url);
    const [ada, bob] = [store.scope({ user: "ada" }), direct.scope({ user: "bob" })];
    await (await ada.create({ cwd: "/", id: "short" })).appendEntries(talk("apple", 2));
    const restore = await backUp(location);
    async function loseAndGoOn() {
      await restore();
      await (await direct.session("short")).appendEntries(talk("pear", 2, 2));
      for (const id of ["b0", "b1"])
        await (await bob.create({ cwd: "/", id })).appendEntries(talk("banana", 3));
    }
    let losing = Promise.resolve();
    proxy.afterCut = () => {
      losing = loseAndGoOn();
      return losing;
    };

    for (let step = 0; ; step++) {
      await restore();
      await (await ada.session("short")).appendEntries(talk("apple", 2, 2));
      const lost = await ada.create({ cwd: "/", id: "lost" });
      await lost.appendEntries(talk("apple", 4));
      const target = proxy.requests + step;
      proxy.fault = (request) => (request === target ? "before it" : undefined);
      const answer = await work({ store, ada, lost }).catch((error) => {
        expect(["not_found", "conflict", "busy"], error.message).toContain(error.code);
      });
      proxy.fault = () => undefined;
      await losing;
      if (proxy.cuts === step) return expect(step).toBeGreaterThan(0);

      const where = `step ${step}`;
      expect(JSON.stringify([answer]), where).not.toContain("banana");
      expect(await direct.check(), where).toMatchObject({ problems: [] });
      for (const id of ["b0", "b1"]) expect(await textsOf(bob, id), where).toEqual(Array(3).fill("banana"));
      expect(await bob.search("banana"), where).toHaveLength(6);
      await (await bob.session("b0")).appendEntries(
        talk("cherry", 1, 3).map((one) => ({ ...one, type: "custom" })),
      );
      expect(await bob.usage(), where).toMatchObject([{ messageCount: 6 }]);
      const hasShort = (await direct.list({ idPrefix: "short" })).length > 0;
      expect(await ada.search("pear"), where).toHaveLength(hasShort ? 2 : 0);
    }
  });

  test("of an import, which loses only its middle, stores no session with a hole", async () => {
    const [location, file] = [newLocation(), join(scratch(), "large.jsonl")];
    writeFileSync(file, jsonl(header("s"), talk(" ".repeat(4.2e6), 2), talk("end", 1, 2)));
    const proxy = await newProxy(location);
    const store = await openStore(proxy.url);
    const seen = new Set();
    let restore = null;
    proxy.fault = (_, request) => {
      const isNewWrite = request.includes(".entries SELECT") && seen.size < seen.add(request).size;
      return isNewWrite && [2, 3].includes(seen.size) ? "before it" : undefined;
    };
    proxy.afterCut = async () => {
      if (restore) await restore();
      else restore = await backUp(location);
    };
    await store.importJsonl(file);
    expect(proxy.cuts).toBe(2);
    expect(await store.check()).toMatchObject({ ok: true, sessions: 1, entries: 3 });
  });
});
