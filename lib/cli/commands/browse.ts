import type { Command } from "commander";
import type { Entry, ListOptions, SessionStore, SessionSummary, StoredSession } from "../../store.js";
import { hasCode } from "../../support/errors.js";
import { withStore } from "../context.js";
import { examples, folder, projectOption, wholeNumber, withPlace } from "../options.js";
import { jsonLine, print } from "../output.js";
import { dim } from "../render/colour.js";
import { sessionTable } from "../render/format.js";
import { printable } from "../render/printable.js";
import { withProgress } from "../render/progress.js";
import { transcribe } from "../render/transcript.js";
import { drawTree } from "../render/tree.js";

export function addBrowsing(program: Command): void {
  program
    .command("list")
    .description("list sessions, newest activity first")
    .option("--cwd <folder>", "only those of this folder", folder)
    .addOption(projectOption())
    .option("--removed", "those that pi's files no longer hold, in place of the others")
    .option("-n, --limit <count>", "at most so many", wholeNumber)
    .option("--cursor <cursor>", "go on after the summary with this cursor")
    .addHelpText("after", examples("list -n 20", "list --cwd .", "list --removed"))
    .action((options: ListOptions, command: Command) =>
      withStore(command, "search", async ({ store, output }) => {
        const listed = await store.list(withPlace(options));
        await output(options.removed ? listed : await withOwnSpend(store, listed), (sessions) =>
          sessions.length > 0 ? sessionTable(sessions) : ["No sessions"],
        );
      }),
    );

  program
    .command("show")
    .description("print the current branch as a transcript")
    .argument("<session>")
    .option("--full", "do not shorten tool calls, results and thinking")
    .option("--at <entry>", "print only what lies around this entry, on whichever branch")
    .option(
      "-C, --context <count>",
      "with --at, so many entries before and after it (default: 5)",
      wholeNumber,
    )
    .option("--unreadable", "print what the import could not read instead")
    .addHelpText("after", examples("show 019a", "show 019a --at 3f2a9c1e -C 2", "show 019a --full | less"))
    .action(
      (
        prefix: string,
        options: { full?: boolean; at?: string; context?: number; unreadable?: boolean },
        command: Command,
      ) =>
        withStore(command, "read", async ({ store, output, idOf }) => {
          const id = await idOf(prefix);
          if (options.unreadable) {
            const pieces = (await store.getUnreadable(id)).map(({ line, bytes }) => ({
              line,
              base64: Buffer.from(bytes).toString("base64"),
            }));
            return output(pieces, () =>
              pieces.map(
                ({ line, base64 }) =>
                  `${dim(`line ${line}:`)} ${printable(Buffer.from(base64, "base64").toString())}`,
              ),
            );
          }
          const { at, context, full = false } = options;
          if (at === undefined && context !== undefined) throw new Error("-C needs --at, to name the entry");
          const session = await store.session(id);
          await output(
            await (at === undefined
              ? session.getPathToRoot(await session.getLeafId())
              : session.getAround(at, context)),
            function* (entries) {
              // The entry that was asked for is never shortened, since a hit may lie anywhere in it.
              for (const entry of entries) yield* transcribe(entry, full || entry.id === at);
            },
          );
        }),
    );

  program
    .command("tree")
    .description("draw branches, labels, compactions and the leaf")
    .argument("<session>")
    .addHelpText("after", examples("tree 019a"))
    .action((prefix: string, _options: object, command: Command) =>
      withStore(command, "read", async ({ store, output, idOf }) => {
        const session = await store.session(await idOf(prefix));
        const entries = await session.getEntries();
        const labels = await labelsOf(session, entries);
        const leafId = await session.getLeafId().catch(() => null);
        await output(entries, () => drawTree(entries, labels, leafId));
      }),
    );

  program
    .command("tail")
    .description("follow a session as it grows")
    .argument("<session>")
    .option("-n, --lines <count>", "start with the last so many entries", wholeNumber, 10)
    .option("--full", "do not shorten tool calls, results and thinking")
    .addHelpText("after", examples("tail 019a", "tail 019a -n 0 --json"))
    .action((prefix: string, options: { lines: number; full?: boolean }, command: Command) =>
      withStore(command, "read", async ({ store, isJson, idOf }) => {
        const session = await store.session(await idOf(prefix));
        const afterEntrySeq = Math.max((await session.getEntryCount()) - options.lines, 0);
        const stop = new AbortController();
        process.once("SIGINT", () => stop.abort());
        for await (const entry of session.watch({ afterEntrySeq, signal: stop.signal })) {
          for (const line of isJson ? [jsonLine(entry)] : transcribe(entry, options.full ?? false))
            await print(line);
        }
      }),
    );
}

/** Gives each session the figures that `usage` has for it, so that a fork does not show its source's again. */
async function withOwnSpend(store: SessionStore, sessions: SessionSummary[]): Promise<SessionSummary[]> {
  const rows = await withProgress("Counting", (progress) =>
    store.usage({ by: "session", ...progress }),
  ).catch((error) => {
    if (!hasCode(error, "corrupt")) throw error;
  });
  if (!rows) return sessions;
  const byId = new Map(rows.map((row) => [row.key, row]));
  return sessions.map((session) => {
    const {
      cachedTokens = 0,
      uncachedTokens = 0,
      totalTokens = 0,
      costTotal = 0,
    } = byId.get(session.id) ?? {};
    return { ...session, stats: { ...session.stats, cachedTokens, uncachedTokens, totalTokens, costTotal } };
  });
}

async function labelsOf(session: StoredSession, entries: Entry[]): Promise<Map<string, string>> {
  const labels = new Map<string, string>();
  for (const { type, targetId } of entries) {
    const label = type === "label" && (await session.getLabel(targetId as string));
    if (label) labels.set(targetId as string, label);
  }
  return labels;
}
