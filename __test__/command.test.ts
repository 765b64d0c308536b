import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { stripVTControlCharacters } from "node:util";
import stringWidth from "string-width";
import { describe, expect, onTestFinished, test } from "vitest";
import { assistant, chain, entry, header, ids, inputs, jsonl, said, usage } from "./support/entries.js";
import { can, root } from "./support/processes.js";
import { openStore, scratch } from "./support/scratch.js";

const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const bin = join(root, manifest.bin["pi-sessions"]);
const hasTerminal = can("script", "-qec", "true", "/dev/null");
const CONTROL = /[^\P{Cc}\n]|[\u202A-\u202E\u2066-\u2069]/u;

/** Every subcommand but `import`, with arguments that work on `clean.jsonl`. */
const NEED_A_STORE = [
  "export clean out.jsonl",
  "list",
  "show clean",
  "tree clean",
  "search a",
  "usage",
  "tail clean",
  "check",
  "backup copy.db",
  "prune --older-than 1y --yes",
  "optimize",
];

/** A user with an empty home folder, which is also where the command runs. */
function newUser() {
  const home = scratch();
  const db = join(home, "store.db");
  const { PATH, SystemRoot } = process.env;
  const base = { PATH, SystemRoot, HOME: home, USERPROFILE: home, TZ: "UTC", TERM: "xterm" };

  function exec(command, args, { env, input } = {}) {
    const options = { cwd: home, env: { ...base, ...env }, input, encoding: "utf8", maxBuffer: 1 << 28 };
    const { status, stdout, stderr } = spawnSync(command, args, options);
    return { status, stdout, stderr };
  }
  const withoutDb = (args, options) => exec(process.execPath, [bin, ...args], options);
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
function userWith(...sessions) {
  const user = newUser();
  const files = sessions.map((session, index) => {
    if (typeof session === "string") return join(inputs, `${session}.jsonl`);
    writeFileSync(join(user.home, `${index}.jsonl`), jsonl(...session));
    return `${index}.jsonl`;
  });
  user.text("import", ...files);
  return user;
}

function answered(id, parentId, text, fields) {
  return entry("message", id, parentId, { message: assistant(text, fields) });
}

function failure(message) {
  return { status: 1, stdout: "", stderr: expect.stringMatching(message) };
}

describe("the command", () => {
  test("prints its version", () => {
    expect(newUser().text("--version")).toBe(`${manifest.version}\n`);
  });

  test.each(["import", ...NEED_A_STORE].map((line) => line.split(" ")[0]))("has examples of %s", (name) => {
    expect(newUser().text(name, "--help")).toContain(`Examples:\n  pi-sessions ${name}`);
  });

  test.each([
    ["lsit", /Did you mean list/],
    ["list --limt 1", /unknown option '--limt'/],
    ["list -n -1", /whole number/],
    ["list --cursor nonsense", /cursor/],
    ["show", /missing required argument/],
    ["show nobody", /nobody/],
    ["show nobody --json", /nobody/],
    ["usage --by week", /day, model, cwd, session/],
    ["usage --since yesterday", /--since/],
    ["usage --until 2026-02-30", /--until/],
    ["prune", /--older-than/],
    ["prune --older-than 30 --yes", /--older-than.*"30"/],
  ])("refuses `%s` on stderr, with no stack trace", (line, message) => {
    const result = userWith("clean").attempt(line.split(" "));
    expect(result).toEqual(failure(message));
    expect(result.stderr).not.toMatch(/\n\s+at /);
  });

  test.each(NEED_A_STORE)("creates no database for `%s`", (line) => {
    const { attempt, home, db } = newUser();
    expect(attempt(line.split(" "))).toEqual(failure(/no store at .*pi-sessions import/));
    expect(readdirSync(home)).toEqual([]);
    writeFileSync(db, "");
    attempt(line.split(" "));
    expect(readFileSync(db)).toHaveLength(0);
  });

  test("leaves alone a file that is not a store", () => {
    const { attempt, db } = newUser();
    writeFileSync(db, "notes\n".repeat(1000));
    expect(attempt(["list"])).toEqual(failure(/store\.db/));
    expect(attempt(["import", inputs])).toEqual(failure(/store\.db/));
    expect(readFileSync(db, "utf8")).toBe("notes\n".repeat(1000));
  });

  test("prints with --json what the library returns", async () => {
    const { json, db } = userWith("clean", "cli-entry-types");
    const store = await openStore(db);
    const session = await store.session("clean");
    expect(json("list")).toEqual(await store.list());
    expect(json("show", "clean")).toEqual(await session.getPathToRoot(await session.getLeafId()));
    expect(json("tree", "clean")).toEqual(await session.getEntries());
    expect(json("search", "b")).toEqual(await store.search("b"));
    expect(json("usage", "--by", "model")).toEqual(await store.usage({ by: "model" }));
    expect(json("check")).toEqual(await store.check());
    expect(json("prune", "--older-than", "0s", "--dry-run")).toEqual(
      await store.prune({ olderThan: 0, dryRun: true }),
    );
    expect(json("optimize")).toEqual({ bytesBefore: expect.any(Number), bytesAfter: expect.any(Number) });
  });

  test("takes a unique prefix or a whole id, and refuses an ambiguous prefix", () => {
    const { json, attempt } = userWith(...["ab", "abc", "axe"].map((id) => [header(id), said(id, null)]));
    expect(ids(json("show", "ax"))).toEqual(["axe"]);
    expect(ids(json("show", "ab"))).toEqual(["ab"]);
    expect(attempt(["show", "a"])).toEqual(failure(/3 sessions .*axe/));
    expect(attempt(["show", "%"])).toEqual(failure(/%/));
  });

  test("prints ids that name a session, also when it shows only one of several alike", () => {
    const names = [
      "nightly-review-2026-03-01",
      "nightly-review-2026-03-02",
      "019a0000-0000-7000-8000-000000000000",
    ];
    const { text, json } = userWith(
      ...names.map((id, index) => [header(id), said(`e${index}`, null, `word${index}`)]),
    );
    for (const index of names.keys()) {
      expect(ids(json("show", text("search", `word${index}`).split(" ")[0]))).toEqual([`e${index}`]);
    }
  });

  test.each(["show long", "tree long --json", "tail long -n 9999"])(
    "is quiet when the reader of `%s` leaves",
    async (line) => {
      const { child, done } = userWith([header("long"), chain(4000, () => "word ".repeat(100))]).start(
        ...line.split(" "),
      );
      await once(child.stdout, "data");
      child.stdout.destroy();
      expect(await done).toEqual({ status: 0, stderr: "" });
    },
  );
});

describe("import", () => {
  test("takes pi's own folder into the default store", () => {
    const { withoutDb, home } = newUser();
    expect(withoutDb(["import"])).toEqual(failure(/sessions does not exist/));
    expect(readdirSync(home)).toEqual([]);
    cpSync(join(inputs, "clean.jsonl"), join(home, ".pi/agent/sessions/--shop--/a.jsonl"));
    expect(withoutDb(["import"]).stdout).toBe("Imported 1 session (6 entries); 0 unchanged, 0 failed\n");
    expect(existsSync(join(home, ".pi/agent/sessions.db"))).toBe(true);
    expect(withoutDb(["import"]).stdout).toBe("Imported 0 sessions (0 entries); 1 unchanged, 0 failed\n");
  });

  test("follows the environment to the sessions and the store", () => {
    const { withoutDb, home } = newUser();
    cpSync(join(inputs, "clean.jsonl"), join(home, "agent/sessions/a.jsonl"));
    withoutDb(["import"], { env: { PI_CODING_AGENT_DIR: "~/agent" } });
    expect(existsSync(join(home, "agent/sessions.db"))).toBe(true);
    const env = { PI_CODING_AGENT_SESSION_DIR: "~/agent/sessions", PI_SESSIONS_DB: "~/other.db" };
    expect(withoutDb(["import"], { env }).stdout).toContain("Imported 1 session");
    expect(existsSync(join(home, "other.db"))).toBe(true);
  });

  test("takes every fixture that it can, reports the rest, and can print all that it took", () => {
    const { attempt, json, text } = newUser();
    const { status, stdout, stderr } = attempt(["import", inputs]);
    expect(status).toBe(1);
    expect(stdout).toMatch(/Repaired .*torn-last-line\.jsonl\n {2}line 4: /);
    expect(stderr.trimEnd().split("\n")).toEqual([
      expect.stringContaining("not-a-session.jsonl"),
      expect.stringContaining("version-4.jsonl"),
    ]);
    expect(json("list")).toHaveLength(19);
    for (const { id } of json("list")) {
      expect(text("show", id)).toMatch(/^user /m);
      expect(text("tree", id)).toContain("← leaf");
    }
  });

  test("refuses a damaged file with --strict, and otherwise keeps what it could not read", () => {
    const { attempt, text } = newUser();
    const file = join(inputs, "torn-last-line.jsonl");
    const { status, stdout } = attempt(["import", file, "--strict", "--json"]);
    expect([status, JSON.parse(stdout)]).toMatchObject([1, { imported: [], failed: [{ file }] }]);
    text("import", file);
    expect(text("show", "torn", "--unreadable")).toBe(
      `line 4: ${readFileSync(file, "utf8").split("\n")[3]}\n`,
    );
  });
});

test("export gives back the file, and replaces one only when told to", () => {
  const { json, attempt, text, home } = userWith("clean");
  const file = join(home, "out.jsonl");
  expect(json("export", "cl", "out.jsonl")).toEqual({ id: "clean", file, entries: 6 });
  expect(readFileSync(file, "utf8")).toBe(readFileSync(join(inputs, "clean.jsonl"), "utf8"));
  expect(attempt(["export", "cl", file])).toEqual(failure(/out\.jsonl/));
  text("export", "cl", file, "--overwrite", "--dialect", "cli");
  expect(readFileSync(file, "utf8")).not.toContain('"type":"leaf"');
});

describe("list", () => {
  test("pages with a cursor", () => {
    const { json } = userWith("clean", "two-sessions");
    const page = json("list", "-n", "2");
    expect([...page, ...json("list", "--cursor", page[1].cursor)]).toEqual(json("list"));
  });

  test("finds a folder however a shell spells it", async () => {
    const { json, home, db } = userWith("clean");
    mkdirSync(join(home, "app"));
    await (await openStore(db)).create({ cwd: join(home, "app"), id: "here" });
    for (const cwd of ["app", "./app", "app/", `${join(home, "app")}/`]) {
      expect(ids(json("list", "--cwd", cwd))).toEqual(["here"]);
    }
    expect(ids(json("list", "--cwd", "/home/dev/shop"))).toEqual(["clean"]);
  });
});

test("show prints the current branch, and shortens tool output unless asked not to", () => {
  const call = { type: "toolCall", id: "1", name: "bash", arguments: { command: "seq 8" } };
  const result = {
    role: "toolResult",
    toolName: "bash",
    content: [{ type: "text", text: "1\n2\n3\n4\n5\n6\n7\n8" }],
  };
  const { text } = userWith([
    header("s"),
    said("a", null, "Count"),
    said("x", "a", "Abandoned"),
    answered("b", "a", "", { content: [call] }),
    entry("message", "c", "b", { message: result }),
  ]);
  expect(text("show", "s")).toMatchInlineSnapshot(`
    "user  2026-03-02 09:00  a
      Count

    assistant  2026-03-02 09:00  b
      → bash {"command":"seq 8"}

    bash result  2026-03-02 09:00  c
      1
      2
      3
      4
      5
      6
      … 2 more lines

    "
  `);
  expect(text("show", "s", "--full")).toContain("  7\n  8\n");
});

test("tree draws branches, labels, compactions and the leaf", () => {
  const { text } = userWith([
    header("s"),
    said("a", null),
    said("b", "a"),
    entry("compaction", "k", "b", { summary: "So far", firstKeptEntryId: "b", tokensBefore: 9 }),
    said("c", "a"),
    entry("label", "t", "c", { targetId: "a", label: "start" }),
    entry("leaf", "l", "t", { targetId: "k" }),
  ]);
  expect(text("tree", "s")).toMatchInlineSnapshot(`
    "a user [start] a
    ├─ b user b
    │  k ◆ compaction So far ← leaf
    └─ c user c
       t label a start
    "
  `);
});

describe("search", () => {
  const TEXTS = [
    "push --force to src/main.ts",
    "connection refused",
    "refused connection",
    "café 数据库",
    "NOT NEAR --json",
  ];
  const sessions = [
    [header("one"), chain(TEXTS.length, (index) => TEXTS[index])],
    [header("two", { cwd: "/other" }), answered("z", null, "refused")],
  ];

  test("takes what is typed as text, apart from quoted phrases", () => {
    const { json } = userWith(...sessions);
    const expected = {
      "--force": ["e0"],
      "--json": ["e4"],
      "src/main.ts": ["e0"],
      '"connection refused"': ["e1"],
      '"connection refused': ["e1", "e2"],
      "cafe\u0301": ["e3"],
      数据库: ["e3"],
      "NOT NEAR(": ["e4"],
      "connection OR café": [],
      "conn*": [],
      "'; DROP TABLE entries; --": [],
      '"': [],
      "": [],
    };
    const found = (query) =>
      json("search", "--", query)
        .map(({ entryId }) => entryId)
        .sort();
    expect(Object.fromEntries(Object.keys(expected).map((query) => [query, found(query)]))).toEqual(expected);
  });

  test("filters by folder, session and role", () => {
    const { json, text } = userWith(...sessions);
    for (const filter of ["--cwd=/other", "--session=tw", "--role=assistant"]) {
      expect(json("search", "refused", filter)).toMatchObject([{ entryId: "z" }]);
    }
    expect(json("search", "refused", "-n", "2")).toHaveLength(2);
    expect(text("search", "connection", "café")).toBe("No matches\n");
  });
});

test("usage prints a table with bars, between dates", () => {
  const spent = (id, parentId, day, cost) => ({
    ...answered(id, parentId, "", { usage: usage(1200, cost) }),
    timestamp: `2026-03-0${day}T12:00:00.000Z`,
  });
  const { text, json } = userWith([
    header("s"),
    spent("a", null, 1, 4),
    spent("b", "a", 2, 1),
    spent("c", "b", 3, 2),
  ]);
  expect(text("usage")).toMatchInlineSnapshot(`
    "DAY         MSGS  TOKENS   COST
    2026-03-01     1    1.2K  $4.00  ████████████████████████████████████████
    2026-03-02     1    1.2K  $1.00  ██████████
    2026-03-03     1    1.2K  $2.00  ████████████████████
    total          3    3.6K  $7.00
    "
  `);
  expect(json("usage", "--since", "2026-03-02", "--until", "2026-03-02")).toMatchObject([{ costTotal: 1 }]);
  expect(text("usage", "--since", "2027-01-01")).toBe("No usage\n");
});

describe("tail", () => {
  test("prints the last entries, follows another process, and ends when the session is deleted", async () => {
    const { start, db } = userWith([header("s"), chain(3)]);
    const { child, done } = start("tail", "s", "-n", "1", "--json");
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    const next = async () => JSON.parse((await lines.next()).value);
    expect((await next()).id).toBe("e2");
    const store = await openStore(db);
    await (await store.session("s")).appendEntry(said("new", "e2"));
    expect(await next()).toEqual(said("new", "e2"));
    await store.delete("s");
    expect(await done).toEqual({ status: 0, stderr: "" });
  });

  test.skipIf(process.platform === "win32")("ends quietly on Ctrl-C", async () => {
    const { child, done } = userWith("clean").start("tail", "clean");
    expect(String(await once(child.stdout, "data"))).toMatch(/^user /);
    child.kill("SIGINT");
    expect(await done).toEqual({ status: 0, stderr: "" });
  });
});

describe("upkeep", () => {
  test("check passes a sound store and fails a damaged one", () => {
    const { text, attempt, db } = userWith([header("s"), chain(50)]);
    expect(text("check")).toBe("Checked 1 session and 50 entries: ok\n");
    writeFileSync(db, readFileSync(db).fill(0x55, 16_384));
    expect(attempt(["check"])).toMatchObject({ status: 1, stderr: expect.stringContaining("store.db") });
  });

  test("backup writes a store, and never over a file", () => {
    const { text, attempt, withoutDb } = userWith("clean");
    expect(text("backup", "copy.db")).toMatch(/^Wrote .* to .*copy\.db\n$/);
    expect(withoutDb(["show", "clean", "--db", "copy.db"]).stdout).toBe(text("show", "clean"));
    expect(attempt(["backup", "copy.db"])).toEqual(failure(/copy\.db/));
  });

  test("prune deletes nothing without a yes", () => {
    const { attempt, text, json } = userWith("clean");
    for (const input of ["", "\n", "n\n", "yes please\n"]) {
      expect(attempt(["prune", "--older-than", "0s"], { input })).toEqual(
        failure(/clean.*Delete 1 session\? \[y\/N\].*Nothing was deleted/s),
      );
    }
    expect(text("prune", "--older-than", "0s", "--dry-run", "--yes")).toContain("Would delete 1 session");
    expect(text("prune", "--older-than", "2020-01-01")).toBe("Deleted 0 sessions\n");
    expect(ids(json("list"))).toEqual(["clean"]);
  });

  test("prune deletes on a yes, and import brings a session back only when told to", () => {
    const { attempt, text, json } = userWith("clean");
    const file = join(inputs, "clean.jsonl");
    expect(attempt(["prune", "--older-than", "0s"], { input: "y\n" }).stdout).toContain("Deleted 1 session");
    text("import", file);
    expect(text("list")).toBe("No sessions\n");
    text("import", file, "--restore-deleted");
    expect(ids(json("prune", "--older-than", "0s", "--yes"))).toEqual(["clean"]);
    expect(json("list")).toEqual([]);
  });
});

describe("odd stored text", () => {
  const ODD = "odd \x1b[31m\x1b]0;title\x07 \x9b2J\x9d\x85 \r\b\0\x7f \u202Eend";
  const VIEWS = [
    "list",
    "show s",
    "show s --full",
    "tree s",
    "search odd",
    "usage --by model",
    "usage --by cwd",
    "usage --by session",
    "prune --older-than 0s --dry-run",
  ];

  function linked(entries) {
    return entries.map(([type, fields], index) =>
      entry(type, `${index}${ODD}`, index ? `${index - 1}${ODD}` : null, fields),
    );
  }

  const everywhere = [
    header(`s${ODD}`.replace("\0", ""), { cwd: ODD }),
    linked([
      ["message", { message: { role: "user", content: ODD } }],
      [
        "message",
        { message: { role: ODD, content: [{ type: ODD }, { type: "text", text: ODD }] }, timestamp: ODD },
      ],
      ["message", { message: assistant(ODD, { provider: ODD, model: ODD, errorMessage: ODD }) }],
      [
        "message",
        {
          message: assistant("", {
            content: [{ type: "toolCall", name: ODD, arguments: { [ODD]: ODD, b: ODD } }],
          }),
        },
      ],
      ["message", { message: assistant("", { content: [{ type: "thinking", thinking: ODD }] }) }],
      ["message", { message: { role: "toolResult", toolName: ODD, content: ODD } }],
      ["message", { message: { role: "bashExecution", command: ODD, output: ODD } }],
      ["model_change", { provider: ODD, modelId: ODD }],
      ["branch_summary", { summary: ODD, fromId: ODD }],
      ["label", { targetId: `0${ODD}`, label: ODD }],
      ["session_info", { name: ODD }],
      [ODD, { customType: ODD }],
    ]),
  ];

  test.each(VIEWS)("never reaches the terminal as controls from `%s`", (line) => {
    const { text } = userWith(everywhere);
    for (const output of [text(...line.split(" ")), text(...line.split(" "), "--json")]) {
      expect(output).toContain("\\u009b");
      expect(output).not.toMatch(CONTROL);
    }
  });

  test("is spelt out in errors and in the import's report", () => {
    const { attempt, text, home } = userWith([header(`s1${ODD.slice(0, 9)}`)], [header("s2")]);
    const { stderr } = attempt(["show", "s"]);
    expect(stderr).toContain("\\u001b");
    writeFileSync(join(home, "odd.jsonl"), `${jsonl(header("t"), said(ODD, ODD.repeat(2)))}${ODD}\n`);
    expect(stderr + text("import", "odd.jsonl") + text("show", "t", "--unreadable")).not.toMatch(CONTROL);
  });

  test("comes back exactly with --json", () => {
    expect(userWith(everywhere).json("tree", "s")).toEqual(everywhere[1]);
  });

  test("in any shape is shown, entry for entry", () => {
    const shapes = [null, 7, "text", [], [null, 7, [], {}], {}, { toString: 1 }];
    const fields = (shape) => [
      ["message", { message: { role: shape, content: shape } }],
      [
        "message",
        { message: { role: "toolResult", toolName: shape, content: [{ type: shape, text: shape }] } },
      ],
      [
        "message",
        {
          message: assistant("", {
            content: [{ type: "toolCall", name: shape, arguments: shape }],
            usage: shape,
          }),
        },
      ],
      ["session_info", { name: shape }],
      ["branch_summary", { summary: shape }],
      ["custom_message", { content: shape }],
    ];
    const entries = shapes
      .flatMap(fields)
      .map(([type, rest], index) => entry(type, `e${index}`, index ? `e${index - 1}` : null, rest));
    const { text, json } = userWith([header("s"), entries]);
    const stored = ids(json("tree", "s"));
    expect(stored).toEqual(ids(entries));
    expect(text("tree", "s").match(/^e\d+/gm)).toEqual(stored);
    expect(text("show", "s").match(/e\d+$/gm)).toEqual(stored);
    expect(text("list") + text("usage") + text("search", "text")).not.toMatch(/undefined|NaN|\[object/);
  });
});

describe.skipIf(!hasTerminal)("on a terminal", () => {
  test("there is colour, unless NO_COLOR is set or the terminal is dumb", () => {
    const { onTerminal, text } = userWith("clean");
    expect(onTerminal(["tree", "clean"])).toContain("\x1b[32m");
    expect(onTerminal(["tree", "clean"], { NO_COLOR: "1" })).toBe(text("tree", "clean"));
    expect(onTerminal(["tree", "clean"], { TERM: "dumb" })).toBe(text("tree", "clean"));
    expect(onTerminal(["tree", "clean", "--json"])).toBe(text("tree", "clean", "--json"));
  });

  test("wide text is fitted to the width, and a transcript loses none of it", () => {
    const wide = `数据库 ${"连接被拒绝".repeat(40)} ${"word 👩‍💻 ".repeat(40)}\u2028${"x".repeat(200)}`;
    const { onTerminal } = userWith([
      header("019a0000-0000-7000-8000-000000000000", { cwd: `/${wide}` }),
      said("a", null, wide),
      answered("b", "a", "", { model: wide, usage: usage(123_456_789, 12_345.67) }),
      entry("label", "c", "b", { targetId: "a", label: wide }),
    ]);
    const screen = (line) => stripVTControlCharacters(onTerminal(line.split(" ")));
    for (const line of [
      "--help",
      "list",
      "show 0",
      "tree 0",
      "search 数据库",
      "usage --by model",
      "usage --by cwd",
    ]) {
      expect(
        screen(line)
          .split("\n")
          .filter((row) => stringWidth(row) > 80),
      ).toEqual([]);
    }
    expect(screen("show 0").replace(/\s/g, "")).toContain(wide.replace(/\s/g, ""));
  });

  test("long work shows a progress bar, and takes it away", () => {
    const { onTerminal, home } = userWith([header("long"), chain(5000)]);
    // With a clock that leaps, all work is long.
    writeFileSync(join(home, "leap.cjs"), "let now = Date.now(); Date.now = () => (now += 1000);");
    const env = { NODE_OPTIONS: "--require ./leap.cjs" };
    const output = onTerminal(["check"], env);
    expect(output).toMatch(/\rChecking \[.*\] +\d+%/);
    expect(output).toContain("\r\x1b[KChecked");
    expect(onTerminal(["check"], { ...env, TERM: "dumb" })).not.toMatch(CONTROL);
  });
});
