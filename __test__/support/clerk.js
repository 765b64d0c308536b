// A process with one guarded agent, which does what each line of its input says. See `clerks.ts`.

import { appendFileSync, writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { call, createHost, faultsOf, shopTools, wordsOf } from "./agents.js";
import { engine } from "./engines.js";

const { location, ledger, kind, tools: toolNames, options } = JSON.parse(process.argv[1]);
const say = (value) => writeSync(1, `${JSON.stringify(value)}\n`);
const session = await (await engine.open(location)).session("s");

/** What is to go wrong in the present prompt: `how`, the first time that the point `at` is reached. */
let fault;
function reach(point, subscriber) {
  if (fault?.at !== point || (subscriber && subscriber !== (fault.subscriber ?? "late"))) return;
  const { how } = fault;
  fault = undefined;
  if (how === "kill") process.kill(process.pid, "SIGKILL");
  else if (how === "abort") void Promise.resolve(host.agent.abort()).catch(() => {});
  else throw new Error("The socket is closed");
}

/** The model orders what the prompt names, reusing its call ids as some providers do. */
function script(request) {
  say({ request: wordsOf(request), faults: faultsOf(request) });
  reach("request");
  const last = request.findLast(
    ({ role, content }) => role !== "system" && !content[0].text?.startsWith("note"),
  );
  if (last.role !== "user") return "Done";
  return toolNames.map((name, index) =>
    call(name, `c${index}`, { order: `${last.content[0].text}.${index}` }),
  );
}

const tools = shopTools(async (order) => {
  appendFileSync(ledger, `${order}\n`);
  reach("effect");
  // Later calls take longer, so that a run can fail while they are still going.
  await sleep(5 * Number(order.at(-1)));
});
const host = await createHost(kind, session, { tools, script });
host.agent.subscribe(({ type }) => reach(type, "early"));

let guarded;
const commands = {
  async attach() {
    guarded = await host.guard({ idempotentTools: ["look"], ...options });
    host.agent.subscribe(({ type, message }) => {
      if (type === "message_end") say({ stored: message });
      reach(type, "late");
    });
    return guarded;
  },
  async prompt(text, wanted) {
    fault = wanted;
    await host.agent.prompt(text);
  },
  recover: () => guarded.recover(),
  setLeafId: (id) => session.setLeafId(id),
};

say({ done: "ready" });
for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...args] = JSON.parse(line);
  say(
    await commands[name](...args).then(
      (value) => ({ done: name, value }),
      (error) => ({ done: name, error: error.code ?? error.message }),
    ),
  );
  fault = undefined;
}
