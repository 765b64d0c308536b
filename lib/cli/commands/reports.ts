import { type Command, Option } from "commander";
import stringWidth from "string-width";
import type { SearchHit, UsageOptions, UsageRow } from "../../store.js";
import { withIndexedStore } from "../context.js";
import { date, examples, folder, wholeNumber } from "../options.js";
import { bold, dim } from "../render/colour.js";
import { amount, dollars, shortIds, table, when } from "../render/format.js";
import { bar, clip, columns } from "../render/layout.js";
import { oneLine } from "../render/printable.js";
import { withProgress } from "../render/progress.js";
import { painter } from "../render/transcript.js";

export function addReports(program: Command): void {
  program
    .command("search")
    .description('find entries that hold every word and "quoted phrase"')
    .argument("<text...>")
    .option("--cwd <folder>", "only in sessions of this folder", folder)
    .option("--session <session>", "only in this session")
    .option("--role <role>", "only in user, assistant, toolResult, … entries")
    .option("-n, --limit <count>", "at most so many hits (default: 20)", wholeNumber)
    .addHelpText(
      "after",
      examples("search src/main.ts", `search '"connection refused"' --role toolResult`, "search -- --force"),
    )
    .action(
      (
        words: string[],
        { session, ...options }: { session?: string; cwd?: string; role?: string; limit?: number },
        command: Command,
      ) =>
        withIndexedStore(command, async ({ store, output, idOf }) => {
          const sessionId = session === undefined ? undefined : await idOf(session);
          const hits = await withProgress("Indexing", (progress) =>
            store.search(words.join(" "), { ...options, followLinks: true, sessionId, ...progress }),
          );
          await output(hits, describeHits);
        }),
    );

  program
    .command("usage")
    .description("report tokens and cost")
    .addOption(
      new Option("--by <key>", "what to have a row for")
        .choices(["day", "model", "cwd", "session"])
        .default("day"),
    )
    .option("--since <date>", "the first day counted (UTC), or an ISO time", date)
    .option("--until <date>", "the last day counted (UTC), or an ISO time", date)
    .addHelpText("after", examples("usage", "usage --by model --since 2026-03-01 --until 2026-03-31"))
    .action((options: Required<Pick<UsageOptions, "by">>, command: Command) =>
      withIndexedStore(command, async ({ store, output }) => {
        const rows = await withProgress("Counting", (progress) => store.usage({ ...options, ...progress }));
        await output(rows, () => (rows.length > 0 ? usageTable(options.by, rows) : ["No usage"]));
      }),
    );
}

function* describeHits(hits: SearchHit[]): Iterable<string> {
  if (hits.length === 0) yield "No matches";
  const short = shortIds(hits.map(({ sessionId }) => sessionId));
  for (const { sessionId, entryId, role, timestamp, snippet } of hits) {
    yield `${bold(short(sessionId))}  ${dim(`${oneLine(entryId)}  ${when(timestamp)}`)}  ${painter(role)(oneLine(role))}`;
    yield `  ${clip(oneLine(snippet), columns() - 2)}`;
  }
}

function usageTable(by: string, rows: UsageRow[]): string[] {
  const sum = (field: "messageCount" | "totalTokens" | "costTotal"): number =>
    rows.reduce((total, row) => total + row[field], 0);
  const measure = sum("costTotal") > 0 ? "costTotal" : "totalTokens";
  const largest = rows.reduce((most, row) => Math.max(most, row[measure]), 0);
  const name =
    by === "session"
      ? shortIds(rows.map(({ key }) => key))
      : (key: string) => clipStart(oneLine(key), columns() - 44);
  const barWidth = Math.min(
    40,
    columns() - 32 - rows.reduce((widest, row) => Math.max(widest, stringWidth(name(row.key))), 7),
  );
  const figures = (messages: number, tokens: number, cost: number): string[] => [
    amount(messages),
    amount(tokens),
    dollars(cost),
  ];
  return table(
    [
      [by.toUpperCase(), "MSGS", "TOKENS", "COST", ""],
      ...rows.map((row) => [
        name(row.key),
        ...figures(row.messageCount, row.totalTokens, row.costTotal),
        bar(row[measure] / largest, barWidth),
      ]),
      ["total", ...figures(sum("messageCount"), sum("totalTokens"), sum("costTotal")), ""],
    ],
    [1, 2, 3],
  );
}

/** Of a path or a model's name, the end tells most. */
function clipStart(text: string, width: number): string {
  const reversed = (forwards: string): string => [...forwards].reverse().join("");
  return reversed(clip(reversed(text), Math.max(width, 12)));
}
