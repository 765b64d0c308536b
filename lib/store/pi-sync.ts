import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { SyncReport } from "../native/generated.js";
import { agentFolder } from "../support/pi-files.js";
import { isPostgresUrl } from "../support/urls.js";
import type { SessionStore } from "./session-store.js";
import type { ImportOptions } from "./types.js";

export interface PiFiles {
  folders?: string[];
  /** The one that pi has open. */
  file?: string;
  /** If that may be someone else's, when pi opened it. Its older entries then do not count in spend. */
  openedAt?: number;
  /** Whether the report is to list the sessions of untouched files too. */
  listsAll?: boolean;
}

/** Has the store show what pi's files hold now. */
export function syncWithPi(
  store: SessionStore,
  { folders = [], file, openedAt, listsAll }: PiFiles,
  options?: ImportOptions,
): Promise<SyncReport> {
  const machine = isPostgresUrl(store.path) ? machineId() : undefined;
  return store.sync(
    {
      folders: folders.map((folder) => resolve(folder)),
      file: file && resolve(file),
      openedAt,
      machine,
      listsAll,
    },
    options,
  );
}

/** On a server, a file that this machine lacks may be another's. A host name would not do: it changes, and repeats. */
function machineId(): string {
  const file = join(agentFolder(), "sessions.machine");
  try {
    mkdirSync(agentFolder(), { recursive: true });
    writeFileSync(file, randomUUID(), { flag: "wx" });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  return readFileSync(file, "utf8").trim();
}
