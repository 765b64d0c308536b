import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { engine } from "./engines.js";

export const root = fileURLToPath(new URL("../..", import.meta.url));

const PRELUDE = `
  import { writeSync } from "node:fs";
  import { SessionStore } from "pi-session-sqlite/store";
  import { engine } from "${new URL("engines.js", import.meta.url)}";
  process.env.PGAPPNAME = process.pid;
  const args = process.argv.slice(1);
  const say = (value) => writeSync(1, JSON.stringify(value) + "\\n");
  const said = (id, parentId, text = id) =>
    ({ type: "message", id, parentId, timestamp: new Date().toISOString(), message: { role: "user", content: text } });
`;

export function nodeArguments(source, args = []) {
  return ["--input-type=module", "--eval", PRELUDE + source, "--", ...args.map(String)];
}

/** Runs a module in a new Node process. It has `args`, `engine`, `SessionStore`, `said`, and `say` to report a value. */
export function start(source, args = [], wrapper = []) {
  const [command, ...rest] = [...wrapper, process.execPath, ...nodeArguments(source, args)];
  const child = spawn(command, rest, { cwd: root });
  const lines = createInterface({ input: child.stdout }).setMaxListeners(0);
  const values = [];
  let stderr = "";
  child.stderr.on("data", (data) => {
    stderr += data;
  });
  lines.on("line", (line) => values.push(JSON.parse(line)));
  const done = once(child, "close").then(async ([code, signal]) => {
    await engine.afterDeath(child.pid, [source, ...args]);
    return { code, signal, stderr, values };
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  return {
    child,
    done,
    values,
    /** Waits until the process has reported so many values. */
    async heard(count = 1) {
      while (values.length < count) {
        if (!Array.isArray(await Promise.race([once(lines, "line"), done])) && values.length < count) {
          throw new Error(`The process ended early: ${stderr}`);
        }
      }
      return values[count - 1];
    },
    kill() {
      child.kill("SIGKILL");
      return done;
    },
  };
}

/** The values that a process reports, which must exit cleanly. */
export async function run(source, args = [], wrapper = []) {
  const { code, signal, stderr, values } = await start(source, args, wrapper).done;
  if (code !== 0) throw new Error(`The process ended with ${code ?? signal}: ${stderr}`);
  return values;
}

/** Whether a command can be run here. */
export function can(command, ...args) {
  try {
    execFileSync(command, args, { stdio: "ignore" });
    return true;
  } catch {
    return false;
  }
}

/** Takes a location, a session id, a name for itself, a count of entries, their size, and perhaps a durability. */
export const WRITER = `
  const store = await engine.open(args[0], { durability: args[5] });
  const session = await store.create({ cwd: "/a", id: args[1] }).catch((error) => {
    if (error.code !== "already_exists") throw error;
    return store.session(args[1]);
  });
  for (let i = 0; i < Number(args[3]); i++) await session.appendEntry(said(args[2] + "." + i, await session.getLeafId(), "x".repeat(Number(args[4]))));`;

/** Has another process lock a SQLite database until its input ends. It needs python3. */
export async function holdLock(path) {
  const hold =
    "import sqlite3,sys; c=sqlite3.connect(sys.argv[1]); c.execute('begin exclusive'); print(1,flush=True); sys.stdin.read()";
  const holder = start("", [], ["sh", "-c", 'exec python3 -c "$0" "$1"', hold, path]);
  await holder.heard();
  return holder;
}
