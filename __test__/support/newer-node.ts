import { can } from "./processes.js";

/** `node:sqlite`, better-sqlite3 and today's `pi` need Node 22. On an older one, this variable can name a newer. */
export const node = process.env.NEWER_NODE ?? process.execPath;
export const hasNewerNode = can(node, "-e", 'require("node:sqlite")');

/** A wrapper for `start` and `run`. */
export const onNewerNode = ["sh", "-c", 'shift; exec "$0" "$@"', node];
