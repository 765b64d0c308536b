import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { failure, manifest, NEED_A_STORE, newUser, userWith } from "../support/command.js";
import { chain, header, ids, said } from "../support/entries.js";
import { openStore } from "../support/scratch.js";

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
    ["usage --by year", /day, model, cwd, project, session/],
    ["usage --since yesterday", /--since/],
    ["usage --until 2026-02-30", /--until/],
    ["prune", /--older-than/],
    ["export clean -", /standard output/],
    ["prune --older-than 30 --yes", /--older-than.*'30'.*such as 90d/],
  ])("refuses `%s` on stderr, with no stack trace", (line, message) => {
    const result = userWith("clean").attempt(line.split(" "));
    expect(result).toEqual(failure(message));
    expect(result.stderr).not.toMatch(/\n\s+at /);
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
