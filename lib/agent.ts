/** Persistence and crash recovery for pi's `Agent` (0.80.10 to 1.x) and `AgentHarness`. */

/// <reference lib="esnext.disposable" preserve="true" />

export { guardHarness } from "./agent/guard-harness.js";
export { persistAgent } from "./agent/persist-agent.js";
export type * from "./agent/types.js";
