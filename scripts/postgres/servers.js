// Starts PostgreSQL and PgBouncer on loopback, in a folder of their own, for the tests and the benchmark.

import { execFile, execFileSync, spawn, spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import {
  appendFileSync,
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";

const DEBIAN = "/usr/lib/postgresql";

/** Neither server runs as root. */
const account = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};

/** @param {string} name @returns {string | undefined} */
export function findProgram(name) {
  const debian = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : [];
  const folders = [...(process.env.PATH ?? "").split(delimiter), ...debian.reverse(), "/usr/sbin"];
  return folders.map((folder) => join(folder, name)).find(existsSync);
}

/** @param {string} url @param {string} sql @param {unknown[]} [values] @returns {Promise<Record<string, unknown>[]>} */
export async function query(url, sql, values) {
  const client = new pg.Client({ connectionString: url, ssl: false });
  client.on("error", () => {});
  await client.connect();
  return client
    .query(sql, values)
    .then(({ rows }) => rows)
    .finally(() => client.end());
}

/** Below those that systems hand out, so that it stays free while its server is not running. @returns {Promise<number>} */
export async function freePort() {
  const port = randomInt(10_000, 30_000);
  const server = createServer().listen(port, "127.0.0.1");
  try {
    await once(server, "listening");
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EADDRINUSE") throw error;
    return freePort();
  }
  await once(server.close(), "close");
  return port;
}

export class Server {
  folder = mkdtempSync(join(tmpdir(), "pi-server-"));
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #process;
  #isFrozen = false;

  /** @param {string} program @param {(folder: string) => string[]} toArguments @param {number} port */
  constructor(program, toArguments, port) {
    this.command = [findProgram(program) ?? program, ...toArguments(this.folder)];
    this.port = port;
    this.url = `postgres://test@127.0.0.1:${port}/postgres`;
    if (account.uid) chownSync(this.folder, account.uid, account.gid);
  }

  /** Writes a file that only the server can read. @param {string} name @param {string | Buffer} content @returns {void} */
  write(name, content) {
    writeFileSync(join(this.folder, name), content, { mode: 0o600 });
    if (account.uid) chownSync(join(this.folder, name), account.uid, account.gid);
  }

  /** @returns {Promise<this>} */
  async start() {
    const [program = "", ...args] = this.command;
    const child = spawn(program, args, { ...account, cwd: this.folder, stdio: ["ignore", "ignore", "pipe"] });
    this.#process = child;
    let log = "";
    child.stderr.on("data", (data) => {
      log = (log + data).slice(-2000);
    });
    while (!(await query(this.url, "SELECT 1").catch(() => undefined))) {
      if (child.exitCode !== null) throw new Error(`${program} did not start: ${log}`);
      await sleep(20);
    }
    return this;
  }

  /** For the server and each of its backends. @param {"SIGSTOP" | "SIGCONT"} signal @returns {void} */
  signal(signal) {
    const pid = this.#process?.pid;
    if (!pid) return;
    // While the server is stopped it starts no backend and reaps none, so their ids hold.
    process.kill(pid, "SIGSTOP");
    const { stdout } = spawnSync("pgrep", ["-P", `${pid}`], { encoding: "utf8" });
    for (const id of [...(stdout.match(/\d+/g) ?? []), pid]) process.kill(Number(id), signal);
    this.#isFrozen = signal === "SIGSTOP";
  }

  /** At once: to PostgreSQL this is as good as a crash. @returns {Promise<void>} */
  async stop() {
    if (this.#isFrozen) this.signal("SIGCONT");
    const child = this.#process;
    this.#process = undefined;
    if (child?.kill("SIGQUIT")) await once(child, "exit");
  }

  /** @returns {Promise<void>} */
  async remove() {
    await this.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }
}

/** A cluster that is not started yet, whose superuser `test` needs no password. @param {string[]} settings @returns {Promise<Server>} */
export async function newCluster(settings = []) {
  const server = new Server("postgres", (folder) => ["-D", folder], await freePort());
  const options = [
    "-D",
    server.folder,
    "-U",
    "test",
    "-A",
    "trust",
    "-E",
    "UTF8",
    "--no-locale",
    "--no-sync",
  ];
  execFileSync(findProgram("initdb") ?? "initdb", options, { ...account, cwd: server.folder, stdio: "pipe" });
  const own = ["listen_addresses = '127.0.0.1'", `port = ${server.port}`, "unix_socket_directories = ''"];
  appendFileSync(join(server.folder, "postgresql.conf"), [...own, ...settings, ""].join("\n"));
  return server;
}

/** A standby that is not started yet. @param {Server} primary @param {number} [port] @returns {Promise<Server>} */
export async function newStandby(primary, port) {
  const server = new Server("postgres", (folder) => ["-D", folder], port ?? (await freePort()));
  const options = ["-d", primary.url, "-D", server.folder, "-R", "-c", "fast", "--no-sync", "--no-manifest"];
  const program = findProgram("pg_basebackup") ?? "pg_basebackup";
  await promisify(execFile)(program, options, { ...account, cwd: server.folder });
  appendFileSync(join(server.folder, "postgresql.conf"), `port = ${server.port}\n`);
  return server;
}

/** PgBouncer in its strictest mode, with fewer server connections than clients. @param {Server} cluster @returns {Promise<Server>} */
export async function startPooler(cluster) {
  const pooler = new Server("pgbouncer", (folder) => [join(folder, "pgbouncer.ini")], await freePort());
  pooler.write(
    "pgbouncer.ini",
    `[databases]
postgres = host=127.0.0.1 port=${cluster.port} user=test
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${pooler.port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 8
server_round_robin = 1
max_client_conn = 500
; Each test has its own schema. A server connection that has served a thousand of them is kept busy by
; every new one, even while it is idle.
server_lifetime = 5
`,
  );
  return pooler.start();
}
