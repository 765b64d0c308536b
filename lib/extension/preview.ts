// What `/recall` shows of a session before it is resumed.

import { parseSkillBlock } from "@earendil-works/pi-coding-agent";
import { counted, titleOf, when } from "../cli/render/format.js";
import { readSaid } from "../store/shown.js";
import type { SearchHit, SessionStore, SessionSummary } from "../store.js";
import { label, speakerOf, textOf } from "./text.js";

const PASSAGE = 220;

export type Choice = SessionSummary & { hits?: SearchHit[] };

export function passageOf({ hits }: Choice): string {
  const best = hits?.[0];
  return best ? `${best.abandoned ? "(abandoned) " : ""}${label(best.snippet, PASSAGE)}` : "";
}

export function headingOf(choice: Choice, length: number): string {
  return `${when(choice.updatedAt)}  ${label(titleOf(choice) || "(no title)", length)}`;
}

export function factsOf(choice: Choice): string {
  return `${label(choice.cwd, 200)}, ${counted(choice.stats.messageCount, "message")}`;
}

/** The best hit with `reach` entries on either side. If it is abandoned, or there is none, the end at which the session resumes. */
export async function previewOf(store: SessionStore, choice: Choice, reach: number): Promise<string[]> {
  const best = choice.hits?.[0];
  const around = best?.abandoned ? undefined : best;
  const entries = await readSaid(store, choice.id, around?.entryId, around ? reach : 8 * reach);
  const said = entries.map(
    (entry) =>
      `${speakerOf(entry)}: ${label(entry.id === around?.entryId ? around.snippet : asTyped(textOf(entry)), PASSAGE)}`,
  );
  if (best?.abandoned)
    return [
      "The match is on an abandoned branch. The session resumes after this:",
      ...said.slice(-2 * reach),
    ];
  return said.slice(-2 * reach - 1);
}

function asTyped(text: string): string {
  const skill = parseSkillBlock(text);
  return skill ? `/skill:${skill.name} ${skill.userMessage ?? ""}` : text;
}
