import type { Command } from "commander";
import type { CheckReport } from "../../store.js";
import { withStore } from "../context.js";
import { examples, outputFile } from "../options.js";
import { green, red, yellow } from "../render/colour.js";
import { counted, megabytes } from "../render/format.js";
import { oneLine } from "../render/printable.js";
import { withProgress } from "../render/progress.js";

export function addUpkeep(program: Command): void {
  program
    .command("check")
    .description("verify the store and every entry in it")
    .option("--repair", "rebuild derived state that is wrong")
    .addHelpText("after", examples("check", "check --repair"))
    .action((options: { repair?: boolean }, command: Command) =>
      withStore(command, options.repair ? "change" : "inspect", async ({ store, output }) => {
        const report = await withProgress("Checking", (progress) => store.check({ ...options, ...progress }));
        // Set first, since a closed pipe ends the process at once.
        if (!report.ok) process.exitCode = 1;
        await output(report, describeCheck);
        if (!report.ok) throw new Error(`${store.path} is damaged`);
      }),
    );

  program
    .command("backup")
    .description("write a consistent copy, even while the store is in use")
    .argument("<file>", "the copy", outputFile)
    .addHelpText("after", examples("backup sessions-copy.db"))
    .action((file: string, _options: object, command: Command) =>
      withStore(command, "inspect", async ({ store, output }) => {
        await output(await store.backup(file), (copy) => [
          `Wrote ${megabytes(copy.bytes)} to ${oneLine(copy.file)}`,
        ]);
      }),
    );

  program
    .command("optimize")
    .description("pack history and free space")
    .addHelpText("after", examples("optimize"))
    .action((_options: object, command: Command) =>
      withStore(command, "change", async ({ store, output }) => {
        const sizes = await withProgress("Packing", (progress) => store.optimize(progress));
        await output(sizes, () => [
          `Optimized the store: ${megabytes(sizes.bytesBefore)} → ${megabytes(sizes.bytesAfter)}`,
        ]);
      }),
    );
}

function* describeCheck({ ok, sessions, entries, problems }: CheckReport): Iterable<string> {
  for (const { sessionId, message, repaired } of problems) {
    yield `${repaired ? yellow("repaired") : red("damaged")}  ${sessionId ? `session ${oneLine(sessionId)}: ` : ""}${oneLine(message)}`;
  }
  yield `Checked ${counted(sessions, "session")} and ${counted(entries, "entry", "entries")}${ok ? `: ${green("ok")}` : ""}`;
}
