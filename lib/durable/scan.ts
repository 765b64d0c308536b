// What all scans share: their arguments, their order and their cursors.

import { type Cursor, type Page, type ScanOrder, StorageRequestError } from "@earendil-works/pi-durable";

export interface Scan {
  order: ScanOrder;
  isDescending: boolean;
  /** The ids that are left after the cursor. */
  first: number;
  last: number;
  limit: number;
}

/** A filter that is unknown here is refused, since ignoring it would give a wrong answer. */
export function scanOf(
  { order: asked, ...unknown }: { order?: ScanOrder },
  limit: number,
  cursor: Cursor | undefined,
  usual: ScanOrder = "ascending",
): Scan {
  const filter = Object.entries(unknown).find(([, value]) => value !== undefined)?.[0];
  if (filter)
    throw new StorageRequestError(`This version of pi-session-sqlite does not know the filter \`${filter}\``);
  if (!(limit >= 1)) throw new StorageRequestError(`A scan's limit must be at least 1, not ${limit}`);
  const order = cursor === undefined ? (asked ?? usual) : (cursor?.order ?? usual);
  const after = cursor?.after;
  if (cursor !== undefined && !Number.isSafeInteger(after))
    throw new StorageRequestError("The cursor does not come from a page of this storage");
  if (order !== "ascending" && order !== "descending")
    throw new StorageRequestError(`The order of a scan or its cursor cannot be ${JSON.stringify(order)}`);
  if (asked !== undefined && asked !== order)
    throw new StorageRequestError(`The cursor is of a scan in ${order} order, and cannot go on in ${asked}`);
  const [isDescending, from] = [order === "descending", after as number | undefined];
  const first = from === undefined || isDescending ? -Infinity : from + 1;
  const last = from === undefined || !isDescending ? Infinity : from - 1;
  return { order, isDescending, first, last, limit: Math.floor(limit) };
}

/** `hasMore` tells whether anything follows these. */
export function pageOf<T extends { id: number }>(
  items: T[],
  { order }: Scan,
  hasMore: boolean,
): Page<T, Cursor> {
  const last = items.at(-1);
  return hasMore && last ? { items, next: { after: last.id, order } } : { items };
}

/** Whether a record has each of these values that is given. */
export function matches(wanted: Record<string, unknown>, record: object): boolean {
  return Object.entries(wanted).every(
    ([key, value]) => value === undefined || value === Reflect.get(record, key),
  );
}
