// Many chats through kills, hand-offs, cancels, approvals and repeated requests, with three processes that serve and work.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { messagesOf } from "../support/agents.js";
import { textOf } from "../support/entries.js";
import { start } from "../support/processes.js";
import { newLocation, openStore, scratch } from "../support/scratch.js";
import { pageOf } from "../support/speakers.js";

const [CHATS, PROMPTS] = [200, process.env.STRESS === "full" ? 12 : 2];
const SEED = Number(process.env.SEED ?? (process.env.STRESS === "full" ? Date.now() % 1e6 : 1));

const afterMs = (most) => fc.noBias(fc.nat(most));
const sometimes = (oneIn, arbitrary) =>
  fc.tuple(fc.noBias(fc.nat(oneIn - 1)), arbitrary).map(([draw, value]) => (draw === 0 ? value : undefined));
const prompt = fc.record({
  tool: fc.constantFrom("say", "pay", "look"),
  server: afterMs(2),
  pause: afterMs(2500),
  repeat: sometimes(3, afterMs(600)),
  cancel: sometimes(6, afterMs(500)),
  reconnect: afterMs(600),
});
const fault = fc.record({ how: fc.constantFrom("kill", "handOff"), server: afterMs(2), pause: afterMs(900) });

/** One of three places, in which a new process follows each that ends. */
function newServer(location, ledger) {
  let tickets = 0;
  function boot() {
    const process = start('await (await import("./__test__/support/chat-process.js")).serve(...args)', [
      location,
      ledger,
    ]);
    process.child.stdin.on("error", () => {});
    return process.heard().then(() => process);
  }
  let current = boot();
  return {
    /** Whether it was acknowledged. */
    async send(request) {
      const [process, ticket] = [await current, tickets++];
      process.child.stdin.write(`${JSON.stringify({ ticket, ...request })}\n`);
      for (let count = process.values.length + 1; ; count++) {
        const reply = await process.heard(count).catch(() => ({ ticket, error: "closed" }));
        if (reply.ticket !== ticket) continue;
        // A cancel may meet a repeat while that recovers the run.
        expect([undefined, "closed", DOMException.ABORT_ERR]).toContain(reply.error);
        return !reply.error;
      }
    },
    async replace(how) {
      const [old, next] = [await current, boot()];
      await next;
      current = next;
      if (how === "kill") old.child.kill("SIGKILL");
      else old.child.stdin.end();
      expect(await old.done).toMatchObject({ stderr: "", code: how === "kill" ? null : 0 });
    },
  };
}

test(`${CHATS} chats lose and repeat nothing, with the seed ${SEED}`, async () => {
  const [location, ledger] = [newLocation(), join(scratch(), "ledger")];
  writeFileSync(ledger, "");
  const store = await openStore(location);
  const servers = [0, 1, 2].map(() => newServer(location, ledger));
  const plans = fc.sample(fc.array(prompt, { minLength: PROMPTS, maxLength: PROMPTS }), {
    seed: SEED,
    numRuns: CHATS,
  });
  const [cancelled, seen] = [new Set(), { streamed: 0, cancelled: 0, interrupted: 0, awaiting_approval: 0 }];

  /** A user who waits for each answer, sends again what is not acknowledged, and whose reader reconnects now and then. */
  async function converse(plan, index) {
    const chat = await store.create({ cwd: "/", id: `c${index}` });
    const events = [];
    let [connection, onEvent] = [new AbortController(), () => {}];
    let isDone = false;
    const reading = (async () => {
      for (; !isDone; connection = new AbortController()) {
        for await (const event of chat.follow({ after: events.at(-1)?.cursor, signal: connection.signal })) {
          events.push(event);
          onEvent(event);
        }
      }
    })();
    for (const [number, { tool, server, pause, repeat, cancel, reconnect }] of plan.entries()) {
      await sleep(pause);
      const requestId = `${chat.id}.${number}`;
      const [request, sideWork] = [{ chat: chat.id, text: `${tool} ${requestId}`, requestId }, []];
      async function send(at) {
        while (!(await servers[at++ % 3].send(request)));
      }
      const approve = () =>
        chat.journal
          .answerApproval({ callId: requestId }, { approved: true })
          .catch((error) => expect(cancelled.has(requestId), error.message).toBe(true));
      const ended = new Promise((resolve) => {
        let isStored = false;
        onEvent = ({ state, entry }) => {
          if (entry?.message?.role === "user") {
            isStored = true;
            sideWork.push(sleep(reconnect).then(() => connection.abort()));
            if (cancel !== undefined)
              sideWork.push(sleep(cancel).then(() => cancelled.add(requestId) && chat.cancel()));
          }
          if (state === "awaiting_approval") sideWork.push(approve());
          if (isStored && (state === "completed" || state === "cancelled")) resolve();
          if (state in seen) seen[state]++;
        };
      });
      await Promise.all([
        send(server),
        repeat !== undefined && sleep(repeat).then(() => send(server + 1)),
        ended,
      ]);
      await Promise.all(sideWork);
    }
    isDone = true;
    connection.abort();
    await reading;
    return { chat, events };
  }

  let isOver = false;
  const talking = Promise.all(plans.map(converse)).finally(() => {
    isOver = true;
  });
  for (const { how, server, pause } of fc.sample(fault, { seed: SEED, numRuns: 4 * PROMPTS })) {
    await Promise.race([sleep(pause), talking]);
    if (!isOver) await servers[server].replace(how);
  }
  const chats = await talking;

  const effects = readFileSync(ledger, "utf8").split("\n");
  expect(effects).toEqual([...new Set(effects)]);
  for (const { chat, events } of chats) {
    await chat.refresh();
    const messages = await messagesOf(chat);
    const ids = Array.from({ length: PROMPTS }, (_, number) => `${chat.id}.${number}`);
    expect(
      messages.filter(({ role }) => role === "user").map((message) => textOf(message).split(" ")[1]),
    ).toEqual(ids);
    for (const id of ids) {
      const answers = messages.filter(
        (message) => message.stopReason === "stop" && textOf(message).startsWith(`${id}:`),
      );
      expect(cancelled.has(id) ? [0, 1] : [1], id).toContain(answers.length);
      const results = messages.filter(({ toolCallId }) => toolCallId === id);
      expect(results.length, id).toBeLessThanOrEqual(1);
      if (results[0]?.isError === false) expect(effects).toContain(id);
    }
    const entries = events.flatMap(({ entry }) => entry ?? []);
    expect(entries).toEqual((await chat.getEntries()).slice(0, entries.length));
    const { responses, streaming } = pageOf(events);
    expect([responses.length, streaming]).toEqual([
      messages.filter(({ role }) => role === "assistant").length,
      "",
    ]);
    for (const { streamed, stored } of responses) expect(streamed).toBe(stored.slice(0, streamed.length));
    seen.streamed += responses.filter(({ streamed }) => streamed !== "").length;
  }
  for (const [what, count] of Object.entries(seen)) expect(count, what).toBeGreaterThan(0);
  await expect.poll(() => store.runs(), { timeout: 60_000 }).toEqual([]);
  expect([await store.approvals(), (await store.check()).problems]).toEqual([[], []]);
  console.log(JSON.stringify(seen));
});
