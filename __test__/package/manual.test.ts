// Follows each page of the manual as a reader would, in an empty project.
//
// A `js` block whose first line is `// name.mjs` is that file, for every page. In a `console` block, each line after
// `$ ` is run, and must print the lines below it, where `…` stands for anything. `sh` blocks install things, and are not run.

import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { engine } from "../support/engines.js";
import { hasNewerNode, MODEL, node, PI } from "../support/newer-node.js";
import { root } from "../support/processes.js";
import { newLocation, scratch } from "../support/scratch.js";
import { typeErrorsIn } from "../support/type-check.js";

const names = readdirSync(join(root, "docs")).filter((name) => name.endsWith(".md"));
const pages = ["README.md", "CHANGELOG.md", ...names.map((name) => `docs/${name}`)].map((name) => {
  const text = readFileSync(join(root, name), "utf8");
  const blocks = [...text.matchAll(/^```(\w*)\n([\s\S]*?)^```/gm)].map(([, language, code]) => ({
    language,
    code,
  }));
  const ofLanguage = (wanted) => blocks.filter(({ language }) => language === wanted).map(({ code }) => code);
  const files = ofLanguage("js").map((code) => ({ name: /^\/\/ ([\w-]+\.mjs)/.exec(code)?.[1], code }));
  const steps = ofLanguage("console").flatMap((code) =>
    code
      .split(/^\$ /m)
      .slice(1)
      .map((step) => ({
        command: step.slice(0, step.indexOf("\n")),
        output: step.slice(step.indexOf("\n") + 1),
      })),
  );
  const uses = (pattern) =>
    ofLanguage("js")
      .concat(ofLanguage("console"))
      .some((code) => pattern.test(code));
  return { name, text, blocks, files, steps, uses };
});
const files = pages.flatMap((page) => page.files);
const piOf = (page) =>
  page.uses(/from "pi-session-sqlite";/)
    ? "harness"
    : page.uses(/pi-session-sqlite\/durable/)
      ? "durable"
      : "agent";

/** A project that has the package, and pi 0.83, today's or pi-durable. */
function newProject(pi, sources) {
  const [folder, modules] = [scratch(), join(root, "node_modules")];
  const core = join(modules, pi === "harness" ? "@earendil-works/pi-agent-core" : "pi-agent-core-1");
  const durable = join(modules, "@earendil-works/pi-durable");
  const links = {
    "pi-session-sqlite": root,
    "@earendil-works/chord": join(modules, "@earendil-works/chord"),
    "@earendil-works/pi-agent-core": core,
    "@earendil-works/pi-ai": join(
      { harness: root, agent: core, durable }[pi],
      "node_modules/@earendil-works/pi-ai",
    ),
    "@earendil-works/pi-coding-agent": join(modules, "@earendil-works/pi-coding-agent"),
    "@earendil-works/pi-durable": durable,
  };
  mkdirSync(join(folder, "node_modules/@earendil-works"), { recursive: true });
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(folder, "node_modules", name));
  for (const { name, code } of sources) writeFileSync(join(folder, name), code);
  return folder;
}

/** A user whose `pi` has the extension and a scripted model, and who has had one conversation with it. */
function newUser(folder, runtime) {
  const [bin, agent] = [join(folder, "node_modules/.bin"), join(folder, ".pi-home")];
  const programs = {
    node: [runtime],
    "pi-sessions": [process.execPath, join(root, "dist/cli.js")],
    pi: [node, PI, ...MODEL],
  };
  mkdirSync(bin);
  for (const [name, words] of Object.entries(programs))
    writeFileSync(join(bin, name), `#!/bin/sh\nexec "${words.join('" "')}" "$@"\n`, { mode: 0o755 });
  mkdirSync(join(agent, "sessions/--home-dev-shop--"), { recursive: true });
  symlinkSync(
    join(root, "__test__/fixtures/manual/session.jsonl"),
    join(agent, "sessions/--home-dev-shop--/session.jsonl"),
  );
  const settings = { extensions: [join(root, "dist/extension.js")] };
  writeFileSync(join(agent, "settings.json"), JSON.stringify(settings));
  const DATABASE_URL = engine.isFile ? "" : newLocation();
  return {
    PATH: `${bin}:${process.env.PATH}`,
    HOME: folder,
    PI_CODING_AGENT_DIR: agent,
    PI_OFFLINE: "1",
    TZ: "UTC",
    DATABASE_URL,
  };
}

function patternOf(output) {
  const parts = output.trim().split("…");
  return new RegExp(`^${parts.map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("[^]*")}$`);
}

for (const page of pages.filter(({ steps }) => steps.length > 0)) {
  const needsPi = page.uses(/^\$ pi |pi-session-sqlite\/(coding-agent|durable)/m);
  const canRun = page.uses(/DATABASE_URL/) !== Boolean(engine.isFile) && (hasNewerNode || !needsPi);
  test.runIf(canRun && process.platform !== "win32")(`${page.name} does what it says`, () => {
    const cwd = newProject(piOf(page), files);
    const env = newUser(cwd, needsPi ? node : process.execPath);
    for (const { command, output } of page.steps) {
      const { status, stdout } = spawnSync(`exec 2>&1; ${command}`, {
        shell: true,
        cwd,
        env,
        input: "",
        encoding: "utf8",
      });
      expect(stdout.trim().replace(/ +$/gm, ""), command).toMatch(patternOf(output));
      expect(status, command).toBe(0);
    }
  });
}

test.runIf(engine.isFile).each(["harness", "agent", "durable"])(
  "the programs for pi's %s type-check",
  (pi) => {
    const own = pages.filter((page) => piOf(page) === pi).flatMap((page) => page.files);
    const folder = newProject(pi, own);
    expect(own.length).toBeGreaterThan(0);
    expect(
      typeErrorsIn(
        own.map(({ name }) => join(folder, name)),
        {},
        { checkJs: true, noImplicitAny: false },
      ),
    ).toEqual([]);
  },
);

test("every program has a name of its own, and is run or imported", () => {
  const used = pages.flatMap((page) => [
    ...page.steps.map(({ command }) => command),
    ...page.files.map(({ code }) => code.replace(/.*/, "")),
  ]);
  expect(new Set(files.map(({ name }) => name)).size).toBe(files.length);
  expect(files.filter(({ name }) => !name || !used.some((text) => text.includes(name)))).toEqual([]);
  const languages = new Set(pages.flatMap(({ blocks }) => blocks.map(({ language }) => language)));
  expect([...languages].sort()).toEqual(["console", "diff", "js", "sh", "sql", "text"]);
});

test("no example needs an option to be safe", () => {
  const examples = readdirSync(join(root, "examples")).map((name) => ({
    name,
    code: readFileSync(join(root, "examples", name), "utf8"),
  }));
  const needy = [...files, ...examples].filter(({ code }) => /onLiveRun|onConflict|durability/.test(code));
  expect(needy.map(({ name }) => name)).toEqual([]);
});

test("what a diff adds is in a program that is run", () => {
  const added = pages.flatMap(({ blocks }) =>
    blocks.filter(({ language }) => language === "diff").flatMap(({ code }) => code.match(/(?<=^\+).*/gm)),
  );
  expect(added.length).toBeGreaterThan(0);
  expect(added.filter((line) => !files.some(({ code }) => code.includes(line)))).toEqual([]);
});

test("every link leads to a file, and to a heading that it has", () => {
  const anchorsOf = (file) =>
    (readFileSync(file, "utf8").match(/(?<=^#+ ).*/gm) ?? []).map((title) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap(({ name, text }) =>
    [...text.matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)]
      .filter(([, path, anchor]) => {
        const file = path ? join(root, dirname(name), path) : join(root, name);
        return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
      })
      .map(([link]) => `${name}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("every process warning has a row", () => {
  const sources = readdirSync(join(root, "lib"), { recursive: true }).filter((name) => name.endsWith(".ts"));
  const warnings = sources.flatMap(
    (name) => readFileSync(join(root, "lib", name), "utf8").match(/(?<=code: ")PI_\w+/g) ?? [],
  );
  const rows = readFileSync(join(root, "docs/errors.md"), "utf8").match(/(?<=^\| `)PI_\w+/gm);
  expect(new Set(warnings)).toEqual(new Set(rows));
});

test("every error code has a row that says what to do", () => {
  const codes = /type StoreErrorCode = (.*)/
    .exec(readFileSync(join(root, "api/store.txt"), "utf8"))[1]
    .match(/\w+/g);
  const rows = readFileSync(join(root, "docs/errors.md"), "utf8").matchAll(
    /^\| `(\w+)` \| [^|]+ \| [^|]+ \|$/gm,
  );
  expect([...rows].map(([, code]) => code).sort()).toEqual(codes.sort());
});
