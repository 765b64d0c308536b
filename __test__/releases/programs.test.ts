// A program written against a release keeps working. The recorded answers are the release's own: never regenerate them.

import { execFileSync } from "node:child_process";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../support/processes.js";
import { released } from "../support/released.js";
import { typeErrorsIn } from "../support/type-check.js";

const PROGRAMS = ["store", "journal", "harness", "agent", "command"];
const folder = join(root, "__test__/releases/0.1");

const parse = (lines) =>
  lines
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const recorded = (name) =>
  parse(readFileSync(join(root, `__test__/fixtures/answers/0.1/${name}.jsonl`), "utf8"));
const answersOf = (name, place) =>
  parse(
    execFileSync(process.execPath, ["--import", "tsx", join(place, `${name}.ts`)], {
      cwd: root,
      encoding: "utf8",
    }),
  );
const filesIn = (place) => PROGRAMS.map((name) => join(place, `${name}.ts`));

test("the programs of release 0.1 still compile", () => {
  expect(typeErrorsIn(filesIn(folder))).toEqual([]);
});

/** A message of a retained tail no longer has its compaction's id, by which an edit changed the whole tail. */
const corrected = ([what, answer]) => [
  what,
  what === "getContext" ? answer.with(1, [true, true, false]) : answer,
];

test.each(PROGRAMS)("its %s program gets the same answers, to which fields may have been added", (name) => {
  expect(answersOf(name, folder)).toMatchObject(recorded(name).map(corrected));
});

test.skipIf(!released)("the release itself compiles them, and gives the recorded answers", () => {
  // In there, the package's name leads to the release.
  const place = join(released, "programs");
  cpSync(folder, place, { recursive: true });
  expect(typeErrorsIn(filesIn(place))).toEqual([]);
  for (const name of PROGRAMS) expect(answersOf(name, place)).toEqual(recorded(name));
});
