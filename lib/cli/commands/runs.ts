import { type Command, Option } from "commander";
import { cancelRuns } from "../../store/cancel.js";
import type { RunsOptions, UnfinishedRun } from "../../store.js";
import { withStore } from "../context.js";
import { examples, wholeNumber } from "../options.js";
import { table, when } from "../render/format.js";
import { oneLine } from "../render/printable.js";

export function addRuns(program: Command): void {
  program
    .command("runs")
    .description("list the runs that have not finished, oldest first")
    .addOption(
      new Option("--state <state>", "only those in this state").choices([
        "live",
        "interrupted",
        "awaiting_approval",
        "abandoned",
      ]),
    )
    .option("-n, --limit <count>", "at most so many", wholeNumber)
    .option("--cursor <cursor>", "go on after the run with this cursor")
    .addHelpText("after", examples("runs --db chats.db", "runs --db chats.db --state abandoned"))
    .action((options: RunsOptions, command: Command) =>
      withStore(command, "inspect", async ({ store, output }) =>
        output(await store.runs(options), (runs) =>
          runs.length > 0 ? runTable(runs) : ["No unfinished runs"],
        ),
      ),
    );

  program
    .command("cancel")
    .description("stop a session's run for good, in whichever process it is")
    .argument("<session>")
    .addHelpText("after", examples("cancel --db chats.db 019a"))
    .action((prefix: string, _options: object, command: Command) =>
      withStore(command, "change", async ({ store, output, idOf }) => {
        const { id, channel } = await store.session(await idOf(prefix));
        const cancelled = await cancelRuns(channel, {});
        await output({ id, cancelled }, () => [
          cancelled ? `Cancelled the run of ${oneLine(id)}` : `${oneLine(id)} has no unfinished run`,
        ]);
      }),
    );
}

/** Ids are whole, since a prefix that is unique among these may not be so in the store. */
function runTable(runs: UnfinishedRun[]): string[] {
  const rows = runs.map(({ sessionId, state, startedAt, attempts, error = "" }) => [
    oneLine(sessionId),
    state,
    when(startedAt),
    `${attempts}`,
    oneLine(error),
  ]);
  return table([["SESSION", "STATE", "STARTED", "ATTEMPTS", "ERROR"], ...rows], [3]);
}
