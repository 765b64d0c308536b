import { sessionCall } from "../native/calls.js";
import type { Followed } from "../native/generated.js";
import type { SessionChannel } from "../native/session-channel.js";
import { leavable } from "../support/abort.js";
import * as is from "../support/arguments.js";
import { hasCode } from "../support/errors.js";
import type { FollowEvent, FollowOptions } from "./run-types.js";

type Page = [cursor: string, ...events: Followed[]];

/** It starts at this call, and not at the first `next()`. */
export function follow(
  channel: SessionChannel,
  options: FollowOptions,
): AsyncGenerator<FollowEvent, void, undefined> {
  const { after, signal } = is.checkOptions(options, {
    after: is.nullish(is.string),
    signal: is.optional(is.signal),
  });
  const first = channel.call(sessionCall("follow", { after: after || undefined }));
  // A failure is for the first `next()` to report, and there may never be one.
  first.catch(() => {});
  return leavable(signal, (ended) => eventsFrom(first, channel, ended));
}

async function* eventsFrom(
  first: Promise<Page>,
  channel: SessionChannel,
  signal: AbortSignal | undefined,
): AsyncGenerator<FollowEvent, void, undefined> {
  let [cursor, ...events] = await first;
  try {
    while (!signal?.aborted) {
      for (const event of events) {
        yield event as FollowEvent;
        if (signal?.aborted) return;
      }
      const deltas = await channel.store.followers.next(cursor, () => channel.isClosing, signal);
      if (deltas) [cursor, events] = [deltas.at(-1)?.cursor ?? cursor, deltas];
      else if (!signal?.aborted)
        [cursor, ...events] = await channel.call(sessionCall("follow", { after: cursor }));
    }
  } catch (error) {
    if (!signal?.aborted && !hasCode(error, "closed", "not_found")) throw error;
  }
}
