import type { SessionSummary } from "../../store.js";
import { isPostgresUrl } from "../../support/urls.js";
import { bold } from "./colour.js";
import { clip, columns, widthOf } from "./layout.js";
import { oneLine } from "./printable.js";

let compact: Intl.NumberFormat | undefined;

export function amount(count: number): string {
  compact ??= new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
  return compact.format(count);
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
}

export function dollars(cost: number): string {
  return `$${cost.toFixed(2)}`;
}

export function megabytes(bytes: number): string {
  return `${(bytes / 1e6).toFixed(1)} MB`;
}

/** To the minute, in local time. */
export function when(timestamp: string): string {
  const time = new Date(timestamp);
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toJSON();
  return local ? local.slice(0, 16).replace("T", " ") : clip(oneLine(timestamp), 16);
}

/** Lines of aligned cells, the first row being the heading. The last column takes the width that is left. */
export function table(rows: string[][], rightAligned: readonly number[], width = columns()): string[] {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, widthOf(row[column] ?? "")), 0),
  );
  const room = width - widths.slice(0, -1).reduce((sum, one) => sum + one + 2, 0);
  return rows.map((row, index) => {
    const cells = row.map((cell, column) => {
      if (column === widths.length - 1) return clip(cell, Math.max(room, 8));
      const padding = " ".repeat((widths[column] ?? 0) - widthOf(cell));
      return rightAligned.includes(column) ? padding + cell : cell + padding;
    });
    const line = cells.join("  ").trimEnd();
    return index === 0 ? bold(line) : line;
  });
}

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/**
 * Shortens UUIDs, of which 13 characters are the millisecond or as good as unique. Other ids stay whole,
 * since sessions that are not on show may start alike.
 */
export function shortIds(ids: readonly string[]): (id: string) => string {
  let length = 13;
  const uuids = [...new Set(ids)].filter((id) => UUID.test(id));
  while (new Set(uuids.map((id) => id.slice(0, length))).size < uuids.length) length += 5;
  return (id) => (UUID.test(id) ? id.slice(0, length) : oneLine(id));
}

export function titleOf({ name, firstMessage }: SessionSummary): string {
  return oneLine(name ?? firstMessage ?? "");
}

export function sessionTable(sessions: SessionSummary[]): string[] {
  const short = shortIds(sessions.map(({ id }) => id));
  const rows = sessions.map((session) => [
    short(session.id),
    when(session.updatedAt),
    `${session.stats.messageCount}`,
    dollars(session.stats.costTotal),
    titleOf(session),
  ]);
  return table([["SESSION", "UPDATED", "MSGS", "COST", "TITLE"], ...rows], [2, 3]);
}

/** What is to be said after text has been erased. */
export function serverNote(storePath: string): string[] {
  return isPostgresUrl(storePath)
    ? ["The server's own files and logs keep the old text until their space is reused."]
    : [];
}
