import { performance } from "node:perf_hooks";
import { setImmediate } from "node:timers";

const SLICE_MS = 2;

let sliceStart: number | undefined;

/**
 * Work that is answered on this thread resolves in microtasks, so a loop of it would starve timers and
 * sockets. Returns a promise to wait for once such work has had its share of this turn of the event loop.
 */
export function yieldIfDue(): Promise<void> | undefined {
  if (sliceStart === undefined) {
    sliceStart = performance.now();
    setImmediate(() => {
      sliceStart = undefined;
    });
  }
  return performance.now() - sliceStart < SLICE_MS
    ? undefined
    : new Promise((resolve) => setImmediate(resolve));
}
