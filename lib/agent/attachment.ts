import { StoreError } from "../support/errors.js";

type Method = (...args: unknown[]) => Promise<unknown>;

const attached = new WeakSet<object>();

/** The changes that a guard makes to an agent or harness, and how to take them back. */
export class Attachment {
  readonly #undo: (() => void)[] = [];
  readonly #detachment = new AbortController();

  constructor(host: object) {
    if (attached.has(host))
      throw new StoreError("conflict", "This agent already has a session. Call detach() first");
    attached.add(host);
    this.onDetach(() => attached.delete(host));
  }

  get isAttached(): boolean {
    return !this.signal.aborted;
  }

  /** Fires on detaching, with a `closed` error as its reason. */
  get signal(): AbortSignal {
    return this.#detachment.signal;
  }

  onDetach(undo: () => void): void {
    this.#undo.push(undo);
  }

  /** Sets a property until detached, unless the host has set it again by then. */
  replace<T, K extends keyof T>(target: T, key: K, value: T[K]): void {
    const original = target[key];
    target[key] = value;
    this.onDetach(() => {
      if (target[key] === value) target[key] = original;
    });
  }

  /** Wraps a hook until detached, also when the host sets another. */
  wrapHook<T, K extends keyof T>(target: T, key: K, wrap: (hook: T[K]) => T[K]): void {
    let hook = target[key];
    const set = (next: T[K]): void => {
      hook = next;
    };
    Object.defineProperty(target, key, { configurable: true, get: () => wrap(hook), set });
    this.onDetach(() => Object.defineProperty(target, key, { value: hook, writable: true }));
  }

  /** Wraps a method until detached. */
  wrap(target: object, name: string, wrapper: (original: Method, args: unknown[]) => unknown): void {
    const original: Method = Reflect.get(target, name).bind(target);
    this.replace(target as Record<string, unknown>, name, (...args: unknown[]) => wrapper(original, args));
  }

  detach(): void {
    this.#detachment.abort(new StoreError("closed", "The agent has been detached from its session"));
    for (const undo of this.#undo.splice(0).reverse()) undo();
  }
}
