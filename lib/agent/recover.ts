// Brings a session and its host into a state that a run can start from.

import { sessionCall } from "../native/calls.js";
import type { Repeat, Status } from "../native/generated.js";
import { publish } from "../support/diagnostics.js";
import type { Host } from "./host.js";
import type { Recorder } from "./recorder.js";
import type { Run } from "./run.js";
import { type Occasion, settleOpenCalls } from "./settle.js";
import type { RecoveredCall, Recovery } from "./types.js";

/** Settles what a kill or a failure left open, and gives the host its history. */
export async function recover(host: Host, recorder: Recorder, cancel: AbortSignal): Promise<Recovery> {
  const { history } = host;
  await recorder.endRun();
  // A tool that has outlived its run keeps that run live, and is reported rather than waited for.
  if (recorder.calls.isIdle) await recorder.finishLastRun();
  if (!recorder.isExclusive) await history?.save();
  const attached = await recorder.session.attach({ hasContext: history?.readsContext });
  const { status } = attached;
  const hasWork = status.openCalls.length > 0 || status.deadRuns.length > 0 || history?.hasUnsaved;
  const isUntouched = status.liveRuns.length > 0 || !hasWork;
  const recovery = isUntouched ? untouched(status) : await recoverInRun(host, recorder, status, cancel);
  recorder.session.wasInUse ||= status.liveRuns.length > 0;
  // A session with a live run is that run's to write to.
  await history?.resume(
    recovery.liveRuns.length === 0 || !recorder.isExclusive,
    isUntouched ? attached : undefined,
  );
  return recovery;
}

/** It is itself a run, so another process leaves it alone. */
function recoverInRun(
  host: Host,
  recorder: Recorder,
  status: Status,
  cancel: AbortSignal,
): Promise<Recovery> {
  return recorder.inRun(async (run) => {
    const { isGranted, liveRuns, interruptedRuns } = (await run.take()).claim;
    recorder.session.wasInUse ||= !isGranted;
    if (!isGranted) return untouched({ ...status, liveRuns, canContinue: false });
    await host.history?.save();
    const recovered = await settle(host, recorder, run, { signal: cancel }).catch((error) => {
      if (error !== cancel.reason) throw error;
      // Nothing is run this time, and the calls get the results that they have.
      return settle(host, recorder, run, {});
    });
    run.outcome = cancel.aborted ? "cancelled" : "completed";
    await recorder.endRun(run);
    const after = await statusOf(recorder);
    recorder.session.wasInUse ||= after.liveRuns.length > 0;
    return { recovered, interruptedRuns, liveRuns, canContinue: after.canContinue };
  });
}

/** What a run has found that is about to call the model. */
export interface Preparation {
  /** Whether the model may have had its turn, although the host thought otherwise. */
  isInDoubt: boolean;
  repeat?: Repeat;
}

/** Does what has to come before the model is called. A run that does not take the session may stay unstarted. */
export async function prepareRun(
  host: Host,
  recorder: Recorder,
  run: Run,
  { waitSignal, ...occasion }: Occasion & { waitSignal: AbortSignal },
): Promise<Preparation> {
  const { history } = host;
  const taken = recorder.isExclusive ? await run.start(recorder.onLiveRun, waitSignal) : undefined;
  const repeat = taken?.repeat ?? undefined;
  if (repeat === "over") {
    await recorder.session.takeOver();
    await history?.follow();
    return { isInDoubt: true, repeat };
  }
  const mayHaveOpenCalls = taken && (taken.hasOpenCalls || history?.hasUnsaved);
  await history?.save();
  const hasChanged = !((await history?.matchesLeaf()) ?? true);
  // A host that has reset its agent, or taken the failed response out, has given those calls up.
  const hasGivenUp =
    recorder.needsRecovery &&
    history &&
    !hasChanged &&
    !history.hasAnyOf((await statusOf(recorder)).openCalls);
  if (hasGivenUp) recorder.noteRecovered();
  else if (mayHaveOpenCalls || recorder.needsRecovery)
    await settle(host, recorder, run, { ...occasion, isBeforePrompt: occasion.isBeforePrompt && !repeat });
  await history?.follow();
  const mayHaveStopped = !hasGivenUp && taken && (taken.hasOpenCalls || taken.mayBeCancelled);
  return { isInDoubt: hasChanged || !!mayHaveStopped || !!repeat, repeat };
}

async function settle(
  host: Host,
  recorder: Recorder,
  run: Run,
  occasion: Occasion,
): Promise<RecoveredCall[]> {
  let recovered: RecoveredCall[] = [];
  if ((await statusOf(recorder)).openCalls.length > 0) {
    if (run.state === "waiting" && !(await run.claimInPlace())) return [];
    await host.history?.follow();
    const start = performance.now();
    recovered = await settleOpenCalls(recorder, await host.toolRunner(), occasion);
    const calls = recovered.map(({ entryId, callId, action }) => ({ entryId, callId, action }));
    publish("recovery", recorder.session.id, run.id, { calls, durationMs: performance.now() - start });
  }
  recorder.noteRecovered();
  return recovered;
}

export function statusOf({ session }: Recorder): Promise<Status> {
  return session.channel.call(sessionCall("status", {}));
}

function untouched({ openCalls, liveRuns, canContinue }: Status): Recovery {
  const recovered = openCalls.map((call): RecoveredCall => ({ ...call, action: "still_running" }));
  return { recovered, interruptedRuns: [], liveRuns, canContinue };
}
