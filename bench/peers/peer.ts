import {
  type AgentMessage,
  type JsonlSessionMetadata,
  JsonlSessionRepo,
  type JsonlSessionRepoApi,
  type Session,
} from "@earendil-works/pi-agent-core";
import { NodeExecutionEnv } from "@earendil-works/pi-agent-core/node";
import { SqliteSessionRepo } from "pi-session-sqlite";
import { isCompaction, messageAt, SUMMARY, tailBefore } from "../data.js";

/** Ours syncs every write by default. With `"process"` it syncs none, like the JSONL store. */
export type Durability = "process" | undefined;

export interface Peer {
  name: string;
  isHandWritten?: boolean;
  /** Set if it ignores `durability`. */
  syncs?: "always" | "never";
  repo(folder: string, durability: Durability): Repo;
}

export interface Repo {
  create(): Promise<Handle>;
  open(reference: unknown): Promise<Handle>;
  list(): Promise<unknown[]>;
  fork?(reference: unknown): Promise<unknown>;
  close(): Promise<void>;
}

export interface Handle {
  reference: unknown;
  appendMessage(message: AgentMessage): Promise<unknown>;
  compact(retainedTail: AgentMessage[]): Promise<unknown>;
  buildContext(): Promise<unknown>;
  getEntries(): Promise<unknown[]>;
  getStats(): Promise<unknown>;
  /** For a store that allows only one handle on a session. */
  release?(): Promise<void>;
}

export function append(session: Handle, index: number): Promise<unknown> {
  return isCompaction(index) ? session.compact(tailBefore(index)) : session.appendMessage(messageAt(index));
}

export async function fill(
  session: Handle,
  from: number,
  count: number,
  buildsContext = false,
): Promise<void> {
  for (let index = from; index < from + count; index++) {
    await append(session, index);
    if (buildsContext && index % 100 === 0) await session.buildContext();
  }
}

export async function toHandle(session: Session): Promise<Handle> {
  return {
    reference: await session.getMetadata(),
    appendMessage: (message) => session.appendMessage(message),
    compact: (tail) => session.appendCompaction(SUMMARY, undefined, 1, undefined, undefined, undefined, tail),
    buildContext: () => session.buildContext(),
    getEntries: () => session.getEntries(),
    getStats: () => session.getSessionStats(),
  };
}

function toRepo(repo: JsonlSessionRepoApi & { close?(): Promise<void> }): Repo {
  return {
    create: async () => toHandle(await repo.create({ cwd: "/bench" })),
    open: async (reference) => toHandle(await repo.open(reference as JsonlSessionMetadata)),
    list: () => repo.list(),
    fork: (reference) => repo.fork(reference as JsonlSessionMetadata, { cwd: "/bench" }),
    close: async () => repo.close?.(),
  };
}

const fs = new NodeExecutionEnv({ cwd: process.cwd() });

export const harnessPeers: [Peer, Peer] = [
  {
    name: "pi-session-sqlite",
    repo: (sessionsRoot, durability) => toRepo(new SqliteSessionRepo({ fs, sessionsRoot, durability })),
  },
  {
    name: "JSONL 0.83",
    syncs: "never",
    repo: (sessionsRoot) => toRepo(new JsonlSessionRepo({ fs, sessionsRoot })),
  },
];
