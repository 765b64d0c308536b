import { setTimeout as sleep } from "node:timers/promises";

/** Settles as `work` does, unless `signal` fires and `work` then takes over `graceMs` more. The work goes on. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined, graceMs = 0): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    let timer: NodeJS.Timeout | undefined;
    const stopListening = onAbort(signal, () => {
      timer = setTimeout(() => reject(signal.reason), graceMs);
    });
    work.then(resolve, reject).finally(() => {
      stopListening();
      clearTimeout(timer);
    });
  });
}

/** Resolves after so long, or as soon as `signal` fires. */
export function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => {});
}

/** A generator whose signal also fires when its reader leaves, as that would otherwise wait for the next item. */
export function leavable<T>(
  signal: AbortSignal | undefined,
  start: (signal: AbortSignal) => AsyncGenerator<T, void, undefined>,
): AsyncGenerator<T, void, undefined> {
  const left = new AbortController();
  async function* listening(): AsyncGenerator<T, void, undefined> {
    const stopListening = onAbort(signal, () => left.abort());
    try {
      yield* start(left.signal);
    } finally {
      stopListening();
    }
  }
  const items = listening();
  for (const name of ["return", "throw"] as const) {
    const leave = items[name].bind(items);
    items[name] = (value: never) => {
      left.abort();
      return leave(value);
    };
  }
  return items;
}

/** A server gives one signal to all its requests, and Node warns of a signal with more than ten listeners. */
const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/** Calls `listener` when `signal` fires, or now if it has. Returns how to stop listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  if (!signal || signal.aborted) return () => {};
  const all = listeners.get(signal) ?? new Set();
  if (all.size === 0) signal.addEventListener("abort", tellListeners, { once: true });
  listeners.set(signal, all.add(listener));
  return () => {
    if (all.delete(listener) && all.size === 0) signal.removeEventListener("abort", tellListeners);
  };
}

function tellListeners(this: AbortSignal): void {
  for (const listener of listeners.get(this) ?? []) listener();
}
