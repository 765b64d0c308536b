import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { describe, expect, test } from "vitest";
import { root } from "../support/processes.js";

// After a change that is meant, record it with `npx vitest run public-api --update`.

const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const ENTRIES = {
  index: ".",
  store: "./store",
  agent: "./agent",
  "coding-agent": "./coding-agent",
  durable: "./durable",
};

const typesOf = (name) => join(root, manifest.exports[ENTRIES[name]].types);
const program = ts.createProgram(Object.keys(ENTRIES).map(typesOf), {
  module: ts.ModuleKind.NodeNext,
  target: ts.ScriptTarget.ES2023,
  strict: true,
  types: [],
});
const checker = program.getTypeChecker();
const printer = ts.createPrinter({ removeComments: true, newLine: ts.NewLineKind.LineFeed });

function resolved(symbol) {
  return symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
}

function exportsOf(name) {
  const module = checker.getSymbolAtLocation(program.getSourceFile(typesOf(name)));
  return checker.getExportsOfModule(module).map(resolved);
}

function descendants(node) {
  const nodes = [node];
  for (const parent of nodes) parent.forEachChild((child) => void nodes.push(child));
  return nodes;
}

function ownDeclarations(symbol) {
  return (symbol.declarations ?? [])
    .map((node) => (ts.isVariableDeclaration(node) ? node.parent.parent : node))
    .filter((node) => node.parent && ts.isSourceFile(node.parent))
    .filter((node) => !program.isSourceFileFromExternalLibrary(node.parent))
    .filter((node) => !program.isSourceFileDefaultLibrary(node.parent));
}

/** The exports, and those of the package's types that their signatures lead to. */
function surfaceOf(name) {
  const symbols = new Set(exportsOf(name));
  for (const symbol of symbols) {
    for (const node of ownDeclarations(symbol).flatMap(descendants).filter(ts.isIdentifier)) {
      const named = checker.getSymbolAtLocation(node);
      if (named && ownDeclarations(resolved(named)).length > 0) symbols.add(resolved(named));
    }
  }
  return [...symbols].sort((a, b) => a.name.localeCompare(b.name, "en"));
}

function print(symbol) {
  return ownDeclarations(symbol)
    .map((node) => printer.printNode(ts.EmitHint.Unspecified, node, node.getSourceFile()))
    .join("\n")
    .replace(/^(export )?(declare )?/gm, "");
}

describe.each(Object.keys(ENTRIES))("the %s entry", (name) => {
  test("has the recorded names and signatures", async () => {
    const values = Object.keys(await import(`pi-session-sqlite${ENTRIES[name].slice(1)}`)).sort();
    const exported = exportsOf(name);
    const recordedWithStore = name === "store" ? [] : surfaceOf("store");
    const declarations = surfaceOf(name)
      .filter((symbol) => exported.includes(symbol) || !recordedWithStore.includes(symbol))
      .map((symbol) => `${exported.includes(symbol) ? "export " : ""}${print(symbol)}\n`);
    const record = [`// Values: ${values.join(", ")}\n`, ...declarations].join("\n");
    await expect(record).toMatchFileSnapshot(join(root, "api", `${name}.txt`));
  });

  test("has no `any` in a public type", () => {
    const hasAny = (symbol) =>
      ownDeclarations(symbol)
        .flatMap(descendants)
        .some((node) => ts.isTypeNode(node) && checker.getTypeFromTypeNode(node) === checker.getAnyType());
    expect(surfaceOf(name).length).toBeGreaterThan(0);
    expect(surfaceOf(name).filter(hasAny).map(print)).toEqual([]);
  });
});

test("the command has the recorded subcommands and options", async () => {
  const help = (...args) =>
    execFileSync(process.execPath, [join(root, manifest.bin["pi-sessions"]), ...args, "--help"], {
      encoding: "utf8",
    });
  const overview = help();
  const commands = overview
    .split("Commands:")[1]
    .split("\n\n")[0]
    .match(/(?<=^ {2})(?!help)\w+/gm);
  await expect([overview, ...commands.map((name) => help(name))].join("\n\n")).toMatchFileSnapshot(
    join(root, "api", "command.txt"),
  );
});
