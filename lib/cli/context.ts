import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import { openLocation } from "../store/locations.js";
import type { OpenOptions, SessionStore } from "../store.js";
import { hasCode } from "../support/errors.js";
import { defaultDatabase, expandHome, piSessionsFolders } from "../support/pi-files.js";
import { resemblesPostgresUrl } from "../support/urls.js";
import { print, printJson, warn } from "./output.js";
import { withProgress } from "./render/progress.js";

/**
 * What a command does with the store. One that only reads or searches first takes in what pi's files have gained.
 * One that searches keeps an index up to date if it may, and can do without.
 */
type Access = "create" | "change" | "inspect" | "read" | "search";

interface Context {
  store: SessionStore;
  isJson: boolean;
  /** Prints `value` with `--json`, and otherwise the lines that `render` gives. */
  output<T>(value: T, render: (value: T) => Iterable<string>): Promise<void>;
  /** The id of the session that a prefix names. */
  idOf(prefix: string): Promise<string>;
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
  // All that such a command writes can be had from pi's files again, so it need not wait for the disk.
  const onlyMirrors = isOptional && resolve(db) === resolve(defaultDatabase());
  const folders =
    onlyMirrors && sync ? piSessionsFolders(process.cwd(), warn).filter((folder) => existsSync(folder)) : [];
  const create = access === "create" || folders.length > 0;
  if (!create && !resemblesPostgresUrl(db) && !existsSync(db)) {
    throw new Error(
      `There is no store at ${resolve(db)}. Run \`pi-sessions import\` first, or name one with --db`,
    );
  }

  async function run(options: OpenOptions): Promise<void> {
    const store = await openLocation(db, options);
    try {
      for (const folder of options.readOnly ? [] : folders) await takeIn(store, folder);
      await work({
        store,
        isJson,
        async output(value, render) {
          if (isJson) await printJson(value);
          else for (const line of render(value)) await print(line);
        },
        idOf: (prefix) => idOf(store, prefix),
      });
    } finally {
      await store.close();
    }
  }
  if (access === "inspect" || (access === "read" && !create)) return run({ readOnly: true });
  await run({ create, durability: onlyMirrors ? "process" : undefined }).catch((error) => {
    if (!isOptional || !hasCode(error, "read_only")) throw error;
    return run({ readOnly: true });
  });
}

/** What the store has can be read even if nothing can be added to it. */
async function takeIn(store: SessionStore, folder: string): Promise<void> {
  try {
    const { failed } = await withProgress("Importing", (progress) => store.importJsonl(folder, progress));
    if (failed.length > 0 && process.stderr.isTTY)
      warn(`${failed.length} of pi's files could not be imported. \`pi-sessions import\` tells why`);
  } catch (error) {
    if (!hasCode(error, "busy", "disk_full", "io")) throw error;
    warn(`pi's latest sessions may be missing: ${(error as Error).message}`);
  }
}

async function idOf(store: SessionStore, prefix: string): Promise<string> {
  const ids = (await store.list({ idPrefix: prefix })).map(({ id }) => id);
  if (ids.length > 1 && !ids.includes(prefix)) {
    throw new Error(
      `${ids.length} sessions have an id that starts with "${prefix}": ${ids.slice(0, 5).join(", ")}`,
    );
  }
  return ids.length === 1 && prefix !== "" ? (ids[0] as string) : prefix;
}
