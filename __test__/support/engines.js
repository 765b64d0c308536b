// The engines that the tests of behaviour run on. Plain JavaScript, so that a child process can load it too.

import { dirname, join } from "node:path";

/**
 * An engine says where a new store can be made, given an empty folder, and how to open a store and a repo there.
 * The package is loaded late, because vitest's configuration reads this list before there is a build.
 */
export const ENGINES = {
  sqlite: sqlite(),
};

export const engine = ENGINES[process.env.TEST_ENGINE ?? "sqlite"];

function sqlite(defaults = {}) {
  return {
    newLocation: (folder) => join(folder, "sessions.db"),
    async open(location, options) {
      const { SessionStore } = await import("pi-session-sqlite/store");
      return SessionStore.open(location, { ...defaults, ...options });
    },
    newRepo: ({ SqliteSessionRepo }, location, options) =>
      new SqliteSessionRepo({ sessionsRoot: dirname(location), ...defaults, ...options }),
  };
}
