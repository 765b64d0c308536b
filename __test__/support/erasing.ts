import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { entry } from "./entries.js";
import { node } from "./newer-node.js";
import { newLocation, openStore, scratch } from "./scratch.js";

/** Made up. One word in lower case, as the search index has it. */
export const SECRET = "zq7plumcake4xk";
export const MARK = "[redacted]";

export const message = (id, parentId, message) => entry("message", id, parentId, { message });

/** A new store, with Ada's session "s". */
export async function storeWith(entries, location = newLocation()) {
  const store = await openStore(location);
  const session = await store.create({ cwd: "/shop", id: "s", metadata: { user: "ada" } });
  await session.appendEntries(entries);
  return { store, session, location };
}

const PROGRAM = fileURLToPath(new URL("traces.js", import.meta.url));

/** The files and tables that have the text. Given what an `earlier` look found, also those with a piece of a block that had it then. */
export async function tracesOf(location, text = SECRET, earlier = undefined) {
  const file = join(scratch(), "fragments.json");
  writeFileSync(file, JSON.stringify(earlier?.fragments ?? []));
  const { stdout } = await promisify(execFile)(node, ["--no-warnings", PROGRAM, location, text, file], {
    maxBuffer: 1 << 26,
  });
  return JSON.parse(stdout);
}

export function withMark(value, text = SECRET) {
  return JSON.parse(JSON.stringify(value).replaceAll(text, MARK));
}

export async function entriesOf(store, id) {
  await using session = await store.session(id);
  return await session.getEntries();
}

export async function spendOf(store, ...filters) {
  const options = [{ by: "session" }, { by: "model" }, ...filters.map((metadata) => ({ metadata }))];
  return Promise.all(
    options.map(async (one) => (await store.usage(one)).map(({ title: _, ...figures }) => figures)),
  );
}
