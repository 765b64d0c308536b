import { execFile, execFileSync } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { root } from "../support/processes.js";

test("the demo resumes in a new process", () => {
  const output = execFileSync(process.execPath, ["--import", "tsx", "examples/demo.ts"], {
    cwd: root,
    encoding: "utf8",
  });
  expect(output).toMatch(
    /Resumed in process \d+[\s\S]*compactionSummary[\s\S]*branchSummary[\s\S]*messageCount/,
  );
});

test("the example survives its kill and charges once", async () => {
  const example = ["--import", "tsx", "examples/kill-and-resume.ts"];
  const { stdout } = await promisify(execFile)(process.execPath, example, { cwd: root });
  expect(stdout.trim().split(/\r?\n/)).toEqual([
    "Charged order 1042. Killing the process before the result is stored.",
    "Restarting.",
    "Recovered check_stock: ran",
    "Recovered charge_card: resolved",
    "Model: In stock. Charged order 1042.",
    "Charges made: 1",
  ]);
});
