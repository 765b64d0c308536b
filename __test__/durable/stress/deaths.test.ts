// Owners that are killed or frozen. The short form kills at every sixth commit.

import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runUntilIdle } from "pi-session-sqlite/durable";
import { expect, test } from "vitest";
import { context, playAll, totalsOf, wordsOf } from "../../support/durable.js";
import { engine } from "../../support/engines.js";
import { start } from "../../support/processes.js";
import { openStore, scratch } from "../../support/scratch.js";
import { DURABLE, openChat } from "../../support/storages.js";

const isFull = process.env.STRESS === "full";

/** It kills itself just before or after one of its commits. */
const PLAYER = `${DURABLE}
  import { appendFileSync } from "node:fs";
  const [location, id, effects, target, moment] = args;
  const storage = await openDurableStorage(await engine.open(location), { id });
  const { commit } = storage;
  let count = 0;
  const dieIf = (now) => count === Number(target) && moment === now && process.kill(process.pid, "SIGKILL");
  storage.commit = async (...given) => {
    count++;
    dieIf("before");
    return commit(...given).finally(() => dieIf("after"));
  };
  const chat = await openHarness(storage, { onEffect: (effect) => appendFileSync(effects, effect + "\\n") });
  await playAll(chat);
  await chat.close();
  process.exit();`;

test("a frozen owner is replaced, and stores nothing when it thaws", async () => {
  const store = await openStore();
  const options = JSON.stringify(engine.isFile ? {} : { leaseMs: 2000 });
  const owner = start(
    `${DURABLE}
    import { once } from "node:events";
    const chat = await openHarness(await openDurableStorage(await engine.open(args[0], ${options}), { id: "s" }), { onReport() {} });
    say((await chat.ask("before")).status);
    await once(process.stdin, "data");
    say(await chat.ask("thawed").catch(({ code }) => code));
    process.exit();`,
    [store.path],
  );
  await owner.heard();
  owner.child.kill("SIGSTOP");
  const chat = await openChat(store);
  await chat.ask("after");
  owner.child.kill("SIGCONT");
  owner.child.stdin.write("go");
  expect((await owner.done).values).toEqual(["done", "conflict"]);
  expect(await wordsOf(chat.root)).toEqual(["before", "You said before", "after", "You said after"]);
});

test.each(isFull ? ["before", "after"] : ["after"])(
  "killed just %s each commit, it is finished by another process",
  async (moment) => {
    const [store, folder, due] = [await openStore(), scratch(), new Set()];
    for (let target = 1; ; target += isFull ? 1 : 6) {
      const [id, file] = [`s${target}`, join(folder, `${target}`)];
      writeFileSync(file, "");
      const { signal, stderr } = await start(PLAYER, [store.path, id, file, target, moment]).done;
      expect(stderr).toBe("");
      if (!signal) {
        expect(target).toBeGreaterThan(40);
        break;
      }
      const onEffect = (effect) => appendFileSync(file, `${effect}\n`);
      const settings = { retry: { baseDelayMs: 1 } };
      const isListed = (await store.runs({ state: "interrupted" })).some(({ sessionId }) => sessionId === id);
      const chat = await openChat(store, { id, onEffect, settings });
      const { tasks } = await chat.harness.inspect(context);
      const isAsleep = tasks.some(({ record }) => record.state.status === "sleeping");
      if (!isAsleep) expect(isListed, id).toBe(chat.harness.wake().active);
      due.add(isListed);
      await runUntilIdle(chat.harness);
      expect(await playAll(chat), id).toEqual(["done", "completed"]);
      const effects = readFileSync(file, "utf8").split("\n");
      expect(effects, id).toEqual([...new Set(effects)]);
      for (const { snippet } of await store.search("Paid", { sessionId: id, role: "toolResult" }))
        if (snippet.startsWith("Paid")) expect(effects, id).toContain(snippet.toLowerCase());
      const row = (await store.usage({ by: "session" })).find(({ key }) => key === id);
      expect(row, id).toMatchObject(await totalsOf(chat.harness));
      await chat.close();
    }
    expect([due.size, await store.runs(), (await store.check()).problems]).toEqual([2, [], []]);
  },
);
