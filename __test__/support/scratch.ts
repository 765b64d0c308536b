import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { engine } from "./engines.js";

/** A folder that lasts as long as the test. */
export function scratch() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "pi-sessions-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

export function closing(handle) {
  onTestFinished(() => handle.close());
  return handle;
}

/** Where a new store of the engine under test can be made. */
export function newLocation() {
  return engine.newLocation(scratch());
}

export async function openStore(location = newLocation(), options = {}) {
  return closing(await engine.open(location, options));
}
