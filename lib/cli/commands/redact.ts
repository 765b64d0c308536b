import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import type { Command } from "commander";
import type { Findings } from "../../native/generated.js";
import type { Redacted, RedactOptions, SessionStore } from "../../store.js";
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
  /** The text, and if it has Windows' line breaks also with those of Unix. */
  forms: string[];
  /** Where the answer to a question comes from. */
  answers(): Readable;
}

export function addRedact(program: Command): void {
  program
    .command("redact")
    .description("replace a text wherever the store has it; it is read from a prompt or standard input")
    .option("--session <session>", "only in this session, and the forks that share its entries")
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
      const { forms, answers } = await readInput(!yes && !dryRun);
      await withStore(command, "weed", async ({ store, output, idOf, piFolders }) => {
        const options = { sessionId: session === undefined ? undefined : await idOf(session), replacement };
        const found = yes && !dryRun ? [] : await find(store, forms, options);
        const [plan, wanted] = [found.flatMap(({ sessions }) => sessions), total(found.map(counts))];
        for (const id of new Set(found.flatMap(({ damaged }) => damaged)))
          warn(`Session ${id} is damaged, so the text may be where it cannot be read`);
        if (!dryRun && plan.length > 0)
          await confirm(
            [...planTable(plan), `Redact ${described(wanted)}?`].join("\n"),
            "Nothing was redacted",
            answers(),
          );
        const done = dryRun ? wanted : await redact(store, forms, options);
        const holding = await Promise.all(forms.map((text) => store.getFilesHolding(text, piFolders())));
        await output({ ...done, files: [...new Set(holding.flat())] }, function* ({ files }) {
          if (dryRun && plan.length > 0) yield* planTable(plan);
          if (done.sessions === 0)
            yield `${session === undefined ? "The store" : "That session"} does not have this text`;
          else yield `${dryRun ? "Would redact" : "Redacted"} ${described(done)}`;
          if (done.sessions > 0 && !dryRun) yield* serverNote(store.path);
          if (files.length > 0) yield "These files still hold it. Edit or delete them yourself:";
          yield* files.map((file) => `  ${oneLine(file)}`);
        });
      });
    });
}

/** If a question may follow, a last line of standard input that is yes or no answers it. */
async function readInput(mayAsk: boolean): Promise<Input> {
  if (process.stdin.isTTY)
    return {
      forms: [(await askUnseen("Text to redact (not shown): ")).trim()],
      answers: () => process.stdin,
    };
  const input = new TextDecoder().decode(await buffer(process.stdin)).trim();
  if (/[\0\uFFFD]/.test(input)) throw new Error("Standard input is not text in UTF-8. Save it as that");
  const answer = mayAsk ? /\n(y|yes|n|no)$/i.exec(input) : null;
  const text = input.slice(0, answer?.index).trim();
  return {
    forms: [...new Set([text, text.replaceAll("\r\n", "\n")])],
    answers: () => (answer ? undefined : openTerminal()) ?? Readable.from([answer?.[1] ?? ""]),
  };
}

async function find(store: SessionStore, forms: string[], options: RedactOptions): Promise<Findings[]> {
  const found: Findings[] = [];
  for (const text of forms)
    found.push(
      await withProgress("Looking", (progress) => store.findText(text, { ...options, ...progress })),
    );
  return found;
}

async function redact(store: SessionStore, forms: string[], options: RedactOptions): Promise<Redacted> {
  const done: Redacted[] = [];
  for (const text of forms)
    done.push(await withProgress("Redacting", (progress) => store.redact(text, { ...options, ...progress })));
  return total(done);
}

function counts({ sessions, entries }: Findings): Redacted {
  return { sessions: sessions.length, entries };
}

function total(all: Redacted[]): Redacted {
  const sum = (key: keyof Redacted): number => all.reduce((sum, one) => sum + one[key], 0);
  return { sessions: sum("sessions"), entries: sum("entries") };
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
