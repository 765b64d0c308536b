// Right after its own append, a handle does not ask whether others have added anything. An append that it misses so has
// raced with its own, and the next write or catch-up finds it.

import { performance } from "node:perf_hooks";
import type { SessionChannel } from "../native/session-channel.js";

/** Too short for a child process that the program blocks on. A server's answer alone takes longer. */
const LOCAL_MS = 1;

let appender: SessionChannel | undefined;
let appendedAt = 0;
let isTickDue = false;

/** For every write on this thread, with the handle whose leaf it has made the session's, if any. */
export function noteWrite(channel: SessionChannel | undefined, askedAt: number): void {
  appender = channel;
  appendedAt = askedAt;
  // A tick comes as soon as the program waits for anything.
  if (!isTickDue) process.nextTick(forget);
  isTickDue = true;
}

export function hasJustAppended(channel: SessionChannel): boolean {
  return appender === channel && (!channel.store.isLocal || performance.now() - appendedAt < LOCAL_MS);
}

function forget(): void {
  appender = undefined;
  isTickDue = false;
}
