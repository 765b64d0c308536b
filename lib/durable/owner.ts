import { randomUUID } from "node:crypto";
import { type Call, journalCall, sessionCall } from "../native/calls.js";
import type { Held, StorageEnd } from "../native/generated.js";
import { waitInLine } from "../store/line.js";
import type { StoredSession } from "../store/stored-session.js";
import { hasCode, StoreError } from "../support/errors.js";
import { Change } from "./change.js";
import type { Head } from "./layout.js";
import { Link } from "./link.js";
import type { DurableOptions } from "./types.js";

/** What a storage's head is to say once a change is stored, and when its tasks then need a process. */
type Outcome = Omit<Head, "owner"> & { wake: number | null };

/** The one handle that may write to a storage. */
export class Owner extends Link {
  #holdId: string;
  #end: StorageEnd;
  #change: Change | undefined;
  #outcome: Outcome | undefined;

  private constructor(session: StoredSession, holdId: string, end: StorageEnd) {
    super(session);
    [this.#holdId, this.#end] = [holdId, end];
  }

  static async take(session: StoredSession, { onLiveRun, signal }: Partial<DurableOptions>): Promise<Owner> {
    const [runId, queues] = [randomUUID(), onLiveRun !== "reject"];
    const take = (): Promise<Held> => session.channel.call(sessionCall("hold", { holdId: runId, queues }));
    const { end } = await (queues ? waitInLine(session, { runId, take }, signal) : take());
    if (end) return new Owner(session, runId, end);
    const advice = "Close that one first, leave `onLiveRun` out to wait, or view it with `readOnly`";
    throw new StoreError("conflict", `Another owner has the storage ${session.id} open. ${advice}`);
  }

  /** As last stored. */
  get head(): Head | null {
    return this.#end.head as Head | null;
  }

  /** What is to be stored next. Whoever adds to it calls `stage` before anything is read. */
  get change(): Change {
    this.#change ??= new Change(this.#end);
    return this.#change;
  }

  stage(outcome: Outcome): void {
    this.#outcome = outcome;
  }

  /** Stores what has been staged, whole and once. */
  async flush(): Promise<void> {
    if (!this.#outcome) return;
    const [{ wake, ...numbers }, { change }] = [this.#outcome, this];
    [this.#outcome, this.#change] = [undefined, undefined];
    const [head, after, { channel }] = [{ ...numbers, owner: this.#holdId }, this.#end, this.session];
    const send = async (): Promise<void> => {
      const { items, hasPieces, entries } = change;
      const call = sessionCall("commitToStorage", {
        commit: { holdId: this.#holdId, after, head, items, hasPieces, wake },
      });
      if (await this.patiently(() => channel.run(async () => channel.sendWrite(call, entries)))) return;
      change.joinPieces();
      await send();
    };
    await send().catch(async (error) => {
      if (!hasCode(error, "conflict")) throw error;
      await this.#holdAgain([after.head, head], error);
      await send();
    });
    this.#end = { head, count: change.count, lastId: change.lastId };
  }

  /** A hold that cannot be ended dies with its handle. */
  override async close(): Promise<void> {
    await this.session.channel.call(sessionCall("endHold", { holdId: this.#holdId })).catch(() => {});
    await super.close();
  }

  /** A read sees all that has been staged. */
  protected override async read<Answer>(call: Call<"session", Answer>, isSmall: boolean): Promise<Answer> {
    await this.flush();
    return super.read(call, isSmall);
  }

  /** An owner that was taken for dead goes on if the storage is free, and still has one of these heads. */
  async #holdAgain(heads: unknown[], cause: unknown): Promise<void> {
    const { channel, id } = this.session;
    const { end } = await this.patiently(async () => {
      await channel.call(journalCall("release", { runId: this.#holdId }));
      this.#holdId = randomUUID();
      return channel.call(sessionCall("hold", { holdId: this.#holdId, queues: false }));
    });
    if (end && heads.some((head) => JSON.stringify(head) === JSON.stringify(end.head))) return;
    const reason = "Another owner has taken over, or the store has lost commits as after a failover";
    throw new StoreError(
      "conflict",
      `This process no longer owns the storage ${id}. ${reason}. Open it again`,
      { cause },
    );
  }
}
