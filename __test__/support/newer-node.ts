import { join } from "node:path";
import { can, root } from "./processes.js";

/** `node:sqlite`, better-sqlite3 and today's `pi` need Node 22. On an older one, this variable can name a newer. */
export const node = process.env.NEWER_NODE ?? process.execPath;
export const hasNewerNode = can(node, "-e", 'require("node:sqlite")');

/** A wrapper for `start` and `run`. */
export const onNewerNode = ["sh", "-c", 'shift; exec "$0" "$@"', node];

export const PI = join(root, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");

/** The flags that put `pi` on the scripted model. */
export const MODEL = [
  "-e",
  join(root, "__test__/support/scripted-model.ts"),
  "--provider",
  "faux",
  "--model",
  "faux-1",
];
