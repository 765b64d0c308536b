import type { DocumentRecord, JsonObject } from "@earendil-works/pi-durable";
import { KINDS, type Kind } from "./layout.js";
import type { Link } from "./link.js";

const CAPACITY = 2048;

/** A map that forgets what was set longest ago. */
export class Recent<Key, Value> extends Map<Key, Value> {
  override set(key: Key, value: Value): this {
    this.delete(key);
    if (this.size >= CAPACITY) this.delete(this.keys().next().value as Key);
    return super.set(key, value);
  }
}

/** What a commit has to know of the record that has an id. */
export interface Occupant {
  kind: Kind;
  conversationId?: number;
  requestId?: string;
  document?: DocumentRecord;
}

/** A document's last revision. */
export interface Latest {
  version: number;
  /** The commit of its base. */
  since: number;
  /** As the owner has it. It shares its parts with the owner's, which never change. */
  value: JsonObject | undefined;
}

/** What the owner has lately read or written. Nobody else writes, so this spares a commit its reads. */
export class Facts {
  readonly latest = new Recent<number, Latest>();
  /** By the bucket of an address, the document that is current there. */
  readonly current = new Recent<string, number | null>();
  readonly #occupants = new Recent<number, Occupant>();
  readonly #minted = new Recent<number, true>();
  readonly #link: Link;
  #nextToMint: number;
  /** Above every id that is stored. */
  #nextId: number;

  constructor(link: Link, nextId: number) {
    [this.#link, this.#nextId, this.#nextToMint] = [link, nextId, nextId];
  }

  get nextId(): number {
    return this.#nextId;
  }

  mint(): number {
    const id = Math.max(this.#nextToMint, this.#nextId);
    if (!Number.isSafeInteger(id)) throw new Error("ID space is exhausted");
    this.#nextToMint = id + 1;
    this.#minted.set(id, true);
    return id;
  }

  /** For a record that is stored, or about to be. */
  note(kind: Kind, record: { id: number; conversationId?: number; requestId?: string }): void {
    const { id, conversationId, requestId } = record;
    const document = kind === "document" ? (structuredClone(record) as DocumentRecord) : undefined;
    this.#occupants.set(id, { kind, conversationId, requestId, document });
    this.#minted.delete(id);
    this.#nextId = Math.max(this.#nextId, id + 1);
  }

  document(id: number): DocumentRecord | undefined {
    return structuredClone(this.#occupants.get(id)?.document);
  }

  /** Those of these ids that are taken. */
  async occupants(ids: number[]): Promise<Map<number, Occupant>> {
    const [found, unknown] = [new Map<number, Occupant>(), new Set<number>()];
    for (const id of ids) {
      const occupant = this.#occupants.get(id);
      if (occupant) found.set(id, occupant);
      else if (id < this.#nextId && !this.#minted.has(id)) unknown.add(id);
    }
    const keys = [...unknown].flatMap((id) => KINDS.map((kind): [string, number] => [kind, id]));
    for (const { bucket, number: id, value } of await this.#link.at(keys)) {
      this.note(bucket as Kind, { ...(value as object), id });
      found.set(id, this.#occupants.get(id) as Occupant);
    }
    return found;
  }
}
