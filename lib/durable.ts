// pi-session-sqlite/durable: the storage of pi-durable, as a session of a store.

export { runUntilIdle } from "./durable/idle.js";
export { importDurableStorage } from "./durable/import.js";
export { openDurableStorage } from "./durable/open.js";
export type { DurableImport, DurableImportOptions, DurableOptions } from "./durable/types.js";
