/** The store itself. This entry needs no pi package. */

/// <reference lib="esnext.disposable" preserve="true" />

export type { Journal } from "./store/journal.js";
export type * from "./store/journal-types.js";
export type * from "./store/run-types.js";
export type { SessionScope } from "./store/session-scope.js";
export { SessionStore } from "./store/session-store.js";
export type { StoredSession } from "./store/stored-session.js";
export type * from "./store/types.js";
export { StoreError, type StoreErrorCode } from "./support/errors.js";
