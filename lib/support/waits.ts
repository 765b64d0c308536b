// Finds the waits that could never end, because the one who waits is what holds the other up.

import { AsyncLocalStorage } from "node:async_hooks";
import { StoreError } from "./errors.js";

/** The id of a run, or any object that stands for something which can be waited for. */
type Subject = string | object;

/** A call that has not returned, and the subject that cannot end before it does. */
interface Frame {
  readonly subject: Subject | undefined;
  readonly caller: Frame | undefined;
  isOpen: boolean;
}

/** A run that waits for its turn. */
interface Wait {
  readonly heldUp: readonly Subject[];
  awaited: readonly string[];
}

const frames = new AsyncLocalStorage<Frame>();
const waits = new Set<Wait>();

/**
 * Runs `work`, which `subject` and whatever the caller holds up are waiting for. What `work` has started and left
 * running, as with a timer, holds nothing up once it has returned.
 */
export function holdingUp<T>(subject: Subject | undefined, work: () => T | Promise<T>): Promise<T> {
  return inFrame(subject, frames.getStore(), work);
}

/** Runs one of an event's subscribers. The event's frame is that of the subscribers before it, which have returned. */
export function asSubscriber<T>(work: () => T | Promise<T>): Promise<T> {
  const event = frames.getStore();
  if (!event || event.subject) return holdingUp(undefined, work);
  event.isOpen = false;
  return inFrame(undefined, event.caller, work);
}

async function inFrame<T>(
  subject: Subject | undefined,
  caller: Frame | undefined,
  work: () => T | Promise<T>,
): Promise<T> {
  const frame: Frame = { subject, caller: caller?.isOpen ? caller : undefined, isOpen: true };
  try {
    return await frames.run(frame, work);
  } finally {
    frame.isOpen = false;
  }
}

/** Whether the present code is part of what `subject` is waiting for. */
export function isHoldingUp(subject: Subject): boolean {
  return heldUp().includes(subject);
}

export function refuseWaitFor(subject: Subject): void {
  if (isHoldingUp(subject)) throw endless();
}

/** Runs `work`, which reports each set of runs that it is about to wait for, and then fails if they wait for it. */
export async function waitingForRuns<T>(
  work: (report: (runIds: readonly string[]) => void) => Promise<T>,
): Promise<T> {
  const wait: Wait = { heldUp: [], awaited: [] };
  try {
    return await work((runIds) => {
      waits.add(Object.assign(wait, { heldUp: heldUp(), awaited: runIds }));
      if (!leadsBack(wait)) return;
      // At once, or the other run would give way too.
      waits.delete(wait);
      throw endless();
    });
  } finally {
    waits.delete(wait);
  }
}

function heldUp(): Subject[] {
  const subjects: Subject[] = [];
  for (let frame = frames.getStore(); frame?.isOpen; frame = frame.caller)
    if (frame.subject) subjects.push(frame.subject);
  return subjects;
}

/** Two runs can also each wait, in a tool, for the other's session. */
function leadsBack(start: Wait): boolean {
  if (start.heldUp.length === 0) return false;
  const awaited = new Set<Subject>(start.awaited);
  for (const run of awaited)
    for (const wait of waits)
      if (wait.heldUp.includes(run)) for (const next of wait.awaited) awaited.add(next);
  return start.heldUp.some((subject) => awaited.has(subject));
}

function endless(): StoreError {
  return new StoreError(
    "conflict",
    "This would wait for ever: it was called from a tool, hook or subscriber of the run that it has to wait for. " +
      "Use steer(), followUp() or session.append(), give the other agent a fork, or call it after that run",
  );
}
