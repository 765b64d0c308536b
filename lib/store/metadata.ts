import * as is from "../support/arguments.js";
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
  return Object.fromEntries(members);
}

/** Refuses a value that JSON would turn into `null`, which would remove its key. */
export function checkedPatch(patch: Record<string, unknown> | undefined): object | undefined {
  for (const [key, value] of Object.entries(patch ?? {})) {
    if ((typeof value === "number" || value instanceof Date) && !Number.isFinite(Number(value)))
      throw is.invalid(`metadata.${key}`, "a JSON value", value);
  }
  return patch;
}
