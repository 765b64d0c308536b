import { StoreError, type StoreErrorCode } from "../errors.js";
import type { Lines, Reply } from "./addon.js";
import { breather } from "./pacing.js";

const SLICE_BYTES = 128 << 10;

/** The value or handle in a reply, whose type the request decides. Throws the error in one. */
export function unwrap<T>(reply: Reply): T {
  if (typeof reply !== "string") return reply as T;
  const { value, error }: { value: T; error?: { code: StoreErrorCode; message: string } } = JSON.parse(reply);
  if (error) throw new StoreError(error.code, error.message);
  return value;
}

/** Parses a long reply in slices, between which the event loop runs. */
export async function unwrapEach<T>(reply: Reply): Promise<T[]> {
  const lines = unwrap<Lines>(reply);
  const values: T[] = [];
  for (let slice = lines.take(SLICE_BYTES); slice.length > 0; slice = lines.take(SLICE_BYTES)) {
    if (values.length > 0) await breather();
    for (const line of slice) values.push(JSON.parse(line));
  }
  return values;
}

/** For a reply whose lines are arrays. */
export async function unwrapList<T>(reply: Reply): Promise<T[]> {
  return (await unwrapEach<T[]>(reply)).flat();
}
