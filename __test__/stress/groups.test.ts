// Writes that wait share one commit. With `durability: "power"` every write waits.

import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { engine } from "../support/engines.js";
import { chain, ids, said } from "../support/entries.js";
import { start } from "../support/processes.js";
import { newLocation, openStore } from "../support/scratch.js";

const KILLS = process.env.STRESS === "full" ? 300 : 10;

const createMany = (store, count) =>
  Promise.all(Array.from({ length: count }, (_, id) => store.create({ cwd: "/a", id: `${id}` })));

test("one caller's refusal fails no other, and each session keeps its order", async () => {
  const store = await openStore(newLocation(), { durability: "power" });
  const sessions = await createMany(store, 300);
  await store.delete("7");
  const calls = sessions.map((session, at) => [
    session.appendEntries(chain(1), { expectedSeq: at === 5 ? 9 : 0 }),
    at === 6 ? session.journal.endRun("none", "completed") : session.journal.startRun({ id: "run" }),
    ...chain(3, undefined, 1).map((entry) => session.appendEntry(entry)),
  ]);
  const outcomes = await Promise.all(calls.map((made) => Promise.allSettled(made)));
  const failures = outcomes.flatMap((made, at) =>
    made.flatMap(({ reason }) => (reason ? `${at} ${reason.code}` : [])),
  );
  expect(failures).toEqual(["5 conflict", "6 not_found", ...Array(5).fill("7 not_found")]);
  for (const session of sessions.slice(8))
    expect([await session.getEntries(), await session.getLeafId()]).toEqual([chain(4), "e3"]);
  // The later entries of session 5 lack the parent that was refused.
  expect((await store.check()).problems).toMatchObject([
    { sessionId: "5", message: expect.stringMatching("cannot resume") },
  ]);
});

test("of handles in one group that expect the same count, one succeeds", async () => {
  const store = await openStore(newLocation(), { durability: "power" });
  const [first] = await createMany(store, 2);
  const handles = await Promise.all(Array.from({ length: 20 }, () => store.session("1")));
  const holding = first.appendEntry(said("a", null));
  const outcomes = await Promise.allSettled(
    handles.map((handle, at) => handle.appendEntries([said(`e${at}`, null)], { expectedSeq: 0 })),
  );
  await holding;
  const codes = outcomes.map(({ reason }) => reason?.code ?? "accepted");
  // On a server each handle has a connection of its own, so any may be first.
  expect(engine.isFile ? codes : codes.sort()).toEqual(["accepted", ...Array(19).fill("conflict")]);
});

test(`${KILLS} kills with 200 sessions in flight lose nothing acknowledged`, async () => {
  let acknowledged = 0;
  for (let round = 0; round < KILLS; round++) {
    const path = newLocation();
    const writer = start(
      `const store = await engine.open(args[0], { durability: args[1] });
       const sessions = await Promise.all(Array.from({ length: 200 }, (_, id) => store.create({ cwd: "/a", id: "" + id })));
       const print = (line) => new Promise((resolve) => process.stdout.write(line + "\\n", resolve));
       for (const session of sessions) (async () => {
         for (let count = 0; ; count++) {
           await session.appendEntry(said("e" + count, await session.getLeafId(), "x".repeat(3000)));
           await print(session.id);
         }
       })();`,
      [path, round % 2 ? "power" : "process"],
    );
    await writer.heard();
    await sleep((round * 37) % 300);
    const { values } = await writer.kill();
    const store = await openStore(path);
    for (const { id, entryCount } of await store.list())
      expect(entryCount).toBeGreaterThanOrEqual(values.filter((value) => `${value}` === id).length);
    const entries = await (await store.session("0")).getEntries();
    expect(ids(entries)).toEqual(ids(chain(entries.length)));
    expect(await store.check()).toMatchObject({ ok: true, sessions: 200 });
    await store.close();
    acknowledged += values.length;
  }
  console.log(`${KILLS} kills with 200 sessions, ${acknowledged} acknowledged writes`);
});
