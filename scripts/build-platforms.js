// Builds the binaries for a release into target/platforms: all seven, or the platforms that are named as arguments.
// It says of each one that it cannot build why not, and then exits with 1.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { NapiCli, parseTriple } from "@napi-rs/cli";

/** That of Debian 10 and RHEL 8, and the oldest that Node 20 runs on. */
const GLIBC = "2.28";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const work = resolve("target/platforms-build");

/** @type {string[]} */
const triples = JSON.parse(readFileSync("package.json", "utf8")).napi.targets;
const targets = new Map(triples.map(parseTriple).map((target) => [target.platformArchABI, target]));

/**
 * The PostgreSQL client links frameworks that only Apple's SDK describes. These stubs make the
 * addon load them, and their symbols are then looked up as Node's own are.
 * @param {string} target @returns {string[]}
 */
function frameworkStubs(target) {
  for (const name of ["CoreFoundation", "Security", "SystemConfiguration"]) {
    const file = join(work, "frameworks", `${name}.framework`, `${name}.tbd`);
    const installed = `/System/Library/Frameworks/${name}.framework/Versions/A/${name}`;
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(
      file,
      `--- !tapi-tbd\ntbd-version: 4\ntargets: [ x86_64-macos, arm64-macos ]\ninstall-name: '${installed}'\n...\n`,
    );
  }
  return [
    "--config",
    `target.${target}.rustflags=${JSON.stringify(["-L", `framework=${join(work, "frameworks")}`])}`,
  ];
}

/** @param {string} name @returns {Promise<void>} */
async function build(name) {
  const target = targets.get(name);
  if (!target) throw new Error(`there is no such platform. Choose from ${[...targets.keys()].join(", ")}`);
  // zig also links against an older glibc than this machine's.
  const crossCompile = target.platform !== process.platform || target.platform === "linux";
  const { task } = await new NapiCli().build({
    target: target.abi === "gnu" ? `${target.triple}.${GLIBC}` : target.triple,
    crossCompile,
    cargoOptions: [
      "--locked",
      ...(crossCompile && target.platform === "darwin" ? frameworkStubs(target.triple) : []),
    ],
    release: true,
    platform: true,
    binaryOnly: true,
    targetDir: work,
    outputDir: "target/platforms",
  });
  await task;
}

const outcomes = [];
for (const name of process.argv.length > 2 ? process.argv.slice(2) : targets.keys()) {
  try {
    await build(name);
    outcomes.push(`Built ${name}`);
  } catch (error) {
    process.exitCode = 1;
    outcomes.push(`Cannot build ${name}: ${error instanceof Error ? error.message : error}`);
  }
}
console.log(outcomes.join("\n"));
