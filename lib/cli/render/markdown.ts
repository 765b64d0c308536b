// A branch as Markdown. What was said keeps its emphasis, lists and code, but can make no disguised link, image, HTML or speaker's heading.

import type { Entry, SessionSummary } from "../../store.js";
import { maskable, masked, wholeTitle } from "./masked.js";
import { oneLine } from "./printable.js";
import { conversationOf, describe } from "./transcript.js";

/** A code span that no table can split, or else a character that must not have its meaning. */
const INLINE = /(?<!`)(`+)[^`|]+\1(?!`)|[\\`<[]|&(?=#?\w+;)/g;

/** pi shows an extension's message only if that asks for it. */
export function isDisplayed(entry: Entry): boolean {
  return entry.display !== false && (entry.message as { display?: unknown } | undefined)?.display !== false;
}

export function markdownOf(summary: SessionSummary | undefined, entries: Entry[]): string {
  const title = [...oneLine(masked(summary ? wholeTitle(summary) : ""))].slice(0, 100).join("");
  const blocks = entries.flatMap((entry) => {
    const { title: speaker, parts } = describe(maskable(entry));
    const texts = parts.filter(({ text }) => text.trim() !== "");
    return [
      `## ${inline([speaker, ...conversationOf(entry)].join(", "))}`,
      ...texts.map(({ text, isDetail }) => (isDetail ? fenced : prose)(masked(text).trimEnd())),
    ];
  });
  return `${[`# ${inline(title) || "Session"}`, ...blocks].join("\n\n")}\n`;
}

/** Its code blocks are written anew, so that each is closed. */
function prose(text: string): string {
  const [lines, all] = [text.split("\n").values(), [] as string[]];
  for (const line of lines) {
    const [, fence, language] = /^\s*(`{3,}|~{3,})\s*([\w+#-]*)[^`]*$/.exec(line.slice(0, 1000)) ?? [];
    all.push(fence ? fenced([...until(fence, lines)].join("\n"), language) : withoutBlockMarks(inline(line)));
  }
  return all.join("\n");
}

function* until(fence: string, lines: Iterator<string>): Iterable<string> {
  for (let line = lines.next(); !line.done; line = lines.next()) {
    const bare = line.value.trim();
    if (bare.startsWith(fence) && /^(`+|~+)$/.test(bare)) return;
    yield line.value;
  }
}

/** Headings go below those of the speakers, and a line of dashes is a rule and underlines nothing. */
function withoutBlockMarks(line: string): string {
  return line
    .replace(/^([\s>*+\d.)-]*)#{1,2}(?=\s|$)/, "$1###")
    .replace(/^[\s>]*(?:-+|=+)\s*$/, "\n$&")
    .replaceAll("~~~", "\\~~~");
}

function inline(text: string): string {
  return text.replace(INLINE, (match, span) => (span ? match : `\\${match}`));
}

function fenced(text: string, language = ""): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}
