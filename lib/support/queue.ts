/** Runs one job at a time, in the order they were given. A job given to an idle queue starts at once. */
export class Queue {
  #pending = 0;
  #waitedMs = 0;
  #tail: Promise<void> = Promise.resolve();
  readonly #busy: Set<Queue> | undefined;

  /** The queue is in `busy` while it has jobs, so its owner can wait for it without keeping it alive. */
  constructor(busy?: Set<Queue>) {
    this.#busy = busy;
  }

  get isIdle(): boolean {
    return this.#pending === 0;
  }

  get length(): number {
    return this.#pending;
  }

  /** How long the present job had to wait for those before it. */
  get waitedMs(): number {
    return this.#waitedMs;
  }

  /** `waitedMs` is for a job that comes from another queue. */
  run<T>(job: () => Promise<T>, waitedMs = 0): Promise<T> {
    const result = this.#pending++ === 0 ? this.#start(job, waitedMs) : this.#later(job, waitedMs);
    this.#busy?.add(this);
    this.#tail = result.then(this.#finish, this.#finish);
    return result;
  }

  #start<T>(job: () => Promise<T>, waitedMs: number): Promise<T> {
    this.#waitedMs = waitedMs;
    return job();
  }

  #later<T>(job: () => Promise<T>, waitedMs: number): Promise<T> {
    const asked = performance.now() - waitedMs;
    return this.#tail.then(() => this.#start(job, performance.now() - asked));
  }

  readonly #finish = (): void => {
    if (--this.#pending === 0) this.#busy?.delete(this);
  };

  /** Waits for the jobs that the queues have now. */
  static async drain(queues: Iterable<Queue>): Promise<void> {
    await Promise.all([...queues].map((queue) => queue.#tail));
  }
}
