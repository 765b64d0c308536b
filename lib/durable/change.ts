import type {
  ConversationRecord,
  DocumentRecord,
  JsonObject,
  SubmissionRecord,
} from "@earendil-works/pi-durable";
import type { Item, ItemChange, ItemRange, StorageEnd } from "../native/generated.js";
import { toJson } from "../support/json.js";
import { type Committed, type Part, toParts } from "./entries.js";
import { buckets, isLive, isOpen, keepsHistory, ONLY, type Place, type Revision } from "./layout.js";
import type { Task } from "./live-tasks.js";
import type { UnlistedSpend } from "./spend.js";

/** The entries and items that one write to the store is to have. It knows in which buckets each record belongs. */
export class Change {
  readonly entries: string[] = [];
  /** The session's entries, with these. */
  count: number;
  lastId: string | null;
  readonly #puts = new Map<string, Map<number, unknown>>();
  readonly #removals: ItemRange[] = [];
  readonly #wholes: Item[] = [];

  constructor({ count, lastId }: StorageEnd) {
    [this.count, this.lastId] = [count, lastId];
  }

  get items(): ItemChange {
    const puts: Item[] = [];
    for (const [bucket, values] of this.#puts)
      for (const [number, value] of values) puts.push({ bucket, number, value });
    return { removals: this.#removals, puts };
  }

  put(bucket: string, number: number, value: unknown = null): void {
    this.#puts.set(bucket, (this.#puts.get(bucket) ?? new Map()).set(number, value));
  }

  remove(bucket: string, first: number, last = first): void {
    const values = this.#puts.get(bucket);
    if (first === last) values?.delete(first);
    else
      for (const number of values?.keys() ?? [])
        if (number >= first && number <= last) values?.delete(number);
    this.#removals.push({ bucket, first, last });
  }

  addConversation(record: ConversationRecord): void {
    const { id, owner } = record;
    this.put("conversation", id, record);
    if (!owner) return;
    this.put(buckets.conversationsOf(owner.conversationId), id);
    this.put(buckets.conversationsOfTask(owner.taskId), id);
  }

  /** `lengthOf` tells how many of the session's entries hold an earlier one. */
  addEntry(committed: Committed, timestamp: string, lengthOf: (id: number) => number): Place {
    const [{ id, conversationId, head }, parts] = [committed.entry, toParts(committed, lengthOf)];
    const place: Place = [this.count, parts.length];
    for (const part of parts) this.#append(part, timestamp);
    this.put("entry", id, place);
    this.put(buckets.entriesOf(conversationId), id, place);
    if (head !== undefined) this.put(buckets.headsOf(conversationId), id, place);
    return place;
  }

  addSpend(spend: UnlistedSpend, timestamp: string): void {
    for (const members of spend.entries())
      this.#append({ type: "usage", id: `usage-${this.count}`, ...members }, timestamp);
  }

  /** `before` is what it replaces. */
  putTask(record: Task, before?: { conversationId?: number; wasLive: boolean }): void {
    const { id, conversationId, state } = record;
    this.put("task", id, record);
    if (conversationId !== before?.conversationId) this.put(buckets.tasksOf(conversationId), id);
    if (isLive(state.status) && !before?.wasLive) this.put(buckets.liveTasks, id);
    if (!isLive(state.status) && before?.wasLive) this.remove(buckets.liveTasks, id);
  }

  putSubmission(record: SubmissionRecord, before?: { conversationId?: number }): void {
    const { id, conversationId, status, requestId } = record;
    this.put("submission", id, record);
    if (conversationId !== before?.conversationId) this.put(buckets.submissionsOf(conversationId), id);
    if (isOpen(status)) this.put(buckets.openSubmissions, id);
    else if (before) this.remove(buckets.openSubmissions, id);
    if (requestId !== undefined) this.put(buckets.request(conversationId, requestId), ONLY, id);
  }

  /** One that is new, or has been retired. */
  putDocument(record: DocumentRecord): void {
    const { id, scope, retiredAt } = record;
    this.put("document", id, record);
    for (const isCurrent of [false, true]) {
      for (const bucket of [buckets.documentsAt(record, isCurrent), buckets.documentsIn(scope, isCurrent)]) {
        if (isCurrent && retiredAt !== undefined) this.remove(bucket, id);
        else this.put(bucket, id);
      }
    }
    if (retiredAt !== undefined && !keepsHistory(record)) this.remove(buckets.revisionsOf(id), 0, retiredAt);
  }

  /** `value` is the document from then on, as its owner has it. */
  addRevision(record: DocumentRecord, commit: number, revision: Revision, value?: JsonObject): void {
    const bucket = buckets.revisionsOf(record.id);
    if (revision.kind === "base" && commit > record.createdAt && !keepsHistory(record))
      this.remove(bucket, 0, commit);
    this.put(bucket, commit, revision);
    if (value && revision.kind === "delta" && revision.ops.some(([verb]) => verb === "a" || verb === "t"))
      this.#wholes.push({ bucket, number: commit, value: { ...revision, ops: [["r", value]] } });
  }

  /** Whether a delta adds to a string or cuts from one. */
  get hasPieces(): boolean {
    return this.#wholes.length > 0;
  }

  /** Has those replace their documents instead. The owner's strings are not the stored ones once they have been redacted. */
  joinPieces(): void {
    for (const { bucket, number, value } of this.#wholes.splice(0))
      if (this.#puts.get(bucket)?.has(number)) this.put(bucket, number, value);
  }

  /** The entries of all conversations make one chain, in the order of their commits. */
  #append({ type, id, ...members }: Part, timestamp: string): void {
    this.entries.push(toJson({ type, id, parentId: this.lastId, timestamp, ...members }, "invalid_entry"));
    [this.count, this.lastId] = [this.count + 1, id];
  }
}
