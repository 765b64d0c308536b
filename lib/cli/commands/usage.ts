import { type Command, Option } from "commander";
import type { UsageOptions } from "../../store.js";
import { withStore } from "../context.js";
import { examples, folder, moment, projectOption, timeZone, withPlace } from "../options.js";
import { withProgress } from "../render/progress.js";
import { usageTable } from "../render/usage.js";

export function addUsage(program: Command): void {
  program
    .command("usage")
    .description("report tokens and cost")
    .addOption(
      new Option("--by <key>", "what to have a row for")
        .choices(["day", "model", "cwd", "project", "session", "week", "month"])
        .default("day"),
    )
    .option("--cwd <folder>", "only the sessions of this folder", folder)
    .addOption(projectOption())
    .option("--tz <zone>", 'the time zone, such as Europe/Berlin, or "local" (default: UTC)', timeZone)
    .option("--since <date>", "the first day counted, or a time or age", moment)
    .option("--until <date>", "the last day counted, or a time or age", moment)
    .addHelpText(
      "after",
      examples(
        "usage --by week --tz local",
        "usage --by model --cwd . --since 30d",
        "usage --since 2026-03-01 --until 2026-03-31",
      ),
    )
    .action(({ tz, ...options }: UsageOptions & { by: string; tz?: string }, command: Command) =>
      withStore(command, "search", async ({ store, output }) => {
        const rows = await withProgress("Counting", (progress) =>
          store.usage({ ...withPlace(options), timeZone: tz, ...progress }),
        );
        await output(rows, () => usageTable(options.by, rows));
      }),
    );
}
