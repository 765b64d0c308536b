import type { HistoryReplacement, Message } from "../store/types.js";
import * as is from "../support/arguments.js";
import { StoreError } from "../support/errors.js";
import { Attachment } from "./attachment.js";
import { hearEveryEvent } from "./events.js";
import { Guard } from "./guard.js";
import { keepingSummaries } from "./messages.js";
import { type Agent, baseClassOf, currentSystemMessage, type Tool } from "./pi-shapes.js";
import { endingRun, type Host, recover } from "./recover.js";
import { validRequest } from "./request.js";
import { RunGate } from "./run-gate.js";
import { Transcript } from "./transcript.js";
import type { AgentLike, GuardedSession, GuardOptions, PersistedAgent, Recovery } from "./types.js";

/**
 * Loads the session's context into `agent`, settles the tool calls that a crash left open, and from then
 * on stores every message and journals every tool call before the loop goes on.
 */
export async function persistAgent(
  agent: AgentLike,
  session: GuardedSession,
  options: GuardOptions = {},
): Promise<PersistedAgent> {
  if (!Array.isArray(agent?.state?.messages)) throw is.invalid("agent", "pi's Agent", agent);
  const pi = agent as unknown as Agent;
  const guard = new Guard(session, options);
  const attachment = new Attachment(pi, guard);
  const transcript = new Transcript(pi, guard);
  const host: Host = {
    guard,
    transcript,
    async toolRunner() {
      await transcript.follow();
      const { messages, tools, systemPrompt } = pi.state;
      const { beforeToolCall, afterToolCall, toolExecution } = pi;
      const context = { messages, tools, systemPrompt };
      return { Agent: baseClassOf(pi), context, beforeToolCall, afterToolCall, toolExecution };
    },
  };
  const gate = new RunGate(host, {
    get: () => pi.state.isStreaming,
    set: (isStreaming) => Object.assign(pi.state, { isStreaming }),
  });

  async function recoverAgent(): Promise<Recovery> {
    attachment.requireIdle(pi.state.isStreaming);
    const recovery = await recover(host);
    // A session with a live run is that run's to write to.
    await (recovery.liveRuns.length > 0 && guard.isExclusive ? transcript.load() : transcript.loadOrSeed());
    return recovery;
  }

  async function replaceHistory(replacement: HistoryReplacement): Promise<string> {
    attachment.requireIdle(pi.state.isStreaming);
    const { retainedTail } = is.check("options", replacement, is.object);
    const tail = is.check("retainedTail", retainedTail ?? [], is.arrayOf(is.object));
    await guard.finishLastRun(attachment.signal);
    const run = guard.newRun();
    return endingRun(guard, run, async () => {
      if (guard.isExclusive) await guard.startRun(run, attachment.signal);
      run.outcome = "completed";
      await transcript.save();
      if (guard.isExclusive && !(await transcript.matchesLeaf())) {
        await transcript.follow();
        throw new StoreError(
          "conflict",
          "The session has messages that the summary does not cover. The agent has them now: summarise again",
        );
      }
      const id = await guard.session.replaceHistory({
        ...replacement,
        retainedTail: tail.filter((message) => (message as Message).role !== "system"),
        systemMessage: currentSystemMessage(pi),
      });
      await transcript.load();
      return id;
    });
  }

  const recovery = await attachment.start(() => {
    attachment.requireIdle(pi.state.isStreaming);
    guardTools(pi, guard, attachment);
    guardRuns(pi, gate, guard, attachment);
    attachment.wrapHook(pi, "convertToLlm", (convert) => async (messages) => {
      const converted = await keepingSummaries(convert.bind(pi))(messages);
      return attachment.isAttached ? validRequest(guard.session, converted) : converted;
    });
    hearEveryEvent(pi, "processEvents", { guard, attachment }, async (event, signal) => {
      if (event.type === "message_end" && event.message) await transcript.add(event.message);
      await guard.onEvent(event, signal);
    });
    return guard.upkeep.run(recoverAgent);
  });

  return {
    ...recovery,
    recover: () => guard.upkeep.run(recoverAgent),
    detach: attachment.detach,
    replaceHistory: (replacement) => guard.upkeep.run(() => replaceHistory(replacement)),
  };
}

function guardRuns(agent: Agent, gate: RunGate, { upkeep }: Guard, attachment: Attachment): void {
  const [abort, waitForIdle] = [agent.abort.bind(agent), agent.waitForIdle.bind(agent)];
  for (const name of ["prompt", "continue"] as const) {
    const start = agent[name].bind(agent);
    attachment.replace(agent, name, async (...args) => {
      if (!upkeep.isIdle) {
        throw new StoreError(
          "conflict",
          "The agent's history is still being loaded. Await persistAgent, recover or replaceHistory first",
        );
      }
      return gate.pass((signal) => {
        attachment.signal.throwIfAborted();
        const running = start(...args);
        if (signal?.aborted) abort();
        return running;
      });
    });
  }
  attachment.replace(agent, "abort", () => {
    gate.abort();
    abort();
  });
  attachment.replace(agent, "waitForIdle", () => gate.idle().then(waitForIdle));
  attachment.onDetach(() => gate.abort(attachment.signal.reason));
}

/** Wraps the agent's tools, also those that the host sets later. */
function guardTools(agent: Agent, guard: Guard, attachment: Attachment): void {
  const { state } = agent;
  const original = Object.getOwnPropertyDescriptor(state, "tools");
  if (original?.get) {
    const get = (): Tool[] => {
      const tools: Tool[] = original.get?.call(state);
      return Object.assign(
        tools,
        tools.map((tool) => guard.tools.wrap(tool)),
      );
    };
    Object.defineProperty(state, "tools", { ...original, get });
    attachment.onDetach(() => {
      Object.defineProperty(state, "tools", original);
      state.tools = state.tools.map((tool) => guard.tools.unwrap(tool));
    });
  }
  // A tool that a hook puts straight into a turn is not wrapped, so it counts as started once let through.
  attachment.wrapHook(agent, "beforeToolCall", (gate) => async (call, signal) => {
    const verdict = await gate?.(call, signal);
    const tool = call.context.tools?.find(({ name }) => name === call.toolCall.name);
    if (tool && !guard.tools.isWrapper(tool) && !verdict?.block)
      await guard.calls.start(call.toolCall.id, tool);
    return verdict;
  });
}
