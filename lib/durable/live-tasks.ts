import type { JsonObject, TaskRecord } from "@earendil-works/pi-durable";
import { isLive } from "./layout.js";

type Json = JsonObject[string];
export type Task = TaskRecord<Json, Json, Json>;

/** What a task needs before it can go on. */
interface Need {
  /** A time, which is 0 if it can go on now. */
  at?: number;
  /** The end of all of these tasks, or under a `policy` of `any` of one. */
  tasks?: readonly number[];
  policy?: string;
  /** The end of the tasks that it owns. */
  isHolding?: boolean;
  /** The task that holds for this one. */
  parent: number | undefined;
}

const NOW = 0;

/** The tasks that have not ended, and when they next need a process. In doubt that is now, so that none is stranded. */
export class LiveTasks {
  readonly #needs = new Map<number, Need>();

  has(id: number): boolean {
    return this.#needs.has(id);
  }

  /** `conversationOwner` is the task that owns its conversation. It need only be given for a task that is new here. */
  set(task: Task, conversationOwner: number | undefined): void {
    if (isLive(task.state.status)) {
      const parent = task.background
        ? undefined
        : (task.owner ?? conversationOwner ?? this.#needs.get(task.id)?.parent);
      this.#needs.set(task.id, { ...needOf(task), parent });
    } else if (this.#needs.delete(task.id) && task.state.outcome?.status !== "completed") {
      // The other tasks of such a wait are now to be aborted.
      for (const need of this.#needs.values())
        if (need.policy === "failFast" && need.tasks?.includes(task.id)) need.at = NOW;
    }
  }

  /** In milliseconds since 1970. Null if they all wait for a signal, or there is none. */
  get wake(): number | null {
    let [earliest, parents]: [number, Set<number | undefined>?] = [Number.POSITIVE_INFINITY];
    const hasEnded = (id: number): boolean => !this.#needs.has(id);
    for (const [id, { at = earliest, tasks, policy, isHolding }] of this.#needs) {
      if (isHolding) parents ??= new Set(Array.from(this.#needs.values(), ({ parent }) => parent));
      const isFree = policy === "any" ? tasks?.some(hasEnded) : tasks?.every(hasEnded);
      if (at <= NOW || isFree || (isHolding && !parents?.has(id))) return NOW;
      earliest = Math.min(earliest, at);
    }
    return earliest < Number.MAX_SAFE_INTEGER ? Math.ceil(earliest) : null;
  }
}

function needOf({ state, abortRequested, memos }: Task): Omit<Need, "parent"> {
  if (abortRequested) return { at: NOW };
  switch (state.status) {
    case "sleeping": {
      const isSignalled = ({ signal, key }: { signal: string; key: string }): boolean => {
        const delivery = memos?.[`pi.signal.${signal}/${key}`] as
          | { expired?: true; consumed?: true }
          | undefined;
        return !!delivery && !delivery.expired && !delivery.consumed;
      };
      return { at: state.signals?.some(isSignalled) ? NOW : state.until };
    }
    case "waiting":
      return { tasks: [...(state.on ?? [])], policy: state.policy };
    case "completing":
      return state.outcome?.status === "completed" ? { isHolding: true } : { at: NOW };
    default:
      return { at: NOW };
  }
}
