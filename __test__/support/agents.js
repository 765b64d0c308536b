// Plain JavaScript, so that a child process can load it too.

import { appendFileSync } from "node:fs";

export const AGENTS = ["Agent 1.10", "Agent 0.83"];
export const HOSTS = [...AGENTS, "AgentHarness 0.83"];

export function text(value) {
  return { content: [{ type: "text", text: value }], details: {} };
}

export function call(name, id, args = { order: id }) {
  return { type: "toolCall", id, name, arguments: args };
}

export function tool(name, execute, fields = {}) {
  const parameters = { type: "object", properties: { order: { type: "string" } }, required: ["order"] };
  return { name, label: name, description: name, parameters, execute, ...fields };
}

/** `pay` and `look`, which hand each order to `effect`. */
export function shopTools(effect) {
  return ["pay", "look"].map((name) =>
    tool(name, async (_id, { order }) => {
      await effect(order);
      return text(`${name} ${order}`);
    }),
  );
}

/**
 * A real agent or harness, not yet guarded. Its model answers a prompt with `calls`, if there are any and
 * it has seen no result yet, and otherwise with "Done". A `script` replaces that: given a request, it returns
 * text or calls. `requests` is what the model was sent.
 */
export async function createHost(
  kind,
  session,
  { calls = [], tools = [], gate, patch, script, ...options } = {},
) {
  const [core, ai, { guardHarness, persistAgent }] = await Promise.all([
    import(kind === "Agent 1.10" ? "pi-agent-core-1" : "@earendil-works/pi-agent-core"),
    import(kind === "Agent 1.10" ? "pi-ai-1" : "@earendil-works/pi-ai"),
    import("pi-session-sqlite/agent"),
  ]);
  const faux = ai.fauxProvider();
  const models = ai.createModels();
  models.setProvider(faux.provider);
  const requests = [];
  function respond({ messages }) {
    requests.push(JSON.parse(JSON.stringify(messages)));
    faux.appendResponses([respond]);
    const isDone = calls.length === 0 || messages.some(({ role }) => role === "toolResult");
    const reply = script?.(messages) ?? (isDone ? "Done" : calls);
    return ai.fauxAssistantMessage(reply, { stopReason: typeof reply === "string" ? "stop" : "toolUse" });
  }
  faux.setResponses([respond]);
  const { systemPrompt = "Run the shop", messages, ...agentOptions } = options;
  const state = { model: faux.getModel(), systemPrompt, tools };

  if (!AGENTS.includes(kind)) {
    const tree = session instanceof core.Session ? session : new core.Session(session);
    const agent = new core.AgentHarness({ ...state, models, session: tree });
    if (gate) agent.on("tool_call", ({ toolCallId }) => gate(toolCallId));
    if (patch) agent.on("tool_result", patch);
    // A harness has no `continue`.
    const resume = () => agent.prompt("Go on");
    return { agent, faux, requests, resume, guard: (guarding) => guardHarness(agent, guarding) };
  }
  const agent = new core.Agent({
    initialState: { ...state, messages },
    streamFn: (...request) => models.streamSimple(...request),
    beforeToolCall: gate && (async ({ toolCall }) => gate(toolCall.id)),
    afterToolCall: patch,
    ...agentOptions,
  });
  const resume = () => agent.continue();
  return { agent, faux, requests, resume, guard: (guarding) => persistAgent(agent, session, guarding) };
}

export async function messagesOf(session) {
  return (await session.getContext()).map(({ message }) => message);
}

export async function resultsOf(session) {
  return (await messagesOf(session)).filter(({ role }) => role === "toolResult");
}

export const ORDERS = [call("pay", "a"), call("look", "b"), call("pay", "c"), call("pay", "d")];

/** Does what a program does on every start: recovers, then goes on with `ORDERS` until the model is done. */
export async function work(kind, session, ledger, afterEffect = () => {}) {
  const tools = shopTools((order) => {
    appendFileSync(ledger, order);
    afterEffect();
  });
  const host = await createHost(kind, session, { calls: ORDERS, tools });
  const recovery = await host.guard({ idempotentTools: ["look"] });
  const isNew = (await messagesOf(session)).every(({ role }) => role === "system");
  if (recovery.canContinue) await host.resume();
  else if (isNew) await host.agent.prompt("Settle the orders");
  return { ...recovery, requests: host.requests };
}

/** Works until so many writes and side effects have happened, and then dies. */
export async function workUntilKilled(kind, session, ledger, steps) {
  let left = steps;
  function step(value) {
    if (--left === 0) process.kill(process.pid, "SIGKILL");
    return value;
  }
  function watch(target, names) {
    for (const name of names) {
      const write = target[name].bind(target);
      target[name] = (...args) => write(...args).then(step);
    }
  }
  watch(session, ["attach", "take", "write", "change"]);
  watch(session.journal, ["claim", "recordAll", "note"]);
  await work(kind, session, ledger, step);
}

/** A host with the shop's tools, whose side effects are in `effects`. */
export async function shop(kind, session, options = {}) {
  const effects = [];
  const tools = shopTools((order) => effects.push(order));
  return { effects, ...(await createHost(kind, session, { tools, ...options })) };
}

/** Why a provider would refuse a request. */
export function faultsOf(request) {
  const faults = [];
  const ids = new Set();
  let open = [];
  for (const { role, content, toolCallId } of [...request, { role: "end", content: "end" }]) {
    const blocks = typeof content === "string" ? [{ text: content }] : (content ?? []);
    if (role !== "system" && !blocks.some((block) => block.text?.trim() !== ""))
      faults.push(`an empty ${role}`);
    if (role === "toolResult") {
      if (!open.includes(toolCallId)) faults.push(`a result without the call ${toolCallId}`);
      open = open.filter((id) => id !== toolCallId);
    } else {
      faults.push(...open.map((id) => `the call ${id} without a result`));
      open = blocks.filter(({ type }) => type === "toolCall").map(({ id }) => id);
      for (const id of open) if (ids.size === ids.add(id).size) faults.push(`a second call ${id}`);
    }
  }
  return faults;
}

/** The first text of each message but the system's, and "calls" for a response that has none. */
export function wordsOf(messages) {
  return messages.filter(({ role }) => role !== "system").map(({ content }) => content?.[0]?.text ?? "calls");
}
