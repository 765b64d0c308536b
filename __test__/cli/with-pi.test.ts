// From a question to its place in a session, and back into pi.

import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { answered, failure, newUser, userWith } from "../support/command.js";
import { entry, header, ids, jsonl, said, usage } from "../support/entries.js";
import { hasNewerNode, MODEL, node, PI } from "../support/newer-node.js";

/** A user with one of pi's files, and no store. */
function piUser(...entries) {
  const user = newUser();
  const file = join(user.home, ".pi/agent/sessions/--shop--/s.jsonl");
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, jsonl(header("s", { cwd: user.home }), said("a", null, "teapot"), entries));
  const json = (...args) => JSON.parse(user.withoutDb(["--json", ...args]).stdout);
  return { ...user, file, json };
}

test("on the default store, reading takes in what pi's files have gained, unless told not to", () => {
  const { json, file, withoutDb, attempt, text } = piUser();
  expect(withoutDb(["list", "--no-sync"])).toEqual(failure(/no store/));
  expect(ids(json("find", "teapots"))).toEqual(["s"]);
  appendFileSync(file, jsonl(said("b", "a")));
  writeFileSync(`${file}.wreck`, '{"type":"session",');
  expect([ids(json("show", "s", "--no-sync")), ids(json("show", "s"))]).toEqual([["a"], ["a", "b"]]);
  expect(withoutDb(["list"])).toMatchObject({ status: 0, stderr: "" });

  expect(attempt(["list"])).toEqual(failure(/no store/));
  text("import", file);
  appendFileSync(file, jsonl(said("c", "b")));
  expect(JSON.parse(text("--json", "show", "s"))).toHaveLength(2);
});

test("the command shows what pi's files hold now, and keeps the rest for restore and prune", () => {
  const { json, file, home, withoutDb } = piUser(said("b", "a", "walrus"));
  expect(json("search", "walrus")).toHaveLength(1);
  writeFileSync(file, readFileSync(file, "utf8").replace("walrus", "xxxxxx"));
  expect([json("search", "walrus"), json("resume", "s").file]).toEqual([[], file]);
  rmSync(join(home, ".pi/agent/sessions"), { recursive: true });
  expect([json("list"), ids(json("list", "--removed")).sort()]).toEqual([[], ["s", "s~earlier-1"]]);
  for (const command of ["show", "resume"])
    expect(withoutDb([command, "s"])).toEqual(failure(/removed.*restore/));
  expect(json("restore", "s")).toEqual([{ id: "s" }]);
  expect(withoutDb(["prune"])).toEqual(failure(/--older-than .* or --removed/));
  expect(ids(json("prune", "--removed", "--yes"))).toEqual(["s~earlier-1"]);
  expect([ids(json("show", "s")), json("list", "--removed")]).toEqual([["a", "b"], []]);
});

test("a bare import syncs any store, and says what it has removed", () => {
  const { text, file } = piUser();
  text("import");
  rmSync(file);
  expect(text("import")).toMatch(/Removed 1 session .* list --removed/);
  expect([text("list"), text("delete", "s", "--yes"), text("list", "--removed")]).toEqual([
    "No sessions\n",
    expect.stringMatching(/^Deleted session s\n(?!pi's)/),
    "No sessions\n",
  ]);
});

test("delete says that pi's file remains, and what pi adds there does not bring the session back", () => {
  const { json, file, withoutDb } = piUser();
  json("list");
  expect(withoutDb(["delete", "s", "--yes"]).stdout).toContain(
    `pi's file remains, and is no longer recalled: ${file}`,
  );
  appendFileSync(file, jsonl(said("b", "a")));
  expect([json("list"), json("import").imported]).toEqual([[], []]);
  expect(ids(json("import", "--restore-deleted").imported)).toEqual(["s"]);
});

test("the searches take several roles, and what pi keeps from the model only when asked", () => {
  const output = { role: "bashExecution", output: "teapot", excludeFromContext: true };
  const { json } = piUser(answered("b", "a", "teapot"), entry("message", "c", "b", { message: output }));
  const found = (...flags) =>
    json("search", "teapot", ...flags)
      .map(({ entryId }) => entryId)
      .sort();
  expect([found(), found("--role", "user,bashExecution", "--include-hidden")]).toEqual([
    ["a", "b"],
    ["a", "c"],
  ]);
  expect(json("find", "teapot", "--role", "assistant")[0].hits).toMatchObject([{ entryId: "b" }]);
});

test("a project with a folder of its own does not hide the sessions of the others", () => {
  const { json, home } = piUser();
  writeFileSync(join(home, ".pi/settings.json"), '{"sessionDir":"own"}');
  mkdirSync(join(home, "own"));
  writeFileSync(join(home, "own/t.jsonl"), jsonl(header("t"), said("a", null)));
  expect(ids(json("list")).sort()).toEqual(["s", "t"]);
});

test("find leads to show --at, on whichever branch the hit lies", () => {
  const chain = (from, ...names) =>
    names.map((name, at) => said(name, names[at - 1] ?? from, name === "old2" ? "The kettle leaks" : name));
  const { text, json, attempt } = userWith([
    header("s"),
    chain(null, "a", "b"),
    chain("b", "old1", "old2", "old3", "old4"),
    chain("b", "new1", "new2"),
  ]);
  expect(text("find", "why", "was", "it", "leaking?")).toMatch(
    /^s {2}.*\n {2}\/shop\n {2}old2 {2}user \(abandoned\) {2}The kettle leaks\n/,
  );
  expect(ids(json("show", "s", "--at", "old2", "-C", "1"))).toEqual(["old1", "old2", "old3"]);
  expect(ids(json("show", "s", "--at", "a", "-C", "2"))).toEqual(["a", "b", "new1"]);
  expect(attempt(["show", "s", "--at", "nowhere"])).toEqual(failure(/nowhere/));
  expect([json("find", "kettle", "--since", "7d"), json("search", "kettle", "--until", "7d").length]).toEqual(
    [[], 1],
  );
});

test("usage takes weeks, a zone and an age", () => {
  const at = (timestamp, id, cost) => ({ ...answered(id, null, "a", { usage: usage(1, cost) }), timestamp });
  const { json, attempt, text } = userWith([
    header("s"),
    at("2026-03-01T23:30:00Z", "a", 1),
    at(new Date().toISOString(), "b", 2),
  ]);
  const local = JSON.parse(
    attempt(["usage", "--json", "--by", "week", "--tz", "local"], { env: { TZ: "Asia/Tokyo" } }).stdout,
  );
  expect([json("usage", "--by", "week")[0].key, local[0].key]).toEqual(["2026-W09", "2026-W10"]);
  expect(json("usage", "--since", "1d", "--cwd", "/shop")).toMatchObject([{ costTotal: 2 }]);
  expect(text("usage", "--by", "month")).toMatch(/INPUT +OUTPUT +CACHE R +CACHE W.*\n2026-03 .*\$1\.00 +█/);
  expect(attempt(["usage", "--tz", "Nowhere"])).toEqual(failure(/no time zone/));
});

/** As npm does on this system. */
function installPi(folder, runtime, script) {
  if (process.platform === "win32") writeFileSync(join(folder, "pi.cmd"), `@"${runtime}" "${script}" %*\r\n`);
  else writeFileSync(join(folder, "pi"), `#!/bin/sh\nexec "${runtime}" "${script}" "$@"\n`, { mode: 0o755 });
}

describe("resume", () => {
  test("names pi's own file, and exports one that pi would read otherwise, once", () => {
    const plain = piUser();
    expect(plain.json("resume", "s").file).toBe(plain.file);
    for (const last of [
      entry("leaf", "l", "b", { targetId: "a" }),
      entry("compaction", "k", "b", { summary: "S", retainedTail: [said("a").message] }),
    ]) {
      const { json, file } = piUser(said("b", "a"), last);
      const exported = json("resume", "s").file;
      expect([
        exported === file,
        existsSync(exported),
        json("resume", "s").file,
        json("list").length,
      ]).toEqual([false, true, exported, 1]);
    }
  });

  test("starts the `pi` that npm has installed, with the arguments as they were typed", () => {
    const { home, withoutDb, file } = piUser();
    const script = join(home, "pi.cjs");
    writeFileSync(
      script,
      'require("fs").writeFileSync(__dirname + "/heard", JSON.stringify(process.argv.slice(2)))',
    );
    installPi(home, process.execPath, script);
    const typed = ["-p", "tea & echo cake > lost", "$HOME"];
    expect(withoutDb(["resume", "s", "--", ...typed], { env: { PATH: home } })).toMatchObject({ status: 0 });
    expect(JSON.parse(readFileSync(join(home, "heard"), "utf8"))).toEqual(["--session", file, ...typed]);
  });

  test("says what to do if pi is not installed", () => {
    expect(piUser().withoutDb(["resume", "s"], { env: { PATH: "" } })).toEqual(
      failure(/Start it yourself, with --session .*s\.jsonl/),
    );
  });

  test.skipIf(!hasNewerNode)(
    "goes on in the real pi, and takes in what was said there (needs Node 22)",
    () => {
      const { home, withoutDb, json, file } = piUser();
      installPi(home, node, PI);
      const env = { PATH: `${home}${delimiter}${process.env.PATH}`, PI_OFFLINE: "1" };
      expect(
        withoutDb(["resume", "s", "--", ...MODEL, "--no-mcp", "-p", "kettle"], { env, input: "" }),
      ).toMatchObject({ status: 0 });
      expect(readFileSync(file, "utf8")).toContain("kettle");
      expect(json("search", "kettle", "--role", "user", "--no-sync")).toMatchObject([{ sessionId: "s" }]);
    },
  );
});
