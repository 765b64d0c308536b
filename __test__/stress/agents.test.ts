import fc from "fast-check";
import { expect, test } from "vitest";
import { HOSTS } from "../support/agents.js";
import { newShop } from "../support/clerks.js";

const HISTORIES = process.env.STRESS === "full" ? 100 : 4;
const ROUNDS = 12;
/** `look` is idempotent, and the only tool whose order may be in the ledger twice. */
const TOOLS = ["pay", "look", "pay"];

const fault = fc.record({
  how: fc.oneof(
    { weight: 3, arbitrary: fc.constant("throw") },
    { weight: 2, arbitrary: fc.constant("abort") },
    fc.constant("kill"),
  ),
  at: fc.constantFrom(
    "agent_start",
    "request",
    "message_end",
    "tool_execution_start",
    "effect",
    "tool_execution_end",
    "turn_end",
    "agent_end",
  ),
  subscriber: fc.constantFrom("early", "late"),
});
const step = fc.oneof(
  { weight: 6, arbitrary: fc.record({ fault: fc.option(fault, { nil: undefined, freq: 4 }) }) },
  fc.record({ leaf: fc.nat() }),
  fc.constant({ recovers: true }),
);
const three = (arbitrary) => fc.tuple(arbitrary, arbitrary, arbitrary);
const history = fc.record({
  settings: three(
    fc.tuple(
      fc.constantFrom(...HOSTS),
      fc.record({ onLiveRun: fc.constantFrom("wait", "wait", "reject", "branch") }),
    ),
  ),
  rounds: fc.array(three(step), { minLength: ROUNDS, maxLength: ROUNDS }),
});

/** In each round, three processes each take a step at the same time. */
async function play({ settings, rounds }, totals) {
  const shop = await newShop();
  const hired = [];
  async function hire(index) {
    const clerk = await shop.hireAttached(...settings[index], TOOLS);
    hired.push(clerk);
    return clerk;
  }
  async function take(clerk, { fault, leaf, recovers }, text) {
    if (recovers) return clerk.recover();
    if (leaf === undefined) return clerk.prompt(text, fault);
    const targets = [null, ...(await shop.session.findEntries("message")).map(({ id }) => id)];
    totals.moves++;
    return clerk.setLeafId(targets[leaf % targets.length]);
  }
  const clerks = await Promise.all([0, 1, 2].map(hire));
  const accepted = [];
  for (const [round, steps] of rounds.entries()) {
    await Promise.all(
      steps.map(async (one, index) => {
        const text = `${round}-${index}`;
        const { error } = await take(clerks[index], one, text);
        expect(error, text).toBeOneOf([
          undefined,
          one.fault?.how === "kill" && "killed",
          // An earlier run's tool can reach the fault's point before this prompt has begun.
          one.fault?.how === "abort" && DOMException.ABORT_ERR,
          settings[index][1].onLiveRun === "reject" && "conflict",
        ]);
        if ("fault" in one && !one.fault && !error) accepted.push(text);
        if (error !== "killed") return;
        totals.kills++;
        clerks[index] = await hire(index);
      }),
    );
  }
  for (const clerk of clerks) expect(await clerk.dismiss()).toMatchObject({ code: 0 });

  const stored = (await shop.session.findEntries("message")).map(({ message }) => message);
  const [texts, effects] = [new Set(stored.map((message) => JSON.stringify(message))), shop.effects()];
  const acknowledged = hired.flatMap((clerk) => clerk.stored());
  expect(acknowledged.filter((message) => !texts.has(JSON.stringify(message)))).toEqual([]);
  const requests = hired.flatMap((clerk) => clerk.requests());
  expect(requests.filter(({ faults }) => faults.length > 0)).toEqual([]);
  const paid = effects.filter((order) => !order.endsWith(".1"));
  expect(paid.filter((order, index) => paid.indexOf(order) !== index)).toEqual([]);
  const reported = requests.flatMap(({ request }) =>
    request.flatMap((words) => /^pay (.*)/.exec(words)?.[1] ?? []),
  );
  expect(paid).toEqual(expect.arrayContaining([...reported, ...accepted.map((text) => `${text}.2`)]));
  expect(await shop.store.check()).toMatchObject({ ok: true });
  totals.messages += acknowledged.length;
  totals.requests += requests.length;
}

test(`${HISTORIES} histories of prompts, aborts, throwing subscribers, moved leaves and kills lose and repeat nothing`, async () => {
  const totals = { messages: 0, requests: 0, kills: 0, moves: 0 };
  const property = fc.asyncProperty(fc.noBias(history), (one) => play(one, totals));
  await fc.assert(property, { seed: 1012, numRuns: HISTORIES, endOnFailure: true });
  expect(Math.min(...Object.values(totals))).toBeGreaterThan(0);
  console.log(`${HISTORIES} histories:`, totals);
});
