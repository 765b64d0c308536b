import type { Command } from "commander";
import type { SessionStore, SessionSummary } from "../../store.js";
import { hasCode } from "../../support/errors.js";
import { confirm } from "../ask.js";
import { withStore } from "../context.js";
import { age, examples } from "../options.js";
import { counted, serverNote, sessionTable } from "../render/format.js";
import { oneLine } from "../render/printable.js";

const REFUSAL = "Nothing was deleted";

interface DeleteFlags {
  keepUsage: boolean;
  yes?: boolean;
}

interface PruneFlags extends DeleteFlags {
  olderThan?: Date;
  removed?: boolean;
  dryRun?: boolean;
}

export function addDeleting(program: Command): void {
  program
    .command("delete")
    .description("delete one session from the store")
    .argument("<session>")
    .option("--no-keep-usage", "take what was spent out of the reports too")
    .option("-y, --yes", "do not ask first")
    .addHelpText("after", examples("delete 019a", "delete 019a --yes"))
    .action((prefix: string, { keepUsage, yes }: DeleteFlags, command: Command) =>
      withStore(command, "weed", async ({ store, output, idOf }) => {
        const id = await idOf(prefix);
        await requireSession(store, id);
        const files = await store.getSourceFiles(id);
        if (!yes) await confirm(`Delete session ${oneLine(id)}?`, REFUSAL);
        await store.delete(id, { keepUsage });
        await output(files.length > 0 ? { id, files } : { id }, () => [
          `Deleted session ${oneLine(id)}`,
          ...files.map((file) => `pi's file remains, and is no longer recalled: ${oneLine(file)}`),
          ...serverNote(store.path),
        ]);
      }),
    );

  program
    .command("prune")
    .description("delete old sessions, or those that pi's files no longer hold")
    .option("--older-than <age>", "not written to for 90d, 12w or 1y, or since 2026-03-01", age)
    .option("--removed", "only those that pi's files no longer hold")
    .option("--dry-run", "only list them")
    .option("--no-keep-usage", "take what was spent out of the reports too")
    .option("-y, --yes", "do not ask first")
    .addHelpText("after", examples("prune --older-than 90d --dry-run", "prune --removed --yes"))
    .action(({ olderThan, removed, dryRun, keepUsage, yes }: PruneFlags, command: Command) => {
      if (!olderThan && !removed) throw new Error("Say what to delete, with --older-than <age> or --removed");
      return withStore(
        command,
        removed ? "weed" : dryRun ? "inspect" : "change",
        async ({ store, output }) => {
          if (!dryRun && !yes) await confirmPruning(await store.prune({ olderThan, removed, dryRun: true }));
          await output(await store.prune({ olderThan, removed, dryRun, keepUsage }), function* (sessions) {
            if (sessions.length > 0 && (dryRun || yes)) yield* sessionTable(sessions);
            yield `${dryRun ? "Would delete" : "Deleted"} ${counted(sessions.length, "session")}`;
            if (sessions.length === 0 || dryRun) return;
            if (!removed) yield "Any files of pi's remain, and are no longer recalled.";
            yield* serverNote(store.path);
          });
        },
      );
    });

  program
    .command("restore")
    .description("show sessions again that pi's files no longer hold")
    .argument("<sessions...>")
    .addHelpText("after", examples("list --removed", "restore 019a"))
    .action((prefixes: string[], _options: object, command: Command) =>
      withStore(command, "weed", async ({ store, output, idOf }) => {
        const ids = await Promise.all(prefixes.map((prefix) => idOf(prefix, "removed")));
        for (const id of ids) await store.restore(id);
        await output(
          ids.map((id) => ({ id })),
          () => ids.map((id) => `Restored session ${oneLine(id)}`),
        );
      }),
    );
}

/** A session that is damaged or removed does not open, and can still be deleted. */
async function requireSession(store: SessionStore, id: string): Promise<void> {
  if ((await store.list({ idPrefix: id, removed: true })).some((listed) => listed.id === id)) return;
  await store.session(id).catch((error) => {
    if (!hasCode(error, "corrupt")) throw error;
  });
}

async function confirmPruning(sessions: SessionSummary[]): Promise<void> {
  if (sessions.length > 0)
    await confirm(
      `${sessionTable(sessions).join("\n")}\nDelete ${counted(sessions.length, "session")}?`,
      REFUSAL,
    );
}
