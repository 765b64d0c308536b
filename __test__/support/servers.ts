import pg from "pg";
import { onTestFinished } from "vitest";
import { newCluster, newStandby, query } from "../../scripts/postgres/servers.js";

/** A cluster for one test, not started yet. */
export async function ownCluster(settings) {
  const cluster = await newCluster(settings);
  onTestFinished(() => cluster.remove());
  return cluster;
}

/** Its standby, not started yet. */
export async function ownStandby(primary, port) {
  const standby = await newStandby(primary, port);
  onTestFinished(() => standby.remove());
  return standby;
}

export function promote(standby) {
  return query(standby.url, "SELECT pg_promote()");
}

/** Locks tables of a store on the shared server, and returns how to let go. */
export async function lockTables(location, tables) {
  const client = new pg.Client({ connectionString: process.env.TEST_POSTGRES });
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`SET search_path = ${schemaOf(location)}; BEGIN; LOCK ${tables}`);
  return () => client.query("ROLLBACK");
}

export function schemaOf(location) {
  return new URL(location).searchParams.get("schema");
}

/** Runs SQL in the schema of a location. */
export function sqlAt(location, sql) {
  const url = new URL(location);
  url.search = `options=-c search_path=${url.searchParams.get("schema")}`;
  return query(url.href, sql);
}

/** The shared server's URLs: direct, and through PgBouncer if there is one. */
export const ROUTES = Object.entries({ directly: "TEST_POSTGRES", "through PgBouncer": "TEST_PGBOUNCER" })
  .map(([name, variable]) => [
    name,
    (location) => location.replace(process.env.TEST_POSTGRES, process.env[variable]),
    variable,
  ])
  .filter(([, , variable]) => process.env[variable]);
