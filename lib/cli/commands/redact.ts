import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import type { Command } from "commander";
import type { Findings } from "../../native/generated.js";
import type { Redacted } from "../../store.js";
import { askUnseen, confirm, openTerminal } from "../ask.js";
import { withStore } from "../context.js";
import { examples } from "../options.js";
import { warn } from "../output.js";
import { counted, serverNote, table } from "../render/format.js";
import { oneLine } from "../render/printable.js";
import { withProgress } from "../render/progress.js";

interface Flags {
  session?: string;
  replacement?: string;
  dryRun?: boolean;
  yes?: boolean;
}

interface Input {
  text: string;
  /** Where the answer to a question comes from. */
  answers(): Readable;
}

export function addRedact(program: Command): void {
  program
    .command("redact")
    .description("replace a text wherever the store has it; it is read from a prompt or standard input")
    .option("--session <session>", "only in this session, and in its forks for what it stored itself")
    .option("--replacement <text>", "what to put in its place (default: [redacted])")
    .option("--dry-run", "only show what would change")
    .option("-y, --yes", "do not ask first")
    .allowExcessArguments()
    .addHelpText("after", examples("redact", "redact --session 019a --dry-run", "redact --yes < key.pem"))
    .action(async ({ session, replacement, dryRun, yes }: Flags, command: Command) => {
      if (command.args.length > 0)
        throw new Error(
          "Run `redact` without the text, and it asks for it. An argument stays in your shell's history: remove it there",
        );
      const { text, answers } = await readInput(!yes && !dryRun);
      await withStore(command, "weed", async ({ store, output, idOf, piFolders }) => {
        const options = { sessionId: session === undefined ? undefined : await idOf(session), replacement };
        const {
          sessions: plan,
          entries,
          damaged,
        }: Findings = yes && !dryRun
          ? { sessions: [], entries: 0, damaged: [] }
          : await withProgress("Looking", (progress) => store.findText(text, { ...options, ...progress }));
        const wanted = { sessions: plan.length, entries };
        for (const id of damaged)
          warn(`Session ${id} is damaged, so the text may be where it cannot be read`);
        if (!dryRun && plan.length > 0)
          await confirm(
            [`The text has ${sizeOf(text)}.`, ...planTable(plan), `Redact ${described(wanted)}?`].join("\n"),
            "Nothing was redacted",
            answers(),
          );
        const done = dryRun
          ? wanted
          : await withProgress("Redacting", (progress) => store.redact(text, { ...options, ...progress }));
        await output(
          { ...done, files: await store.getFilesHolding(text, piFolders()) },
          function* ({ files }) {
            if (dryRun && plan.length > 0) yield* planTable(plan);
            if (done.sessions === 0)
              yield `${session === undefined ? "The store" : "That session"} does not have this text`;
            else yield `${dryRun ? "Would redact" : "Redacted"} ${described(done)}`;
            if (done.sessions > 0 && !dryRun) yield* serverNote(store.path);
            if (files.length > 0) yield "These files still hold it. Edit or delete them yourself:";
            yield* files.map((file) => `  ${oneLine(file)}`);
          },
        );
      });
    });
}

/** If a question may follow, a last line of standard input that is yes or no answers it. */
async function readInput(mayAsk: boolean): Promise<Input> {
  if (process.stdin.isTTY)
    return {
      text: (await askUnseen("Text to redact (not shown): ")).trim(),
      answers: () => process.stdin,
    };
  const input = new TextDecoder().decode(await buffer(process.stdin)).trim();
  if (/[\0\uFFFD]/.test(input)) throw new Error("Standard input is not text in UTF-8. Save it as that");
  const answer = mayAsk ? /\n(y|yes|n|no)$/i.exec(input) : null;
  return {
    text: input.slice(0, answer?.index).trim(),
    answers: () => (answer ? undefined : openTerminal()) ?? Readable.from([answer?.[1] ?? ""]),
  };
}

/** Shows a paste that has come in only in part. */
function sizeOf(text: string): string {
  return `${counted(text.length, "character")} in ${counted(text.split("\n").length, "line")}`;
}

function described({ sessions, entries }: Redacted): string {
  const where = counted(sessions, "session");
  return entries > 0 ? `${counted(entries, "entry", "entries")} in ${where}` : where;
}

function planTable(sessions: Findings["sessions"]): string[] {
  return table(
    [["ENTRIES", "SESSION"], ...sessions.map(([id, entries]) => [`${entries}`, oneLine(id)])],
    [0],
  );
}
