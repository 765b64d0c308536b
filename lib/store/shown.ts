import { sessionCall } from "../native/calls.js";
import type { SessionStore } from "./session-store.js";
import type { Entry } from "./types.js";

const SAID = ["message", "custom_message", "compaction", "branch_summary"];

/** What a model may see of what was said around an entry, or else in the last `count`. */
export async function readSaid(
  store: SessionStore,
  sessionId: string,
  entryId: string | undefined,
  count: number,
): Promise<Entry[]> {
  await using session = await store.session(sessionId);
  const entries = await session.channel.call(sessionCall("shown", { id: entryId, count }));
  return (entries as Entry[]).filter(({ id, type }) => SAID.includes(type) || id === entryId);
}

/** The ids of those entries that are off the session's current branch. */
export async function abandonedAmong(
  store: SessionStore,
  sessionId: string,
  entries: Entry[],
): Promise<string[]> {
  await using session = await store.session(sessionId);
  return await session.channel.call(sessionCall("abandoned", { ids: entries.map(({ id }) => id) }));
}
