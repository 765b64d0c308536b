import { invalid } from "../support/arguments.js";

type Moment = Date | string | number;

const DAY = 86_400_000;
const UNITS: Readonly<Record<string, number>> = {
  s: 1000,
  min: 60_000,
  h: 3_600_000,
  d: DAY,
  w: 7 * DAY,
  y: 365 * DAY,
};

/** Over 30 years. A number this large is a time given where an age was meant. */
const MAX_AGE = 1e12;

/** Only ISO 8601 is read, because other spellings of a date are ambiguous. A bare day is in UTC. */
export function instant(name: string, moment: Moment, expected = 'a date, such as "2026-03-02"'): number {
  const day = typeof moment === "string" ? /^\d{4}-\d\d-\d\d(?=$|T)/.exec(moment)?.[0] : undefined;
  const isRealDay = day !== undefined && new Date(day).toJSON()?.startsWith(day);
  const time =
    isRealDay || typeof moment === "number" || moment instanceof Date
      ? new Date(moment).getTime()
      : Number.NaN;
  if (Number.isNaN(time)) throw invalid(name, expected, moment);
  return time;
}

/** The moment, if it is a whole day. */
export function asDay(moment: Moment | undefined): string | undefined {
  return typeof moment === "string" && !moment.includes("T") ? moment : undefined;
}

/** In milliseconds. A day in `until` counts to its end. */
export function periodOf({ since, until }: { since?: Moment; until?: Moment }): {
  since: number | null;
  until: number | null;
} {
  return {
    since: since === undefined ? null : instant("since", since),
    until: until === undefined ? null : instant("until", until) + (asDay(until) ? DAY : 0),
  };
}

/** The time before which something is older than `age`. */
export function cutoff(name: string, age: Moment): number {
  const expected = 'an age, such as "30d" (units: s, min, h, d, w, y) or milliseconds, or a Date or ISO date';
  const [, amount, unit = ""] =
    (typeof age === "string" && /^(\d+(?:\.\d+)?) ?(s|min|h|d|w|y)$/.exec(age)) || [];
  const span = typeof age === "number" ? age : amount && Number(amount) * (UNITS[unit] ?? Number.NaN);
  if (typeof span !== "number") return instant(name, age, expected);
  if (!(span >= 0 && (amount || span < MAX_AGE))) throw invalid(name, expected, age);
  // The store keeps microseconds, so the present millisecond has to count as past.
  return Math.max(Math.floor(Date.now() + 1 - span), -8.64e15);
}

export function localTimeZone(): string {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  return timeZone && timeZone !== "Etc/Unknown" ? timeZone : "UTC";
}
