// What stock SQLite gives for a plain question: FTS5 with the porter stemmer, any word, and bm25 over whole sessions.

import { createRequire } from "node:module";

interface Database {
  exec(sql: string): void;
  prepare(sql: string): { run(...values: unknown[]): void; all(...values: unknown[]): { rowid: number }[] };
}

interface Message {
  content?: string | { text?: string; thinking?: string; name?: string; arguments?: object }[];
  output?: string;
}

export class Fts5Baseline {
  readonly #database: Database;

  /** It needs Node 22. */
  constructor(file: string) {
    this.#database = new (createRequire(import.meta.url)("node:sqlite").DatabaseSync)(file);
    this.#database.exec("CREATE VIRTUAL TABLE sessions USING fts5 (text, content = '', tokenize = 'porter')");
  }

  add(number: number, messages: object[]): void {
    const text = (messages as Message[]).flatMap(textsOf).join("\n");
    this.#database.prepare("INSERT INTO sessions (rowid, text) VALUES (?, ?)").run(BigInt(number), text);
  }

  optimize(): void {
    this.#database.exec("INSERT INTO sessions (sessions) VALUES ('optimize')");
  }

  search(question: string, limit: number): number[] {
    const anyWord = Array.from(question.matchAll(/[\p{L}\p{N}]+/gu), ([word]) => `"${word}"`).join(" OR ");
    const select = "SELECT rowid FROM sessions WHERE sessions MATCH ? ORDER BY bm25(sessions) LIMIT ?";
    return this.#database
      .prepare(select)
      .all(anyWord, BigInt(limit))
      .map(({ rowid }) => rowid);
  }
}

function textsOf({ content = [], output }: Message): unknown[] {
  if (typeof content === "string") return [content];
  return [
    output,
    ...content.flatMap((block) => [
      block.text,
      block.thinking,
      block.name,
      ...Object.values(block.arguments ?? {}),
    ]),
  ];
}
