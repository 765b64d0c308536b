// What the command does with database files.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { failure, NEED_A_STORE, newUser, userWith } from "../support/command.js";
import { chain, header, inputs } from "../support/entries.js";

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
  expect(attempt(["list"])).toEqual(failure(/sessions\.db/));
  expect(attempt(["import", inputs])).toEqual(failure(/sessions\.db/));
  expect(readFileSync(db, "utf8")).toBe("notes\n".repeat(1000));
});

test("check passes a sound store and fails a damaged one", () => {
  const { text, attempt, db } = userWith([header("s"), chain(50)]);
  expect(text("check")).toBe("Checked 1 session and 50 entries: ok\n");
  writeFileSync(db, readFileSync(db).fill(0x55, 16_384));
  expect(attempt(["check"])).toMatchObject({ status: 1, stderr: expect.stringContaining("sessions.db") });
});

test("backup writes a store, and never over a file", () => {
  const { text, attempt, withoutDb } = userWith("clean");
  expect(text("backup", "copy.db")).toMatch(/^Wrote .* to .*copy\.db\n$/);
  expect(withoutDb(["show", "clean", "--db", "copy.db"]).stdout).toBe(text("show", "clean"));
  expect(attempt(["backup", "copy.db"])).toEqual(failure(/copy\.db/));
});
