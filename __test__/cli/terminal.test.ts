import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import stringWidth from "string-width";
import { describe, expect, test } from "vitest";
import { answered, userWith } from "../support/command.js";
import { assistant, chain, entry, header, ids, jsonl, said, usage } from "../support/entries.js";
import { can } from "../support/processes.js";

const hasTerminal = can("script", "-qec", "true", "/dev/null");

const CONTROL = /[^\P{Cc}\n]|[\u202A-\u202E\u2066-\u2069]/u;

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
