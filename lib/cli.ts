#!/usr/bin/env node

import { createRequire } from "node:module";
import { Command, Option } from "commander";
import { addBrowsing } from "./cli/commands/browse.js";
import { addDeleting } from "./cli/commands/delete.js";
import { addRedact } from "./cli/commands/redact.js";
import { addResume } from "./cli/commands/resume.js";
import { addRuns } from "./cli/commands/runs.js";
import { addSearching } from "./cli/commands/search.js";
import { addSecrets } from "./cli/commands/secrets.js";
import { addTransfer } from "./cli/commands/transfer.js";
import { addUpkeep } from "./cli/commands/upkeep.js";
import { addUsage } from "./cli/commands/usage.js";
import { printable } from "./cli/render/printable.js";
import { defaultDatabase } from "./support/pi-files.js";
import { withoutPasswords } from "./support/urls.js";

const { version }: { version: string } = createRequire(import.meta.url)("../package.json");

const program = new Command("pi-sessions")
  .description("Import, search and tend pi sessions in a SQLite or PostgreSQL store.")
  .version(version)
  .addOption(
    new Option("--db <file>", "the store: a file, or a postgres:// URL")
      .env("PI_SESSIONS_DB")
      .default(defaultDatabase(), "~/.pi/agent/sessions.db"),
  )
  .option("--json", "print what the library call returns")
  .option("--no-sync", "do not first sync with pi's files")
  // Its errors repeat what was typed.
  .configureOutput({ outputError: (message, write) => write(withoutPasswords(message)) })
  .configureHelp({ showGlobalOptions: true })
  .addHelpText(
    "after",
    `
A session can be named by any prefix of its id that is unique.

Examples:
  pi-sessions find where did we fix the flaky login test
  pi-sessions search '"connection refused"' postgres
  pi-sessions resume 019a
  pi-sessions usage --by model --since 2026-03-01`,
  );

for (const addCommands of [
  addSearching,
  addBrowsing,
  addResume,
  addUsage,
  addRuns,
  addTransfer,
  addDeleting,
  addSecrets,
  addRedact,
  addUpkeep,
])
  addCommands(program);

process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  // Whoever was reading, such as `head`, has had enough.
  if (error.code !== "EPIPE") process.stderr.write(`pi-sessions: ${error.message}\n`);
  process.exit(error.code === "EPIPE" ? undefined : 1);
});

// With stderr closed there is nobody to tell, and the exit status still says how the work went.
process.stderr.on("error", () => {});

try {
  await program.parseAsync();
} catch (error) {
  process.stderr.write(
    `pi-sessions: ${withoutPasswords(printable(error instanceof Error ? error.message : error))}\n`,
  );
  process.exitCode = 1;
}
