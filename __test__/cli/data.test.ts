import { once } from "node:events";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { describe, expect, test } from "vitest";
import { answered, failure, newUser, userWith } from "../support/command.js";
import { chain, entry, header, ids, inputs, jsonl, said, usage } from "../support/entries.js";
import { openStore } from "../support/scratch.js";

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

  test("finds the folder that pi's settings name: the project's, else the user's, unless the environment says", () => {
    const { attempt, home } = newUser();
    const project = join(home, ".pi");
    mkdirSync(join(project, "agent"), { recursive: true });
    for (const name of ["user", "project", "env"])
      cpSync(join(inputs, "clean.jsonl"), join(home, name, "a.jsonl"));
    function found(env) {
      const { stdout, stderr } = attempt(["import", "--json"], { env });
      const { imported, unchanged } = JSON.parse(stdout);
      return [basename(dirname([...imported, ...unchanged][0].file)), stderr];
    }
    writeFileSync(join(project, "agent/settings.json"), '\ufeff{\r\n  "sessionDir": "~/user"\r\n}');
    expect(found()).toEqual(["user", ""]);
    writeFileSync(join(project, "settings.json"), '{"sessionDir": "project",}');
    expect(found()).toEqual(["user", expect.stringContaining("settings.json was left out")]);
    writeFileSync(join(project, "settings.json"), '{"sessionDir": "project"}');
    expect(found()).toEqual(["project", ""]);
    expect(found({ PI_CODING_AGENT_SESSION_DIR: "env" })).toEqual(["env", ""]);
  });

  test("skips what is no session in a folder, and refuses it when it is named", () => {
    const { attempt, text, home } = newUser();
    for (const name of ["clean", "not-a-session"])
      cpSync(join(inputs, `${name}.jsonl`), join(home, `all/${name}.jsonl`));
    expect(text("import", "all")).toMatch(/0 failed, 1 skipped\n$/);
    expect(attempt(["import", "all/not-a-session.jsonl"])).toMatchObject({ status: 1 });
  });

  test("takes every fixture that it can, reports the rest, and can print all that it took", () => {
    const { attempt, json, text } = newUser();
    const { status, stdout, stderr } = attempt(["import", inputs]);
    expect(status).toBe(1);
    expect(stdout).toMatch(/Repaired .*torn-last-line\.jsonl\n {2}line 4: /);
    expect(stdout).toMatch(/Skipped: .*not-a-session\.jsonl/);
    expect(stderr.trimEnd().split("\n")).toEqual([expect.stringContaining("version-5.jsonl")]);
    expect(json("list")).toHaveLength(25);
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

test("--cwd matches a project by any of the names that links give it", () => {
  const { json, text, home } = newUser();
  mkdirSync(join(home, "shop"));
  symlinkSync(join(home, "shop"), join(home, "link"));
  for (const name of ["shop", "link", "other"]) {
    const file = join(home, `${name}.jsonl`);
    writeFileSync(
      file,
      jsonl(header(name, { cwd: join(home, name) }), answered("a", null, `teapot of ${name}`)),
    );
    text("import", file);
  }
  for (const cwd of ["shop", "link", join(home, "link/")]) {
    expect(ids(json("list", "--cwd", cwd))).toEqual(["link", "shop"]);
    expect(ids(json("list", "--cwd", cwd, "-n", "1"))).toEqual(["link"]);
    expect(
      json("search", "teapot", "--cwd", cwd)
        .map(({ sessionId }) => sessionId)
        .sort(),
    ).toEqual(["link", "shop"]);
  }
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
    "DAY         MSGS  INPUT  OUTPUT  CACHE R  CACHE W  TOKENS   COST
    2026-03-01     1   1.2K       2        3        4    1.2K  $4.00  ████████████████████████████████████████
    2026-03-02     1   1.2K       2        3        4    1.2K  $1.00  ██████████
    2026-03-03     1   1.2K       2        3        4    1.2K  $2.00  ████████████████████
    total          3   3.6K       6        9       12    3.6K  $7.00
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
  test("delete takes one session, and only on a yes", () => {
    const { attempt, json } = userWith("clean", [header("other")]);
    expect(attempt(["delete", "cl"], { input: "n\n" })).toEqual(
      failure(/Delete session clean\?.*Nothing was deleted/s),
    );
    expect(attempt(["delete", "nobody", "--yes"])).toEqual(failure(/not found: nobody/));
    expect(json("list")).toHaveLength(2);
    expect(attempt(["delete", "cl"], { input: "y\n" }).stdout).toContain("Deleted session clean");
    expect([json("delete", "oth", "--yes"), json("list")]).toEqual([
      { id: "other", files: [expect.stringMatching(/1\.jsonl$/)] },
      [],
    ]);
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

test("copy goes to a file and back, and fails for a session that differs", () => {
  const user = userWith("clean", "version-2");
  expect(user.text("copy", "--to", "copy.db")).toMatch(
    /^Copied 2 sessions to .*copy.db; 0 unchanged, 0 failed/,
  );
  user.text("delete", "clean", "--yes");
  const back = (...args) => user.withoutDb(["--db", "copy.db", "--json", "copy", ...args, "--to", user.db]);
  expect(JSON.parse(back("cle").stdout)).toEqual({ copied: ["clean"], unchanged: [], failed: [] });
  writeFileSync(join(user.home, "other.jsonl"), jsonl(header("clean"), said("other", null)));
  user.withoutDb(["--db", "other.db", "import", "other.jsonl"]);
  expect(user.attempt(["copy", "--to", "other.db"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("differs"),
  });
});
