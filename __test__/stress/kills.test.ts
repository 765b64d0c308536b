import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { start } from "../support/processes.js";
import { newLocation, openStore } from "../support/scratch.js";

const KILLS = process.env.STRESS === "full" ? 1000 : 30;

/** Says what it is about to do, and then that it is done. An entry's text follows from its id. */
const WRITER = `
  let seed = Number(args[1]);
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const store = await engine.open(args[0], { durability: args[2] });
  const session = await store.session("main");
  const forks = (await store.list()).map(({ id }) => id).filter((id) => id !== "main");
  say("ready");
  for (let step = 0; ; step++) {
    const [roll, name] = [random(), args[1] + "." + step];
    let intent, act;
    if (roll < 0.75) {
      const sizes = Array.from({ length: roll < 0.5 ? 1 : 5 }, () => Math.round(1000 * 2000 ** (random() ** 3)));
      const batch = sizes.map((size, index) => name + "." + index + ":" + size);
      [intent, act] = [{ batch }, () => session.appendEntries(batch.map((id, index) => said(id, null, id.padEnd(sizes[index], id))))];
    } else if (roll < 0.85 && forks.length < 3) {
      forks.push(name);
      [intent, act] = [{ fork: name, count: await session.getEntryCount() }, () => store.fork("main", { id: name })];
    } else if (roll < 0.95 && forks.length > 0) {
      const id = forks.shift();
      [intent, act] = [{ deleted: id }, () => store.delete(id)];
    } else {
      [intent, act] = [{}, () => store.optimize()];
    }
    say(intent);
    await act();
    say("done");
  }`;

test(`${KILLS} kills amid appends, batches, forks, deletes and packing lose nothing acknowledged`, async () => {
  let [path, expected, forks, acknowledged] = ["", [], new Map(), 0];
  for (const [round, delay] of fc
    .sample(fc.noBias(fc.integer({ min: 0, max: 120 })), { seed: 3, numRuns: KILLS })
    .entries()) {
    if (round % 10 === 0) {
      [path, expected, forks] = [newLocation(), [], new Map()];
      const fresh = await openStore(path);
      await fresh.create({ cwd: "/a", id: "main" });
      await fresh.close();
    }
    const writer = start(WRITER, [path, 1_000_003 * (round + 1), round % 2 ? "power" : "process"]);
    // Some steps first, so that even a slow machine has writes to lose.
    await writer.heard(1 + 2 * (round % 4));
    await sleep(delay);
    const { values, signal } = await writer.kill();
    expect(signal).toBe("SIGKILL");

    const store = await openStore(path);
    const entries = await (await store.session("main")).getEntries();
    const listed = new Map((await store.list()).map(({ id, entryCount }) => [id, entryCount]));
    for (const [index, { batch, fork, count, deleted }] of values.entries()) {
      // The step that was cut off may have happened or not, but only as a whole.
      const isDone = values[index + 1] === "done";
      if (batch && (isDone || entries.length > expected.length)) expected.push(...batch);
      if (fork && (isDone || listed.has(fork))) forks.set(fork, count);
      if (deleted && (isDone || !listed.has(deleted))) forks.delete(deleted);
      acknowledged += Number(isDone);
    }
    expect(entries.map(({ id }) => id)).toEqual(expected);
    expect(
      entries.every(({ id, message }) => message.content === id.padEnd(Number(id.split(":")[1]), id)),
    ).toBe(true);
    expect(listed).toEqual(new Map([...forks, ["main", expected.length]]));
    expect(await store.check()).toMatchObject({ ok: true, problems: [] });
    await store.close();
  }
  expect(acknowledged).toBeGreaterThan(KILLS);
  console.log(`${KILLS} kills, ${acknowledged} acknowledged writes`);
});
