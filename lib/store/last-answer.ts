// Right after the store has answered it, a handle does not ask again whether others have added or redacted anything. What it
// misses so has raced with that call, and the next one finds it.

import { performance } from "node:perf_hooks";
import type { SessionChannel } from "../native/session-channel.js";

/** Too short for a child process that the program blocks on. With a server, that has to connect too. */
const LOCAL_MS = 1;
const REMOTE_MS = 50;

let answered: SessionChannel | undefined;
let hasAppended = false;
let answeredAt = 0;
let isTickDue = false;

/** For each answer on this thread that tells a session's edition. `isAppend` if the call has made the handle's leaf the session's. */
export function noteAnswer(channel: SessionChannel, askedAt: number, isAppend = false): void {
  [answered, hasAppended] = [channel, isAppend];
  // A server's answer alone may take longer than a child process.
  answeredAt = channel.store.isLocal ? askedAt : performance.now();
  // A tick comes as soon as the program waits for anything.
  if (!isTickDue) process.nextTick(forget);
  isTickDue = true;
}

export function hasJustAsked(channel: SessionChannel): boolean {
  const limit = channel.store.isLocal ? LOCAL_MS : REMOTE_MS;
  return answered === channel && performance.now() - answeredAt < limit;
}

export function hasJustAppended(channel: SessionChannel): boolean {
  return hasAppended && hasJustAsked(channel);
}

function forget(): void {
  answered = undefined;
  isTickDue = false;
}
