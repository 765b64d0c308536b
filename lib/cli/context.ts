import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import type { OpenOptions, SessionStore } from "../store.js";
import { hasCode } from "../support/errors.js";
import { expandHome } from "../support/pi-files.js";
import { print, printJson } from "./output.js";

export const READ: OpenOptions = { readOnly: true };
export const WRITE: OpenOptions = { create: false };
export const CREATE: OpenOptions = {};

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
  access: OpenOptions,
  work: (context: Context) => Promise<void>,
): Promise<void> {
  const { db: given, json: isJson = false } = command.optsWithGlobals<{ db: string; json?: boolean }>();
  const db = expandHome(given);
  if (access !== CREATE && !existsSync(db)) {
    throw new Error(
      `There is no store at ${resolve(db)}. Run \`pi-sessions import\` first, or name one with --db`,
    );
  }
  // Loaded late, so that `--help` needs no binary and a missing one is reported like any other failure.
  const { SessionStore } = await import("../store.js");
  const store = await SessionStore.open(db, access);
  try {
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

/** For commands that keep an index up to date if they may, and can do without. */
export async function withIndexedStore(
  command: Command,
  work: (context: Context) => Promise<void>,
): Promise<void> {
  await withStore(command, WRITE, work).catch((error) => {
    if (!hasCode(error, "read_only")) throw error;
    return withStore(command, READ, work);
  });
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
