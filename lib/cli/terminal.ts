import { once } from "node:events";
import stringWidth from "string-width";
import type { Progress } from "../store.js";

const isDumb = process.env.TERM === "dumb";
const hasColour = process.stdout.isTTY && !process.env.NO_COLOR && !isDumb;
const style =
  (code: number) =>
  (text: string): string =>
    hasColour ? `\x1b[${code}m${text}\x1b[0m` : text;

export const bold = style(1);
export const dim = style(2);
export const red = style(31);
export const green = style(32);
export const yellow = style(33);
export const cyan = style(36);

/** Controls, and the marks that reorder the text around them. */
const UNSAFE = /[^\P{Cc}\n\t]|[\u202A-\u202E\u2066-\u2069]/gu;

function spellOut(text: string): string {
  return text.replace(UNSAFE, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Stored text with anything that a terminal would act on spelt out. */
export function printable(value: unknown): string {
  return spellOut(
    (typeof value === "string" ? value : (JSON.stringify(value) ?? "")).replaceAll("\r\n", "\n"),
  );
}

export function oneLine(value: unknown): string {
  return printable(value).replace(/\s+/g, " ").trim();
}

export function columns(): number {
  return process.stdout.isTTY ? process.stdout.columns || 80 : 120;
}

const graphemes = new Intl.Segmenter();

export function clip(text: string, width: number): string {
  const start = text.slice(0, Math.max(width, 1) * 8);
  if (/^[ -~]*$/.test(start))
    return start.length <= width ? start : `${start.slice(0, Math.max(width - 1, 0))}…`;
  if (start === text && stringWidth(text) <= width) return text;
  let clipped = "";
  let room = width - 1;
  for (const { segment } of graphemes.segment(start)) {
    room -= stringWidth(segment);
    if (room < 0) break;
    clipped += segment;
  }
  return `${clipped}…`;
}

/** Breaks a line at spaces, and within a word that is wider than a row. */
export function* wrap(line: string, width: number): Iterable<string> {
  let row = "";
  let used = 0;
  // Segmenting takes quadratic time in Node 20, so a long word is taken a stretch at a time.
  for (const [word] of line.matchAll(/ |[^ ]{1,1000}/gu)) {
    const isWide = stringWidth(word) > width;
    for (const piece of isWide ? Array.from(graphemes.segment(word), ({ segment }) => segment) : [word]) {
      const size = stringWidth(piece);
      if (used + size > width) {
        yield row;
        [row, used] = ["", 0];
        if (piece === " ") continue;
      }
      row += piece;
      used += size;
    }
  }
  if (row !== "" || line === "") yield row;
}

export async function print(...lines: string[]): Promise<void> {
  for (const line of lines) {
    if (!process.stdout.write(`${line}\n`)) await once(process.stdout, "drain");
  }
}

export function jsonLine(value: unknown): string {
  return spellOut(JSON.stringify(value));
}

/** An array goes out an item at a time, since as a whole it may be longer than a string can be. */
export async function printJson(value: unknown): Promise<void> {
  if (!Array.isArray(value) || value.length === 0) return print(spellOut(JSON.stringify(value, null, 2)));
  await print("[");
  for (const [index, item] of value.entries())
    await print(`  ${jsonLine(item)}${index + 1 < value.length ? "," : ""}`);
  await print("]");
}

export function bar(fraction: number, width: number): string {
  const eighths = Math.round(Math.min(Math.max(fraction || 0, 0), 1) * Math.max(width, 0) * 8);
  return "█".repeat(eighths >> 3) + (" ▏▎▍▌▋▊▉"[eighths & 7] ?? "").trim();
}

/** Shows a progress bar while `work` runs, if that takes long and stderr is a terminal. */
export async function withProgress<T>(
  label: string,
  work: (options: { onProgress?: (progress: Progress) => void }) => Promise<T>,
): Promise<T> {
  if (!process.stderr.isTTY || isDumb) return work({});
  let nextDraw = Date.now() + 200;
  let hasDrawn = false;
  function onProgress({ done, total }: Progress): void {
    if (Date.now() < nextDraw) return;
    [nextDraw, hasDrawn] = [Date.now() + 80, true];
    const [fraction, width] = [
      total ? done / total : 1,
      Math.min(40, (process.stderr.columns || 80) - label.length - 10),
    ];
    process.stderr.write(`\r${label} [${bar(fraction, width).padEnd(width)}] ${Math.floor(fraction * 100)}%`);
  }
  try {
    return await work({ onProgress });
  } finally {
    if (hasDrawn) process.stderr.write("\r\x1b[K");
  }
}
