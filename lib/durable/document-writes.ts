// Checks what a commit does to documents against what is stored.

import { applyImmutableBatches, type Op } from "@earendil-works/chord/delta";
import type {
  DocumentContent,
  DocumentCreate,
  DocumentRecord,
  JsonObject,
  Seq,
} from "@earendil-works/pi-durable";
import { StoreError } from "../support/errors.js";
import type { Batch, DocumentWrite } from "./batch.js";
import type { Change } from "./change.js";
import type { Documents } from "./documents.js";
import type { Facts, Latest, Occupant } from "./facts.js";
import { buckets } from "./layout.js";
import { TOTALS, type UnlistedSpend } from "./spend.js";

/** What becomes of one document. */
interface Step {
  record: DocumentRecord;
  /** Whether its record is new or retired. */
  hasChanged: boolean;
  content: DocumentContent | undefined;
  /** Its last revision from now on. */
  latest: Latest | undefined;
}

/** The documents of one commit. */
export class DocumentWrites {
  readonly #documents: Documents;
  readonly #facts: Facts;
  readonly #commit: Seq;
  readonly #steps: Step[] = [];
  /** For each address at which a document is made or retired, those that are current afterwards. */
  readonly #current = new Map<string, Set<number>>();

  constructor(documents: Documents, facts: Facts, commit: number) {
    [this.#documents, this.#facts, this.#commit] = [documents, facts, commit as Seq];
  }

  /** It changes nothing but `spend`. */
  async check(batch: Batch, occupants: Map<number, Occupant>, spend: UnlistedSpend): Promise<void> {
    for (const [id, write] of batch.documents) {
      const known = write.record ? { ...write.record, createdAt: this.#commit } : occupants.get(id)?.document;
      if (!known) throw new Error(`Unknown document: ${id}`);
      const record = known as DocumentRecord;
      if (record.retiredAt !== undefined) throw new Error(`Document ${id} is retired`);
      const content = write.source ? await this.#copied(batch, write) : write.content;
      const latest = content && (await this.#revised(record, content, write.source ? undefined : spend));
      const hasChanged = !!(write.record || write.isRetired);
      if (hasChanged) (await this.#currentAt(record))[write.isRetired ? "delete" : "add"](id);
      this.#steps.push({
        record: write.isRetired ? { ...record, retiredAt: this.#commit } : record,
        hasChanged,
        content,
        latest,
      });
    }
    for (const ids of this.#current.values())
      if (ids.size > 1)
        throw new Error(`The address of document ${[...ids].at(-1)} already has a current incarnation`);
  }

  addTo(change: Change): void {
    for (const { record, hasChanged, content, latest } of this.#steps) {
      if (content && latest) {
        change.addRevision(
          record,
          this.#commit,
          content.kind === "base" ? content : { ...content, since: latest.since },
          latest.value,
        );
        this.#facts.latest.set(record.id, latest);
      }
      if (!hasChanged) continue;
      change.putDocument(record);
      this.#facts.note("document", record);
    }
    for (const [bucket, [id]] of this.#current) this.#facts.current.set(bucket, id ?? null);
  }

  async #currentAt(record: DocumentRecord): Promise<Set<number>> {
    const bucket = buckets.documentsAt(record, true);
    let ids = this.#current.get(bucket);
    if (!ids) {
      if (!this.#facts.current.has(bucket)) await this.#documents.find(record, "current");
      const id = this.#facts.current.get(bucket);
      ids = new Set(typeof id === "number" ? [id] : []);
      this.#current.set(bucket, ids);
    }
    return ids;
  }

  async #revised(record: DocumentRecord, content: DocumentContent, spend?: UnlistedSpend): Promise<Latest> {
    const [{ id, kind, createdAt }, { version }] = [record, content];
    const needsLast = createdAt !== this.#commit && (content.kind === "delta" || kind === TOTALS);
    if (needsLast && !this.#facts.latest.has(id)) await this.#documents.read(id, "current");
    const last = needsLast ? this.#facts.latest.get(id) : undefined;
    if (content.kind === "delta" && last?.version !== version)
      throw new Error(`Document ${id} version transition requires a base`);
    const since = content.kind === "delta" && last ? last.since : this.#commit;
    const value = content.kind === "base" ? content.value : changed(last?.value, content.ops);
    if (kind === TOTALS && value) spend?.addTotals(last?.value ?? {}, value);
    return { version, since, value };
  }

  async #copied(batch: Batch, write: DocumentWrite): Promise<DocumentContent> {
    const { record, source } = write as Required<DocumentWrite>;
    try {
      if (batch.documents.has(source.id))
        throw new Error(`Its source ${source.id} is changed in the same commit`);
      const stored = await this.#documents.read(source.id, source.at);
      if (!stored) throw new Error(`Its source ${source.id} cannot be read`);
      if (!isCopyable(stored.record, record)) throw new Error(`Its source ${source.id} does not match it`);
      return { kind: "base", version: stored.version, value: stored.value };
    } catch (cause) {
      throw cause instanceof StoreError
        ? cause
        : new Error(`Document copy ${record.id} was rejected`, { cause });
    }
  }
}

function isCopyable(source: DocumentRecord, copy: DocumentCreate): boolean {
  const isAlike = (["kind", "key", "history", "fork"] as const).every(
    (member) => source[member] === copy[member],
  );
  return isAlike && source.scope.kind === "conversation" && copy.scope.kind === "conversation";
}

/** Undefined if the operations do not fit. As in pi-durable's own backends, that is for a read to report. */
function changed(value: JsonObject | undefined, ops: readonly Op[]): JsonObject | undefined {
  try {
    return value && applyImmutableBatches(value, [ops]);
  } catch {
    return undefined;
  }
}
