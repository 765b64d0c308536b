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

/** The folder that `pi` would use if it were started in `cwd`. */
export function piSessionsFolder(cwd: string, warn: Warn): string {
  return chosenFolder(cwd, piSettings(cwd, warn)) ?? join(agentFolder(), "sessions");
}

/** That folder, and the one for projects that have no setting of their own. */
export function piSessionsFolders(cwd: string, warn: Warn): string[] {
  const usual =
    chosenFolder(
      cwd,
      readSettings(agentFolder(), () => {}),
    ) ?? join(agentFolder(), "sessions");
  return [...new Set([piSessionsFolder(cwd, warn), usual])];
}

/** Where `pi` would put a new session. Only its default folder has one for each project. */
export function piProjectFolder(cwd: string, warn: Warn): string {
  const project = `--${resolve(cwd)
    .replace(/^[/\\]/, "")
    .replace(/[/\\:]/g, "-")}--`;
  return chosenFolder(cwd, piSettings(cwd, warn)) ?? join(agentFolder(), "sessions", project);
}

function chosenFolder(cwd: string, settings: Record<string, unknown>): string | undefined {
  const folder = process.env.PI_CODING_AGENT_SESSION_DIR || settings.sessionDir;
  if (typeof folder !== "string" || folder === "") return undefined;
  return resolve(cwd, folder.startsWith("file://") ? fileURLToPath(folder) : expandHome(folder));
}

/** The user's settings, and over them the project's. */
function piSettings(cwd: string, warn: Warn): Record<string, unknown> {
  return { ...readSettings(agentFolder(), warn), ...readSettings(join(cwd, ".pi"), warn) };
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
