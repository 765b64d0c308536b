// A user of the real `pi`, who has installed the packed package.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished } from "vitest";
import { pack } from "../../scripts/package/project.js";
import { manifest } from "./command.js";
import { assistant, entry, header, jsonl, said, usage } from "./entries.js";
import { MODEL, node, PI } from "./newer-node.js";
import { root } from "./processes.js";
import { scratch } from "./scratch.js";

const BARE = [...MODEL, "--no-mcp", "-nc", "-nbt"];

export let unpacked = "";

/** For `beforeAll`. */
export function unpack() {
  const folder = mkdtempSync(join(tmpdir(), "pi-package-"));
  execFileSync("tar", ["-xf", pack(join(folder, "packed")), "-C", folder]);
  unpacked = join(folder, "package");
  mkdirSync(join(unpacked, "node_modules"));
  for (const name of Object.keys(manifest.dependencies))
    symlinkSync(join(root, "node_modules", name), join(unpacked, "node_modules", name));
  return () => rmSync(folder, { recursive: true, force: true });
}

/** A user who has installed the package, and has one earlier session in each of two projects. */
export function newUser() {
  const home = scratch();
  const [agent, shop, bank] = ["agent", "shop", "bank"].map((name) => join(home, name));
  const base = {
    PATH: process.env.PATH,
    HOME: home,
    PI_CODING_AGENT_DIR: agent,
    PI_OFFLINE: "1",
    TZ: "UTC",
  };
  function addSession(id, cwd, ...entries) {
    for (const folder of [cwd, join(agent, "sessions", id)]) mkdirSync(folder, { recursive: true });
    writeFileSync(join(agent, "sessions", id, `1999_${id}.jsonl`), jsonl(header(id, { cwd }), entries));
  }
  const answer = (text, cost) =>
    entry("message", "b", "a", { message: assistant(text, { usage: usage(1, cost) }) });
  addSession(
    "shop-1",
    shop,
    said("a", null, "Why is the staging database refusing logins?"),
    answer("Its port moved to 6543.", 1.25),
    said("c", "b", "Thanks, noted as TICKET-77"),
  );
  addSession(
    "bank-1",
    bank,
    said("a", null, "Which port has the staging database?"),
    answer("The vault uses 9911.", 10),
  );

  function pi(args, env, wrapper = []) {
    const [command, ...rest] = [...wrapper, node, PI, ...args];
    const { status, stdout, stderr } = spawnSync(command, rest, {
      cwd: shop,
      env: { ...base, ...env },
      input: "",
      encoding: "utf8",
    });
    expect(status, stderr).toBe(0);
    return { stdout, stderr };
  }
  pi(["install", unpacked]);

  /** What the tool calls returned. */
  function ask(calls, env, flags = [], wrapper = []) {
    const { stdout, stderr } = pi(
      [...BARE, ...flags, "-p", "What was the staging database port, zebra?"],
      {
        SCRIPT: JSON.stringify(calls),
        ...env,
      },
      wrapper,
    );
    return { results: JSON.parse(stdout), stderr };
  }

  /** `answer` gets each dialog, and returns the response to it. */
  function rpc(answer = () => ({ cancelled: true }), env = {}) {
    const child = spawn(node, [PI, ...BARE, "--mode", "rpc"], { cwd: shop, env: { ...base, ...env } });
    onTestFinished(() => void child.kill("SIGKILL"));
    const [lines, notices] = [createInterface({ input: child.stdout })[Symbol.asyncIterator](), []];
    const write = (value) => child.stdin.write(`${JSON.stringify(value)}\n`);
    async function send(command, isEnd = (event) => event.type === "response") {
      write(command);
      for (;;) {
        const event = JSON.parse((await lines.next()).value);
        if (event.method === "notify") notices.push(event.message);
        if (event.method === "select" || event.method === "confirm")
          write({ type: "extension_ui_response", id: event.id, ...answer(event) });
        if (isEnd(event)) return event.data;
      }
    }
    return {
      send,
      notices,
      type: (message) => send({ type: "prompt", message }),
      end: () => child.stdin.end() && once(child, "close"),
    };
  }
  return { home, agent, shop, env: base, db: join(agent, "sessions.db"), addSession, ask, rpc };
}
