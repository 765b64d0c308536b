import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { engine } from "./engines.js";
import { assistant, entry, inputs, jsonl } from "./entries.js";
import { root } from "./processes.js";
import { scratch } from "./scratch.js";

export const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const bin = join(root, manifest.bin["pi-sessions"]);

/** A user with an empty home folder, which is also where the command runs. */
export function newUser() {
  const home = scratch();
  const db = engine.newLocation(home);
  const { PATH, SystemRoot, ComSpec } = process.env;
  const base = { PATH, SystemRoot, ComSpec, HOME: home, USERPROFILE: home, TZ: "UTC", TERM: "xterm" };

  function exec(command, args, { env, input } = {}) {
    const options = { cwd: home, env: { ...base, ...env }, input, encoding: "utf8", maxBuffer: 1 << 28 };
    const { status, stdout, stderr } = spawnSync(command, args, options);
    return { status, stdout, stderr };
  }
  function withoutDb(args, { wrapper = [], ...options } = {}) {
    const [command, ...rest] = [...wrapper, process.execPath, bin, ...args];
    return exec(command, rest, options);
  }
  const attempt = (args, options) => withoutDb(["--db", db, ...args], options);
  function text(...args) {
    const { status, stdout, stderr } = attempt(args);
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
    return stdout;
  }

  return {
    home,
    db,
    withoutDb,
    attempt,
    text,
    json: (...args) => JSON.parse(text("--json", ...args)),
    /** What a terminal of 80 columns is sent. */
    onTerminal(args, env) {
      const words = [process.execPath, bin, "--db", db, ...args].map((word) => `'${word}'`).join(" ");
      const { status, stdout } = exec("script", ["-qec", `stty cols 80; ${words}`, "/dev/null"], { env });
      expect(status, stdout).toBe(0);
      return stdout.replaceAll("\r\n", "\n");
    },
    start(...args) {
      const child = spawn(process.execPath, [bin, "--db", db, ...args], { cwd: home, env: base });
      onTestFinished(() => void child.kill("SIGKILL"));
      const done = Promise.all([once(child, "close"), child.stderr.toArray()]);
      return { child, done: done.then(([[status], stderr]) => ({ status, stderr: stderr.join("") })) };
    },
  };
}

/** Each session is a fixture's name, or a header and entries. */
export function userWith(...sessions) {
  const user = newUser();
  const files = sessions.map((session, index) => {
    if (typeof session === "string") return join(inputs, `${session}.jsonl`);
    writeFileSync(join(user.home, `${index}.jsonl`), jsonl(...session));
    return `${index}.jsonl`;
  });
  user.text("import", ...files);
  return user;
}

export function answered(id, parentId, text, fields) {
  return entry("message", id, parentId, { message: assistant(text, fields) });
}

export function failure(message) {
  return { status: 1, stdout: "", stderr: expect.stringMatching(message) };
}

/** Every subcommand but `import`, with arguments that work on `clean.jsonl`. */
export const NEED_A_STORE = [
  "export clean out.jsonl",
  "list",
  "show clean",
  "tree clean",
  "search a",
  "find a",
  "usage",
  "tail clean",
  "runs",
  "cancel clean",
  "check",
  "backup copy.db",
  "delete clean --yes",
  "prune --older-than 1y --yes",
  "secrets",
  "optimize",
];
