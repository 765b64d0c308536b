import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { chain } from "../support/entries.js";
import { entriesOf, MARK, SECRET, tracesOf } from "../support/erasing.js";
import { hasNewerNode } from "../support/newer-node.js";
import { start } from "../support/processes.js";
import { newLocation, openStore } from "../support/scratch.js";

const KILLS = process.env.STRESS === "full" ? 200 : 6;

/** It tells of each step. The fork comes first, and so gets entries of its own. */
const REDACTOR = `
  const store = await engine.open(args[0]);
  for (const sessionId of ["fork", undefined]) await store.redact(args[1], { sessionId, onProgress: () => say("step") });
  setInterval(() => say("done"), 1);`;

test(`${KILLS} kills during a redaction leave each entry old or new, and a repeat finishes it`, async () => {
  const entries = chain(
    400,
    (index) =>
      `${index % 5 ? SECRET : "plain"} ${Array.from({ length: 60 }, (_, at) => `w${(index * at) % 997}`).join(" ")}`,
  );
  const forms = entries.map((entry) => JSON.stringify(entry)).map((old) => [old, old.replace(SECRET, MARK)]);
  let halfway = 0;
  for (let round = 0; round < KILLS; round++) {
    const location = newLocation();
    const store = await openStore(location);
    const session = await store.create({ cwd: "/a", id: "source" });
    await session.appendEntries(entries.slice(0, 200));
    await store.optimize();
    await store.fork("source", { id: "fork" });
    await session.appendEntries(entries.slice(200));
    await store.search("plain");

    const redactor = start(REDACTOR, [location, SECRET]);
    await redactor.heard(1 + ((round * 2) % 11));
    await sleep(round % 7);
    expect((await redactor.kill()).signal).toBe("SIGKILL");
    const read = async () =>
      [await entriesOf(store, "source"), await entriesOf(store, "fork")].map((some) =>
        some.map((entry) => JSON.stringify(entry)),
      );
    const found = await read();
    expect(found.map((some) => some.filter((entry, at) => forms[at].includes(entry)).length)).toEqual([
      400, 200,
    ]);
    expect((await store.check()).problems).toEqual([]);
    halfway += Number([SECRET, MARK].every((text) => `${found}`.includes(text)));

    await store.redact(SECRET);
    expect(await read()).toEqual(
      [forms, forms.slice(0, 200)].map((some) => some.map(([, redacted]) => redacted)),
    );
    if (hasNewerNode) expect((await tracesOf(location)).places).toEqual([]);
    await store.close();
  }
  expect(halfway).toBeGreaterThan(0);
});
