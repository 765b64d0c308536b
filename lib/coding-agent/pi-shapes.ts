// What storing uses of pi's SDK, and the checks that it still behaves so.

import type { AgentSession, SessionManager } from "@earendil-works/pi-coding-agent";
import { probe, unsupported } from "../agent/private-members.js";
import type { Entry } from "../store/types.js";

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

export interface Session extends Pick<AgentSession, "refreshContext"> {
  agent: object;
  sessionManager: unknown;
  _startRun: Start;
  _prepareRun: Start;
  _isAgentRunActive: boolean;
  _resolveIdleWaitIfIdle(): void;
}

/** A manager that keeps its entries in memory, tried out first on one that is thrown away. */
export function newManager(sdk: Sdk, cwd: string): Manager {
  if (typeof sdk.SessionManager?.inMemory !== "function")
    throw unsupported("SessionManager", "has no inMemory");
  const make = (): Manager => sdk.SessionManager.inMemory(cwd) as unknown as Manager;
  const [trial, persisted] = [make(), [] as string[]];
  probe("SessionManager", trial);
  trial._persist = ({ id }) => void persisted.push(id);
  const id = trial.appendCustomEntry("trial");
  if (persisted[0] !== id) throw unsupported("SessionManager", "does not pass new entries to _persist");
  const manager = make();
  manager._loadEntries([trial.getHeader() ?? {}, ...trial.getEntries()]);
  if (!manager.getEntry(id)) throw unsupported("SessionManager", "does not take entries from _loadEntries");
  return make();
}

export function checkedSession(created: AgentSession, manager: Manager): Session {
  const session = created as unknown as Session;
  probe("AgentSession", session);
  probe("Agent", session.agent);
  if (session.sessionManager !== manager)
    throw unsupported("AgentSession", "does not use the manager that it is given");
  return session;
}
