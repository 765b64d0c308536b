// Reads a file of pi-durable's own SQLite backend, at one moment and without changing it.

import { existsSync } from "node:fs";
import { messageOf, StoreError } from "../support/errors.js";
import { hashOf } from "./layout.js";

const LATEST_VERSION = 2;
const PAGE = 64;

export interface Row {
  id: number;
  record: string;
  [column: string]: unknown;
}

/** As much of `node:sqlite` as is used here. Node 20 has none, and nor have its types. */
interface Database {
  exec(sql: string): void;
  prepare(sql: string): { all(...values: unknown[]): Row[] };
  close(): void;
}

export class StockFile {
  readonly nextId: number;
  readonly lastCommit: number;
  /** It is another once the file has had a commit, and for another storage. */
  readonly fingerprint: string;
  readonly #database: Database;
  readonly #prefix: string;

  private constructor(database: Database, prefix: string) {
    [this.#database, this.#prefix] = [database, prefix];
    database.exec("PRAGMA busy_timeout = 1000; BEGIN");
    const version = this.#select("max(version) AS version", "durable_schema")[0]?.version;
    if (Number(version) > LATEST_VERSION)
      throw new StoreError("newer_format", `Its schema has version ${version}. Upgrade pi-session-sqlite`);
    const [numbers] = this.#select("next_id, next_seq", "durable_metadata");
    [this.nextId, this.lastCommit] = [Number(numbers?.next_id), Number(numbers?.next_seq) - 1];
    const ends = [
      this.#select("record", "entries", "ORDER BY id DESC LIMIT 1"),
      this.#select("content", "document_revisions", "LIMIT 16"),
    ];
    this.fingerprint = hashOf([numbers, ends]);
  }

  static async open(path: string, prefix: string): Promise<StockFile> {
    if (!existsSync(path)) throw new StoreError("not_found", `There is no file ${path}`);
    const { DatabaseSync } = await import("node:sqlite" as string);
    let database: Database | undefined;
    try {
      database = new DatabaseSync(path, { readOnly: true }) as Database;
      return new StockFile(database, prefix);
    } catch (cause) {
      database?.close();
      const [code, advice] =
        cause instanceof StoreError
          ? [cause.code, ""]
          : (["not_a_store", ". If its tables have a prefix, give `prefix`"] as const);
      throw new StoreError(
        code,
        `${path} cannot be read as a storage of pi-durable: ${messageOf(cause)}${advice}`,
        { cause },
      );
    }
  }

  /** A table's rows, by id. */
  rows(table: string): Iterable<Row> {
    return this.#pages((last) =>
      this.#select("*", table, `WHERE id > ? ORDER BY id LIMIT ${PAGE}`, last?.id ?? -Infinity),
    );
  }

  revisionsOf(document: number): Iterable<Row> {
    const rest = `WHERE document_id = ? AND seq > ? ORDER BY seq LIMIT ${PAGE}`;
    return this.#pages((last) =>
      this.#select("*", "document_revisions", rest, document, last?.seq ?? -Infinity),
    );
  }

  close(): void {
    this.#database.close();
  }

  *#pages(after: (last?: Row) => Row[]): Iterable<Row> {
    for (let page = after(); page.length > 0; page = page.length < PAGE ? [] : after(page.at(-1)))
      yield* page;
  }

  #select(columns: string, table: string, rest = "", ...values: unknown[]): Row[] {
    const name = `${this.#prefix}${table}`.replaceAll('"', '""');
    return this.#database.prepare(`SELECT ${columns} FROM "${name}" ${rest}`).all(...values);
  }
}
