import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { answered, failure, manifest, userWith } from "../support/command.js";
import { entry, header, said, usage } from "../support/entries.js";
import { MARK, SECRET } from "../support/erasing.js";
import { can, root } from "../support/processes.js";
import { openStore } from "../support/scratch.js";

const KEY = `sk-ant-api03-${"madeUp0".repeat(6)}`;
/** So that a question cannot reach the terminal of whoever runs the tests. */
const DETACHED = can("setsid", "true") ? ["setsid", "--wait"] : [];

function newUser() {
  const content = [{ type: "toolCall", id: "c", name: "login", arguments: { password: `${SECRET}!` } }];
  const user = userWith(
    [
      header("one"),
      said("a", null, `Use ${KEY} please`),
      answered("b", "a", "", { content, usage: usage(1, 2) }),
    ],
    [
      header("two"),
      said("x", null, "harbour"),
      entry("custom", "y", "x", { data: { env: `API_KEY=${KEY}` } }),
    ],
    [header("three"), said("z", null, "first line\nsecond line")],
  );
  const redact = (input, ...flags) => user.attempt(["redact", ...flags], { input, wrapper: DETACHED });
  return { ...user, redact, files: ["0.jsonl", "1.jsonl"].map((name) => join(user.home, name)) };
}

test("secrets tells where each credential lies, and shows none", async () => {
  const { json, text, db, files } = newUser();
  await (await (await openStore(db)).session("three")).journal.saveState({ note: KEY });
  const secrets = json("secrets").sort((a, b) => a.length - b.length);
  secrets[1].places.sort((a, b) => a.sessionId.localeCompare(b.sessionId));
  expect(secrets).toEqual([
    {
      masked: "[masked]",
      length: SECRET.length + 1,
      places: [{ sessionId: "one", entryId: "b" }],
      files: [files[0]],
    },
    {
      masked: "sk-a[masked]",
      length: KEY.length,
      places: [
        { sessionId: "one", entryId: "a" },
        { sessionId: "three", part: "journal" },
        { sessionId: "two", entryId: "y" },
      ],
      files,
    },
  ]);
  const shown = text("secrets");
  expect(shown).toContain("session two, entry y");
  expect(shown).not.toMatch(new RegExp(`${SECRET}|madeUp`));
});

test("redact shows what it will change, asks, names the files, and leaves them alone", () => {
  const { redact, json, text, files } = newUser();
  const original = files.map((file) => readFileSync(file, "utf8"));
  const plan = /ENTRIES +SESSION\n +1 +one\n +1 +two\n/;
  expect(redact(`${KEY}\n`, "--dry-run").stdout).toMatch(plan);
  for (const answer of ["", "n\n"])
    expect(redact(`${KEY}\n${answer}`)).toEqual(
      failure(new RegExp(`${plan.source}Redact 2 entries in 2 sessions\\?[^]*Nothing was redacted`)),
    );
  expect(json("secrets")).toHaveLength(2);

  const { status, stdout, stderr } = redact(`${KEY}\ny\n`);
  expect([status, stdout + stderr]).toEqual([0, expect.not.stringContaining("madeUp")]);
  expect(stdout).toMatch(/^Redacted 2 entries in 2 sessions\n/);
  expect(JSON.parse(redact(KEY, "--json").stdout)).toEqual({ sessions: 0, entries: 0, files });
  expect(JSON.parse(redact(`${SECRET}!`, "--yes", "--json", "--session", "on").stdout)).toEqual({
    sessions: 1,
    entries: 1,
    files: [files[0]],
  });
  expect([json("secrets"), files.map((file) => readFileSync(file, "utf8"))]).toEqual([[], original]);
  expect(text("secrets")).toContain("A file may still hold one");
});

test("the text may come as any editor saves it, and never as an argument", () => {
  const { redact, text } = newUser();
  expect(redact("", KEY)).toEqual(failure(/^(?!.*madeUp).*shell's history/));
  expect(redact("abc\n", "--yes")).toEqual(failure(/at least 6 characters/));
  expect(redact(Buffer.from(`\ufeff${KEY}`, "utf16le"), "--yes")).toEqual(failure(/UTF-8/));
  expect(redact("\ufefffirst line\r\nsecond line\r\n", "--yes", "--replacement", "(gone)").stdout).toContain(
    "Redacted 1 entry in 1 session",
  );
  expect(text("show", "three")).toContain("(gone)");
});

test.skipIf(!can("script", "-qec", "true", "/dev/null"))(
  "on a terminal the text is asked for, and not shown",
  async () => {
    const { db, text } = newUser();
    const child = spawn("script", [
      "-qec",
      `'${process.execPath}' '${join(root, manifest.bin["pi-sessions"])}' --db '${db}' redact`,
      "/dev/null",
    ]);
    const answers = [
      ["(not shown): ", `${KEY}\r`],
      ["[y/N] ", "y\r"],
    ];
    let shown = "";
    child.stdout.on("data", (data) => {
      shown += data;
      if (answers.length > 0 && shown.includes(answers[0][0])) child.stdin.write(answers.shift()[1]);
    });
    expect((await once(child, "close"))[0]).toBe(0);
    expect([shown, shown]).toEqual([
      expect.stringContaining("Redacted 2 entries"),
      expect.not.stringContaining("madeUp"),
    ]);
    expect(text("show", "one")).toContain(`Use ${MARK} please`);
  },
);

test.each([
  [[], 2],
  [["--no-keep-usage"], 0],
])("delete and prune with %j leave a spend of %i", (flags, cost) => {
  for (const command of [
    ["delete", "one"],
    ["prune", "--older-than", "2099-01-01"],
  ]) {
    const { text, json } = newUser();
    text(...command, "--yes", ...flags);
    expect(json("usage").reduce((sum, row) => sum + row.costTotal, 0)).toBe(cost);
  }
});
