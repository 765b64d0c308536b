import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import type { FileSystem } from "@earendil-works/pi-agent-core";
import { storeCall } from "../native/calls.js";
import type { StoreChannel } from "../native/store-channel.js";
import * as is from "../support/arguments.js";
import { StoreError } from "../support/errors.js";

/** Any of the harness's file systems. It only resolves relative paths. */
export type PathResolver = Partial<FileSystem>;

export interface Location {
  file: string;
  /** Absent for a file that is named as a whole. */
  id?: string;
}

export async function absolute(fs: PathResolver | undefined, name: string, path: string): Promise<string> {
  const resolved = await fs?.absolutePath?.(is.check(name, path, is.path));
  if (resolved?.ok === false) {
    throw new StoreError("io", `Cannot resolve ${path}: ${resolved.error.message}`, {
      cause: resolved.error,
    });
  }
  return resolved?.value ?? resolve(fs?.cwd ?? ".", is.check(name, path, is.path));
}

/** Splits `<database>#<id>`. Both parts may hold a `#` of their own, so the file that exists decides. */
export async function locate(fs: PathResolver | undefined, path: string): Promise<Location> {
  const marks = [...is.check("path", path, is.nonEmpty).matchAll(/#/g)].map((mark) => mark.index);
  for (const end of [path.length, ...marks]) {
    if (!is.path.accepts(path.slice(0, end))) continue;
    const file = await absolute(fs, "path", path.slice(0, end));
    if ((await stat(file).catch(() => undefined))?.isFile()) {
      return end === path.length ? { file } : { file, id: path.slice(end + 1) };
    }
  }
  // Left for opening to explain.
  return { file: await absolute(fs, "path", path) };
}

export async function idAt({ id }: Location, channel: StoreChannel): Promise<string> {
  return id ?? channel.call(storeCall("mainSessionId", {}));
}
