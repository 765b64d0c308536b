// An agent whose model streams at the test's pace. Plain JavaScript, so that a child process can load it too.

import { setTimeout as sleep } from "node:timers/promises";
import { createHost } from "./agents.js";

const usageOf = (output) => ({
  input: 10,
  output,
  cacheRead: 0,
  cacheWrite: 0,
  totalTokens: 10 + output,
  cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0.5 },
});

/**
 * `respond` gets the request's messages, and gives the pieces of the response: a string for text, `{ thinking }`, a tool call,
 * a number of milliseconds to pause for, or a promise to wait for. Aborted, it ends as a provider does, with what it has.
 */
export function streaming(respond) {
  return (model, { messages }, { signal }) => {
    const { api, provider, id } = model;
    const message = {
      role: "assistant",
      content: [],
      api,
      provider,
      model: id,
      stopReason: "stop",
      timestamp: Date.now(),
    };
    const aborted = new Promise((resolve) => signal.addEventListener("abort", resolve));
    function grow(type, field, delta) {
      if (message.content.at(-1)?.type !== type) message.content.push({ type, [field]: "" });
      message.content.at(-1)[field] += delta;
      return { type: `${type}_delta`, delta };
    }
    function eventOf(piece) {
      if (typeof piece === "string") return grow("text", "text", piece);
      if (piece.thinking) return grow("thinking", "thinking", piece.thinking);
      message.content.push(piece);
      message.stopReason = "toolUse";
      return { type: "toolcall_delta", delta: JSON.stringify(piece.arguments) };
    }
    async function* events() {
      yield { type: "start", partial: message };
      let count = 0;
      for (const piece of signal.aborted ? [] : respond(messages)) {
        if (piece instanceof Error)
          Object.assign(message, { stopReason: "error", errorMessage: piece.message });
        else if (typeof piece === "number") await sleep(piece);
        else if (piece instanceof Promise) await Promise.race([piece, aborted]);
        else if (++count)
          yield { ...eventOf(piece), contentIndex: message.content.length - 1, partial: message };
        if (signal.aborted) break;
      }
      Object.assign(message, { usage: usageOf(count) }, signal.aborted && { stopReason: "aborted" });
      yield { type: "done" };
    }
    return { [Symbol.asyncIterator]: events, result: async () => message };
  };
}

export const FOR_EVER = new Promise(() => {});

/** An attached agent with such a model. `persist` has the options of `persistAgent`. */
export async function speaker(session, respond, { kind = "Agent 1.10", persist, ...options } = {}) {
  const { agent, guard } = await createHost(kind, session, { streamFn: streaming(respond), ...options });
  return { agent, ...(await guard(persist)) };
}

/** Makes these calls in answer to a prompt, and says "Done" to their results. */
export function calling(...calls) {
  return (messages) =>
    messages.findLast(({ role }) => role !== "system").role === "user" ? calls : ["Done"];
}

/** What a worker does with a session. */
export function goingOn(respond, options) {
  return async (session) => {
    const { agent, canContinue } = await speaker(session, respond, options);
    if (canContinue) await agent.continue();
  };
}

/** What a page shows after these events of `follow`: the responses so far, and the one that is streaming. */
export function pageOf(events) {
  const page = { responses: [], streaming: "" };
  for (const { type, text, state, entry } of events) {
    if (type === "delta") page.streaming += text;
    else if (type === "run" && state !== "live") page.streaming = "";
    else if (entry?.message?.role === "assistant") {
      page.responses.push({
        streamed: page.streaming,
        stored: entry.message.content.map((block) => block.text ?? "").join(""),
      });
      page.streaming = "";
    }
  }
  return page;
}
