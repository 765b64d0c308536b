// How often a plain question finds the session that answers it.

import { readFileSync } from "node:fs";
import { SessionStore } from "pi-session-sqlite/store";
import { corpus } from "./data.js";
import { figure, heading, row } from "./measure.js";
import { Fts5Baseline } from "./peers/fts5.js";
import { QUESTIONS } from "./questions.js";

const MIN_PART = 12;

/** Each recorded session is cut before a prompt once a part has enough messages. The parts stand in for sessions. */
function parts(): object[][] {
  return corpus.toSorted().flatMap((file) => {
    const cut: object[][] = [];
    for (const line of readFileSync(file, "utf8").trim().split("\n")) {
      const { message } = JSON.parse(line);
      if (!message) continue;
      if (message.role === "user" && (cut.at(-1)?.length ?? MIN_PART) >= MIN_PART) cut.push([]);
      cut.at(-1)?.push(message);
    }
    return cut;
  });
}

export async function recall(): Promise<void> {
  if (corpus.length === 0) return console.log("\nRecall needs the recorded sessions");
  const [store, baseline, sessions] = [
    await SessionStore.open(":memory:"),
    new Fts5Baseline(":memory:"),
    parts(),
  ];
  const timestamp = new Date(0).toISOString();
  for (const [number, messages] of sessions.entries()) {
    const entries = messages.map((message, at) => ({
      type: "message",
      id: `${at}`,
      parentId: at ? `${at - 1}` : null,
      timestamp,
      message,
    }));
    await (await store.create({ cwd: "/bench", id: `${number}` })).appendEntries(entries);
    baseline.add(number, messages);
  }
  const searches: Record<string, (question: string) => Promise<number[]>> = {
    "`searchSessions`": async (question) =>
      (await store.searchSessions(question)).map(({ id }) => Number(id)),
    "Stock FTS5": async (question) => baseline.search(question, 10),
  };
  heading(
    `Recall: ${QUESTIONS.length} questions about ${sessions.length} sessions`,
    "Search",
    "First",
    "In the first three",
    "In the first five",
  );
  for (const [name, search] of Object.entries(searches)) {
    const ranks: number[] = [];
    for (const [question, ...right] of QUESTIONS)
      ranks.push((await search(question)).findIndex((found) => right.includes(found)));
    const within = (count: number): string =>
      `${figure((100 * ranks.filter((rank) => rank >= 0 && rank < count).length) / ranks.length)}%`;
    row(name, ...[1, 3, 5].map(within));
  }
  await store.close();
}
