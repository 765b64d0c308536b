// Stores that a release has written. Never regenerate their fixtures.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { findProgram } from "../../scripts/postgres/servers.js";

export const formats = fileURLToPath(new URL("../fixtures/formats/", import.meta.url));

/** Loads a dump into the schema of a new location. */
export function restoreDump(name, location) {
  const url = new URL(location);
  const input = readFileSync(formats + name, "utf8").replaceAll("pi_fixture", url.searchParams.get("schema"));
  execFileSync(findProgram("psql"), ["-qX", "-v", "ON_ERROR_STOP=1", process.env.TEST_POSTGRES], { input });
}
