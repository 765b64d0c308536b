// Installs the development dependencies if they are missing, then builds the addon and the TypeScript.
// Plain JavaScript, because it runs before anything is installed.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, copyFileSync, existsSync, mkdirSync, renameSync, rmSync, statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { CARGO_ENV, missingTools, outputOf } from "./toolchain.js";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

/** Output goes to stderr, so that `npm pack --json` stays readable. @type {import("node:child_process").ExecFileSyncOptions} */
const loud = { stdio: ["ignore", 2, 2] };

/** @param {string} file @returns {number} */
function modified(file) {
  return statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

const missing = missingTools();
if (missing.length > 0) {
  console.error(missing.join("\n"));
  process.exit(1);
}

/** @returns {Promise<void>} */
async function installDependencies() {
  const isInstalling = process.env.npm_lifecycle_event === "prepare";
  const isStale =
    !isInstalling && modified("node_modules/.package-lock.json") < modified("package-lock.json");
  if (!isStale && existsSync("node_modules/typescript")) return;
  const npm = spawn("npm ci --ignore-scripts --include=dev --loglevel=error", {
    shell: true,
    stdio: loud.stdio,
  });
  const [status] = await once(npm, "exit");
  if (status !== 0) throw new Error("npm could not install the development dependencies");
}

// npm mostly waits for the network, so it runs while cargo compiles. `napi build` could start only after it, and
// would compile into a folder that `cargo test` does not share.
const installing = installDependencies();
const typeFolder = CARGO_ENV.NAPI_TYPE_DEF_TMP_FOLDER;
mkdirSync(typeFolder, { recursive: true });
const cargo = spawnSync(
  "cargo",
  ["build", "--release", "--locked", "--message-format=json-render-diagnostics"],
  {
    stdio: ["ignore", "pipe", 2],
    encoding: "utf8",
    maxBuffer: 1 << 28,
    env: { ...process.env, ...CARGO_ENV },
  },
);
await installing;
if (cargo.status !== 0) process.exit(1);
const library = cargo.stdout
  .trim()
  .split("\n")
  .flatMap((line) => /** @type {string[]} */ (JSON.parse(line).filenames ?? []))
  .findLast((file) => /pi_session_sqlite\.(so|dylib|dll)$/.test(file));
if (!library) throw new Error("cargo built no shared library");

await (await import("./generate-binding.js")).generateBinding(library, typeFolder);
rmSync("dist", { recursive: true, force: true });
execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.build.json"], loud);
// Node loads a few large modules much sooner than many small ones. The entries share chunks, and so their classes.
const { buildSync } = await import("esbuild");
buildSync({
  entryPoints: ["lib/*.ts"],
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  packages: "external",
  external: ["*.cjs"],
  platform: "node",
  format: "esm",
  target: "node20",
});
chmodSync("dist/cli.js", 0o755);

const { parseTriple } = await import("@napi-rs/cli");
const host = parseTriple(outputOf("rustc --print host-tuple")?.trim() ?? "");
// Writing over an addon that a process has loaded would crash that process.
const addon = `pi-session-sqlite.${host.platformArchABI}.node`;
copyFileSync(library, `${addon}.new`);
renameSync(`${addon}.new`, addon);
