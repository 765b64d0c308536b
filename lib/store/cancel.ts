import { sessionCall } from "../native/calls.js";
import type { SessionChannel } from "../native/session-channel.js";
import { pause } from "../support/abort.js";
import { ignoring } from "../support/errors.js";
import { isHoldingUp } from "../support/waits.js";

const MAX_PAUSE_MS = 100;

interface Terms {
  /** By default all that is unfinished. */
  only?: string[];
  /** Ends the wait, and not the cancel. */
  until?: AbortSignal;
}

/** Cancels runs, and waits until they have stopped. False if there was none. */
export async function cancelRuns(channel: SessionChannel, { only, until }: Terms): Promise<boolean> {
  let ids = await channel.call(sessionCall("askToStop", { only }));
  if (!ids) return false;
  await channel.store.cancels.check(channel.key);
  // A run's own tool or subscriber would wait for itself.
  for (let ms = 5; ids.length > 0 && !ids.some(isHoldingUp); ms = Math.min(ms * 2, MAX_PAUSE_MS)) {
    await pause(ms, until);
    if (until?.aborted) break;
    ids = (await channel.call(sessionCall("stillStopping", { ids })).catch(ignoring("not_found"))) ?? [];
  }
  return true;
}
