// `/recall`: pick an earlier session, look into it, and go on with it.

import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { titleOf, when } from "../cli/render/format.js";
import { fileForPi } from "../store/resume-file.js";
import type { SearchHit, SessionStore, SessionSummary } from "../store.js";
import { addCommand } from "./commands.js";
import { currentId, type Library, quietly, scopeOf } from "./library.js";
import { label, readSaid, speakerOf, tell, textOf } from "./text.js";

const CHOICES = 10;

type Choice = SessionSummary & { hits?: SearchHit[] };

export function addRecall(pi: ExtensionAPI, library: Library): void {
  const description =
    "Find an earlier session by a question, preview it and resume it; --all for every project";
  addCommand(pi, library, { name: "recall", description, run: recall });
}

async function recall(store: SessionStore, text: string, context: ExtensionCommandContext): Promise<void> {
  const question = text.replace(/(^|\s)--all(?=\s|$)/, "").trim();
  const options = { ...(question === text ? scopeOf(context) : {}), limit: CHOICES + 1 };
  const found: Choice[] = await (question ? store.searchSessions(question, options) : store.list(options));
  const current = await currentId(store, context);
  const choices = found.filter(({ id }) => id !== current).slice(0, CHOICES);
  if (choices.length === 0)
    return tell(
      context,
      options.cwd
        ? "No earlier session of this project matches. Try /recall --all"
        : "No earlier session matches",
    );
  const lines = choices.map(
    (choice, at) => `${at + 1}. ${when(choice.updatedAt)}  ${label(titleOf(choice), 70)}`,
  );
  // With nothing to pick from, the ids are the way on to `pi-sessions show` and `resume`.
  if (!context.hasUI)
    return tell(context, choices.map(({ id }, at) => `${lines[at]}  ${label(id)}`).join("\n"));

  for (;;) {
    const line = await context.ui.select(
      question ? `Sessions about: ${label(question, 60)}` : "Recent sessions",
      lines,
    );
    const choice = choices[lines.indexOf(line ?? "")];
    if (!choice) return;
    if (await context.ui.confirm("Resume this session?", await preview(store, choice))) {
      await context.switchSession(await fileForPi(store, choice, quietly));
      return;
    }
  }
}

/** The best hit among its neighbours, or else the session's end. */
async function preview(store: SessionStore, choice: Choice): Promise<string> {
  const best = choice.hits?.[0];
  const entries = await readSaid(store, choice.id, best?.entryId, best ? 2 : 5);
  const said = entries.map(
    (entry) =>
      `${speakerOf(entry)}: ${label(entry.id === best?.entryId ? best.snippet : textOf(entry), 220)}`,
  );
  return [
    `${label(titleOf(choice))}\n${label(choice.cwd, 200)}, ${choice.stats.messageCount} messages`,
    ...said,
  ].join("\n\n");
}
