// Writes lib/native/generated.ts from the Rust in src/node, so that `tsc` fails where the two sides disagree.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const TARGET = "lib/native/generated.ts";

/** @typedef {{ kind: string, name: string, def: string, js_doc: string }} NapiItem */

/** @param {NapiItem} item @param {NapiItem[]} all @returns {string} */
function declare({ kind, name, def, js_doc }, all) {
  const methods = all.filter((item) => item.kind === "impl" && item.name === name).map((item) => item.def);
  /** @type {Record<string, string>} */
  const forms = {
    fn: `declare ${def}`,
    struct: `declare class ${name} {\n${[def, ...methods].join("\n")}\n}`,
    interface: `interface ${name} {\n${def}\n}`,
    type: `type ${name} = ${def}`,
    string_enum: `type ${name} = ${def.match(/'.*'/g)?.join(" | ")}`,
  };
  if (!forms[kind]) throw new Error(`napi-rs describes ${name} as a ${kind}, which is not handled here`);
  return `${js_doc}export ${forms[kind]}`;
}

/** @param {string} library @param {string} napiFolder @returns {void} */
export function generateTypes(library, napiFolder) {
  const description = join(napiFolder, "pi-session-sqlite");
  if (!existsSync(description)) {
    throw new Error(
      `${description} is missing. Run \`cargo clean --release -p pi-session-sqlite\` and build again`,
    );
  }
  /** @type {NapiItem[]} */
  const items = readFileSync(description, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const addon = { exports: /** @type {{ declareCalls(): string }} */ ({}) };
  process.dlopen(addon, library);
  const source = [
    "// Generated from src/node by `npm run build`. Do not edit.",
    ...items.filter(({ kind }) => kind !== "impl").map((item) => declare(item, items)),
    // The comments are written for Rust, and stay there.
    addon.exports.declareCalls().replace(/\s*\/\*\*.*?\*\/\s*/gs, " "),
  ].join("\n\n");
  const format = [
    "node_modules/@biomejs/biome/bin/biome",
    "format",
    "--vcs-enabled=false",
    `--stdin-file-path=${TARGET}`,
  ];
  writeFileSync(TARGET, execFileSync(process.execPath, format, { input: source }));
}
