import type { UsageRow } from "../../store.js";
import { amount, counted, dollars, shortIds, table } from "./format.js";
import { bar, clip, columns, widthOf } from "./layout.js";
import { oneLine } from "./printable.js";

const FIGURES = [
  ["MSGS", "messageCount", amount],
  ["INPUT", "input", amount],
  ["OUTPUT", "output", amount],
  ["CACHE R", "cacheRead", amount],
  ["CACHE W", "cacheWrite", amount],
  ["TOKENS", "totalTokens", amount],
  ["COST", "costTotal", dollars],
] as const;

const MIN_BAR = 8;
/** What pi leaves free beside a notice. */
const MARGIN = 2;
/** A pipe has no edge to fit. */
const PIPED_NAME = 200;

/** The total is that of all `rows`, also if only the `last` few are shown. */
export function usageTable(by: string, rows: UsageRow[], last = rows.length): string[] {
  if (rows.length === 0) return ["No usage"];
  const sum = (field: (typeof FIGURES)[number][1]): number =>
    rows.reduce((total, row) => total + row[field], 0);
  const totals = FIGURES.map(([, field, format]) => format(sum(field)));
  // A part can be wider than the sum, as 999.5K is than 1M.
  const figuresWidth = FIGURES.reduce(
    (width, [heading], at) => width + Math.max(heading.length, totals[at]?.length ?? 0, 6) + 2,
    2,
  );
  const room = columns() - figuresWidth - MARGIN;
  const name = (key: string): string =>
    clipStart(oneLine(key), process.stdout.isTTY ? room - MIN_BAR : PIPED_NAME);
  const shown = rows.slice(-last);
  const unpriced = rows.reduce((total, row) => total + row.unpriced, 0);
  const note =
    unpriced > 0
      ? [`${counted(unpriced, "response")} unpriced: the tokens are counted, and the cost is unknown`]
      : [];
  if (by === "session") return [...sessionTable(shown, totals), ...note];
  const measure = sum("costTotal") > 0 ? "costTotal" : "totalTokens";
  const largest = shown.reduce((most, row) => Math.max(most, row[measure]), 0);
  const barWidth = Math.min(
    40,
    room - shown.reduce((widest, row) => Math.max(widest, widthOf(name(row.key))), 7),
  );
  const lines = table(
    [
      [by.toUpperCase(), ...FIGURES.map(([heading]) => heading), ""],
      ...shown.map((row) => [
        name(row.key),
        ...FIGURES.map(([, field, format]) => format(row[field])),
        bar(row[measure] / largest, barWidth),
      ]),
      ["total", ...totals, ""],
    ],
    FIGURES.map((_, at) => at + 1),
  );
  return [...lines, ...note];
}

/** Titles take the room of the bars and of the kinds of token. */
function sessionTable(rows: UsageRow[], totals: string[]): string[] {
  const short = shortIds(rows.map(({ key }) => key));
  const some = (cells: string[]): string[] => cells.filter((_, at) => at === 0 || at >= FIGURES.length - 2);
  return table(
    [
      ["SESSION", ...some(FIGURES.map(([heading]) => heading)), "TITLE"],
      ...rows.map((row) => [
        short(row.key),
        ...some(FIGURES.map(([, field, format]) => format(row[field]))),
        oneLine(row.title ?? ""),
      ]),
      ["total", ...some(totals), ""],
    ],
    [1, 2, 3],
    columns() - MARGIN,
  );
}

/** Of a path or a model's name, the end tells most. */
function clipStart(text: string, width: number): string {
  const reversed = (forwards: string): string => [...forwards].reverse().join("");
  return reversed(clip(reversed(text), Math.max(width, 18)));
}
