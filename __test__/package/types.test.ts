import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { root } from "../support/processes.js";

/** Type-checks modules as if they were files at the top of the project. */
function errorsIn(sources) {
  const files = new Map(
    Object.entries(sources).map(([name, text]) => [join(root, `${name}.mts`).replaceAll("\\", "/"), text]),
  );
  const options = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    module: ts.ModuleKind.NodeNext,
    target: ts.ScriptTarget.ESNext,
    types: ["node"],
  };
  const host = ts.createCompilerHost(options);
  host.readFile = (file) => files.get(file) ?? ts.sys.readFile(file);
  const diagnostics = ts.getPreEmitDiagnostics(ts.createProgram([...files.keys()], options, host));
  return diagnostics.map((diagnostic) => ts.formatDiagnostic(diagnostic, host));
}

test("our classes are accepted wherever the harness's types are expected", () => {
  const source = `
    import { type JsonlSessionMetadata, type JsonlSessionRepoApi, Session, type SessionStorage } from "@earendil-works/pi-agent-core";
    import { NodeExecutionEnv } from "@earendil-works/pi-agent-core/node";
    import { SqliteSessionRepo, SqliteSessionStorage } from "pi-session-sqlite";
    import type { StoredSession } from "pi-session-sqlite/store";
    const fs = new NodeExecutionEnv({ cwd: "." });
    declare const stored: StoredSession;
    export const storages: SessionStorage<JsonlSessionMetadata>[] = [await SqliteSessionStorage.open(fs, "a"), stored];
    export const repos: JsonlSessionRepoApi[] = [new SqliteSessionRepo({ fs, sessionsRoot: "a" }), new SqliteSessionRepo({ sessionsRoot: "a", harnessFixes: false })];
    export const session: Session<JsonlSessionMetadata> = new Session(stored);
    // @ts-expect-error The types are real, not \`any\`.
    export const wrong: number = await stored.getLeafId();`;
  expect(errorsIn({ source })).toEqual([]);
});

test("every TypeScript sample in the manual type-checks", () => {
  const pages = [
    "README.md",
    ...readdirSync(join(root, "docs"))
      .filter((name) => name.endsWith(".md"))
      .map((name) => `docs/${name}`),
  ];
  const samples = pages.flatMap((page) =>
    [...readFileSync(join(root, page), "utf8").matchAll(/^```(ts|diff)\n([\s\S]*?)^```/gm)].map(
      ([, language, code], index) => [
        `${page.replace("/", "-")}-${index}`,
        language === "diff" ? code.replace(/^-.*\n/gm, "").replace(/^\+/gm, "") : code,
      ],
    ),
  );
  expect(samples.length).toBeGreaterThanOrEqual(5);
  expect(errorsIn(Object.fromEntries(samples))).toEqual([]);
});
