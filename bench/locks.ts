// How long another process's appends wait while this one works on a huge session.

import { fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { SessionStore } from "pi-session-sqlite/store";
import { writeSessionFile } from "./data.js";
import { figure, heading, newFolder, row, time, verdict } from "./measure.js";

export async function locks(): Promise<void> {
  const folder = newFolder();
  writeSessionFile(`${folder}/huge.jsonl`, "huge", 500_000);
  const store = await SessionStore.open(`${folder}/sessions.db`);
  const appender = fork(fileURLToPath(new URL("appender.ts", import.meta.url)), [store.path]);
  await once(appender, "message");
  const works: Record<string, () => Promise<unknown>> = {
    Import: () => store.importJsonl(`${folder}/huge.jsonl`),
    Fork: () => store.fork("huge", { id: "fork" }),
    "First search": () => store.search("the"),
    "Redaction of a text in four entries of ten": () => store.redact("packages/coding-agent"),
    "Delete of both": () => store.delete("huge").then(() => store.delete("fork")),
  };
  heading(
    "Another process's appends, beside 500,000 entries",
    "During",
    "Which takes",
    "Longest append",
    "Target",
  );
  for (const [name, work] of Object.entries(works)) {
    const elapsed = await time(work);
    appender.send("report");
    const [longest]: number[] = await once(appender, "message");
    row(
      name,
      `${figure(elapsed)} ms`,
      `${figure(Number(longest))} ms`,
      verdict("under 250 ms", Number(longest) < 250),
    );
  }
  appender.kill();
  await store.close();
}
