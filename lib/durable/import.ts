import type { DocumentRecord, EntryRecord } from "@earendil-works/pi-durable";
import { yieldIfDue } from "../native/pacing.js";
import { file } from "../store/option-rules.js";
import type { SessionScope } from "../store/session-scope.js";
import { pause } from "../support/abort.js";
import * as is from "../support/arguments.js";
import { ignoring, StoreError } from "../support/errors.js";
import { Documents } from "./documents.js";
import { buckets, ONLY, type Revision } from "./layout.js";
import { Link } from "./link.js";
import { checked, headOf, sessionOf } from "./open.js";
import { Owner } from "./owner.js";
import { Records } from "./records.js";
import { TOTALS, UnlistedSpend } from "./spend.js";
import { type Row, StockFile } from "./stock-file.js";
import type { DurableImport, DurableImportOptions } from "./types.js";
import { Writer } from "./writer.js";

/** About how much one write holds, with this much counted for each row beyond its text. */
const WRITE_CHARS = 512 << 10;
const ROW_CHARS = 512;
const RETRY_MS = 100;

/** Makes the storage `id` of a file of pi-durable's SQLite backend. Nobody can open it until it is whole. Safe to repeat. */
export async function importDurableStorage(
  store: SessionScope,
  path: string,
  options: DurableImportOptions,
): Promise<DurableImport> {
  const { id, prefix = "" } = checked(store, options, { prefix: is.optional(is.string) });
  const source = await StockFile.open(file("file", path), prefix);
  try {
    for (;;) {
      options.signal?.throwIfAborted();
      const imported = await attempt(store, source, options);
      if (imported !== undefined) return { id, imported };
      await pause(RETRY_MS, options.signal);
    }
  } finally {
    source.close();
  }
}

/** Undefined if it is to be made again, as while another process is importing the file. */
async function attempt(
  store: SessionScope,
  source: StockFile,
  options: DurableImportOptions,
): Promise<boolean | undefined> {
  const [{ id }, session] = [options, await sessionOf(store, options)];
  let link = new Link(session);
  try {
    // Another process may be deleting what a third has left unfinished.
    const head = await headOf(session).catch(ignoring("not_found"));
    if (head && !head.isImporting) {
      if ((await link.get(buckets.source, ONLY)) === source.fingerprint) return false;
      throw new StoreError(
        "already_exists",
        `The storage ${id} has other content than the file. Choose another \`id\`, or delete it`,
      );
    }
    const owner = await Owner.take(session, { onLiveRun: "reject" }).catch(ignoring("conflict", "not_found"));
    link = owner ?? link;
    if (owner?.head?.isImporting) await store.delete(id, { keepUsage: false });
    if (!owner || owner.head) return undefined;
    await new Importer(source, owner, options.signal).run();
    return true;
  } finally {
    await link.close();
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
