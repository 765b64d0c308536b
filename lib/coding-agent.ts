/** Keeps a session of pi's SDK (pi-coding-agent) in the store. */

/// <reference lib="esnext.disposable" preserve="true" />

export type { StoredAgentSession, StoredAgentSessionOptions } from "./coding-agent/create.js";
export { createStoredAgentSession } from "./coding-agent/create.js";
