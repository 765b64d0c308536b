import { resolve, sep } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { openLocation } from "../store/locations.js";
import { type PiFiles, syncWithPi } from "../store/pi-sync.js";
import type { SessionStore } from "../store.js";
import { unlessAborted } from "../support/abort.js";
import { agentFolder, defaultDatabase, piSessionsFolders, readSettings } from "../support/pi-files.js";
import { label, tell, type User } from "./text.js";

/** How long pi's exit waits for the store. What is missed then is taken in at the next start. */
const SHUTDOWN_MS = 1500;

/** pi warns of a broken settings file itself. */
export const quietly = (): void => {};

/** The store, kept up to date with pi's files in the background. No failure of it reaches pi. */
export class Library {
  #store: Promise<SessionStore> | undefined;
  #background = new AbortController();
  #hasWarned = false;
  /** The files whose session the user has been told is deleted. */
  readonly #deleted = new Set<string>();
  #openedAt = Date.now();

  takeInAll(context: ExtensionContext): void {
    this.#openedAt = Date.now();
    this.#inBackground(context, () => filesOf(context, this.#openedAt));
  }

  takeInCurrent(context: ExtensionContext): void {
    this.#inBackground(context, () => currentFileOf(context, this.#openedAt));
  }

  /** The store, once it has what pi's files have now. A failure is for the caller to report. */
  async current(context: ExtensionContext, signal?: AbortSignal): Promise<SessionStore> {
    const files = filesOf(context, this.#openedAt);
    const store = await unlessAborted(this.#open(), signal);
    await syncWithPi(store, files, { signal });
    return store;
  }

  async close(context: ExtensionContext): Promise<void> {
    const [files, signal] = [currentFileOf(context, this.#openedAt), AbortSignal.timeout(SHUTDOWN_MS)];
    const [opening, { hasUI, ui }] = [this.#store, context];
    this.#background.abort();
    [this.#store, this.#background] = [undefined, new AbortController()];
    const closing = opening?.then((store) =>
      this.#takeIn(store, files, { hasUI, ui }, signal).finally(() => store.close()),
    );
    if (closing) await unlessAborted(closing, signal).catch(() => {});
  }

  #open(): Promise<SessionStore> {
    const location = process.env.PI_SESSIONS_DB || defaultDatabase();
    // What a power cut undoes is taken in again from pi's files.
    this.#store ??= openLocation(location, { durability: "process" }).catch((error) => {
      this.#store = undefined;
      throw error;
    });
    return this.#store;
  }

  /** Syncs, and says once if the open file's session has been deleted from the store. */
  async #takeIn(store: SessionStore, files: PiFiles, user: User, signal: AbortSignal): Promise<void> {
    await syncWithPi(store, files, { signal });
    const { file } = files;
    const isDeleted = file && (await store.getFileStatus(file)).status === "deleted";
    if (!isDeleted || this.#deleted.has(file) || signal.aborted) return;
    this.#deleted.add(file);
    const advice = `To change that: pi-sessions import --restore-deleted ${label(file, 500)}`;
    tell(user, `This session was deleted from the session store, so none of it is recalled. ${advice}`);
  }

  #inBackground(context: ExtensionContext, filesNow: () => PiFiles): void {
    // pi refuses to tell these once it has replaced the session.
    const [{ hasUI, ui }, { signal }] = [context, this.#background];
    const work = async (): Promise<void> => {
      const files = filesNow();
      await this.#takeIn(await this.#open(), files, { hasUI, ui }, signal);
    };
    work().catch((error: Error) => {
      if (this.#hasWarned || (signal.aborted && error.name === "AbortError")) return;
      this.#hasWarned = true;
      tell(
        { hasUI, ui },
        `pi-session-sqlite: the session store failed, and pi goes on without it. ${label(error.message, 500)}`,
        "warning",
      );
    });
  }
}

/** The options that keep a query to what the model may see. Only the user can widen that, never a project's settings. */
export function scopeOf({ cwd }: ExtensionContext): { cwd?: string; sameProject?: boolean } {
  const settings = readSettings(agentFolder(), quietly).sessionStore as { scope?: unknown } | undefined;
  return (process.env.PI_SESSIONS_SCOPE || settings?.scope) === "all" ? {} : { cwd, sameProject: true };
}

/**
 * `--session-dir` puts this run's sessions somewhere else than the others. A file that is in neither place may be someone else's,
 * so it counts only once the user has gone on in it, and what lies beside it never does.
 */
function filesOf({ cwd, sessionManager }: ExtensionContext, openedAt: number): PiFiles {
  const [usual, own, file] = [
    piSessionsFolders(cwd, quietly),
    sessionManager.getSessionDir(),
    sessionManager.getSessionFile(),
  ];
  const isIn = (folders: string[], path: string): boolean =>
    folders.some((folder) => `${resolve(path)}${sep}`.startsWith(`${resolve(folder)}${sep}`));
  const folders =
    own && process.argv.includes("--session-dir") && !isIn(usual, own) ? [own, ...usual] : usual;
  if (!file || isIn(folders, file)) return { folders, file };
  const hasGoneOn = sessionManager
    .getEntries()
    .some(({ type, timestamp }) => type === "message" && Date.parse(timestamp) >= openedAt);
  return hasGoneOn ? { folders, file, openedAt } : { folders };
}

/** For a fork the folders come along, since they tell whether its source is someone else's. */
function currentFileOf(context: ExtensionContext, openedAt: number): PiFiles {
  const files = filesOf(context, openedAt);
  return context.sessionManager.getHeader()?.parentSession ? files : { ...files, folders: [] };
}

/** The current session's id in the store, which is not pi's if another conversation had that. */
export async function currentId(
  store: SessionStore,
  { sessionManager }: ExtensionContext,
): Promise<string | undefined> {
  const file = sessionManager.getSessionFile();
  if (!file) return sessionManager.getSessionId();
  const known = await store.getFileStatus(file);
  return known.status === "imported" ? known.id : undefined;
}
