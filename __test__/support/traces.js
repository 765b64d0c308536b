// Looks for a text in all that a store has on the disk, or in a dump of its schema. It needs Node 22, and so is a program:
//   node traces.js <location> <text> [<file of fragments>]
// It prints where the text is, and `fragments`: pieces of the compressed values that hold it, which a later run looks for too.

import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { zstdDecompressSync } from "node:zlib";
import { findProgram } from "../../scripts/postgres/servers.js";

const [location, text, earlier] = process.argv.slice(2);
const escaped = [...text]
  .map((letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`)
  .join("");
const holds = (bytes) => bytes.includes(text) || bytes.includes(escaped);
const [places, fragments] = [new Set(), []];

function readValue(table, value) {
  const isPacked = value.length > 4 && value.readUInt32LE() === 0xfd2fb528;
  if (!holds(isPacked ? zstdDecompressSync(value) : value)) return;
  places.add(isPacked ? `${table} (compressed)` : table);
  // A frame ends with a checksum of all that it holds, so no other has the same last bytes.
  if (isPacked) fragments.push(value.subarray(-12).toString("hex"));
}

function readFiles() {
  const copy = mkdtempSync(join(tmpdir(), "pi-traces-"));
  try {
    const old = earlier
      ? JSON.parse(readFileSync(earlier, "utf8")).map((hex) => Buffer.from(hex, "hex"))
      : [];
    for (const name of readdirSync(dirname(location)).filter((name) => name.startsWith(basename(location)))) {
      cpSync(join(dirname(location), name), join(copy, name));
      const bytes = readFileSync(join(copy, name));
      if (holds(bytes) || old.some((fragment) => bytes.includes(fragment))) places.add(`file ${name}`);
    }
    const database = new DatabaseSync(join(copy, basename(location)));
    for (const { name } of database
      .prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0")
      .all()) {
      const select = database.prepare(`SELECT * FROM ${name}`);
      select.setReadBigInts(true);
      for (const row of select.all())
        for (const value of Object.values(row))
          readValue(name, Buffer.from(value instanceof Uint8Array ? value : `${value}`));
    }
    // The index spells a word as what it adds to the one before.
    database.exec("CREATE VIRTUAL TABLE temp.words USING fts5vocab (main, search, row)");
    if (database.prepare("SELECT 1 FROM words WHERE instr(term, ?)").get(text)) places.add("search");
    database.close();
  } finally {
    rmSync(copy, { recursive: true });
  }
}

function readDump() {
  const schema = new URL(location).searchParams.get("schema");
  const dump = execFileSync(
    findProgram("pg_dump"),
    ["--data-only", `--schema=${schema}`, process.env.TEST_POSTGRES],
    { encoding: "utf8", maxBuffer: 1 << 30 },
  );
  for (const [, table, rows] of dump.matchAll(/^COPY \w+\.(\w+) .*\n([\s\S]*?)^\\\.$/gm)) {
    for (const value of rows.split(/[\t\n]/))
      readValue(table, value.startsWith("\\\\x") ? Buffer.from(value.slice(3), "hex") : Buffer.from(value));
  }
}

if (location.includes("://")) readDump();
else readFiles();
console.log(JSON.stringify({ places: [...places].sort(), fragments }));
