import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { piProjectFolder, type Warn } from "../support/pi-files.js";
import type { SessionStore } from "./session-store.js";
import type { SessionMetadata } from "./types.js";

/** A file in which `pi` goes on with a session: its own if that is up to date, or else an export among pi's sessions. */
export async function fileForPi(
  store: SessionStore,
  { id, cwd }: Pick<SessionMetadata, "id" | "cwd">,
  warn: Warn,
): Promise<string> {
  const own = await store.getFileToResume(id);
  if (own !== null) return own;
  const folder = piProjectFolder(existsSync(cwd) ? cwd : process.cwd(), warn);
  mkdirSync(folder, { recursive: true });
  const name = `${new Date().toISOString().replace(/[:.]/g, "-")}_${id.replace(/[^\w.-]/g, "-").slice(0, 100)}.jsonl`;
  return (await store.exportJsonl(id, join(folder, name), { dialect: "cli" })).file;
}
