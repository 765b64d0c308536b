// Creating, recognising and checking a store's schema.

import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { query } from "../../scripts/postgres/servers.js";
import { crashed } from "../support/agent-crash.js";
import { call } from "../support/agents.js";
import { newUser } from "../support/command.js";
import { chain, entry, said } from "../support/entries.js";
import { readEverything } from "../support/everything.js";
import { run, WRITER } from "../support/processes.js";
import { formats, restoreDump } from "../support/released.js";
import { newLocation, openStore } from "../support/scratch.js";
import { ownCluster, ownStandby, ROUTES, schemaOf, sqlAt } from "../support/servers.js";

const SERVER = process.env.TEST_POSTGRES;

describe.each(ROUTES)("%s", (_, route) => {
  test("twelve processes that start at once on no schema all work", async () => {
    const location = route(newLocation());
    await Promise.all(Array.from({ length: 12 }, (_, id) => run(WRITER, [location, id, id, 3, 10])));
    expect(await (await openStore(location)).check()).toMatchObject({ ok: true, sessions: 12, entries: 36 });
  });
});

test.each(['a"; DROP SCHEMA public; --', "$$ $1 @. \\ '", "Ünï Code#?&"])(
  "a schema may be called %s",
  async (schema) => {
    const store = await openStore(SERVER, { schema });
    await (await store.create({ cwd: "/a", id: "s" })).appendEntries(chain(2));
    expect(await (await openStore(store.path)).search("text")).toHaveLength(2);
    expect(
      await query(SERVER, "SELECT FROM pg_namespace WHERE nspname IN ($1, 'public')", [schema]),
    ).toHaveLength(2);
    await query(SERVER, `DROP SCHEMA "${schema.replaceAll('"', '""')}" CASCADE`);
  },
);

/** For the role that has the schema's name. */
function manualsGrants(schema) {
  const manual = readFileSync(new URL("../../docs/postgresql.md", import.meta.url), "utf8");
  return manual
    .match(/^GRANT .*/gm)
    .join("")
    .replaceAll(/\b(pi_sessions|app)\b/g, schema);
}

test("a role with the manual's rights and no others does everything on a current schema, and a reader reads", async () => {
  const location = newLocation();
  const schema = schemaOf(location);
  await query(SERVER, `CREATE ROLE ${schema} LOGIN; CREATE ROLE r${schema} LOGIN`);
  const [asApp, asReader] = [schema, `r${schema}`].map((role) => location.replace("test@", `${role}@`));
  await expect(openStore(asApp)).rejects.toThrow("permission denied");
  await expect(openStore(location, { migrate: false })).rejects.toMatchObject({ code: "not_found" });
  await openStore(location);
  await query(SERVER, manualsGrants(schema));
  await query(
    SERVER,
    `GRANT USAGE ON SCHEMA ${schema} TO r${schema}; GRANT SELECT ON ALL TABLES IN SCHEMA ${schema} TO r${schema}`,
  );

  const store = await openStore(asApp);
  const session = await store.create({ cwd: "/a", id: "s" });
  await session.journal.startRun();
  await session.appendEntries(chain(2));
  expect(await (await openStore(asReader, { readOnly: true })).search("text")).toHaveLength(2);
  await expect((await openStore(asReader)).create({ cwd: "/a" })).rejects.toMatchObject({
    code: "read_only",
  });
  await store.fork("s");
  expect(await session.redact("e1")).toEqual({ sessions: 2, entries: 1 });
  await store.delete("s");
  await store.optimize();
  expect([await store.search("text"), await store.usage()].map(({ length }) => length)).toEqual([1, 1]);
});

test("a newer schema, and one that has another program's tables, are refused untouched", async () => {
  const [newer, foreign] = [(await openStore()).path, newLocation()];
  await sqlAt(newer, "UPDATE store SET version = 99");
  await expect(openStore(newer)).rejects.toMatchObject({ code: "newer_format" });
  expect(await sqlAt(newer, "SELECT version FROM store")).toEqual([{ version: "99" }]);
  await query(SERVER, `CREATE SCHEMA ${schemaOf(foreign)} CREATE TABLE events (id int)`);
  await expect(openStore(foreign)).rejects.toMatchObject({ code: "not_a_store" });
  expect(
    await query(SERVER, "SELECT tablename FROM pg_tables WHERE schemaname = $1", [schemaOf(foreign)]),
  ).toEqual([{ tablename: "events" }]);
});

test("version 1 reads in full, and takes new writes. Never regenerate its fixture", async () => {
  const location = newLocation();
  restoreDump("postgresql-1.sql", location);
  const schema = schemaOf(location);
  await query(SERVER, `CREATE ROLE ${schema} LOGIN; ${manualsGrants(schema)}`);
  for (const options of [{ readOnly: true }, { migrate: false }])
    await expect(openStore(location, options)).rejects.toThrow("schema version 1, and this release needs 2");
  const { withoutDb } = newUser();
  expect(withoutDb(["--db", location, "search", "tea"]).stderr).toContain("run `pi-sessions optimize`");
  expect(withoutDb(["--db", location, "optimize"])).toMatchObject({ status: 0 });
  // The rights that were granted before the upgrade are enough.
  const store = await openStore(location.replace("test@", `${schema}@`), { migrate: false });
  expect(await store.check()).toMatchObject({ ok: true, problems: [] });
  expect(await readEverything(store)).toMatchObject(
    JSON.parse(readFileSync(`${formats}version-1.json`, "utf8")),
  );
  expect(await store.runs()).toMatchObject([{ sessionId: "main", runId: "open", state: "interrupted" }]);
  await (await store.session("fork")).appendEntry(said("new", "e3", "afterwards"));
  await store.delete("main");
  expect(await store.search("afterwards")).toHaveLength(1);
  expect(await store.redact("afterwards")).toEqual({ sessions: 1, entries: 1 });
  expect(await store.check()).toMatchObject({ ok: true, problems: [] });
});

test.each([
  "UPDATE heads SET state = 'nonsense'",
  "UPDATE heads SET count = 1",
  "UPDATE entries SET id_hash = 0",
  "UPDATE labels SET label = 'other'",
  "DELETE FROM settings",
  "DELETE FROM records",
])("after %s, check finds it and a repair mends it", async (damage) => {
  const { store, session } = await crashed([call("pay", "a")], ["finished"]);
  await session.appendEntry(entry("label", "l", "response", { targetId: "ask", label: "L" }));
  const before = await readEverything(store);
  await sqlAt(store.path, damage);
  expect(await store.check()).toMatchObject({ ok: false });
  expect(await store.check({ repair: true })).toMatchObject({ ok: true });
  expect(await store.check()).toMatchObject({ problems: [] });
  expect(await readEverything(store)).toEqual(before);
});

test("a changed entry is an error and never an answer, and its session can be deleted without a trace", async () => {
  const { store, session } = await crashed([call("pay", "a")], ["finished"]);
  await store.fork("s", { id: "fork" });
  await Promise.all([store.search("ask"), store.usage()]);
  await sqlAt(
    store.path,
    "UPDATE entries SET data = data || ' '::bytea; UPDATE sessions SET header = '' WHERE id = 'fork'",
  );
  await expect(session.getEntries()).rejects.toMatchObject({ code: "corrupt" });
  expect((await store.check()).problems.map(({ sessionId }) => sessionId)).toEqual(["s", "fork"]);
  await Promise.all(["s", "fork"].map((id) => store.delete(id)));
  for (const { tablename } of await sqlAt(
    store.path,
    "SELECT tablename FROM pg_tables WHERE schemaname = current_schema",
  ))
    expect(await sqlAt(store.path, `SELECT FROM ${tablename}`), tablename).toHaveLength(
      tablename === "store" ? 1 : 0,
    );
});

test("an append reads no more of a long session than of a short one, with plans made on an empty store", async () => {
  const store = await openStore(newLocation(), { maxConnections: 1 });
  const session = await store.create({ cwd: "/a" });
  for (const one of chain(300)) await session.appendEntry(one);
  await store.close();
  const SQL = `SELECT n_tup_ins, seq_tup_read + idx_tup_fetch AS read FROM pg_stat_user_tables WHERE relid = 'entries'::regclass`;
  await expect
    .poll(() => sqlAt(store.path, SQL), { timeout: 30_000 })
    .toEqual([{ n_tup_ins: "300", read: "0" }]);
});

describe.each(ROUTES)("%s", (_, route) => {
  test("a store whose schema was renamed takes appends, and none lands in a store of its old name", async () => {
    const [before, after] = [route(newLocation()), route(newLocation())];
    const old = await (await openStore(before)).create({ cwd: "/a", id: "s" });
    await query(SERVER, `ALTER SCHEMA ${schemaOf(before)} RENAME TO ${schemaOf(after)}`);
    const session = await (await openStore(after)).session("s");
    const other = await (await openStore(before)).create({ cwd: "/a", id: "s" });
    await session.appendEntries(chain(2));
    await expect(old.appendEntry(said("stray", null))).rejects.toMatchObject({ code: "not_found" });
    expect([await session.getEntries(), await other.getEntries()]).toEqual([chain(2), []]);
  });
});

/** The URL of a new database on the shared server. */
async function newDatabase() {
  const name = schemaOf(newLocation());
  await query(SERVER, `CREATE DATABASE ${name}`);
  return SERVER.replace(/postgres$/, name);
}

test("?schema=public leaves the program's own tables alone, unless a store is there already", async () => {
  const url = await newDatabase();
  await query(
    url,
    "CREATE TABLE sessions (id int); CREATE TABLE store (id int); CREATE TABLE heads (id int)",
  );
  const store = await openStore(`${url}?schema=public`);
  await store.create({ cwd: "/a", id: "apart" });
  expect(store.path).toBe(url);
  expect(await query(url, "SELECT FROM pg_tables WHERE schemaname = 'public'")).toHaveLength(3);

  await query(url, "DROP TABLE sessions, store, heads");
  await (await openStore(url, { schema: "public" })).create({ cwd: "/a", id: "inside" });
  expect(await (await openStore(`${url}?schema=public`)).list()).toMatchObject([{ id: "inside" }]);
});

test("a store works in a database that publishes all its tables", async () => {
  const url = await newDatabase();
  await query(url, "CREATE PUBLICATION everything FOR ALL TABLES");
  const store = await openStore(url);
  await (await store.create({ cwd: "/a", id: "s" })).appendEntries(chain(2));
  expect(await store.search("text")).toHaveLength(2);
  await store.delete("s");
  expect(await store.list()).toEqual([]);
});

test("on a standby, and for a role that may only read, a search and a report need no `readOnly`", async () => {
  const primary = await (await ownCluster(["fsync = off"])).start();
  const store = await openStore(primary.url);
  await (await store.create({ cwd: "/a", id: "s" })).appendEntries([...chain(2), said("root", null)]);
  await query(primary.url, "CREATE ROLE reader LOGIN IN ROLE pg_read_all_data");
  const standby = await (await ownStandby(primary)).start();
  for (const url of [standby.url, primary.url.replace("test@", "reader@")]) {
    const reader = await openStore(url, { busyTimeoutMs: 500 });
    expect(await reader.search("text")).toHaveLength(2);
    expect(await reader.searchSessions("text")).toMatchObject([{ id: "s" }]);
    expect(await reader.usage()).toMatchObject([{ messageCount: 3 }]);
    expect(await reader.list()).toMatchObject([{ firstMessage: "root" }]);
    await expect(reader.create({ cwd: "/a" })).rejects.toMatchObject({ code: "read_only" });
  }
});

test("a damaged payer fails a report of spend, until a repair removes it", async () => {
  const store = await openStore();
  await (await store.create({ cwd: "/a", id: "s" })).appendEntries(chain(2));
  await store.fork("s");
  await store.delete("s", { keepUsage: true });
  await sqlAt(store.path, "UPDATE sessions SET payer = 'nonsense' WHERE payer IS NOT NULL");
  await expect(store.usage()).rejects.toMatchObject({ code: "corrupt" });
  expect(await store.search("text")).toHaveLength(2);
  expect(await store.check({ repair: true })).toMatchObject({ ok: true, problems: [{ repaired: true }] });
  expect(await store.usage()).toMatchObject([{ messageCount: 2 }]);
});
