import type { Command } from "commander";
import type { SearchHit, SearchOptions, SessionMatch, SessionSearchOptions } from "../../store.js";
import { typedFile } from "../../support/pi-files.js";
import { withStore } from "../context.js";
import { commaList, examples, folder, moment, projectOption, wholeNumber, withPlace } from "../options.js";
import { bold, dim } from "../render/colour.js";
import { shortIds, titleOf, when } from "../render/format.js";
import { clip, columns } from "../render/layout.js";
import { oneLine } from "../render/printable.js";
import { withProgress } from "../render/progress.js";
import { painter } from "../render/transcript.js";

export function addSearching(program: Command): void {
  const searching = (name: string): Command =>
    program
      .command(name)
      .option("--cwd <folder>", "only in sessions of this folder", folder)
      .addOption(projectOption())
      .option("--role <roles>", "only in such entries: user,assistant,toolResult,system,…", commaList)
      .option(
        "--include-hidden",
        "also in what pi keeps from the model: !! output, and text that was edited away",
      )
      .option("--since <date>", "only from this day (UTC), time or age on", moment)
      .option("--until <date>", "only up to this day (UTC), time or age", moment);

  searching("find")
    .argument("[text...]", "the question, which may be left out with --file")
    .option("--file <path>", "only those whose tool calls read or changed this file", (path) =>
      typedFile(path, process.cwd()),
    )
    .description("find the sessions that a question is about")
    .option("-n, --limit <count>", "at most so many sessions (default: 10)", wholeNumber)
    .addHelpText(
      "after",
      examples(
        "find where did we fix the flaky login test",
        "find rate limits --cwd . --since 30d",
        "find --file src/cart.ts",
      ),
    )
    .action((words: string[], options: SessionSearchOptions, command: Command) => {
      if (words.length === 0 && options.file === undefined)
        throw new Error("Give the text to look for, or --file");
      return withStore(command, "search", async ({ store, output }) => {
        const matches = await withProgress("Indexing", (progress) =>
          store.searchSessions(words.join(" "), { ...withPlace(options), ...progress }),
        );
        await output(matches, describeMatches);
      });
    });

  searching("search")
    .argument("<text...>")
    .description('find entries that hold every word and "quoted phrase"')
    .option("--session <session>", "only in this session")
    .option("-n, --limit <count>", "at most so many hits (default: 20)", wholeNumber)
    .addHelpText(
      "after",
      examples("search src/main.ts", `search '"connection refused"' --role toolResult`, "search -- --force"),
    )
    .action(
      (words: string[], { session, ...options }: SearchOptions & { session?: string }, command: Command) =>
        withStore(command, "search", async ({ store, output, idOf }) => {
          const sessionId = session === undefined ? undefined : await idOf(session);
          const hits = await withProgress("Indexing", (progress) =>
            store.search(words.join(" "), { ...withPlace(options), sessionId, ...progress }),
          );
          await output(hits, describeHits);
        }),
    );
}

function speakerOf(role: string, isAbandoned: boolean): string {
  return `${oneLine(role)}${isAbandoned ? " (abandoned)" : ""}`;
}

function* describeHits(hits: SearchHit[]): Iterable<string> {
  if (hits.length === 0) yield "No matches";
  const short = shortIds(hits.map(({ sessionId }) => sessionId));
  for (const { sessionId, entryId, role, timestamp, snippet, abandoned } of hits) {
    yield `${bold(short(sessionId))}  ${dim(`${oneLine(entryId)}  ${when(timestamp)}`)}  ${painter(role)(speakerOf(role, abandoned))}`;
    yield `  ${clip(oneLine(snippet), columns() - 2)}`;
  }
}

function* describeMatches(matches: SessionMatch[]): Iterable<string> {
  const short = shortIds(matches.map(({ id }) => id));
  for (const match of matches) {
    const id = short(match.id);
    yield `${bold(id)}  ${dim(when(match.updatedAt))}  ${clip(titleOf(match), columns() - id.length - 20)}`;
    yield dim(`  ${clip(oneLine(match.cwd), columns() - 2)}`);
    for (const { entryId, role, snippet, abandoned } of match.hits) {
      const [entry, speaker] = [oneLine(entryId), speakerOf(role, abandoned)];
      yield `  ${dim(entry)}  ${painter(role)(speaker)}  ${clip(oneLine(snippet), columns() - entry.length - speaker.length - 6)}`;
    }
    yield "";
  }
  yield matches.length === 0
    ? "No matches"
    : dim("Next: pi-sessions show <session> --at <entry>, or pi-sessions resume <session>");
}
