import { text } from "./agents.js";
import { assistant, entry, said } from "./entries.js";
import { openStore } from "./scratch.js";

const STEPS = {
  unrecorded: [],
  requested: ["request"],
  awaiting_approval: ["request", "ask"],
  approved: ["request", "ask", "approve"],
  denied: ["request", "ask", "deny"],
  started: ["request", "start"],
  started_idempotent: ["request", "startIdempotent"],
  interrupted: ["request", "start", "interrupt"],
  finished: ["request", "start", "finish"],
};

export async function newSession() {
  const store = await openStore();
  return { store, session: await store.create({ cwd: "/shop", id: "s" }) };
}

/** Session "s" as a dead process left it: run "dead" is open, and each call came as far as its status. */
export async function crashed(calls, statuses, response = {}) {
  const { store, session } = await newSession();
  const { journal } = session;
  await journal.startRun({ id: "dead" });
  const message = assistant("", { content: calls, stopReason: "toolUse", ...response });
  await session.appendEntries([said("ask", null), entry("message", "response", "ask", { message })]);
  for (const [index, status] of statuses.entries()) {
    const ref = { entryId: "response", callId: calls[index].id };
    const steps = {
      request: () => journal.requestTool({ ...ref, toolName: calls[index].name }),
      ask: () => journal.askApproval(ref),
      approve: () => journal.answerApproval(ref, { approved: true }),
      deny: () => journal.answerApproval(ref, { approved: false, reason: "Too dear" }),
      start: () => journal.startTool(ref, { operationId: `op-${ref.callId}` }),
      startIdempotent: () => journal.startTool(ref, { idempotent: true }),
      interrupt: () => journal.interruptTool(ref),
      finish: () => journal.finishTool(ref, text(`${calls[index].name} ${ref.callId}`)),
    };
    for (const step of STEPS[status]) await steps[step]();
  }
  await session.close();
  return { store, session: await store.session("s") };
}

export function actions({ recovered }) {
  return recovered.map(({ action }) => action);
}

/** A point where work waits: `reached` resolves once it does, and `release` lets it go on. */
export function barrier() {
  const point = {};
  const released = new Promise((resolve) => {
    point.release = resolve;
  });
  point.reached = new Promise((resolve) => {
    point.wait = () => {
      resolve();
      return released;
    };
  });
  return point;
}
