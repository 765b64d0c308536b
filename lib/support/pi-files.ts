// Where the `pi` command keeps its files.

import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export type Warn = (message: string) => void;

export function expandHome(path: string): string {
  return path.replace(/^~(?=$|[/\\])/, () => homedir());
}

export function agentFolder(): string {
  return expandHome(process.env.PI_CODING_AGENT_DIR || join("~", ".pi", "agent"));
}

export function defaultDatabase(): string {
  return join(agentFolder(), "sessions.db");
}

function defaultSessionsFolder(): string {
  return join(agentFolder(), "sessions");
}

/** The folder that `pi` would use if it were started in `cwd`. */
export function piSessionsFolder(cwd: string, warn: Warn): string {
  return chosenFolder(cwd, piSettings(cwd, warn).all) ?? defaultSessionsFolder();
}

/** That folder, and the one for projects that have no setting of their own. */
export function piSessionsFolders(cwd: string, warn: Warn): string[] {
  const { all, user } = piSettings(cwd, warn);
  return [...new Set([all, user].map((settings) => chosenFolder(cwd, settings) ?? defaultSessionsFolder()))];
}

/** Where `pi` would put a new session. Only its default folder has one for each project. */
export function piProjectFolder(cwd: string, warn: Warn): string {
  const project = `--${resolve(cwd)
    .replace(/^[/\\]/, "")
    .replace(/[/\\:]/g, "-")}--`;
  return chosenFolder(cwd, piSettings(cwd, warn).all) ?? join(defaultSessionsFolder(), project);
}

function chosenFolder(cwd: string, settings: Record<string, unknown>): string | undefined {
  const folder = process.env.PI_CODING_AGENT_SESSION_DIR || settings.sessionDir;
  if (typeof folder !== "string" || folder === "") return undefined;
  return resolve(cwd, folder.startsWith("file://") ? fileURLToPath(folder) : expandHome(folder));
}

/** The user's settings, and in `all` the project's over them. */
function piSettings(cwd: string, warn: Warn): Record<"user" | "all", Record<string, unknown>> {
  const user = readSettings(agentFolder(), warn);
  return { user, all: { ...user, ...readSettings(join(cwd, ".pi"), warn) } };
}

/** Like `pi`, it goes on past a broken file. */
export function readSettings(folder: string, warn: Warn): Record<string, unknown> {
  const file = join(folder, "settings.json");
  try {
    return { ...JSON.parse(new TextDecoder().decode(readFileSync(file)) || "{}") };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code !== "ENOENT" && code !== "ENOTDIR") warn(`${file} was left out: ${message}`);
    return {};
  }
}

/** A path that starts at `.` or `~` is made whole. Any other relative one stays, so that it matches in every folder of a project. */
export function typedFile(text: string, cwd: string): string {
  return /^\.\.?[/\\]/.test(text) ? resolve(cwd, text) : expandHome(text);
}
