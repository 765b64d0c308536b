import {
  type Cursor,
  type EntryQuery,
  type EntryRecord,
  type Page,
  StorageRequestError,
} from "@earendil-works/pi-durable";
import { type Committed, fromParts, type Part } from "./entries.js";
import { buckets, type Place } from "./layout.js";
import type { Link, Range } from "./link.js";
import type { Records } from "./records.js";
import { pageOf, scanOf } from "./scan.js";

/** Reads entries. A conversation sees its own, and those of its ancestors up to where it was forked. */
export class Transcripts {
  readonly #link: Link;
  readonly #records: Records;

  constructor(link: Link, records: Records) {
    [this.#link, this.#records] = [link, records];
  }

  async entry(id: number): Promise<Committed | undefined> {
    const place = await this.#link.get<Place>("entry", id);
    return place && (await this.#read([place]))[0];
  }

  async visibleEntry(conversationId: number, id: number): Promise<Committed | undefined> {
    return (
      await this.#read(await this.#places(buckets.entriesOf, conversationId, { first: id, last: id }))
    )[0];
  }

  async latestHead(conversationId: number, last = Infinity): Promise<EntryRecord | undefined> {
    return (await this.#read(await this.#places(buckets.headsOf, conversationId, { last })))[0]?.entry;
  }

  async scan(query: EntryQuery, limit: number, cursor?: Cursor): Promise<Page<EntryRecord, Cursor>> {
    const { conversationId, minEntryId = -Infinity, maxEntryId = Infinity, ...rest } = query;
    const scan = scanOf(rest, limit, cursor, "descending");
    const places = await this.#places(buckets.entriesOf, conversationId, {
      first: Math.max(scan.first, minEntryId),
      last: Math.min(scan.last, maxEntryId),
      isDescending: scan.isDescending,
      limit: scan.limit + 1,
    });
    const found = await this.#read(places.slice(0, scan.limit));
    return pageOf(
      found.map(({ entry }) => entry),
      scan,
      places.length > scan.limit,
    );
  }

  /** By default the newest one. */
  async #places(
    bucketOf: (conversationId: number) => string,
    conversationId: number,
    { first = -Infinity, last = Infinity, isDescending = true, limit = 1 }: Range,
  ): Promise<Place[]> {
    const [lineage, places] = [await this.#lineage(conversationId, last), [] as Place[]];
    for (const [id, upTo] of isDescending ? lineage : lineage.reverse()) {
      if (places.length >= limit) break;
      const range = { first, last: upTo, isDescending, limit: limit - places.length };
      for (const { value } of await this.#link.within(bucketOf(id), range)) places.push(value as Place);
    }
    return places;
  }

  /** A conversation and its ancestors, each with the last id that is seen of it. */
  async #lineage(conversationId: number, last: number): Promise<[id: number, upTo: number][]> {
    const lineage = new Map<number, number>();
    for (let [id, upTo] = [conversationId, last]; !lineage.has(id); ) {
      const conversation = await this.#records.conversation(id);
      if (!conversation) throw new StorageRequestError(`Unknown conversation: ${id}`);
      lineage.set(id, upTo);
      if (conversation.parent)
        [id, upTo] = [conversation.parent.conversationId, Math.min(upTo, conversation.parent.at)];
    }
    return [...lineage];
  }

  async #read(places: Place[]): Promise<Committed[]> {
    if (places.length === 0) return [];
    const seqs = places.map(([first, length]) => Array.from({ length }, (_, part) => first + part));
    const parts = await this.#link.entriesAt(seqs.flat());
    return seqs.map((own) => fromParts(own.map((seq) => parts.get(seq) as Part)));
  }
}
