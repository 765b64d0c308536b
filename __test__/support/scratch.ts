import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SessionStore } from "pi-session-sqlite/store";
import { onTestFinished } from "vitest";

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

export async function openStore(path = join(scratch(), "sessions.db"), options = {}) {
  return closing(await SessionStore.open(path, options));
}
