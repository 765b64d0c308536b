import { existsSync } from "node:fs";
import { type Command, Option } from "commander";
import type { SyncReport } from "../../native/generated.js";
import { openLocation } from "../../store/locations.js";
import { syncWithPi } from "../../store/pi-sync.js";
import { readSaid } from "../../store/shown.js";
import type { SessionStore } from "../../store.js";
import { piSessionsFolder } from "../../support/pi-files.js";
import { withStore } from "../context.js";
import { examples, outputFile } from "../options.js";
import { warn } from "../output.js";
import { dim, yellow } from "../render/colour.js";
import { counted } from "../render/format.js";
import { isDisplayed, markdownOf } from "../render/markdown.js";
import { oneLine } from "../render/printable.js";
import { withProgress } from "../render/progress.js";

const LINES_PER_LIST = 10;

export function addTransfer(program: Command): void {
  program
    .command("import")
    .description("import JSONL sessions; safe to repeat")
    .argument("[paths...]", "files or folders (default: pi's own sessions)")
    .option("--strict", "refuse a file that needs any repair")
    .option("--restore-deleted", "bring back sessions that were deleted")
    .addHelpText("after", examples("import", "import ./old-sessions --strict"))
    .action(
      async (given: string[], options: { strict?: boolean; restoreDeleted?: boolean }, command: Command) => {
        const paths = given.length > 0 ? given : [piSessionsFolder(process.cwd(), warn)];
        const missing = paths.find((path) => !existsSync(path));
        if (missing !== undefined)
          throw new Error(`${missing} does not exist. Name a session file or a folder of them`);
        await withStore(command, "create", async ({ store, output }) => {
          const report: SyncReport = { imported: [], unchanged: [], failed: [] };
          for (const path of paths) {
            const part: SyncReport = await withProgress("Importing", (progress) =>
              given.length > 0
                ? store.importJsonl(path, { ...options, ...progress })
                : syncWithPi(store, { folders: [path], listsAll: true }, { ...options, ...progress }),
            );
            if (part.removed) report.removed = part.removed;
            report.imported = report.imported.concat(part.imported);
            report.unchanged = report.unchanged.concat(part.unchanged);
            report.failed = report.failed.concat(part.failed);
            if (part.skipped) report.skipped = (report.skipped ?? []).concat(part.skipped);
          }
          for (const { file, message } of report.failed) {
            warn(message.includes(file) ? message : `${file}: ${message}`);
            process.exitCode = 1;
          }
          await output(report, describeImport);
        });
      },
    );

  program
    .command("export")
    .description("write a session as a JSONL file, or its current branch as Markdown")
    .argument("<session>")
    .argument("<file>", "the file to write", outputFile)
    .addOption(
      new Option(
        "--dialect <name>",
        "who is to read it: the harness, the pi command or a person (default: markdown for a name that ends in .md, else harness)",
      ).choices(["harness", "cli", "markdown"]),
    )
    .option("--overwrite", "replace the file if it exists")
    .addHelpText("after", examples("export 019a session.jsonl --dialect cli", "export 019a session.md"))
    .action(
      (
        session: string,
        file: string,
        options: { dialect?: "harness" | "cli" | "markdown"; overwrite?: boolean },
        command: Command,
      ) =>
        withStore(command, "read", async ({ store, output, idOf }) => {
          const id = await idOf(session);
          const { dialect = /\.(md|markdown)$/i.test(file) ? "markdown" : "harness", overwrite = false } =
            options;
          const exported = await withProgress("Exporting", (progress) =>
            dialect === "markdown"
              ? exportMarkdown(store, id, file, overwrite)
              : store.exportJsonl(id, file, { dialect, overwrite, ...progress }),
          );
          await output(exported, ({ entries, file }) => [
            `Wrote ${counted(entries, "entry", "entries")} to ${oneLine(file)}`,
          ]);
        }),
    );

  program
    .command("copy")
    .description("copy sessions to another store; safe to repeat")
    .argument("[sessions...]", "(default: all)")
    .requiredOption("--to <store>", "a file, or a postgres:// URL")
    .addHelpText("after", examples("copy --to postgres://pi@db.example.com/agents", "copy 019a --to one.db"))
    .action((prefixes: string[], { to }: { to: string }, command: Command) =>
      withStore(command, "read", async ({ store, output, idOf }) => {
        const ids =
          prefixes.length > 0 ? await Promise.all(prefixes.map((prefix) => idOf(prefix))) : undefined;
        const target = await openLocation(to);
        const copying = withProgress("Copying", (progress) => store.copyTo(target, { ids, ...progress }));
        const report = await copying.finally(() => target.close());
        for (const { id, message } of report.failed) {
          warn(`session ${id}: ${message}`);
          process.exitCode = 1;
        }
        await output(report, ({ copied, unchanged, failed }) => [
          `Copied ${counted(copied.length, "session")} to ${oneLine(target.path)}; ${unchanged.length} unchanged, ${failed.length} failed`,
        ]);
      }),
    );
}

async function exportMarkdown(
  store: SessionStore,
  id: string,
  file: string,
  overwrite: boolean,
): Promise<{ id: string; file: string; entries: number }> {
  const entries = (await readSaid(store, id, undefined, 2 ** 32 - 1)).filter(isDisplayed);
  const summary = (await store.list({ idPrefix: id })).find((one) => one.id === id);
  return {
    id,
    file: await store.writeExport(file, markdownOf(summary, entries), overwrite),
    entries: entries.length,
  };
}

function* describeImport({
  imported,
  unchanged,
  failed,
  skipped = [],
  removed,
}: SyncReport): Iterable<string> {
  for (const { message } of skipped.slice(0, LINES_PER_LIST)) yield dim(`Skipped: ${oneLine(message)}`);
  for (const { file, warnings } of imported.filter(({ warnings }) => warnings.length > 0)) {
    yield yellow(`Repaired ${oneLine(file)}`);
    for (const { line, message } of warnings.slice(0, LINES_PER_LIST))
      yield `  line ${line}: ${oneLine(message)}`;
    if (warnings.length > LINES_PER_LIST) yield `  and ${warnings.length - LINES_PER_LIST} more`;
  }
  const entries = counted(
    imported.reduce((sum, { entries }) => sum + entries, 0),
    "entry",
    "entries",
  );
  yield `Imported ${counted(imported.length, "session")} (${entries}); ${unchanged.length} unchanged, ${failed.length} failed${skipped.length > 0 ? `, ${skipped.length} skipped` : ""}`;
  if (removed)
    yield `Removed ${counted(removed.length, "session")} that pi's files no longer hold. See \`pi-sessions list --removed\``;
}
