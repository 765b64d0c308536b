import { isDeepStrictEqual } from "node:util";
import { sessionCall } from "../native/calls.js";
import type { StoredSession } from "../store/stored-session.js";
import type { HistoryReplacement, Message } from "../store/types.js";
import { unlessAborted } from "../support/abort.js";
import * as is from "../support/arguments.js";
import { StoreError } from "../support/errors.js";
import type { CompactOptions } from "./types.js";

export function checkCompactOptions(options: CompactOptions): CompactOptions {
  const rules = { aboveTokens: is.count, keepTokens: is.count, summarize: is.callback };
  const { aboveTokens, keepTokens } = is.checkOptions(options, rules);
  if (keepTokens >= aboveTokens)
    throw is.invalid("keepTokens", `less than \`aboveTokens\` (${aboveTokens})`, keepTokens);
  return options;
}

/** Has the start of the context summarised, if that is due. It stores nothing. */
export async function summarizeIfDue(
  session: StoredSession,
  options: CompactOptions,
  signal: AbortSignal,
): Promise<HistoryReplacement | undefined> {
  const { aboveTokens, keepTokens } = options;
  const plan = await session.channel.call(
    sessionCall("planCompaction", { limits: { aboveTokens, keepTokens } }),
  );
  if (!plan) return undefined;
  signal.throwIfAborted();
  const [replaced, leafId] = [structuredClone(plan.replaced), await session.getLeafId()];
  const answer = await unlessAborted(Promise.resolve(options.summarize(replaced, { signal })), signal);
  // What a model has written by the time it is aborted is not a summary.
  signal.throwIfAborted();
  const { summary, usage } =
    typeof answer === "object" && answer !== null ? answer : { summary: answer, usage: undefined };
  if (typeof summary !== "string" || summary.trim() === "") {
    const message = "`summarize` must return a summary with text in it, as a string or as { summary, usage }";
    throw new StoreError("invalid_argument", message);
  }
  await session.catchUp();
  const retainedTail =
    leafId === (await session.getLeafId()) ? plan.retainedTail : await tailAfter(plan.replaced, session);
  return retainedTail && { summary, usage, retainedTail, tokensBefore: plan.tokensBefore };
}

/** With whatever the host has added meanwhile. Undefined if the context no longer starts with `replaced`. */
async function tailAfter(replaced: Message[], session: StoredSession): Promise<Message[] | undefined> {
  const [start, tail] = await session.channel.call(sessionCall("cutContext", { length: replaced.length }));
  return isDeepStrictEqual(start, replaced) ? (tail as Message[]) : undefined;
}
