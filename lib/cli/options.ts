import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { InvalidArgumentError, Option } from "commander";
import { cutoff, localTimeZone } from "../store/dates.js";
import { hasCode } from "../support/errors.js";
import { resemblesPostgresUrl } from "../support/urls.js";

export function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Give a whole number.");
  return Number(text);
}

export function commaList(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",").map((item) => item.trim())];
}

/** Only checked here, so that a mistake is reported under the option's name. The call reads it, in its time zone. */
export function moment(text: string): string {
  dateOf(text, "Give a day such as 2026-03-01, a time such as 2026-03-01T09:00Z, or an age such as 7d.");
  return text;
}

export function timeZone(text: string): string {
  return text === "local" ? localTimeZone() : text;
}

/** Fixed to a moment, so that no session comes of age while a question waits. */
export function age(text: string): Date {
  return dateOf(text, "Give an age such as 90d (s, min, h, d, w, y), or a day such as 2026-03-01.");
}

function dateOf(text: string, advice: string): Date {
  try {
    return new Date(cutoff(text));
  } catch (error) {
    throw hasCode(error, "invalid_argument") ? new InvalidArgumentError(advice) : error;
  }
}

export function outputFile(text: string): string {
  if (text === "-") throw new InvalidArgumentError("Name a file: this cannot go to standard output.");
  if (resemblesPostgresUrl(text))
    throw new InvalidArgumentError("Name a file. To write to a server, use `copy --to`.");
  return text;
}

/** A folder of this machine may be spelt in any way. Another is matched as it was stored. */
export function folder(text: string): string {
  return /^\.\.?($|[/\\])/.test(text) || existsSync(text) ? resolve(text) : text;
}

export function projectOption(): Option {
  return new Option("--project", "only the Git repository of this folder, or of --cwd, with its worktrees");
}

/** The options of a call for `--cwd` and `--project`, with the others as they are. */
export function withPlace<T extends { cwd?: string; project?: boolean }>({
  project,
  ...options
}: T): Omit<T, "project"> & { followLinks: boolean; sameProject?: boolean } {
  return {
    ...options,
    followLinks: true,
    ...(project && { cwd: options.cwd ?? process.cwd(), sameProject: true }),
  };
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  pi-sessions ${line}`).join("\n")}`;
}
