// Writes the addon's loader, and its types as lib/native/generated.ts, so that `tsc` fails where the two sides disagree.

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { generateTypeDef, writeJsBinding } from "@napi-rs/cli";

const TARGET = "lib/native/generated.ts";

/** @param {string} library @param {string} typeDefDir @returns {Promise<void>} */
export async function generateBinding(library, typeDefDir) {
  const { dts, exports } = await generateTypeDef({
    typeDefDir,
    cwd: ".",
    noDtsHeader: true,
    constEnum: false,
  });
  if (!dts)
    throw new Error(
      `${typeDefDir} is empty. Run \`cargo clean --release -p pi-session-sqlite\` and build again`,
    );
  const { name, version } = JSON.parse(readFileSync("package.json", "utf8"));
  const loader = { jsBinding: "binding.cjs", outputDir: ".", binaryName: name, packageName: name, version };
  await writeJsBinding({ ...loader, platform: true, idents: exports });

  const addon = { exports: /** @type {{ declareCalls(): string }} */ ({}) };
  process.dlopen(addon, library);
  const source = [
    "// Generated from src/node by `npm run build`. Do not edit.",
    dts,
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
