/** All that a format fixture holds, as plain JSON that does not depend on where the file lies. */
export async function readEverything(store) {
  const sessions = [];
  for (const { path, cursor, parentSessionPath, ...summary } of await store.list()) {
    const session = await store.session(summary.id);
    const { journal } = session;
    sessions.push({
      summary,
      parent: parentSessionPath?.split("#").at(-1),
      entries: await session.getEntries(),
      path: (await session.getPathToRootOrCompaction(await session.getLeafId())).map(({ id }) => id),
      found: await session.getEntry("e2"),
      compactions: (await session.findEntries("compaction")).length,
      label: await session.getLabel("e1"),
      settings: await session.getSettings(),
      unreadable: (await store.getUnreadable(summary.id)).map(({ line, bytes }) => [line, [...bytes]]),
      journal: [
        await journal.getOpenRuns(),
        await journal.getTurn("turn"),
        await journal.getEvents(),
        await journal.loadState(),
        await journal.findToolCall("payment"),
      ],
    });
  }
  const hits = (await store.search("teapot", { role: "user" })).map(({ sessionId, entryId }) => [
    sessionId,
    entryId,
  ]);
  return JSON.parse(JSON.stringify({ sessions, hits, usage: await store.usage({ by: "model" }) }));
}

/** What the fixtures have from version 3 on SQLite and version 2 on PostgreSQL, apart from storages. */
export async function readRunsAndMarks(store) {
  const plain = (rows) => rows.map(({ cursor, ...row }) => row);
  const hits = async (text, options) =>
    (await store.search(text, options))
      .map((hit) => `${hit.sessionId} ${hit.entryId} ${hit.abandoned}`)
      .sort();
  return {
    runs: plain(await store.runs()),
    approvals: plain(await store.approvals()),
    removed: (await store.list({ removed: true })).map(({ id }) => id),
    shown: await hits("quince"),
    hidden: await hits("quince", { includeHidden: true, role: ["system", "user", "bashExecution"] }),
    abandoned: await hits("damson"),
    byFile: (await store.searchSessions("", { file: "src/orchard.ts" })).map(({ id }) => id).sort(),
    paidByRedacted: await store.scope({ user: "cleo@example.com" }).usage({ by: "session" }),
  };
}
