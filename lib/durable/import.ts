import type { DocumentRecord, EntryRecord } from "@earendil-works/pi-durable";
import { yieldIfDue } from "../native/pacing.js";
import { file } from "../store/option-rules.js";
import type { SessionScope } from "../store/session-scope.js";
import * as is from "../support/arguments.js";
import { StoreError } from "../support/errors.js";
import { Documents } from "./documents.js";
import { buckets, ONLY, type Revision } from "./layout.js";
import { checked, own } from "./open.js";
import type { Owner } from "./owner.js";
import { Records } from "./records.js";
import { TOTALS, UnlistedSpend } from "./spend.js";
import { type Row, StockFile } from "./stock-file.js";
import type { DurableImport, DurableImportOptions } from "./types.js";
import { Writer } from "./writer.js";

/** About how much one write holds, with this much counted for each row beyond its text. */
const WRITE_CHARS = 512 << 10;
const ROW_CHARS = 512;

/** Makes the storage `id` of a file of pi-durable's SQLite backend. Nobody can open it until it is whole. Safe to repeat. */
export async function importDurableStorage(
  store: SessionScope,
  path: string,
  options: DurableImportOptions,
): Promise<DurableImport> {
  const { id, prefix = "" } = checked(store, options, { prefix: is.optional(is.string) });
  const source = await StockFile.open(file("file", path), prefix);
  const discard = (): Promise<void> => store.delete(id, { keepUsage: false });
  let owner: Owner | undefined;
  try {
    owner = await own(store, { ...options, onLiveRun: "reject" });
    if (owner.head?.isImporting) {
      await discard().finally(() => owner?.close());
      owner = await own(store, { ...options, onLiveRun: "reject" });
    }
    if (!owner.head) {
      await new Importer(source, owner, options.signal).run();
      return { id, imported: true };
    }
    if ((await owner.get(buckets.source, ONLY)) === source.fingerprint) return { id, imported: false };
    throw new StoreError(
      "already_exists",
      `The storage ${id} has other content than ${path}. Choose another \`id\`, or delete it`,
    );
  } finally {
    source.close();
    await owner?.close();
  }
}

class Importer {
  readonly #source: StockFile;
  readonly #owner: Owner;
  readonly #signal: AbortSignal | undefined;
  readonly #spend = new UnlistedSpend();
  /** The time of the last message that has one. */
  #timestamp: string | undefined;
  #chars = 0;
  #writes = 0;

  constructor(source: StockFile, owner: Owner, signal: AbortSignal | undefined) {
    [this.#source, this.#owner, this.#signal] = [source, owner, signal];
  }

  async run(): Promise<void> {
    const [source, owner] = [this.#source, this.#owner];
    await this.#each(source.rows("conversations"), ({ record }) =>
      owner.change.addConversation(JSON.parse(record)),
    );
    await this.#each(source.rows("tasks"), ({ record }) => owner.change.putTask(JSON.parse(record)));
    await this.#each(source.rows("submissions"), ({ record }) =>
      owner.change.putSubmission(JSON.parse(record)),
    );
    await this.#entries();
    await this.#documents();
    const { wake } = await Writer.of(owner);
    owner.change.addSpend(this.#spend, this.#timestamp ?? new Date().toISOString());
    owner.change.put(buckets.source, ONLY, source.fingerprint);
    owner.stage({ commit: source.lastCommit, nextId: source.nextId, wake });
    await owner.flush();
  }

  async #entries(): Promise<void> {
    const lengths = new Map<number, number>();
    await this.#each(this.#source.rows("entries"), ({ record, commit_seq }) => {
      const entry: EntryRecord = JSON.parse(record);
      this.#timestamp = new Date(entry.model?.[0]?.timestamp ?? Number.NaN).toJSON() ?? this.#timestamp;
      const [committed, timestamp] = [
        { entry, commitSeq: Number(commit_seq) },
        this.#timestamp ?? new Date().toISOString(),
      ];
      const [, length] = this.#owner.change.addEntry(committed, timestamp, (id) => lengths.get(id) ?? 1);
      if (length > 1) lengths.set(entry.id, length);
      this.#spend.subtract(entry);
    });
  }

  async #documents(): Promise<void> {
    const [owner, totals] = [this.#owner, [] as number[]];
    for (const row of this.#source.rows("documents")) {
      const times = { createdAt: row.created_at, retiredAt: row.retired_at ?? undefined };
      const record: DocumentRecord = { ...JSON.parse(row.record), ...times };
      let since = 0;
      await this.#each(this.#source.revisionsOf(record.id), ({ seq, kind, version, content }) => {
        const parsed = JSON.parse(content as string);
        if (kind === "base") since = Number(seq);
        const revision =
          kind === "base" ? { kind, version, value: parsed } : { kind, version, ops: parsed, since };
        owner.change.addRevision(record, Number(seq), revision as Revision);
      });
      await this.#each([row], () => owner.change.putDocument(record));
      if (record.kind === TOTALS) totals.push(record.id);
    }
    await this.#write();
    const documents = new Documents(owner, new Records(owner));
    for (const id of totals) this.#spend.addTotals({}, (await documents.read(id, "current"))?.value ?? {});
  }

  async #each(rows: Iterable<Row>, add: (row: Row) => void): Promise<void> {
    for (const row of rows) {
      add(row);
      this.#chars += ROW_CHARS + `${row.record ?? row.content}`.length;
      await (this.#chars < WRITE_CHARS ? yieldIfDue() : this.#write());
    }
  }

  async #write(): Promise<void> {
    this.#signal?.throwIfAborted();
    this.#owner.stage({ commit: ++this.#writes, nextId: 0, isImporting: true, wake: null });
    await this.#owner.flush();
    this.#chars = 0;
  }
}
