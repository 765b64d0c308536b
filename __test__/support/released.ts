// Stores that a release has written. Never regenerate their fixtures.

import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { findProgram } from "../../scripts/postgres/servers.js";
import { engine } from "./engines.js";
import { newLocation } from "./scratch.js";

export const formats = fileURLToPath(new URL("../fixtures/formats/", import.meta.url));

/** Loads a dump into the schema of a new location. */
export function restoreDump(name, location) {
  const url = new URL(location);
  const input = readFileSync(formats + name, "utf8").replaceAll("pi_fixture", url.searchParams.get("schema"));
  execFileSync(findProgram("psql"), ["-qX", "-v", "ON_ERROR_STOP=1", process.env.TEST_POSTGRES], { input });
}

/** A new store with the fixture for the engine under test, and what that must read as, if it says. */
export function restoreFixture(database, dump) {
  const [location, name] = [newLocation(), engine.isFile ? database : dump];
  if (engine.isFile) copyFileSync(formats + name, location);
  else restoreDump(name, location);
  return {
    location,
    get contents() {
      return JSON.parse(readFileSync(formats + name.replace(/\w+$/, "json"), "utf8"));
    },
  };
}
