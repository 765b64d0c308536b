// Addresses, logins and TLS.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { PostgresSessionRepo } from "pi-session-sqlite";
import { SessionStore } from "pi-session-sqlite/store";
import { expect, test } from "vitest";
import { findProgram, query } from "../../scripts/postgres/servers.js";
import { newUser } from "../support/command.js";
import { run } from "../support/processes.js";
import { closing, newLocation, openStore, scratch } from "../support/scratch.js";
import { ownCluster } from "../support/servers.js";

const PASSWORD = "s3cret/?#@:' \\ word";
const failureOf = (url, options) =>
  SessionStore.connect(url, options).then(
    (store) => store.close().then(() => "connected"),
    (error) => `${error.code}: ${inspect(error)}`,
  );

/** A cluster on which the role `app` needs its password. */
async function withLogin(settings, prepare = () => {}, rule = "host all app 127.0.0.1/32 scram-sha-256") {
  const cluster = await ownCluster(["password_encryption = 'scram-sha-256'", "fsync = off", ...settings]);
  cluster.write("pg_hba.conf", `host all test 127.0.0.1/32 trust\n${rule}\n`);
  prepare(cluster);
  await cluster.start();
  await query(cluster.url, `CREATE ROLE app LOGIN SUPERUSER PASSWORD $$${PASSWORD}$$`);
  return {
    cluster,
    urlOf: (host) => `postgres://app:${encodeURIComponent(PASSWORD)}@${host}:${cluster.port}/postgres`,
  };
}

test("the password shows in no path, error or output", async () => {
  const { cluster, urlOf } = await withLogin([]);
  const [url, name] = [urlOf("127.0.0.1"), `postgres://app@127.0.0.1:${cluster.port}/postgres`];
  const store = await openStore(url);
  const session = await store.create({ cwd: "/a", id: "s" });
  const repo = closing(new PostgresSessionRepo({ url }));
  expect([store.path, (await session.getMetadata()).path]).toEqual([name, `${name}#s`]);
  const user = newUser();
  const seen = [
    inspect([store, session, repo, await repo.list()], { depth: 9, showHidden: true }),
    await SessionStore.open(url).catch(inspect),
    ...[`"${url}"`, url.replace("p", "P"), url.replace("postgres", "postgresql+asyncpg")].map((typed) =>
      inspect(user.withoutDb(["--db", url, "copy", "--to", typed])),
    ),
    await store.copyTo(url).catch(inspect),
    ...[
      ["--db", url, "--json", "list"],
      ["--db", url, "backup", url],
      ["--db", url, "import", url],
      [url],
      [`--bd=${url}`],
    ].map((args) => inspect(user.withoutDb(args))),
    inspect(user.withoutDb(["--help"], { env: { PI_SESSIONS_DB: url } })),
  ];
  for (const [wrong, cause] of [
    [url.replace("s3cret", "s3cretly"), /^io: .*password authentication failed/],
    [`${url}x`, /^not_found: .*"postgresx" does not exist/],
    [`${url}?sslmode=sometimes`, /^invalid_argument: .*sslmode/],
    ...["sslmod", "sslMode", "ssl_mode", "ssl-mode"].map((key) => [
      `${url}?${key}=verify-full`,
      /^invalid_argument: .*Did you mean `sslmode`/,
    ]),
    [`${url}?shema=mine`, /^invalid_argument: .*Did you mean `schema`/],
    [`${url}?sslcrl=revoked.pem`, /^invalid_argument: .*`sslcrl` is not supported/],
    [`${url}?gssencmode=require`, /^invalid_argument: .*`gssencmode` is not supported/],
    [`${url}?target_session_attrs=leader`, /^invalid_argument: .*target_session_attrs/],
    [`${url}?ssl=true`, /^io: .*TLS/],
    [`${url}?sslmode=require`, /^io: .*TLS/],
    ...["s3cret/x", "12/s3cret", "12?s3cret", "p@127.0.0.1:1?s3cret=x", "s3cret%ff"].map((typed) => [
      name.replace("app@", `app:${typed}@`),
      /^invalid_argument: .*%25/,
    ]),
  ]) {
    seen.push(await failureOf(wrong));
    expect(seen.at(-1)).toMatch(cause);
  }
  expect(readdirSync(user.home)).toEqual([]);
  await cluster.stop();
  seen.push(await failureOf(url));
  expect(seen.at(-1)).toMatch(/^io: .*refused.*Check the address/);
  expect(seen.join("\n")).not.toContain("s3cret");
});

test("what the URL leaves out comes from the PG variables", async () => {
  const { cluster } = await withLogin([]);
  const variables = [
    "PGHOST=127.0.0.1",
    `PGPORT=${cluster.port}`,
    "PGUSER=app",
    `PGPASSWORD=${PASSWORD}`,
    "PGDATABASE=postgres",
  ];
  const source = "for (const url of args) say((await SessionStore.connect(url)).path);";
  expect(
    await run(source, ["postgres://", "postgresql://test@127.0.0.1/template1"], ["env", ...variables]),
  ).toEqual([
    `postgres://app@127.0.0.1:${cluster.port}/postgres`,
    `postgres://test@127.0.0.1:${cluster.port}/template1`,
  ]);
});

test("each sslmode checks what libpq's does", async () => {
  const folder = scratch();
  function certify(name, ...more) {
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.pem`;
    execFileSync("openssl", [...request.split(" "), ...more], { cwd: folder, stdio: "pipe" });
    return join(folder, `${name}.pem`);
  }
  const [authority, stranger] = [certify("authority"), certify("stranger")];
  const signed = ["-CA", "authority.pem", "-CAkey", "authority.key", "-addext", "basicConstraints=CA:FALSE"];
  certify("server", ...signed, "-addext", "subjectAltName=DNS:localhost");
  const client = `sslcert=${certify("app", ...signed)}&sslkey=${join(folder, "app.key")}`;
  const { cluster, urlOf } = await withLogin(
    ["ssl = on", "ssl_cert_file = 'server.pem'", "ssl_ca_file = 'authority.pem'"],
    (cluster) => {
      for (const name of ["server.pem", "server.key", "authority.pem"])
        cluster.write(name, readFileSync(join(folder, name)));
    },
    "hostssl postgres app 127.0.0.1/32 scram-sha-256\nhostssl template1 app 127.0.0.1/32 cert",
  );
  for (const [host, settings, outcome] of [
    ["127.0.0.1", "", /^connected/],
    ["127.0.0.1", "sslmode=disable", /no pg_hba.conf entry/],
    ["127.0.0.1", "sslmode=require", /^connected/],
    ["127.0.0.1", `sslmode=require&sslrootcert=${stranger}`, /UnknownIssuer/],
    ["127.0.0.1", `sslmode=verify-ca&sslrootcert=${authority}`, /^connected/],
    ["127.0.0.1", `sslmode=verify-ca&sslrootcert=${stranger}`, /UnknownIssuer/],
    ["127.0.0.1", `sslmode=verify-full&sslrootcert=${authority}`, /not valid for name/],
    ["localhost", `sslmode=verify-full&sslrootcert=${authority}`, /^connected/],
    ["localhost", "sslmode=verify-full", /UnknownIssuer.*sslrootcert/],
    ["localhost", "sslaccept=strict", /UnknownIssuer/],
    ["localhost", "ssl=true&channel_binding=require", /^connected/],
    ["localhost", `sslmode=no-verify&uselibpqcompat=true&sslrootcert=${stranger}`, /^connected/],
    ["localhost", "sslrootcert=system", /UnknownIssuer/],
    ["localhost", `sslmode=verify-full&sslrootcert=${folder}/none.pem`, /^invalid_argument.*none.pem/],
    ["localhost", "dbname=template1", /client certificate/],
    ["localhost", `dbname=template1&${client}`, /^connected/],
  ])
    expect(await failureOf(`${urlOf(host)}?${settings}`), settings).toMatch(outcome);

  const asInSlimImage = [
    "env",
    "SSL_CERT_FILE=/dev/null",
    "SSL_CERT_DIR=",
    `NODE_EXTRA_CA_CERTS=${authority}`,
  ];
  const connect = "say((await SessionStore.connect(args[0])).path);";
  expect(await run(connect, [`${urlOf("localhost")}?sslmode=verify-full`], asInSlimImage)).toEqual([
    `postgres://app@localhost:${cluster.port}/postgres`,
  ]);
});

test("where no verification is asked for, it connects as psql does", async () => {
  const folder = scratch();
  const openssl = (command) => execFileSync("openssl", command.split(" "), { cwd: folder, stdio: "pipe" });
  openssl("req -new -newkey rsa:2048 -nodes -subj /CN=server -keyout server.key -out server.csr");
  // Before OpenSSL 3.2 this is of version 1.
  openssl("x509 -req -in server.csr -signkey server.key -out server.crt");
  const { cluster, urlOf } = await withLogin(
    ["ssl = on"],
    (cluster) => {
      for (const name of ["server.crt", "server.key"]) cluster.write(name, readFileSync(join(folder, name)));
      cluster.write("postgresql.auto.conf", `unix_socket_directories = '${cluster.folder}'\n`);
    },
    `hostssl postgres app 127.0.0.1/32 scram-sha-256
     hostnossl template1 app 127.0.0.1/32 scram-sha-256
     local all app scram-sha-256`,
  );
  for (const settings of [
    "",
    "sslmode=require&channel_binding=require",
    "dbname=template1",
    `host=${cluster.folder}&sslmode=require`,
  ]) {
    const url = `${urlOf("127.0.0.1")}?${settings}`;
    execFileSync(findProgram("psql"), ["-X", "-c", "SELECT", url]);
    expect(await failureOf(url), settings).toBe("connected");
  }
  expect(await failureOf(`${urlOf("127.0.0.1")}?dbname=template1&sslmode=require`)).toContain("pg_hba.conf");
});

test.each([
  "supa=base-pooler.x&pgbouncer=true",
  "connection_limit=1&pool_timeout=20&statement_cache_size=0",
  "ssl=false&uselibpqcompat=true",
  "target_session_attrs=primary&gssencmode=disable&client_encoding=LATIN1&keepalives_count=9&sslcompression=0",
  "x-migrations-table=v1&pool_mode=transaction&prepared",
])("a URL with %s connects", async (settings) => {
  const store = await openStore(`${newLocation()}&${settings}`);
  await store.create({ cwd: "/größe", id: "日本" });
  expect(await store.list()).toMatchObject([{ cwd: "/größe", id: "日本" }]);
});

test("options that cannot work are refused by name", async () => {
  for (const [options, cause] of [
    [{ maxConnections: 0 }, "maxConnections"],
    [{ leaseMs: 5 }, "leaseMs"],
    [{ schema: "x".repeat(64) }, "schema"],
    [{ maxConnection: 4 }, "Unknown option"],
  ])
    expect(await failureOf(newLocation(), options)).toMatch(new RegExp(`^invalid_argument: .*${cause}`));
  expect(await failureOf("mysql://localhost")).toContain("postgres://");
  await expect((await openStore()).backup(join(scratch(), "copy.db"))).rejects.toThrow(/pg_dump.*copyTo/);
});

test('a server that does not sync is refused only if "power" is asked for', async () => {
  expect(await query(process.env.TEST_POSTGRES, "SHOW fsync")).toEqual([{ fsync: "off" }]);
  for (const options of [{}, { durability: "process" }])
    expect(await failureOf(newLocation(), options)).toMatch(/^connected/);
  expect(await failureOf(newLocation(), { durability: "power" })).toMatch(/^invalid_argument: .*fsync/);
});

test("a store uses no more connections than it is given", async () => {
  const store = await openStore(`${newLocation()}&application_name=counted`, { maxConnections: 3 });
  const sessions = await Promise.all(Array.from({ length: 40 }, () => store.create({ cwd: "/a" })));
  await Promise.all(sessions.map((session) => session.journal.saveState(1)));
  const count = async () =>
    (
      await query(
        process.env.TEST_POSTGRES,
        "SELECT FROM pg_stat_activity WHERE application_name = 'counted'",
      )
    ).length;
  expect([1, 2, 3]).toContain(await count());
  await store.close();
  await expect.poll(count, { timeout: 30_000 }).toBe(0);
});

test("a server whose certificate is an authority's is refused, with what it needs", async () => {
  const folder = scratch();
  const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout server.key -out server.crt -addext basicConstraints=critical,CA:TRUE`;
  execFileSync("openssl", request.split(" "), { cwd: folder, stdio: "pipe" });
  const { urlOf } = await withLogin(["ssl = on"], (cluster) => {
    for (const name of ["server.crt", "server.key"]) cluster.write(name, readFileSync(join(folder, name)));
  });
  expect(await failureOf(`${urlOf("localhost")}?sslmode=verify-full`)).toMatch(/CA:FALSE.*sslrootcert/);
});
