// `/recall`: pick an earlier session, look into it, and go on with it.

import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { titleOf } from "../cli/render/format.js";
import { fileForPi } from "../store/resume-file.js";
import type { SessionStore } from "../store.js";
import { addCommand } from "./commands.js";
import { currentId, type Library, quietly, scopeOf } from "./library.js";
import { type Offer, pickInTerminal } from "./picker.js";
import { type Choice, factsOf, headingOf, passageOf, previewOf } from "./preview.js";
import { label, tell } from "./text.js";

/** How many sessions are offered where the user can filter them, and elsewhere. */
const MANY = 100;
const FEW = 10;

export function addRecall(pi: ExtensionAPI, library: Library): void {
  const description =
    "Find an earlier session by a question, preview it and resume it; --all for every project";
  addCommand(pi, library, { name: "recall", description, run: recall });
}

async function recall(store: SessionStore, text: string, context: ExtensionCommandContext): Promise<void> {
  const [question, isTerminal] = [text.replace(/(^|\s)--all(?=\s|$)/, "").trim(), context.mode === "tui"];
  const count = isTerminal ? MANY : FEW;
  const options = { ...(question === text ? scopeOf(context) : {}), limit: count + 1 };
  const found: Choice[] = await (question ? store.searchSessions(question, options) : store.list(options));
  const current = await currentId(store, context);
  const choices = found.filter(({ id }) => id !== current).slice(0, count);
  if (choices.length === 0)
    return tell(
      context,
      options.cwd
        ? "No earlier session of this project matches. Try /recall --all"
        : "No earlier session matches",
    );
  // With nothing to pick from, the ids are the way on to `pi-sessions show` and `resume`.
  if (!context.hasUI)
    return tell(
      context,
      choices.map((choice, at) => `${at + 1}. ${headingOf(choice, 70)}  ${label(choice.id)}`).join("\n"),
    );
  const choice = await (isTerminal ? pickInTerminal : pickInDialogs)(context, {
    title: question ? `Sessions about: ${label(question, 40)}` : "Recent sessions",
    choices,
    showsProject: !options.cwd,
    preview: (choice) => previewOf(store, choice, isTerminal ? 1 : 2),
  });
  if (choice) await context.switchSession(await fileForPi(store, choice, quietly));
}

/** For a client of pi's RPC mode. */
async function pickInDialogs({ ui }: ExtensionCommandContext, offer: Offer): Promise<Choice | undefined> {
  const lines = offer.choices.map((choice, at) =>
    [
      `${at + 1}. ${headingOf(choice, 70)}`,
      offer.showsProject && label(choice.cwd, 200),
      label(passageOf(choice), 120),
    ]
      .filter(Boolean)
      .join("  "),
  );
  for (;;) {
    const choice = offer.choices[lines.indexOf((await ui.select(offer.title, lines)) ?? "")];
    if (!choice) return undefined;
    const preview = [`${label(titleOf(choice))}\n${factsOf(choice)}`, ...(await offer.preview(choice))];
    if (await ui.confirm("Resume this session?", preview.join("\n\n"))) return choice;
  }
}
