import type { CommitResult, ConversationRecord, Seq, StorageWrite } from "@earendil-works/pi-durable";
import { StoreError } from "../support/errors.js";
import { type Batch, batchOf, isReplaceable, type RecordWrite } from "./batch.js";
import { DocumentWrites } from "./document-writes.js";
import { Documents } from "./documents.js";
import { Facts, type Occupant } from "./facts.js";
import { buckets, isLive, ONLY, type Place } from "./layout.js";
import { LiveTasks, type Task } from "./live-tasks.js";
import type { Owner } from "./owner.js";
import { Records } from "./records.js";
import { scanOf } from "./scan.js";
import { UnlistedSpend } from "./spend.js";

/** The root conversation's is 1. */
const FIRST_ID = 2;

/** What the records of a batch have to know of those that are stored. */
interface Background {
  occupants: Map<number, Occupant>;
  /** By entry that is edited, how many of the session's entries hold it. */
  lengths: Map<number, number>;
  /** By conversation, the task that owns it. */
  owners: Map<number, number | undefined>;
  /** By the bucket of a request, its submission. Only those that a submission may be leaving are known. */
  requests: Map<string, number | undefined>;
}

/** Checks commits, and stores those that pass. They go in one write, unless a check has to read. */
export class Writer {
  readonly facts: Facts;
  readonly records: Records;
  readonly documents: Documents;
  readonly #owner: Owner;
  readonly #live = new LiveTasks();
  #commit: number;

  private constructor(owner: Owner) {
    [this.#owner, this.#commit] = [owner, owner.head?.commit ?? 0];
    this.facts = new Facts(owner, owner.head?.nextId ?? FIRST_ID);
    this.records = new Records(owner, this.facts);
    this.documents = new Documents(owner, this.records, this.facts);
  }

  static async of(owner: Owner): Promise<Writer> {
    const writer = new Writer(owner);
    const all = scanOf({}, Infinity, undefined);
    for (const task of (await writer.records.scan<Task>("task", buckets.liveTasks, all, () => true)).items)
      writer.#live.set(task, (await writer.records.conversation(task.conversationId))?.owner?.taskId);
    return writer;
  }

  get wake(): number | null {
    return this.#live.wake;
  }

  async commit(
    batches: readonly (readonly StorageWrite[])[],
    receive: (index: number, seq: Seq) => void,
  ): Promise<CommitResult> {
    const [before, refusals] = [this.#commit, [] as unknown[]];
    for (const writes of batches) {
      const add = await this.#check(writes).catch((error) => {
        if (error instanceof StoreError) throw error;
        refusals.push(error);
      });
      if (!add) break;
      add();
      this.#owner.stage({ commit: ++this.#commit, nextId: this.facts.nextId, wake: this.wake });
    }
    await this.#owner.flush();
    const stored = this.#commit - before;
    for (let index = 0; index < stored; index++) receive(index, (before + 1 + index) as Seq);
    return refusals.length > 0
      ? { kind: "refused", stored, refused: refusals[0] }
      : { kind: "stored", stored };
  }

  /** Changes nothing, and returns how to add the batch to the next write. */
  async #check(writes: readonly StorageWrite[]): Promise<() => void> {
    const [batch, spend] = [batchOf(writes), new UnlistedSpend()];
    const occupants = await this.facts.occupants([...batch.claims.keys(), ...batch.documents.keys()]);
    for (const [id, kind] of batch.claims) {
      const taken = occupants.get(id)?.kind;
      if (taken && (taken !== kind || !isReplaceable(kind)))
        throw new Error(`ID ${id} already belongs to ${taken}`);
    }
    const documents = new DocumentWrites(this.documents, this.facts, this.#commit + 1);
    await documents.check(batch, occupants, spend);
    const background = await this.#backgroundOf(batch, occupants);
    return () => {
      const timestamp = new Date().toISOString();
      for (const write of batch.records) {
        this.#add(write, background, timestamp);
        if (write.type === "entry") spend.subtract(write.value);
      }
      documents.addTo(this.#owner.change);
      this.#owner.change.addSpend(spend, timestamp);
    };
  }

  async #backgroundOf({ records, claims }: Batch, occupants: Map<number, Occupant>): Promise<Background> {
    const background: Background = { occupants, lengths: new Map(), owners: new Map(), requests: new Map() };
    const { lengths, owners, requests } = background;
    for (const { type, value } of records)
      if (type === "conversation") owners.set(value.id, value.owner?.taskId);
    for (const { type, value } of records) {
      if (type === "entry") {
        for (const edit of Array.isArray(value.edits) ? value.edits : [])
          if (!claims.has(edit?.target))
            lengths.set(edit?.target, (await this.#owner.get<Place>("entry", edit?.target))?.[1] ?? 1);
      } else if (type === "task") {
        const isNew =
          isLive(value.state.status) && !this.#live.has(value.id) && !owners.has(value.conversationId);
        if (isNew)
          owners.set(
            value.conversationId,
            (await this.records.conversation(value.conversationId))?.owner?.taskId,
          );
      } else if (type === "submission") {
        const left = requestLeftBy(value, occupants.get(value.id));
        if (left) requests.set(left, await this.#owner.get<number>(left, ONLY));
      }
    }
    return background;
  }

  #add(
    { type, value }: RecordWrite,
    { occupants, lengths, owners, requests }: Background,
    timestamp: string,
  ): void {
    const [{ change }, before] = [this.#owner, occupants.get(value.id)];
    if (type === "conversation") {
      change.addConversation(value);
      this.records.noteConversation(value as ConversationRecord);
    } else if (type === "entry") {
      const committed = { entry: value, commitSeq: this.#commit + 1 };
      lengths.set(value.id, change.addEntry(committed, timestamp, (id) => lengths.get(id) ?? 1)[1]);
    } else if (type === "task") {
      change.putTask(value, { conversationId: before?.conversationId, wasLive: this.#live.has(value.id) });
      this.#live.set(value, owners.get(value.conversationId));
    } else {
      const left = requestLeftBy(value, before);
      if (left && requests.get(left) === value.id) change.remove(left, ONLY);
      change.putSubmission(value, before);
      if (value.requestId !== undefined)
        requests.set(buckets.request(value.conversationId, value.requestId), value.id);
      occupants.set(value.id, {
        kind: type,
        conversationId: value.conversationId,
        requestId: value.requestId,
      });
    }
    this.facts.note(type, value);
  }
}

/** The bucket of the request that a submission had, if it now has another. */
function requestLeftBy(now: Omit<Occupant, "kind">, before: Occupant | undefined): string | undefined {
  if (before?.requestId === undefined) return undefined;
  const isSame = before.requestId === now.requestId && before.conversationId === now.conversationId;
  return isSame ? undefined : buckets.request(before.conversationId as number, before.requestId);
}
