import * as is from "../support/arguments.js";
import { StoreError } from "../support/errors.js";
import type { MetadataFilter } from "./types.js";

const VALUES = "a string, a finite number, true, false or null";

/** Refuses whatever JSON would drop or change, since a filter that is ignored shows one user another's data. */
export function checkedFilter(filter: MetadataFilter | undefined): MetadataFilter | undefined {
  if (filter === undefined) return undefined;
  const members = Reflect.ownKeys(is.check("metadata", filter, is.plainObject)).map((key) => {
    if (typeof key !== "string") throw is.invalid("metadata", "an object whose keys are strings", key);
    const value = filter[key];
    const isPlain = value === null || typeof value === "string" || typeof value === "boolean";
    if (!isPlain && !Number.isFinite(value)) throw is.invalid(`metadata.${key}`, VALUES, value);
    return [key, value];
  });
  if (members.length === 0) {
    const message = "`metadata` must have at least one key, since an empty filter matches every session";
    throw new StoreError("invalid_argument", message);
  }
  return Object.fromEntries(members);
}

/** The metadata of a scope within `outer`. It fails at once, where the mistake is, and not at the scope's first call. */
export function narrowedScope(outer: MetadataFilter | undefined, metadata: MetadataFilter): MetadataFilter {
  for (const [key, value] of Object.entries(is.check("metadata", metadata, is.plainObject))) {
    // `null` would match every session that lacks the key.
    if (value === null || value === undefined)
      throw is.invalid(`metadata.${key}`, "a string, a finite number, true or false", value);
    if (outer && Object.hasOwn(outer, key) && outer[key] !== value)
      throw is.invalid(`metadata.${key}`, `${JSON.stringify(outer[key])} in this scope`, value);
  }
  return { ...checkedFilter(metadata), ...outer };
}

/** Refuses a value that JSON would turn into `null`, which would remove its key. */
export function checkedPatch(patch: Record<string, unknown> | undefined): object | undefined {
  for (const [key, value] of Object.entries(patch ?? {})) {
    if ((typeof value === "number" || value instanceof Date) && !Number.isFinite(Number(value)))
      throw is.invalid(`metadata.${key}`, "a JSON value", value);
  }
  return patch;
}
