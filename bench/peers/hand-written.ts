// What a careful afternoon on better-sqlite3 or node:sqlite gives: the same journal and sync settings as ours,
// prepared statements, totals kept on append, and the live path cached. It has only the methods that are measured.

import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { Session, type SessionStorage, type SessionTreeEntry } from "@earendil-works/pi-agent-core";
import { type Durability, type Handle, type Peer, type Repo, toHandle } from "./peer.js";

const require = createRequire(import.meta.url);

interface Statement {
  run(...values: unknown[]): void;
  get<T>(...values: unknown[]): T;
  all<T>(...values: unknown[]): T[];
}

interface Database {
  exec(sql: string): void;
  prepare(sql: string): Statement;
  close(): void;
}

interface Row {
  json: string;
}

const SCHEMA = `
  PRAGMA journal_mode = WAL;
  CREATE TABLE IF NOT EXISTS sessions (key INTEGER PRIMARY KEY, id TEXT UNIQUE, createdAt TEXT, leaf TEXT,
    messages INTEGER DEFAULT 0, tokens REAL DEFAULT 0, cost REAL DEFAULT 0);
  CREATE TABLE IF NOT EXISTS entries (session INTEGER, id TEXT, parent TEXT, stops INTEGER, json TEXT,
    UNIQUE (session, id));`;

const LIVE_PATH = `
  WITH RECURSIVE path (depth, parent, stops, json) AS (
    SELECT 0, parent, stops, json FROM entries WHERE session = @key AND id = @leaf
    UNION ALL
    SELECT depth + 1, e.parent, e.stops, e.json FROM path JOIN entries e ON e.session = @key AND e.id = path.parent
    WHERE NOT path.stops)
  SELECT json FROM path`;

function openRepo(db: Database, durability: Durability): Repo {
  db.exec(SCHEMA);
  db.exec(
    durability === "process"
      ? "PRAGMA synchronous = NORMAL"
      : "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON",
  );
  const find = db.prepare("SELECT * FROM sessions WHERE id = ?");
  const taken = db.prepare("SELECT 1 FROM entries WHERE session = ? AND id = ?");
  const insert = db.prepare("INSERT INTO entries VALUES (?, ?, ?, ?, ?)");
  const advance = db.prepare(
    "UPDATE sessions SET leaf = ?, messages = messages + ?, tokens = tokens + ?, cost = cost + ? WHERE key = ?",
  );
  const livePath = db.prepare(LIVE_PATH);
  const [begin, commit] = [db.prepare("BEGIN IMMEDIATE"), db.prepare("COMMIT")];
  const parse = ({ json }: Row): SessionTreeEntry => JSON.parse(json);
  function append(key: number, entry: SessionTreeEntry, json: string): void {
    const usage =
      entry.type === "message" && entry.message.role === "assistant" ? entry.message.usage : undefined;
    begin.run();
    insert.run(key, entry.id, entry.parentId, Number(entry.type === "compaction"), json);
    advance.run(
      entry.id,
      Number(entry.type === "message"),
      usage ? usage.input + usage.output : 0,
      usage?.cost.total ?? 0,
      key,
    );
    commit.run();
  }

  function open(id: string): Promise<Handle> {
    let { key, leaf, createdAt } = find.get<{ key: number; leaf: string | null; createdAt: string }>(id);
    let path: SessionTreeEntry[] | undefined;
    const storage: Partial<SessionStorage> = {
      getMetadata: async () => ({ id, createdAt }),
      getLeafId: async () => leaf,
      async createEntryId() {
        for (;;) {
          const candidate = randomUUID().slice(0, 8);
          if (!taken.get(key, candidate)) return candidate;
        }
      },
      async appendEntry(entry) {
        const json = JSON.stringify(entry);
        append(key, entry, json);
        leaf = entry.id;
        if (entry.type === "compaction") path = undefined;
        path?.push(parse({ json }));
      },
      async getPathToRootOrCompaction() {
        path ??= livePath.all<Row>({ key, leaf }).reverse().map(parse);
        return path.slice();
      },
      getEntries: async () =>
        db.prepare("SELECT json FROM entries WHERE +session = ? ORDER BY rowid").all<Row>(key).map(parse),
      getSessionStats: async () => find.get(id),
    };
    return toHandle(new Session(storage as SessionStorage));
  }

  return {
    create() {
      const id = randomUUID();
      db.prepare("INSERT INTO sessions (id, createdAt) VALUES (?, ?)").run(id, new Date().toISOString());
      return open(id);
    },
    open: (reference) => open((reference as { id: string }).id),
    list: async () => db.prepare("SELECT id, createdAt FROM sessions ORDER BY createdAt DESC").all(),
    close: async () => db.close(),
  };
}

function toPeer(name: string, Database: new (file: string) => Database): Peer {
  new Database(":memory:").close();
  return {
    name,
    isHandWritten: true,
    repo: (folder, durability) => openRepo(new Database(`${folder}/sessions.db`), durability),
  };
}

export async function betterSqlite3(): Promise<Peer> {
  return toPeer("better-sqlite3", require("better-sqlite3"));
}

export async function nodeSqlite(): Promise<Peer> {
  return toPeer("node:sqlite", require("node:sqlite").DatabaseSync);
}
