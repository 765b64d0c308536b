// `/recall` in the real `pi`, on a terminal of 80 by 24 whose screen is read.

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import xterm from "@xterm/headless";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { assistant, entry, said } from "../support/entries.js";
import { hasNewerNode, MODEL, node, PI } from "../support/newer-node.js";
import { newUser, unpack } from "../support/pi-user.js";

const [DOWN, ENTER, ESCAPE, ERASE_LINE] = ["\x1b[B", "\r", "\x1b", "\x15"];

function onTerminal(user) {
  const terminal = new xterm.Terminal({ cols: 80, rows: 24, allowProposedApi: true });
  const words = [node, PI, ...MODEL, "--no-mcp", "-nc", "-nbt"].map((word) => `'${word}'`).join(" ");
  const env = { ...user.env, TERM: "xterm-256color", LANG: "C.UTF-8" };
  const child = spawn("script", ["-qfec", `stty cols 80 rows 24; exec ${words}`, "/dev/null"], {
    cwd: user.shop,
    env,
  });
  // pi ends with its terminal.
  onTestFinished(() => void child.kill("SIGKILL"));
  child.stdout.on("data", (bytes) => terminal.write(bytes));
  terminal.onData((answer) => child.stdin.write(answer));
  function screen() {
    const { active } = terminal.buffer;
    return Array.from({ length: 24 }, (_, row) =>
      active
        .getLine(active.baseY + row)
        .translateToString(true)
        .trimEnd(),
    ).join("\n");
  }
  /** Types, and returns the screen once it shows the pattern. */
  async function type(keys, pattern) {
    child.stdin.write(keys);
    await expect.poll(screen, { timeout: 30_000 }).toMatch(pattern);
    return screen();
  }
  return { type };
}

describe.skipIf(!hasNewerNode)("the picker (needs Node 22)", () => {
  beforeAll(unpack);

  test("shows titles, passages and projects, filters, previews and resumes", async () => {
    const user = newUser();
    const answer = (id, parentId, text) => entry("message", id, parentId, { message: assistant(text) });
    const [, skill] = readFileSync(
      new URL("../fixtures/recall/skill-prompt.jsonl", import.meta.url),
      "utf8",
    ).split("\n");
    user.addSession(
      "skill",
      user.shop,
      JSON.parse(skill),
      answer("b", "e0", `${"長い答え ".repeat(90)}the staging database retries. ${"And so on. ".repeat(90)}`),
    );
    user.addSession(
      "rewound",
      user.shop,
      said("a", null, "Where do orders go? \x1b[2J"),
      answer("b", "a", "Into the staging database"),
      answer("c", "a", "Into a queue after all"),
    );
    for (let at = 0; at < 9; at++)
      user.addSession(`more-${at}`, user.shop, said("a", null, `One more on some database, number ${at}`));
    const { type } = onTerminal(user);
    await type("", /faux-1/);
    await type("/recall --all staging database", /--all staging database/);

    const first = await type(
      ENTER,
      /Sessions about: staging database \(1\/13\)[\s\S]*\nuser: [\s\S]*Esc cancel/,
    );
    expect(first).toMatch(/Which port has the staging database\? +bank\n/);

    const skilled = await type("payment", /\(1\/1\)[\s\S]*\nassistant: [\s\S]*Esc cancel/);
    expect(skilled).toMatch(/→ 2026-03-02 09:00 {2}the payment retry branch +shop\n/);
    expect(skilled).toContain("\nuser: /skill:review the payment retry branch\n");
    await type("zzz", /\(0\/0\)[\s\S]*No session has these words/);
    await type(ENTER + ERASE_LINE + DOWN, /\(2\/13\)/);

    const rewound = await type(
      "orders",
      /abandoned branch[\s\S]*assistant: Into a queue after all[\s\S]*Esc cancel/,
    );
    expect(rewound).toMatch(
      /Where do orders go\? \\u001b\[2J +shop\n {4}\(abandoned\) Into the staging database/,
    );
    await type(ESCAPE, /^(?![\s\S]*Esc cancel)/);

    await type("/recall logins", /recall logins/);
    await type(ENTER, /Sessions about: logins \(1\/1\)/);
    await type(ENTER, /^(?![\s\S]*Esc cancel)[\s\S]*TICKET-77/);
  }, 120_000);
});
