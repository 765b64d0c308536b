// A server's process for the stress test of runs: it takes prompts from its input, and is a worker too.

import { appendFileSync, writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { call, shopTools } from "./agents.js";
import { engine } from "./engines.js";
import { goingOn, speaker } from "./speakers.js";

/** Each response has words of its own, so that a piece of one that was cut off shows in another. */
function respond(messages) {
  const [prompt, last] = ["user", undefined].map((wanted) =>
    messages.findLast(({ role }) => role === (wanted ?? role) && role !== "system"),
  );
  const [tool, id] = prompt.content[0].text.split(" ");
  if (last === prompt && tool !== "say") return ["Let me see", 30, call(tool, id)];
  const take = Math.random().toString(36).slice(2, 6);
  return [`${id}:`, ...Array.from({ length: 12 }, (_, at) => [25, ` ${take}${at}`]).flat()];
}

export async function serve(location, ledger) {
  const [store, shutdown, requests] = [await engine.open(location), new AbortController(), []];
  const say = (value) => writeSync(1, `${JSON.stringify(value)}\n`);
  const options = {
    tools: shopTools((order) => {
      appendFileSync(ledger, `${order}\n`);
      return sleep(60);
    }),
    persist: { needsApproval: ({ toolName }) => toolName === "look", handOffOn: shutdown.signal },
  };
  async function answer({ ticket, chat, text, requestId }) {
    const session = await store.session(chat);
    const host = await speaker(session, respond, options);
    const error = await host.prompt(text, { requestId }).catch(({ code, message }) => code ?? message);
    await session.close();
    say({ ticket, error });
  }
  const lines = createInterface({ input: process.stdin });
  lines.on("line", (line) => requests.push(answer(JSON.parse(line))));
  lines.on("close", () => shutdown.abort());
  // Kills come far more often than to any real server, and are no run's fault.
  const working = store.resumeRuns(goingOn(respond, options), { signal: shutdown.signal, maxAttempts: 50 });
  await (await speaker(await (await engine.open(":memory:")).create({ cwd: "/" }), respond)).detach();
  say("ready");
  await working;
  await Promise.all(requests);
  await store.close();
}
