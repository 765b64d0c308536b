import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import { openLocation } from "../store/locations.js";
import { syncWithPi } from "../store/pi-sync.js";
import type { OpenOptions, SessionStore } from "../store.js";
import { hasCode } from "../support/errors.js";
import { defaultDatabase, expandHome, piSessionsFolders } from "../support/pi-files.js";
import { resemblesPostgresUrl } from "../support/urls.js";
import { print, printJson, warn } from "./output.js";
import { withProgress } from "./render/progress.js";

/**
 * What a command does with the store. One that reads, searches or weeds first syncs the default store with pi's files.
 * One that searches keeps an index up to date if it may, and can do without.
 */
type Access = "create" | "change" | "weed" | "inspect" | "read" | "search";

interface Context {
  store: SessionStore;
  isJson: boolean;
  /** Where pi has the files of this store, if it is pi's own. */
  piFolders(): string[];
  /** Prints `value` with `--json`, and otherwise the lines that `render` gives. */
  output<T>(value: T, render: (value: T) => Iterable<string>): Promise<void>;
  /** The id of the session that a prefix names. With `removed` it looks first among those, and otherwise last. */
  idOf(prefix: string, removed?: "removed"): Promise<string>;
}

export async function withStore(
  command: Command,
  access: Access,
  work: (context: Context) => Promise<void>,
): Promise<void> {
  const {
    db: given,
    json: isJson = false,
    sync,
  } = command.optsWithGlobals<{ db: string; json?: boolean; sync: boolean }>();
  const db = expandHome(given);
  const isOptional = access === "read" || access === "search";
  const isDefault = resolve(db) === resolve(defaultDatabase());
  // All that such a command writes can be had from pi's files again, so it need not wait for the disk.
  const onlyMirrors = isOptional && isDefault;
  const syncs = sync && isDefault && (isOptional || access === "weed");
  const folders = syncs ? piSessionsFolders(process.cwd(), warn) : [];
  const create = access === "create" || (onlyMirrors && folders.some((folder) => existsSync(folder)));
  if (!create && !resemblesPostgresUrl(db) && !existsSync(db)) {
    throw new Error(
      `There is no store at ${resolve(db)}. Run \`pi-sessions import\` first, or name one with --db`,
    );
  }

  async function run(options: OpenOptions): Promise<void> {
    const store = await openLocation(db, options);
    try {
      if (syncs && !options.readOnly) await takeIn(store, folders);
      await work({
        store,
        isJson,
        piFolders: () => (syncs || !isDefault ? folders : piSessionsFolders(process.cwd(), warn)),
        async output(value, render) {
          if (isJson) await printJson(value);
          else for (const line of render(value)) await print(line);
        },
        idOf: (prefix, removed) => idOf(store, prefix, removed === "removed"),
      });
    } finally {
      await store.close();
    }
  }
  if (access === "inspect" || (access === "read" && !syncs)) return run({ readOnly: true });
  // A search must not lock an older release out of its store.
  await run({ create, migrate: syncs || !isOptional, durability: onlyMirrors ? "process" : undefined }).catch(
    (error) => {
      if (!isOptional || !hasCode(error, "read_only")) throw error;
      return run({ readOnly: true });
    },
  );
}

/** What the store has can be read even if nothing can be added to it. */
async function takeIn(store: SessionStore, folders: string[]): Promise<void> {
  try {
    const { failed } = await withProgress("Importing", (progress) =>
      syncWithPi(store, { folders }, progress),
    );
    if (failed.length > 0 && process.stderr.isTTY)
      warn(`${failed.length} of pi's files could not be imported. \`pi-sessions import\` tells why`);
  } catch (error) {
    if (!hasCode(error, "busy", "disk_full", "io")) throw error;
    warn(`pi's latest sessions may be missing: ${(error as Error).message}`);
  }
}

async function idOf(store: SessionStore, prefix: string, isRemoved: boolean): Promise<string> {
  const idsOf = async (removed: boolean): Promise<string[]> =>
    (await store.list({ idPrefix: prefix, removed })).map(({ id }) => id);
  const [likely, others] = [await idsOf(isRemoved), await idsOf(!isRemoved)];
  // A whole id never stands for a longer one, unless that is the version of it which is to be restored.
  const isVersion = isRemoved && likely.length > 0;
  const ids = (likely.length > 0 && !others.includes(prefix)) || isVersion ? likely : others;
  if (ids.length > 1 && !ids.includes(prefix)) {
    throw new Error(
      `${ids.length} sessions have an id that starts with "${prefix}": ${ids.slice(0, 5).join(", ")}`,
    );
  }
  return ids.length === 1 && prefix !== "" ? (ids[0] as string) : prefix;
}
