import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { HOSTS, wordsOf } from "../support/agents.js";
import { newShop } from "../support/clerks.js";
import { entry, user } from "../support/entries.js";

const HISTORIES = process.env.STRESS === "full" ? 100 : 4;
const ROUNDS = 12;
/** `look` is idempotent, and the only tool whose order may be in the ledger twice. */
const TOOLS = ["pay", "look", "pay"];

const atOwnLeaf = (type, fieldsOf) => async (session, text) =>
  session.appendEntry(entry(type, text, await session.getLeafId(), fieldsOf(text)));
/** What handles that never refresh append beside the agents. Each entry has its text for an id. */
const OUTSIDE = {
  rating: atOwnLeaf("custom", () => ({ customType: "rating", data: 5 })),
  name: atOwnLeaf("session_info", (name) => ({ name })),
  message: atOwnLeaf("message", (text) => ({ message: user(text) })),
  append: (session, id) => session.append({ type: "message", id, message: user(id) }),
};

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
  {
    weight: 4,
    arbitrary: fc.record({
      outside: fc.constantFrom(...Object.keys(OUTSIDE)),
      handle: fc.nat(1),
      afterMs: fc.nat(60),
    }),
  },
);
const three = (arbitrary) => fc.tuple(arbitrary, arbitrary, arbitrary);
const history = fc.record({
  hosts: three(fc.constantFrom(...HOSTS)),
  rounds: fc.array(three(step), { minLength: ROUNDS, maxLength: ROUNDS }),
});

/** In each round, three processes each take a step at the same time. */
async function play({ hosts, rounds }, totals) {
  const shop = await newShop();
  const handles = [await shop.store.session("s"), await shop.store.session("s")];
  const hired = [];
  async function hire(index) {
    const clerk = await shop.hireAttached(hosts[index], {}, TOOLS);
    hired.push(clerk);
    return clerk;
  }
  async function take(clerk, { fault, leaf, recovers, outside, handle, afterMs }, text) {
    if (outside) return sleep(afterMs).then(() => appendOutside(outside, handle, `note ${text}`));
    if (recovers) return clerk.recover();
    if (leaf === undefined) return clerk.prompt(text, fault);
    const targets = [null, ...(await shop.session.findEntries("message")).map(({ id }) => id)];
    totals.moves++;
    return clerk.setLeafId(targets[leaf % targets.length]);
  }
  const appended = [];
  // Two callers that read one handle's leaf at once would make siblings, as in the JSONL store.
  const lastCalls = handles.map(() => Promise.resolve());
  async function appendOutside(how, handle, id) {
    const call = lastCalls[handle].then(() => OUTSIDE[how](handles[handle], id));
    lastCalls[handle] = call.catch(() => {});
    try {
      await call;
    } catch (error) {
      return { error: error.code };
    }
    appended.push(id);
    totals.appends++;
    return {};
  }
  /** pi's report of a failed run is no part of the conversation, and recovery puts results in its place. */
  const isSaid = (message) => message && message.stopReason !== "error";
  async function branch() {
    await shop.session.refresh();
    return (await shop.session.getHistory()).filter(({ message }) => !message || isSaid(message));
  }
  const clerks = await Promise.all([0, 1, 2].map(hire));
  const [accepted, refused] = [[], []];
  for (const [round, steps] of rounds.entries()) {
    const [before, heard] = [await branch(), new Set(hired.flatMap((clerk) => clerk.stored()))];
    const movesLeaf = steps.some((one) => "leaf" in one);
    await Promise.all(
      steps.map(async (one, index) => {
        const text = `${round}-${index}`;
        const { error } = await take(clerks[index], one, text);
        // A prompt is refused, and not stored, if the leaf is moved while it recovers the calls before it.
        if (error === "conflict" && movesLeaf && ("fault" in one || one.recovers)) return refused.push(text);
        expect(error, text).toBeOneOf([
          undefined,
          one.fault?.how === "kill" && "killed",
          // An earlier run's tool can reach the fault's point before this prompt has begun.
          one.fault?.how === "abort" && DOMException.ABORT_ERR,
          one.outside === "message" && "conflict",
        ]);
        if ("fault" in one && !one.fault && !error) accepted.push(text);
        if (error !== "killed") return;
        totals.kills++;
        clerks[index] = await hire(index);
      }),
    );
    const [after, outside] = [await branch(), appended.splice(0)];
    if (movesLeaf) continue;
    const acknowledged = hired.flatMap((clerk) => clerk.stored()).filter((message) => !heard.has(message));
    expect(after.slice(0, before.length)).toEqual(before);
    expect(after.map(({ id }) => id)).toEqual(expect.arrayContaining(outside));
    const gained = after.slice(before.length).map(({ message }) => message);
    expect(gained).toEqual(expect.arrayContaining(acknowledged.filter(isSaid)));
  }
  for (const clerk of clerks) expect(await clerk.dismiss()).toMatchObject({ code: 0 });

  const stored = (await shop.session.findEntries("message")).map(({ message }) => message);
  const [texts, effects] = [new Set(stored.map((message) => JSON.stringify(message))), shop.effects()];
  const acknowledged = hired.flatMap((clerk) => clerk.stored());
  expect(acknowledged.filter((message) => !texts.has(JSON.stringify(message)))).toEqual([]);
  expect(wordsOf(stored).filter((words) => refused.includes(words))).toEqual([]);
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

test(`${HISTORIES} histories of prompts, aborts, throwing subscribers, late appends, moved leaves and kills drop and repeat nothing`, async () => {
  const totals = { messages: 0, requests: 0, kills: 0, moves: 0, appends: 0 };
  const property = fc.asyncProperty(fc.noBias(history), (one) => play(one, totals));
  await fc.assert(property, { seed: 1012, numRuns: HISTORIES, endOnFailure: true });
  expect(Math.min(...Object.values(totals))).toBeGreaterThan(0);
  console.log(`${HISTORIES} histories:`, totals);
});
