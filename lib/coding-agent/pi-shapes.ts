// The private members of pi's SDK that storing relies on, and the checks that they are still there.

import type { AgentSession, SessionManager } from "@earendil-works/pi-coding-agent";
import type { Entry } from "../store/types.js";
import { StoreError } from "../support/errors.js";

export type Sdk = typeof import("@earendil-works/pi-coding-agent");

export interface Manager
  extends Pick<
    SessionManager,
    "getLeafId" | "getHeader" | "branch" | "resetLeaf" | "buildSessionContext" | "appendCustomEntry"
  > {
  getEntries(): Entry[];
  getEntry(id: string): Entry | undefined;
  _persist(entry: Entry): void;
  _loadEntries(entries: object[]): void;
  newSession(): void;
  createBranchedSession(): void;
  setSessionFile(): void;
}

type Start = (...args: unknown[]) => Promise<unknown>;

export interface Session extends Pick<AgentSession, "abort" | "dispose" | "refreshContext"> {
  agent: object;
  sessionManager: unknown;
  compact: Start;
  navigateTree: Start;
  _startRun: Start;
  _prepareRun: Start;
  _isAgentRunActive: boolean;
  _resolveIdleWaitIfIdle(): void;
}

export function unsupported(sdk: Sdk, fault: string): StoreError {
  return new StoreError(
    "invalid_argument",
    `pi-session-sqlite cannot store the sessions of pi-coding-agent ${sdk.VERSION}: ${fault}. ` +
      "Upgrade pi-session-sqlite, or use pi-coding-agent 1.10",
  );
}

/** A manager that keeps its entries in memory, tried out first on one that is thrown away. */
export function newManager(sdk: Sdk, cwd: string): Manager {
  requireMethods(sdk, "SessionManager", sdk.SessionManager, ["inMemory"]);
  const make = (): Manager => sdk.SessionManager.inMemory(cwd) as unknown as Manager;
  const [trial, persisted] = [make(), [] as string[]];
  requireMethods(sdk, "SessionManager", trial, ["_persist", "_loadEntries", "branch", "resetLeaf"]);
  trial._persist = ({ id }) => void persisted.push(id);
  const id = trial.appendCustomEntry("trial");
  if (persisted[0] !== id) throw unsupported(sdk, "its SessionManager does not pass new entries to _persist");
  const manager = make();
  manager._loadEntries([trial.getHeader() ?? {}, ...trial.getEntries()]);
  if (!manager.getEntry(id))
    throw unsupported(sdk, "its SessionManager does not take entries from _loadEntries");
  return make();
}

export function checkedSession(sdk: Sdk, created: AgentSession, manager: Manager): Session {
  const session = created as unknown as Session;
  requireMethods(sdk, "AgentSession", session, [
    "_startRun",
    "_prepareRun",
    "_resolveIdleWaitIfIdle",
    "refreshContext",
  ]);
  if (session._isAgentRunActive !== false)
    throw unsupported(sdk, "its AgentSession has no _isAgentRunActive");
  if (session.sessionManager !== manager)
    throw unsupported(sdk, "its AgentSession does not use the manager that it is given");
  return session;
}

function requireMethods(sdk: Sdk, owner: string, target: object | undefined, names: string[]): void {
  const missing = names.find((name) => typeof Reflect.get(target ?? {}, name) !== "function");
  if (missing) throw unsupported(sdk, `its ${owner} has no ${missing}`);
}
