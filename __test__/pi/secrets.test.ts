// Made-up secrets are planted through the real `pi`, and looked for in what its model is sent in later sessions.

import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { newUser as commandUser } from "../support/command.js";
import { assistant, entry, said } from "../support/entries.js";
import { hasNewerNode } from "../support/newer-node.js";
import { SessionManager } from "../support/pi-files.js";
import { newUser, unpack } from "../support/pi-user.js";
import { openStore } from "../support/scratch.js";

/** No format and no name gives it away, so only hiding keeps it back. */
const SECRET = "plumcake";

describe.skipIf(!hasNewerNode)("in pi (needs Node 22)", () => {
  beforeAll(unpack);

  /** A user who has had one session, with these prompts and commands, which the store has taken in. */
  async function afterSession(...steps) {
    const user = newUser();
    const pi = user.rpc();
    for (const step of steps) {
      if (typeof step !== "string") await pi.send(step);
      else await pi.send({ type: "prompt", message: step }, (event) => event.type === "agent_settled");
    }
    const { sessionFile: file, sessionId: id } = await pi.send({ type: "get_state" });
    await pi.end();
    const hits = await (await openStore(user.db)).search(SECRET, {
      includeHidden: true,
      role: ["user", "bashExecution"],
    });
    expect(hits).not.toEqual([]);
    return { ...user, file, id };
  }

  /** All that a new session's model is sent when it searches for "harbour" and reads the session. */
  function requestsOf({ ask, home }, sessionId, query = "harbour") {
    const log = join(home, "requests");
    rmSync(log, { force: true });
    const calls = [
      ["session_search", { query }],
      ["session_read", { sessionId, context: 20 }],
    ];
    const { results } = ask(calls, { REQUESTS: log });
    return { results, sent: readFileSync(log, "utf8") };
  }

  function expectRecalledWithoutSecret(user) {
    const { results, sent } = requestsOf(user, user.id);
    expect(results).toEqual(Array(2).fill(expect.stringContaining("harbour opens at nine")));
    expect(sent).not.toContain(SECRET);
    // Nor does a search for it tell that it is there.
    expect(user.ask([["session_search", { query: SECRET }]]).results[0]).toContain("No earlier session");
  }

  test("the output of !! stays out, and that of ! is recalled", async () => {
    const bash = (text, excludeFromContext) => ({
      type: "bash",
      command: `echo harbour ${text}`,
      excludeFromContext,
    });
    const user = await afterSession(
      "The harbour opens at nine",
      bash(SECRET, true),
      bash("gulls", false),
      "Thanks",
    );
    expectRecalledWithoutSecret(user);
    expect(requestsOf(user, user.id).results[1]).toContain("harbour gulls");
    const hidden = SessionManager.open(user.file)
      .getEntries()
      .find(({ message }) => message?.excludeFromContext);
    const { results } = user.ask([["session_read", { sessionId: user.id, entryId: hidden.id }]]);
    expect([results[0].includes("opens at nine"), results[0].includes(SECRET)]).toEqual([true, false]);
  });

  test("what a context_edit removed or replaced stays out, also as the title", async () => {
    const user = await afterSession(`harbour ${SECRET}`, `The harbour code is ${SECRET}`, "Thanks");
    const manager = SessionManager.open(user.file);
    const [first, second] = manager.getEntries().filter(({ message }) => message?.role === "user");
    manager.appendContextEdit(first.id, null);
    manager.appendContextEdit(second.id, { content: "The harbour opens at nine" });
    expectRecalledWithoutSecret(user);
    expect(requestsOf(user, user.id).results[0]).toContain("title: The harbour opens at nine");
  });

  test.each([
    ["masked", (text) => text.replaceAll(SECRET, "********")],
    ["cut short", (text) => text.slice(0, text.lastIndexOf("\n", text.indexOf(SECRET)) + 1)],
  ])(
    "a file that is %s is recalled as it is now, and /recall writes the secret nowhere",
    async (_, change) => {
      const user = await afterSession("The harbour opens at nine", `The harbour code is ${SECRET}`);
      writeFileSync(user.file, change(readFileSync(user.file, "utf8")));
      const dialogs = [];
      const pi = user.rpc(
        (dialog) => dialogs.push(dialog) && { value: dialog.options?.[0], confirmed: true },
      );
      await pi.type("/recall harbour");
      expect((await pi.send({ type: "get_state" })).sessionFile).toBe(user.file);
      await pi.end();
      const files = readdirSync(join(user.agent, "sessions"), { recursive: true }).filter((name) =>
        name.endsWith(".jsonl"),
      );
      const written = files.map((name) => readFileSync(join(user.agent, "sessions", name), "utf8"));
      expect(JSON.stringify([dialogs, written])).not.toContain(SECRET);
      expectRecalledWithoutSecret(user);
    },
  );

  test("a session that is deleted in pi is not recalled, nor through a session that once recalled it", async () => {
    const user = await afterSession(`The harbour code is ${SECRET}`);
    const pi = user.rpc(undefined, {
      SCRIPT: JSON.stringify([["session_search", { query: "harbour" }]]),
      REPLY: "Done",
    });
    await pi.send(
      { type: "prompt", message: "The harbour opens at nine" },
      (event) => event.type === "agent_settled",
    );
    const { sessionId, sessionFile } = await pi.send({ type: "get_state" });
    await pi.end();
    expect(readFileSync(sessionFile, "utf8")).toContain(SECRET);
    rmSync(user.file);
    expectRecalledWithoutSecret({ ...user, id: sessionId });
    expect(requestsOf(user, user.id).results[1]).toContain("No session in reach");
  });

  test("after `pi-sessions delete`, a rename and a prompt in pi bring nothing back, and pi says so once", async () => {
    const user = await afterSession(`The harbour code is ${SECRET}`);
    expect(commandUser().withoutDb(["delete", user.id, "--yes"], { env: user.env }).stdout).toContain(
      user.file,
    );
    const pi = user.rpc();
    await pi.send({ type: "switch_session", sessionPath: user.file });
    await pi.send({ type: "set_session_name", name: "harbour" });
    await pi.send(
      { type: "prompt", message: "More on the harbour" },
      (event) => event.type === "agent_settled",
    );
    await pi.type("/spend");
    await pi.end();
    expect(pi.notices.filter((notice) => notice.includes("--restore-deleted"))).toHaveLength(1);
    expect(user.ask([], {}, ["--session", user.file]).stderr.match(/--restore-deleted/g)).toHaveLength(1);
    expect(requestsOf(user, user.id).sent).not.toContain(SECRET);
  });

  test("the manual's recipe for a pasted key leaves it nowhere, also where a lookup copied it", async () => {
    const key = `sk-ant-api03-${"madeUp0".repeat(6)}`;
    const user = await afterSession(
      "The harbour opens at nine",
      `The harbour code is ${SECRET}, my key ${key}`,
    );
    const asking = user.rpc(undefined, {
      SCRIPT: JSON.stringify([["session_search", { query: "harbour" }]]),
      REPLY: "Done",
    });
    await asking.send({ type: "prompt", message: "Look it up" }, (event) => event.type === "agent_settled");
    const { sessionFile: copy } = await asking.send({ type: "get_state" });
    await asking.end();
    const command = (args, input) => commandUser().withoutDb(args, { env: user.env, input });
    const json = (args, input) => JSON.parse(command(["--json", ...args], input).stdout);

    expect(json(["secrets"])).toMatchObject([{ places: [{ sessionId: user.id }], files: [user.file] }]);
    const before = [user.file, copy].map((file) => readFileSync(file, "utf8"));
    expect(json(["redact", "--yes"], key)).toMatchObject({ sessions: 1, files: [user.file] });
    expect(json(["redact", "--yes"], SECRET)).toMatchObject({ sessions: 2, files: [user.file, copy] });
    expect([user.file, copy].map((file) => readFileSync(file, "utf8"))).toEqual(before);
    const { results } = requestsOf(user, user.id);
    expect(results[1]).toContain("The harbour code is [redacted], my key [redacted]");

    for (const file of [user.file, copy])
      writeFileSync(
        file,
        readFileSync(file, "utf8").replaceAll(key, "[redacted]").replaceAll(SECRET, "[redacted]"),
      );
    const log = join(user.home, "resumed");
    user.ask([], { REQUESTS: log }, ["--session", user.file]);
    const sent = readFileSync(log, "utf8");
    expect([sent.includes("my key [redacted]"), sent.includes(key), sent.includes(SECRET)]).toEqual([
      true,
      false,
      false,
    ]);
    for (const text of [key, SECRET])
      expect(json(["redact", "--dry-run"], text)).toEqual({ sessions: 0, entries: 0, files: [] });
    expect(json(["secrets"])).toEqual([]);
    expect(json(["list"]).filter(({ id }) => id.startsWith(user.id))).toHaveLength(1);
    expect(json(["list", "--removed"])).toEqual([]);
  });

  test("credentials are masked in titles, snippets and entries, wherever those are cut", () => {
    const user = newUser();
    const tail = "Zq8rT2mX9vLk4NpB7wYc3HdF6sJg1RaE5uKo";
    const keyBody = Array.from({ length: 12 }, (_, at) => `${tail}${at}${tail.slice(0, 26)}`).join("\n");
    const secrets = [
      `ghp_${tail}`,
      `postgres://app:${tail}@db.example.com/shop`,
      `Authorization: Bearer ${tail}`,
      `export API_KEY=${tail}`,
      `{"apiKey": "${tail}"}`,
      `password: ${tail}`,
      `\u001b[31mAPI_KEY\u001b[0m=${tail}`,
      `-----BEGIN RSA PRIVATE KEY-----\n${keyBody}\n-----END RSA PRIVATE KEY-----`,
    ];
    const kept = "9e7582abc41d0f6b3a2c8e5d7f1b4a6c9d0e2f38 and 019cadc4-5e00-7a11-9c3b-6f2d8e41b7a0";
    const call = (args) =>
      assistant("", { content: [{ type: "toolCall", id: "c", name: "deploy", arguments: args }] });
    for (const [at, secret] of secrets.entries()) {
      user.addSession(
        `keys-${at}`,
        user.shop,
        said("a", null, `${secret}\nharbour ${kept}`),
        entry("message", "b", "a", {
          message: call({ command: `${secret}\nharbour`, env: { DB_PASSWORD: tail } }),
        }),
        said("c", "b", `harbour ${"x ".repeat(2985)}\n${secret}`),
      );
    }
    const reads = secrets.flatMap((_, at) => [
      ["session_read", { sessionId: `keys-${at}`, entryId: "c" }],
      ["session_read", { sessionId: `keys-${at}`, entryId: "c", offset: 6000, context: 0 }],
    ]);
    const log = join(user.home, "requests");
    const { results } = user.ask([["session_search", { query: "harbour", limit: 10 }], ...reads], {
      REQUESTS: log,
    });
    expect(results[0].match(/sessionId: keys/g)).toHaveLength(secrets.length);
    expect([results[0], results[1]]).toEqual([
      expect.stringContaining("[masked]"),
      expect.stringContaining(kept),
    ]);
    const sent = readFileSync(log, "utf8");
    for (let at = 0; at + 6 <= tail.length; at++) expect(sent).not.toContain(tail.slice(at, at + 6));
    expect(user.ask([["session_search", { query: tail }]]).results[0]).toContain("No earlier session");
  });

  test("the system prompt of an earlier session is neither found nor read", () => {
    const user = newUser();
    const prompt = entry("message", "p", null, { message: { role: "system", content: `harbour ${SECRET}` } });
    user.addSession("prompted", user.shop, prompt, said("a", "p", "The harbour opens at nine"));
    expectRecalledWithoutSecret({ ...user, id: "prompted" });
    expect(user.ask([["session_read", { sessionId: "prompted", entryId: "p" }]]).results[0]).not.toContain(
      SECRET,
    );
  });
});
