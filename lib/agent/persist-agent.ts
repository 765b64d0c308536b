import * as is from "../arguments.js";
import { hasCode, StoreError } from "../errors.js";
import type { ContextMessage, HistoryReplacement, Message } from "../store/types.js";
import { Attachment } from "./attachment.js";
import { Guard } from "./guard.js";
import { appendMessages, keepingSummaries } from "./messages.js";
import type { Agent, AgentClass, Tool } from "./pi-shapes.js";
import { recover } from "./recover.js";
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
  const host = agent as unknown as Agent;
  const guard = new Guard(session, options);
  const attachment = new Attachment(host, guard);
  const Agent = baseClassOf(host);
  /** A message that could not be stored is tried again before the next, so the session has no gap. */
  const unsaved: Message[] = [];

  async function save(): Promise<void> {
    for (let next = unsaved[0]; next; next = unsaved[0]) {
      await appendMessages(guard.session, [next]).catch((error) => {
        if (hasCode(error, "invalid_entry", "too_large")) unsaved.shift();
        throw error;
      });
      unsaved.shift();
    }
  }

  async function load(context: ContextMessage[]): Promise<void> {
    const stored = context.map(({ message }) => message);
    const [first] = host.state.messages;
    // On pi 1.x the system prompt is the first message, which a session from elsewhere lacks.
    const lacksPrompt = first?.role === "system" && stored[0]?.role !== "system";
    if (stored.length === 0) await appendMessages(guard.session, host.state.messages);
    else host.state.messages = lacksPrompt ? [first, ...stored] : stored;
  }

  async function recoverAgent(): Promise<Recovery> {
    attachment.requireIdle(host.state.isStreaming);
    await save();
    const { recovery, context } = await recover(guard, async (before) => {
      await load(before);
      const { messages, tools, systemPrompt } = host.state;
      const { beforeToolCall, afterToolCall, toolExecution } = host;
      return {
        Agent,
        context: { messages, tools, systemPrompt },
        beforeToolCall,
        afterToolCall,
        toolExecution,
      };
    });
    await load(context ?? (await guard.session.getContext()));
    return recovery;
  }

  async function replaceHistory(replacement: HistoryReplacement): Promise<string> {
    attachment.requireIdle(host.state.isStreaming);
    const tail = is.check(
      "retainedTail",
      is.check("options", replacement, is.object).retainedTail ?? [],
      is.arrayOf(is.object),
    );
    await save();
    const id = await guard.session.replaceHistory({
      ...replacement,
      retainedTail: tail.filter((message) => (message as Message).role !== "system"),
      systemMessage: currentSystemMessage(Agent, host.state.messages),
    });
    await load(await guard.session.getContext());
    return id;
  }

  const recovery = await attachment.start(() => {
    attachment.requireIdle(host.state.isStreaming);
    guardTools(host, guard, attachment);
    refuseRunsDuringUpkeep(host, guard, attachment);
    attachment.wrapHook(host, "convertToLlm", (convert) => keepingSummaries(convert.bind(host)));
    attachment.onDetach(
      host.subscribe(async (event, signal) => {
        if (event.type === "message_end" && event.message) {
          unsaved.push(event.message);
          await save();
        }
        await guard.onEvent(event, signal);
      }),
    );
    return guard.upkeep.run(recoverAgent);
  });

  return {
    ...recovery,
    recover: () => guard.upkeep.run(recoverAgent),
    detach: attachment.detach,
    replaceHistory: (replacement) => guard.upkeep.run(() => replaceHistory(replacement)),
  };
}

/** A run copies the agent's messages as it starts, so one begun now would lack what is being loaded. */
function refuseRunsDuringUpkeep(agent: Agent, { upkeep }: Guard, attachment: Attachment): void {
  const message =
    "The agent's history is still being loaded. Await persistAgent, recover or replaceHistory first";
  for (const name of ["prompt", "continue"] as const) {
    const start = agent[name].bind(agent);
    attachment.replace(agent, name, (...args) =>
      upkeep.isIdle ? start(...args) : Promise.reject(new StoreError("conflict", message)),
    );
  }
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
      await guard.startCall(call.toolCall.id, [tool]);
    return verdict;
  });
}

/** pi's own class, of the agent's version, since a subclass may take other arguments. */
function baseClassOf(agent: Agent): AgentClass {
  let base = agent.constructor;
  while (Object.getPrototypeOf(base).prototype?.subscribe) base = Object.getPrototypeOf(base);
  return base as AgentClass;
}

/** pi 1.x folds all of a transcript's system messages into one when it resets an agent. */
function currentSystemMessage(Agent: AgentClass, messages: Message[]): Message | undefined {
  const scratch = new Agent({ initialState: { messages }, streamFn: () => {} });
  scratch.reset();
  return scratch.state.messages[0];
}
