// Search and reports on a large store.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { SessionStore } from "pi-session-sqlite/store";
import { writeSessionFile } from "./data.js";
import {
  bytesIn,
  figure,
  heading,
  interleave,
  median,
  newFolder,
  repeat,
  row,
  spread,
  time,
  verdict,
} from "./measure.js";
import { Fts5Baseline } from "./peers/fts5.js";
import { QUESTIONS } from "./questions.js";

const RARE_WORD = "zanzibarite";

async function questions(store: SessionStore, source: string): Promise<void> {
  const baseline = new Fts5Baseline(`${newFolder()}/baseline.db`);
  for (const [number, name] of readdirSync(source).entries()) {
    const lines = readFileSync(`${source}/${name}`, "utf8").trimEnd().split("\n");
    baseline.add(
      number,
      lines.flatMap((line) => JSON.parse(line).message ?? []),
    );
  }
  baseline.optimize();
  const [ours, theirs]: [number[], number[]] = [[], []];
  for (const [question] of QUESTIONS) {
    ours.push(await time(() => store.searchSessions(question)));
    theirs.push(await time(() => baseline.search(question, 10)));
  }
  const ratio = median(theirs) / median(ours);
  row(
    "`searchSessions`, each of the questions",
    spread(ours),
    `stock FTS5: ${spread(theirs)}`,
    verdict(`${figure(ratio)}×, target 1×`, ratio >= 1),
  );
}

export async function search(): Promise<void> {
  const [source, folder] = [newFolder(), newFolder()];
  for (let index = 0; index < 280; index++) {
    writeSessionFile(`${source}/${index}.jsonl`, `session-${index}`, 2000, Date.UTC(2026, 0, 1 + index), {
      marker: index % 100 === 0 ? RARE_WORD : undefined,
    });
  }
  const store = await SessionStore.open(`${folder}/sessions.db`);
  await store.importJsonl(source);
  const { bytesAfter: unindexed } = await store.optimize();
  const indexing = await time(() => store.search(RARE_WORD));
  const share = ((await store.optimize()).bytesAfter - unindexed) / bytesIn(source);
  const tallying = await time(() => store.usage());
  if ((await store.search(RARE_WORD)).length !== 3) throw new Error("The search is wrong");

  function sumByParsing(): number {
    const lines = (name: string): string[] => readFileSync(`${source}/${name}`, "utf8").trimEnd().split("\n");
    return readdirSync(source).reduce(
      (all, name) =>
        lines(name).reduce((sum, line) => sum + (JSON.parse(line).message?.usage?.cost.total ?? 0), all),
      0,
    );
  }
  async function compare(
    work: string,
    ours: () => unknown,
    other: string,
    theirs: () => unknown,
    target: number,
  ): Promise<void> {
    const [fast, slow] = await interleave([ours, theirs], 5, time);
    const ratio = median(slow) / median(fast);
    row(
      work,
      spread(fast),
      `${other}: ${spread(slow)}`,
      verdict(`${figure(ratio)}×, target ${target}×`, ratio >= target),
    );
  }
  heading(
    `Search and usage on ${figure(bytesIn(source) / 1e6)} MB in 280 sessions`,
    "Work",
    "Result",
    "Against",
    "Target",
  );
  await compare(
    "A rare word",
    () => store.search(RARE_WORD),
    "`grep -rF`",
    () => execFileSync("grep", ["-rF", RARE_WORD, source]),
    20,
  );
  await compare("`usage` by day", () => store.usage({ by: "day" }), "parsing", sumByParsing, 100);
  await questions(store, source);
  row("A word in most entries", spread(await repeat(5, () => store.search("the"))), "", "");
  row("Size of the index", `${figure(share * 100)}% of the JSONL`, "", verdict("under 25%", share < 0.25));
  row("The first search, which builds the index (one run)", `${figure(indexing / 1000)} s`, "", "");
  row("The first report (one run)", `${figure(tallying / 1000)} s`, "", "");
  await store.close();
}
