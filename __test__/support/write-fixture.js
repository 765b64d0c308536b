// Writes the fixture of a new format, beside what it must read as. It needs Node 22, and replaces no file.
//
//   node __test__/support/write-fixture.js version-4.db
//   node scripts/postgres/run.js node __test__/support/write-fixture.js postgresql-3.sql

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, parse } from "node:path";
import { openDurableStorage } from "pi-session-sqlite/durable";
import { SessionStore } from "pi-session-sqlite/store";
import { findProgram } from "../../scripts/postgres/servers.js";
import { contentsOf, context } from "./durable.js";
import { fill } from "./every-record.js";
import { readEverything, readRunsAndMarks } from "./everything.js";

const formats = join(import.meta.dirname, "../fixtures/formats/");
const { name, ext } = parse(process.argv[2]);
const [server, root] = [process.env.TEST_POSTGRES, mkdtempSync(join(tmpdir(), "pi-fixture-"))];
const file = join(root, "sessions.db");
const open = (options) =>
  ext === ".db"
    ? SessionStore.open(file, options)
    : SessionStore.connect(server, { schema: "pi_fixture", ...options });

function dump() {
  const sql = execFileSync(findProgram("pg_dump"), ["-O", "-x", "--schema=pi_fixture", server], {
    encoding: "utf8",
    maxBuffer: 1 << 28,
  });
  return sql.replace(/^(--|\\(un)?restrict ).*\n/gm, "").replace(/\n{3,}/g, "\n\n");
}

const writer = await open();
await fill(writer, root);
await writer.close();
writeFileSync(formats + name + ext, ext === ".db" ? readFileSync(file) : dump(), { flag: "wx" });

const reader = await open({ readOnly: true });
const storage = await openDurableStorage(reader, { id: "storage", readOnly: true });
const contents = {
  ...(await readEverything(reader)),
  ...(await readRunsAndMarks(reader)),
  storage: await contentsOf(storage),
};
await storage.close(context);
await reader.close();
writeFileSync(`${formats + name}.json`, `${JSON.stringify(contents)}\n`, { flag: "wx" });
rmSync(root, { recursive: true });
