import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { ENGINES } from "./__test__/support/engines.js";

/** These run once for each engine. */
const BEHAVIOUR = ["__test__/{store,harness,agent,runs,durable,cli,stress}/**/*.test.ts"];
/** "short" or "full". Without it, the tests in folders named `stress` are left out. */
const { STRESS } = process.env;
/** pi-durable needs Node 22. On an older one, scripts/test.js runs its tests again on `NEWER_NODE`. */
const RUNS_DURABLE = Number.parseInt(process.versions.node, 10) >= 22;
/** These go through a pooler too. Outside the full stress run, they are a few that touch most kinds of statement. */
const POOLED =
  STRESS === "full"
    ? ["__test__/{store,harness,agent,runs,durable}/**/*.test.ts", "__test__/stress/recovery-kill.test.ts"]
    : [
        "__test__/*/{contract,conformance,guards,approvals,following,copy,search-index,kept-usage,import-interrupted}.test.ts",
      ];

/** What these test is mostly decided above the engines, so with `TEST_SHORT` they run on SQLite alone. */
const ABOVE_THE_ENGINES = [
  "__test__/cli/{command,data,dates,recall,terminal,with-pi}.test.ts",
  "__test__/agent/{aftermath,compaction,context-edits,editing,endless-waits,failures,leaf,outside-appends,persist-agent,reuse}.test.ts",
  "__test__/store/{dates,import,import-false-forks,import-formats,import-histories,import-identity}.test.ts",
];

/** These take so long that only the full stress run has them. */
function slowOn(engine: string): string {
  const names =
    engine === "sqlite" ? "crowds,huge-entries" : "agents,crowds,groups,huge-entries,redaction-kills";
  return `__test__/stress/{${names}}.test.ts`;
}

function project(name: string, engine: string, include: string[]) {
  return {
    test: {
      name,
      include,
      exclude: [
        ...(STRESS ? [] : ["**/stress/**"]),
        ...(RUNS_DURABLE ? [] : ["**/durable/**"]),
        ...(STRESS === "full" ? [] : [slowOn(engine)]),
        ...(process.env.TEST_SHORT && engine !== "sqlite" ? ABOVE_THE_ENGINES : []),
      ],
      env: { TEST_ENGINE: engine },
      // Only a hang should reach these. Speed is the benchmark's business.
      testTimeout: STRESS === "full" ? 3_600_000 : 900_000,
      hookTimeout: 300_000,
      // Tests run the built package as Node loads it.
      server: { deps: { external: [/\/dist\//] } },
    },
  };
}

const projects = [
  ...Object.keys(ENGINES).map((engine) =>
    project(engine, engine, engine === "pgbouncer" ? POOLED : BEHAVIOUR),
  ),
  ...("postgres" in ENGINES
    ? [
        project("servers", "postgres", [
          "__test__/postgres/**/*.test.ts",
          "__test__/package/{chat-server,manual}.test.ts",
        ]),
      ]
    : []),
  project("files", "sqlite", ["__test__/{sqlite,package,pi}/**/*.test.ts"]),
];

// By default vitest leaves one core free, which on a machine with two doubles the time.
export default defineConfig({ test: { projects, maxWorkers: availableParallelism() } });
