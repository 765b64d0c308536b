import { StoreError } from "../support/errors.js";
import type { Guard } from "./guard.js";

const attached = new WeakSet<object>();

/** The changes that a guard makes to an agent or harness, and how to take them back. */
export class Attachment {
  readonly #guard: Guard;
  readonly #undo: (() => void)[] = [];
  readonly #detachment = new AbortController();

  constructor(host: object, guard: Guard) {
    if (attached.has(host))
      throw new StoreError("conflict", "This agent already has a session. Call detach() first");
    attached.add(host);
    this.#guard = guard;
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

  requireIdle(isBusy: boolean): void {
    this.signal.throwIfAborted();
    if (isBusy) throw new StoreError("conflict", "The agent is running. Wait until it is idle");
  }

  /** Runs the first recovery, and leaves nothing attached if it fails. */
  async start<T>(work: () => Promise<T>): Promise<T> {
    try {
      void this.#guard.setBranching(true)?.catch(() => {});
      return await work();
    } catch (error) {
      await this.detach().catch(() => {});
      throw error;
    }
  }

  readonly detach = async (): Promise<void> => {
    this.#detachment.abort(new StoreError("closed", "The agent has been detached from its session"));
    for (const undo of this.#undo.splice(0).reverse()) undo();
    await this.#guard.detach();
  };
}
