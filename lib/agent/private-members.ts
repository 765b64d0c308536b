// Every private member of pi that the guard relies on. The types in the two `pi-shapes.ts` give their shapes.

import { StoreError } from "../support/errors.js";

const CORE = "pi-agent-core 0.80.10 to 1.11";

/** By class: the versions that have them, its methods, and its fields. */
const MEMBERS = {
  // `listeners` is read too. Without it, a tool call costs one more write.
  Agent: [CORE, ["processEvents"], ["activeRun"]],
  AgentHarness: [
    "pi-agent-core 0.80.10 to 0.83",
    ["handleAgentEvent", "createTurnState", "createContext", "createLoopConfig", "flushPendingSessionWrites"],
    ["session", "phase", "runAbortController"],
  ],
  AgentSession: [
    "pi-coding-agent 1.10",
    ["_startRun", "_prepareRun", "_resolveIdleWaitIfIdle", "refreshContext"],
    ["_isAgentRunActive"],
  ],
  SessionManager: ["pi-coding-agent 1.10", ["_persist", "_loadEntries", "branch", "resetLeaf"], []],
} as const;

type Owner = keyof typeof MEMBERS;

/** Fails unless `target` has all that is listed for its class. */
export function probe(owner: Owner, target: object): void {
  const [, methods, fields] = MEMBERS[owner];
  const missing =
    methods.find((name) => typeof Reflect.get(target, name) !== "function") ??
    fields.find((name) => !(name in target));
  if (missing) throw unsupported(owner, `has no ${missing}`);
}

export function unsupported(owner: Owner, fault: string): StoreError {
  const advice = `Upgrade pi-session-sqlite, or use ${MEMBERS[owner][0]}`;
  return new StoreError(
    "invalid_argument",
    `This version of pi cannot be stored: its ${owner} ${fault}. ${advice}`,
  );
}
