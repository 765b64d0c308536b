// Brings a session and its host into a state that a run can start from.

import { sessionCall } from "../native/calls.js";
import type { Status } from "../native/generated.js";
import type { Guard } from "./guard.js";
import type { Run } from "./run.js";
import type { ToolRunner } from "./run-calls.js";
import { type Occasion, settleOpenCalls } from "./settle.js";
import type { RecoveredCall, Recovery } from "./types.js";
import { holdingUp } from "./waits.js";

/** The copy of a session's history that a host keeps in memory. */
export interface History {
  readonly hasUnsaved: boolean;
  /** Whether it is known, without asking the store, that there is nothing to save or load. */
  readonly isCurrent: boolean;
  /** Whether the session's leaf has the context that the host was last known to have. */
  matchesLeaf(): Promise<boolean>;
  hasAnyOf(calls: readonly { callId: string }[]): boolean;
  /** Stores what the host has and the session lacks. */
  save(): Promise<void>;
  /** Gives the host the history at the session's leaf. */
  follow(): Promise<unknown>;
}

/** An agent or harness, as recovery sees it. */
export interface Host {
  guard: Guard;
  /** A harness has none, as it reads its messages from the session. */
  transcript?: History;
  toolRunner(): Promise<ToolRunner>;
}

/** Settles what a kill or a failure left open. This is itself a run, so another process leaves it alone. */
export async function recover(host: Host): Promise<Recovery> {
  const { guard, transcript } = host;
  await guard.endRun();
  // A tool that has outlived its run keeps that run live, and is reported rather than waited for.
  if (guard.calls.isIdle) await guard.finishLastRun();
  if (!guard.isExclusive) await transcript?.save();
  const status = await guard.session.refreshStatus();
  const hasWork = status.openCalls.length > 0 || status.deadRuns.length > 0 || transcript?.hasUnsaved;
  if (status.liveRuns.length > 0 || !hasWork) return untouched(status);

  const run = guard.newRun();
  return endingRun(guard, run, async () => {
    const { isGranted, liveRuns, interruptedRuns } = await run.claim();
    if (!isGranted) return untouched({ ...status, liveRuns, canContinue: false });
    // The last owner may have got further before it stopped.
    await guard.session.takeOver();
    await transcript?.save();
    const recovered = await settle(host, run, {});
    run.outcome = "completed";
    await guard.endRun(run);
    return { recovered, interruptedRuns, liveRuns, canContinue: (await statusOf(guard)).canContinue };
  });
}

/**
 * Does what has to come before the model is called, and tells whether the history has changed under the host. A run
 * that does not take the session may stay unstarted.
 */
export async function prepareRun(host: Host, run: Run, occasion: Occasion): Promise<boolean> {
  const { guard, transcript } = host;
  if (guard.isExclusive) await guard.startRun(run, occasion.signal);
  await transcript?.save();
  const hasChanged = !((await transcript?.matchesLeaf()) ?? true);
  // A host that has reset its agent, or taken the failed response out, has given those calls up.
  const hasGivenUp =
    guard.needsRecovery &&
    transcript &&
    !hasChanged &&
    !transcript.hasAnyOf((await statusOf(guard)).openCalls);
  if (hasGivenUp) guard.needsRecovery = false;
  else if (guard.isExclusive || guard.needsRecovery) await settle(host, run, occasion);
  await transcript?.follow();
  return hasChanged;
}

/** Ends `run` after `work`. A failure of the work is the one that the caller hears of. */
export async function endingRun<T>(guard: Guard, run: Run, work: () => Promise<T>): Promise<T> {
  let value: T;
  try {
    value = await holdingUp(run.id, work);
  } catch (error) {
    await guard.endRun(run).catch(() => {});
    throw error;
  }
  await guard.endRun(run);
  return value;
}

async function settle(host: Host, run: Run, occasion: Occasion): Promise<RecoveredCall[]> {
  const { guard } = host;
  let recovered: RecoveredCall[] = [];
  if ((await statusOf(guard)).openCalls.length > 0) {
    if (!run.isStarted && !(await run.claim()).isGranted) return [];
    recovered = await settleOpenCalls(guard, await host.toolRunner(), occasion);
  }
  guard.needsRecovery = false;
  return recovered;
}

export function statusOf({ session }: Guard): Promise<Status> {
  return session.channel.call(sessionCall("status", {}));
}

function untouched({ openCalls, liveRuns, canContinue }: Status): Recovery {
  const recovered = openCalls.map((call): RecoveredCall => ({ ...call, action: "still_running" }));
  return { recovered, interruptedRuns: [], liveRuns, canContinue };
}
