// Readies a checkout for `npm publish`, given a folder that holds every platform's binary.
// The platform packages become optional dependencies only here, because `npm ci` refuses a lock file
// that lacks them, and it cannot have them before they are published.

import { copyFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** @param {string} folder @returns {{ name: string, version: string, main: string, files: string[] }} */
function readManifest(folder) {
  return JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
}

/** @param {string} folder @param {object} manifest @returns {void} */
function writeManifest(folder, manifest) {
  writeFileSync(join(folder, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
}

const [binaries, tag] = process.argv.slice(2);
if (!binaries || !tag) throw new Error("Usage: node scripts/stage-release.js <folder of binaries> <tag>");

const root = readManifest(".");
const { version } = root;
if (tag !== `v${version}`) throw new Error(`The tag is ${tag}, but package.json has version ${version}`);

const platforms = readdirSync("npm").map((name) => {
  const folder = join("npm", name);
  return { folder, manifest: readManifest(folder) };
});
const missing = platforms
  .map(({ manifest }) => manifest.main)
  .filter((file) => !existsSync(join(binaries, file)));
if (missing.length > 0) throw new Error(`${binaries} lacks ${missing.join(", ")}`);

for (const { folder, manifest } of platforms) {
  copyFileSync(join(binaries, manifest.main), join(folder, manifest.main));
  copyFileSync("LICENSE", join(folder, "LICENSE"));
  writeManifest(folder, { ...manifest, version });
}
writeManifest(".", {
  ...root,
  // Publishing would run `prepare`, and build again what has been tested.
  scripts: undefined,
  files: root.files.filter((pattern) => pattern !== "*.node"),
  optionalDependencies: Object.fromEntries(platforms.map(({ manifest }) => [manifest.name, version])),
});
