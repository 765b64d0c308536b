import { expandHome } from "../support/pi-files.js";
import { isPostgresUrl } from "../support/urls.js";
import type { SessionStore } from "./session-store.js";
import type { OpenOptions } from "./types.js";

/** Opens a file or a URL as a user has typed it. */
export async function openLocation(location: string, options: OpenOptions = {}): Promise<SessionStore> {
  // Loaded late, so that `--help` and pi's start need no binary, and a missing one is reported like any other failure.
  const { SessionStore } = await import("./session-store.js");
  return isPostgresUrl(location)
    ? SessionStore.connect(location, options)
    : SessionStore.open(expandHome(location), options);
}
