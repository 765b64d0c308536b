// pi's own SQLite backend. It belongs to a later pi with another interface, so each operation is mapped
// to its nearest one. It has no `buildContext`: reading the branch back to the last compaction stands in.

import { SUMMARY } from "../data.js";
import { load } from "../installed/load.js";
import type { Handle, Peer } from "./peer.js";

interface Branch {
  getTipId(context: unknown): Promise<string | null>;
  appendMessage(message: object, context: unknown): Promise<string>;
  findEntries(query: object, context: unknown): Promise<unknown[]>;
}

interface BackendSession {
  metadata: object;
  idGenerator: { next(): string };
  branch(name: string, context: unknown): Promise<Branch | undefined>;
  createBranch(name: string, at: null, context: unknown): Promise<Branch>;
  mutate(
    work: (mutator: { commit(writes: unknown[], context: unknown): Promise<unknown> }) => unknown,
    context: unknown,
  ): Promise<unknown>;
  findEntries(query: undefined, context: unknown): Promise<unknown[]>;
  getStats(context: unknown): Promise<unknown>;
  close(context: unknown): Promise<void>;
}

export async function piBackend(): Promise<Peer> {
  const { SqliteSessionRepo, createNodeSqliteFactory } = await load(
    "@earendil-works/pi-session-backend-sqlite-node",
  );
  const {
    BACKGROUND_CONTEXT: context,
    insertEntry,
    setValue,
    branchTip,
  } = await load("@earendil-works/pi-agent-core");

  async function toHandle(session: BackendSession): Promise<Handle> {
    const branch =
      (await session.branch("main", context)) ?? (await session.createBranch("main", null, context));
    return {
      reference: session.metadata,
      appendMessage: (message) => branch.appendMessage(message, context),
      async compact(retainedTail) {
        const [id, parentId] = [session.idGenerator.next(), await branch.getTipId(context)];
        const entry = {
          id,
          parentId,
          type: "compaction",
          summary: SUMMARY,
          retainedTail,
          tokensBefore: 1,
          fromHook: false,
        };
        return session.mutate(
          (mutator) => mutator.commit([insertEntry(entry), setValue(branchTip("main"), id)], context),
          context,
        );
      },
      buildContext: () => branch.findEntries({ stopAtType: "compaction", order: "newestFirst" }, context),
      getEntries: () => session.findEntries(undefined, context),
      getStats: () => session.getStats(context),
      release: () => session.close(context),
    };
  }

  return {
    name: "pi's SQLite backend 0.87.1",
    syncs: "always",
    repo(directory) {
      const repo = new SqliteSessionRepo({
        directory,
        databasePath: `${directory}/sessions.db`,
        databaseFactory: createNodeSqliteFactory(),
      });
      return {
        create: async () => toHandle(await repo.create({}, context)),
        open: async (reference) => toHandle(await repo.open(reference, context)),
        list: () => repo.list(undefined, context),
        fork: (reference) => repo.fork(reference, { scope: "tree" }, context),
        close: () => repo.close(context),
      };
    },
  };
}
