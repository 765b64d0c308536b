// Runs one suite of tests on a checkout that is built. package.json has a script for each.

import { spawnSync } from "node:child_process";
import { CARGO_ENV } from "./toolchain.js";

/** In the release profile the tests link what the build has just compiled, which saves several minutes. */
const CARGO = "cargo test --release --locked";
/** The unit tests need the crate compiled once more, and that is quickest without optimizing it. */
const UNOPTIMIZED = ["opt-level=0", "debug-assertions=true"]
  .map((setting) => `--config profile.release.package.pi-session-sqlite.${setting}`)
  .join(" ");

/** Ends this process if the command fails. @param {string} command @param {Record<string, string>} [env] @returns {void} */
function run(command, env = {}) {
  const { status } = spawnSync(command, {
    shell: true,
    stdio: "inherit",
    env: { ...process.env, ...CARGO_ENV, ...env },
  });
  if (status !== 0) process.exit(status ?? 1);
}

/** Runs tests of pi-durable that this Node is too old for. @param {string} args @param {Record<string, string>} [env] @returns {void} */
function runOnNewerNode(args, env) {
  const { NEWER_NODE } = process.env;
  if (Number.parseInt(process.versions.node, 10) >= 22) return;
  if (NEWER_NODE) run(`"${NEWER_NODE}" node_modules/vitest/vitest.mjs run ${args}`, env);
  else console.log("Skipped: the tests of pi-durable, which need Node 22 or `NEWER_NODE`");
}

/** @type {Record<string, () => void>} */
const SUITES = {
  quick() {
    run(`${CARGO} --lib ${UNOPTIMIZED}`);
    run(`${CARGO} --test "*"`);
    run(`${CARGO} --doc`);
    run("npx vitest run");
    runOnNewerNode("/durable/");
    console.log("Skipped: the tests on PostgreSQL and through PgBouncer, which `npm run test:postgres` runs");
    console.log("Skipped: the long runs of kills and damage, which `npm run test:stress` runs");
  },
  postgres() {
    if (!process.env.TEST_POSTGRES) return;
    run(`${CARGO} --lib ${UNOPTIMIZED} engine::tests`);
    run(`${CARGO} --test behaviour`);
    const projects = "--project postgres --project pgbouncer --project servers";
    run(`npx vitest run ${projects}`);
    runOnNewerNode(`/durable/ ${projects}`);
  },
  stress() {
    if (process.argv.includes("--short")) {
      run("npx vitest run /stress/", { STRESS: "short" });
      runOnNewerNode("/durable/stress/", { STRESS: "short" });
    } else {
      const seeded = "/stress/ lost-answers import-histories erasing-histories store/scope harness/parity";
      run(`npx vitest run ${seeded} --project "!pgbouncer"`, { STRESS: "full" });
      if (process.env.TEST_PGBOUNCER) run("npx vitest run --project pgbouncer", { STRESS: "full" });
      runOnNewerNode("/durable/", { STRESS: "full" });
      // Only an unoptimized build checks for overflow.
      run("cargo test --locked --no-default-features --test behaviour --test sqlite");
      run(`${CARGO} --test behaviour long_paths`, { STRESS: "full" });
      run(`${CARGO} --test power_cuts -- --nocapture`, { POWER_CUTS: "100000" });
    }
  },
};

const suite = SUITES[process.argv[2] ?? ""];
if (!suite) throw new Error(`Usage: node scripts/test.js ${Object.keys(SUITES).join("|")}`);
suite();
