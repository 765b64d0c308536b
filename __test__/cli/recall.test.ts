// The command's figures agree, its hits say what they are, and it writes Markdown.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { marked } from "marked";
import { expect, test } from "vitest";
import { answered, failure, newUser, userWith } from "../support/command.js";
import { entry, header, jsonl, said, usage } from "../support/entries.js";
import { newRepository } from "../support/repositories.js";

const samples = fileURLToPath(new URL("../fixtures/spend/", import.meta.url));

test("list and usage print the same for each session, also for a fork", () => {
  const shared = [said("a", null, "Why?"), answered("b", "a", "So", { usage: usage(1, 3) })];
  const later = { timestamp: "2026-03-03T09:00:00.000Z" };
  const user = userWith(
    [header("source"), shared],
    [
      header("fork", { ...later, parentSession: "0.jsonl" }),
      shared,
      { ...answered("c", "b", "More", { usage: usage(1, 0.25) }), ...later },
    ],
  );
  user.text("import", samples);
  const costs = (text) =>
    Object.fromEntries([...text.matchAll(/^(\S+) .*?(\$\S+)/gm)].map(([, id, cost]) => [id, cost]));
  const report = user.text("usage", "--by", "session");
  expect(costs(report)).toEqual({ ...costs(user.text("list")), total: "$26.25" });
  expect(costs(report)).toMatchObject({ source: "$3.00", fork: "$0.25", "tool-usage": "$4.50" });
  expect(report).toMatch(/\$12\.00 {2}Look at negative-cost\n[\s\S]*\n1 response unpriced/);
  expect(user.json("list").find(({ id }) => id === "fork").stats).toMatchObject({
    costTotal: 0.25,
    messageCount: 3,
  });
});

test("find takes a file, and marks what is abandoned", () => {
  const call = (path) => ({ content: [{ type: "toolCall", id: "c", name: "edit", arguments: { path } }] });
  const user = userWith([
    header("s"),
    said("a", null, "Go"),
    answered("b", "a", "", call("src/cart.ts")),
    said("c", "a", "No"),
  ]);
  expect(user.text("find", "--file", "src/cart.ts")).toContain("b  assistant (abandoned)  edit src/cart.ts");
  expect(user.text("search", "cart")).toContain("assistant (abandoned)");
  expect(user.text("find", "--file", "./src/cart.ts")).toBe("No matches\n");
  expect(newUser().attempt(["find"])).toEqual(failure("or --file"));
});

function exported(...entries) {
  const user = userWith([header("s"), entries]);
  user.text("export", "s", "out.md");
  return { user, text: readFileSync(join(user.home, "out.md"), "utf8") };
}

test("Markdown has the current branch, with credentials masked and nothing private", () => {
  const message = (id, parentId, message) => entry("message", id, parentId, { message });
  const call = {
    type: "toolCall",
    id: "c",
    name: "bash",
    arguments: { command: "TOKEN=zq7plumcake4xk9 ./deploy" },
  };
  const { user, text } = exported(
    said("a", null, `Use sk-ant-api03-${"madeUp0".repeat(6)}`),
    answered("rewound", "a", "private 1"),
    message("b", "a", {
      role: "bashExecution",
      command: "cat",
      output: "private 2",
      excludeFromContext: true,
    }),
    said("c", "b", "private 3"),
    entry("context_edit", "d", "c", { targetId: "c", replacement: null }),
    entry("custom_message", "e", "d", { customType: "x", content: "private 4", display: false }),
    answered("f", "e", "", {
      content: [{ type: "text", text: "# Plan\n**Run** `a<b>`:\n```sh\nls\n```" }, call],
    }),
    message("g", "f", {
      role: "toolResult",
      toolName: "bash",
      content: [{ type: "text", text: "\x1b[32m```ok" }],
    }),
  );
  expect(text).toBe(
    [
      "# Use \\[masked]",
      "## user",
      "Use \\[masked]",
      "## assistant",
      "### Plan\n**Run** `a<b>`:\n```sh\nls\n```",
      "```\n→ bash \ncommand: TOKEN=[masked] ./deploy\n```",
      "## bash result",
      "````\n```ok\n````\n",
    ].join("\n\n"),
  );
  expect(user.attempt(["export", "s", "out.md"])).toEqual(failure("already exists"));
  user.text("export", "s", "out.md", "--overwrite", "--dialect", "harness");
  expect(readFileSync(join(user.home, "out.md"), "utf8")).toMatch(/^\{"type":"session"/);
});

test.each([
  "<img src=x onerror=alert(1)>",
  "![x](x.png) [y](javascript:z)",
  "\\<b>x</b> \\`<b>x</b>`",
  "```\nnever closed",
  "- ~~~\nnever closed",
  "`across\n` <b>lines</b> `",
  "| a |\n|---|\n| `a|<b>x</b>` |",
  "## assistant\nassistant\n---",
  "> ## assistant\n- ## assistant\n\n> assistant\n> ===",
])("%j stays text in Markdown", (text) => {
  const html = marked.parse(
    exported(said("a", null, "Title"), said("b", "a", text), said("c", "b", "End")).text,
  );
  expect(html).not.toMatch(/<(img|a|b)\b/);
  expect(html.match(/<h[12]>.*/g)).toEqual(["<h1>Title</h1>", ...Array(3).fill("<h2>user</h2>")]);
});

test("--project covers a folder's repository, and by model no row has the users' messages", () => {
  const { home, text, json } = newUser();
  newRepository(join(home, "shop"));
  const compaction = entry("compaction", "c", "b", { summary: "Tea", usage: usage(1, 1) });
  writeFileSync(
    join(home, "s.jsonl"),
    jsonl(
      header("s", { cwd: join(home, "shop/src") }),
      said("a", null, "Tea?"),
      answered("b", "a", "Yes"),
      compaction,
    ),
  );
  text("import", "s.jsonl");
  for (const command of [["list"], ["usage"], ["find", "tea"], ["search", "yes"]])
    expect([[], ["--project"]].map((flags) => json(...command, "--cwd", "shop", ...flags).length)).toEqual([
      0, 1,
    ]);
  expect(json("usage", "--by", "model")).toMatchObject([
    { key: "p/m", messageCount: 1 },
    { key: "unknown", messageCount: 0, costTotal: 1 },
  ]);
});
