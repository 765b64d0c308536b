// Tests the package as users get it, in empty projects outside the checkout. docs/platforms.md has the options.
// Arguments are the paths of further `node` or `bun` executables to run it on.

import assert from "node:assert/strict";
import { copyFileSync, cpSync, existsSync, mkdtempSync, readdirSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { nodeFileTrace } from "@vercel/nft";
import { buildSync } from "esbuild";
import { nodeFileTrace as olderTrace } from "nft-0";
import {
  compile,
  copyProject,
  createProject,
  manifestOf,
  npm,
  pack,
  root,
  run,
  tool,
} from "./package/project.js";

const HARNESS_VERSIONS = ["0.80.10", "0.81.0", "0.83.0"];
/** The older one follows less, like the copy in Next.js 15. */
const TRACERS = { "@vercel/nft": nodeFileTrace, "its version 0.27": olderTrace };
const PI = "@earendil-works/pi-agent-core";

interface Runtime {
  path: string;
  name: string;
  platform: string;
}

function describeRuntime(path: string): Runtime {
  const load = `require("./node_modules/pi-session-sqlite/binding.cjs"); console.log(Object.keys(require.cache).join())`;
  const platform = /pi-session-sqlite\.([\w-]+)\.node/.exec(run(bare, path, "--eval", load))?.[1] ?? "";
  return {
    path,
    platform,
    name: `${basename(path, ".exe")} ${run(root, path, "--version").trim()}, ${platform}`,
  };
}

const { values: options, positionals } = parseArgs({
  options: { binaries: { type: "string" }, git: { type: "boolean" } },
  allowPositionals: true,
});
const scratch = mkdtempSync(join(tmpdir(), "pi-session-sqlite-"));
process.once("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
const tarball = pack(join(scratch, "packed"), options.binaries);
const source = options.git ? [`git+${pathToFileURL(root)}`] : ["--ignore-scripts", tarball];
const bare = createProject(join(scratch, "bare"), ...source);
const runtimes = [process.execPath, ...positionals.map((path) => resolve(path))].map(describeRuntime);

function check(promise: string, work: () => void): void {
  try {
    work();
    console.log(`ok      ${promise}`);
  } catch (error) {
    console.log(`FAILED  ${promise}\n${error instanceof Error ? error.message : error}`);
    process.exitCode = 1;
  }
}

function checkEverywhere(promise: string, work: (runtime: string) => void): void {
  for (const { path, name } of runtimes) check(`${promise} (${name})`, () => work(path));
}

/** A program says that it passed, since one whose promise never settles may also exit with 0. */
function checkProgram(promise: string, project: string, program: string): void {
  checkEverywhere(promise, (runtime) => assert.equal(run(project, runtime, `${program}.js`), "passed\n"));
}

function installWithPi(version: string): string {
  return copyProject(
    bare,
    join(scratch, `pi-${version}`),
    `${PI}@${version}`,
    `@earendil-works/pi-ai@${version}`,
  );
}

function checkWithoutPi(project: string): void {
  check("pi is not installed unasked", () =>
    assert.ok(!existsSync(join(project, "node_modules/@earendil-works"))),
  );
  check("/store type-checks with no pi", () => compile(project, ["store"], { skipLibCheck: false }));
  checkProgram("/store runs with no pi", project, "store");
}

function checkBundling(project: string): void {
  function bundle(outfile: string, external: string[]): string {
    const files = { absWorkingDir: project, entryPoints: ["store.js"], outfile };
    buildSync({ ...files, bundle: true, platform: "node", format: "esm", external });
    return run(project, process.execPath, outfile);
  }
  check("a bundle that holds the package says to leave it out, and one that does runs", () => {
    assert.throws(() => bundle("inside.js", []), /Mark it as external/);
    assert.equal(bundle("outside.js", ["pi-session-sqlite"]), "passed\n");
  });
}

/** Deploys only the files that Next.js and Vercel would choose for a program, and runs it there. */
async function checkDeployment(
  promise: string,
  project: string,
  program: string,
  runtime: string,
): Promise<void> {
  for (const [tracer, trace] of Object.entries(TRACERS)) {
    const { fileList } = await trace([join(project, `${program}.js`)], { base: project });
    const deployed = mkdtempSync(join(scratch, "deployed-"));
    for (const file of fileList) cpSync(join(project, file), join(deployed, file), { recursive: true });
    check(`${promise}, as ${tracer} traces it`, () =>
      assert.equal(run(deployed, runtime, `${program}.js`), "passed\n"),
    );
  }
}

function checkCommand(project: string): void {
  check("pi-sessions is on the path", () => {
    const version = npm(project, "exec", "--no", "--", "pi-sessions", "--version");
    assert.equal(version.trim(), manifestOf(root).version);
  });
  const installed = join(project, "node_modules/pi-session-sqlite");
  const bin = join(installed, manifestOf(installed).bin["pi-sessions"] ?? "");
  checkEverywhere("pi-sessions imports, searches, draws and exports", (runtime) => {
    const folder = mkdtempSync(join(project, "command-"));
    const command = (...args: string[]): string => run(folder, runtime, bin, "--db", "sessions.db", ...args);
    assert.match(command("import", join(root, "__test__/fixtures/inputs/clean.jsonl")), /Imported 1 session/);
    assert.equal(JSON.parse(command("search", "start", "--json"))[0].sessionId, "clean");
    assert.match(command("tree", "cl"), /\[start\]/);
    assert.match(command("export", "cl", "out.jsonl"), /Wrote 6 entries/);
    assert.match(command("check"), /: ok/);
  });
}

async function checkBinaries(): Promise<void> {
  // napi writes only inside the project that it is run in.
  const staged = join(scratch, "staged");
  cpSync(join(root, "package.json"), join(staged, "package.json"));
  tool(staged, "@napi-rs/cli", "napi", "create-npm-dirs");
  for (const [index, { path, name, platform }] of runtimes.entries()) {
    const project = copyProject(bare, join(scratch, `binaries-${index}`));
    const binary = `pi-session-sqlite.${platform}.node`;
    check(`a missing binary names the platform and the way to build (${name})`, () => {
      renameSync(join(project, "node_modules/pi-session-sqlite", binary), join(project, binary));
      const message = new RegExp(`no working binary for .*npm run build.*pi-session-sqlite-${platform}`, "s");
      assert.throws(() => run(project, path, "store.js"), message);
    });
    check(`the binary is found in its platform package (${name})`, () => {
      const platformPackage = join(project, "node_modules", `pi-session-sqlite-${platform}`);
      cpSync(join(staged, "npm", platform), platformPackage, { recursive: true });
      renameSync(join(project, binary), join(platformPackage, binary));
      assert.equal(run(project, path, "store.js"), "passed\n");
    });
    await checkDeployment(`it deploys with its platform package (${name})`, project, "store", path);
  }
}

function checkPools(): void {
  const project = copyProject(
    bare,
    join(scratch, "pools"),
    `vitest@${manifestOf(root).devDependencies.vitest}`,
  );
  for (const name of ["a", "b", "c"]) {
    copyFileSync(join(root, "scripts/package/consumers/pool.ts"), join(project, `${name}.test.ts`));
  }
  const started = (): number => readdirSync(project).filter((name) => name.startsWith("pool-")).length;
  // vitest has addons of its own, which npm installs for this platform only.
  const nodes = runtimes.filter(
    (runtime) => !runtime.name.startsWith("bun") && runtime.platform === runtimes[0]?.platform,
  );
  for (const { path, name } of nodes) {
    for (const pool of ["threads", "forks"]) {
      check(`it works in vitest's ${pool} (${name})`, () => {
        const before = started();
        run(project, path, "node_modules/vitest/vitest.mjs", "run", `--pool=${pool}`, "--maxWorkers=2");
        assert.equal(started(), before + 3);
      });
    }
  }
}

async function checkHarness(version: string): Promise<void> {
  const project = installWithPi(version);
  check(`all entries type-check with pi ${version}`, () =>
    compile(project, ["model", "harness", "agent"], { skipLibCheck: true }),
  );
  checkProgram(`the drop-in and guardHarness run with pi ${version}`, project, "harness");
  checkProgram(`/agent runs with pi ${version}`, project, "agent");
  if (version === HARNESS_VERSIONS.at(-1))
    await checkDeployment(`the drop-in deploys with pi ${version}`, project, "harness", process.execPath);
}

async function checkLatest(): Promise<void> {
  const project = installWithPi("latest");
  const { version } = manifestOf(join(project, "node_modules", PI));
  check(`/store and /agent type-check with pi ${version}`, () =>
    compile(project, ["model", "store", "agent"], { skipLibCheck: true }),
  );
  checkProgram(`/store runs with pi ${version}`, project, "store");
  checkProgram(`/agent runs with pi ${version}`, project, "agent");
  await checkDeployment(`/agent deploys with pi ${version}`, project, "agent", process.execPath);
  checkEverywhere(`the drop-in points to /agent with pi ${version}`, (runtime) => {
    const load = 'import("pi-session-sqlite").catch((error) => console.log(error.message))';
    assert.match(run(project, runtime, "--eval", load), /"pi-session-sqlite\/agent"/);
  });
}

async function checkDurable(): Promise<void> {
  const version = manifestOf(root).devDependencies["@earendil-works/pi-durable"];
  const packages = ["pi-durable", "pi-ai", "chord"].map((name) => `@earendil-works/${name}@${version}`);
  const project = copyProject(bare, join(scratch, "durable"), ...packages);
  check(`/durable type-checks with pi-durable ${version}`, () =>
    compile(project, ["durable"], { skipLibCheck: true }),
  );
  // It needs Node 22.
  const { NEWER_NODE } = process.env;
  const all = NEWER_NODE ? [...runtimes, describeRuntime(NEWER_NODE)] : runtimes;
  const able = all.filter(({ name }) => !/^node v2[01]\./.test(name));
  if (able.length === 0) console.log("skipped /durable runs, which needs Node 22 or `NEWER_NODE`");
  for (const { path, name } of able)
    check(`/durable runs (${name})`, () => assert.equal(run(project, path, "durable.js"), "passed\n"));
  if (able[0]) await checkDeployment("/durable deploys", project, "durable", able[0].path);
}

check("publint passes", () => tool(scratch, "publint", "publint", "run", tarball, "--strict"));
check("Are The Types Wrong passes", () =>
  tool(scratch, "@arethetypeswrong/cli", "attw", tarball, "--profile", "esm-only"),
);
checkWithoutPi(bare);
checkBundling(bare);
checkCommand(bare);
await checkDeployment("/store deploys", bare, "store", process.execPath);
await checkBinaries();
checkPools();
for (const version of HARNESS_VERSIONS) await checkHarness(version);
await checkLatest();
await checkDurable();
