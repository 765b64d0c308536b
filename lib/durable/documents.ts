import { applyImmutableBatches } from "@earendil-works/chord/delta";
import {
  type Cursor,
  type DocumentAddress,
  type DocumentPoint,
  type DocumentQuery,
  type DocumentRecord,
  type JsonObject,
  type Page,
  StorageRequestError,
  type StoredDocument,
} from "@earendil-works/pi-durable";
import { StoreError } from "../support/errors.js";
import type { Facts } from "./facts.js";
import { buckets, keepsHistory, type Revision } from "./layout.js";
import type { Link } from "./link.js";
import type { Records } from "./records.js";
import { matches, scanOf } from "./scan.js";

/** How often a viewer starts again when the owner has replaced a base while it was reading. */
const ATTEMPTS = 100;

/** Reads documents, as they are or as they were at a commit. */
export class Documents {
  readonly #link: Link;
  readonly #records: Records;
  readonly #facts: Facts | undefined;

  constructor(link: Link, records: Records, facts?: Facts) {
    [this.#link, this.#records, this.#facts] = [link, records, facts];
  }

  async find(address: DocumentAddress, at: DocumentPoint): Promise<DocumentRecord | undefined> {
    const index = buckets.documentsAt(address, at === "current");
    const admits = (record: DocumentRecord): boolean => isAliveAt(record, at);
    const [record] = (await this.#records.scan("document", index, scanOf({}, 1, undefined), admits)).items;
    if (at === "current") this.#facts?.current.set(index, record?.id ?? null);
    return record;
  }

  scan(
    { scope, at, kind, ...rest }: DocumentQuery,
    limit: number,
    cursor?: Cursor,
  ): Promise<Page<DocumentRecord, Cursor>> {
    const admits = (record: DocumentRecord): boolean => isAliveAt(record, at) && matches({ kind }, record);
    return this.#records.scan(
      "document",
      buckets.documentsIn(scope, at === "current"),
      scanOf(rest, limit, cursor),
      admits,
    );
  }

  async read(id: number, at: DocumentPoint): Promise<StoredDocument | undefined> {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const record = this.#facts?.document(id) ?? (await this.#records.get<DocumentRecord>("document", id));
      if (record && at !== "current" && !keepsHistory(record))
        throw new StorageRequestError(`Document ${id} does not retain historical content`);
      if (!record || !isAliveAt(record, at)) return undefined;
      const [since, base, ...deltas] = await this.#revisions(id, at === "current" ? Infinity : at);
      if (base?.kind !== "base") continue;
      const batches = deltas.map((delta) => (delta.kind === "delta" ? delta.ops : []));
      const [{ version }, value] = [base, applyImmutableBatches(base.value, batches) as JsonObject];
      if (at === "current") this.#facts?.latest.set(id, { version, since, value });
      return { record, version, value, deltasSinceBase: deltas.length };
    }
    throw new StoreError("corrupt", `Document ${id} has lost the revision that its others build on`);
  }

  /** The commit of the last base up to `last`, and the revisions from there on. */
  async #revisions(id: number, last: number): Promise<[since: number, ...Revision[]]> {
    const bucket = buckets.revisionsOf(id);
    const [latest] = await this.#link.within(bucket, { last, isDescending: true, limit: 1 });
    if (!latest) return [0];
    const first = (latest.value as Revision).since;
    const items =
      first === undefined ? [latest] : await this.#link.within(bucket, { first, last: latest.number });
    return [first ?? latest.number, ...items.map(({ value }) => value as Revision)];
  }
}

function isAliveAt({ createdAt, retiredAt }: DocumentRecord, at: DocumentPoint): boolean {
  return at === "current" ? retiredAt === undefined : createdAt <= at && at < (retiredAt ?? Infinity);
}
