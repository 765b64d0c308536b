import type { Harness } from "@earendil-works/pi-durable";
import { pause } from "../support/abort.js";

/** The Harness answers from memory. */
const POLL_MS = 20;

/**
 * Resumes a Harness, and resolves once none of its tasks can run, or `signal` has fired. Unlike `waitForIdle`, it waits for
 * background tasks, and not for those that sleep. It rejects if the Harness fails.
 */
export async function runUntilIdle(harness: Harness, signal?: AbortSignal): Promise<void> {
  let end: Awaited<Harness["closed"]> | undefined;
  void harness.closed.then((how) => {
    end = how;
  });
  harness.resume();
  do await pause(POLL_MS, signal);
  while (!end && !signal?.aborted && harness.wake().active);
  if (end?.kind === "failed") throw end.error;
}
