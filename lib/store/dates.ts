// Hands dates to the core, which alone reads them.

import { loadAddon } from "../native/addon.js";
import { answerTo, type Call, dateCall } from "../native/calls.js";
import type { GivenMoment, Period } from "../native/generated.js";
import { invalid } from "../support/arguments.js";

type Moment = Date | string | number;

/** Over 30 years. A number this large is a time given where an age was meant. */
const MAX_AGE = 1e12;

/** In milliseconds. */
export function periodOf(options: { since?: Moment; until?: Moment; timeZone?: string }): Period {
  const [since, until] = (["since", "until"] as const).map((name) =>
    options[name] === undefined ? null : given(name, options[name]),
  );
  return read(dateCall("period", { since, until, timeZone: options.timeZone }));
}

/** The time before which something is older than this. A number is an age. */
export function cutoff(olderThan: Moment): number {
  if (typeof olderThan !== "number")
    return read(dateCall("cutoff", { olderThan: given("olderThan", olderThan) }));
  if (!(olderThan >= 0 && olderThan < MAX_AGE))
    throw invalid("olderThan", 'an age, such as "30d" or milliseconds, or a Date or ISO date', olderThan);
  return read(dateCall("cutoff", { olderThan: { age: Math.ceil(olderThan) } }));
}

export function localTimeZone(): string {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  return timeZone && timeZone !== "Etc/Unknown" ? timeZone : "UTC";
}

function given(name: string, moment: Moment): GivenMoment {
  if (typeof moment === "string") return { text: moment };
  const time = typeof moment === "number" || moment instanceof Date ? new Date(moment).getTime() : Number.NaN;
  if (Number.isNaN(time)) throw invalid(name, 'a date, such as "2026-03-02"', moment);
  return { time };
}

function read<Answer>(call: Call<"date", Answer>): Answer {
  // Only a list is parsed in slices, and so comes as a promise.
  return answerTo(call, loadAddon().readDates(call.json)) as Answer;
}
