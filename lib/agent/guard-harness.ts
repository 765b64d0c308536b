import type { Transition } from "../native/generated.js";
import type { EntryBase, Message } from "../store/types.js";
import * as is from "../support/arguments.js";
import { Attachment } from "./attachment.js";
import { hearEveryEvent } from "./events.js";
import { Guard } from "./guard.js";
import type { Agent, AgentClass, Listener, LoopContext, ToolHooks } from "./pi-shapes.js";
import { type Host, recover } from "./recover.js";
import { mendingRequests } from "./request.js";
import { RunGate } from "./run-gate.js";
import type { Guarded, GuardOptions, HarnessLike, Recovery } from "./types.js";

const PROMPTS = ["prompt", "skill", "promptFromTemplate"] as const;
/** These move the leaf too, so they need the session as much as a prompt does. */
const REWRITES = ["compact", "navigateTree"] as const;

type Starters = Record<(typeof PROMPTS | typeof REWRITES)[number], (...args: unknown[]) => Promise<unknown>>;

/**
 * `AgentHarness` with private members, which are the same in every version that has our `SessionStorage`.
 * Its public hooks will not do: they run before other gates do, and `setTools` appends an entry.
 */
interface Harness extends Pick<Agent, "subscribe" | "waitForIdle">, Starters {
  session: { buildContext(): Promise<{ messages: Message[] }> };
  phase: string;
  runAbortController?: AbortController;
  abort(): Promise<unknown>;
  flushPendingSessionWrites(): Promise<void>;
  handleAgentEvent: Listener;
  createTurnState(): Promise<object>;
  createContext(turn: object, systemPrompt?: string): LoopContext;
  createLoopConfig(getTurn: () => object, setTurn: () => void): LoopConfig;
}

type LoopConfig = ToolHooks & Required<Pick<Agent, "convertToLlm" | "transformContext">>;

/**
 * Settles the tool calls that a crash left open in the harness's session, and from then on journals
 * every tool call. Register the harness's `tool_call` hooks first, so that recovery obeys them.
 */
export async function guardHarness(harness: HarnessLike, options: GuardOptions = {}): Promise<Guarded> {
  const pi = harness as unknown as Harness;
  if (typeof pi?.createContext !== "function" || typeof pi.createTurnState !== "function") {
    throw is.invalid("harness", "an AgentHarness of pi-agent-core 0.80.10 to 0.83", harness);
  }
  const guard = new Guard(pi.session, options);
  const attachment = new Attachment(pi, guard);
  const host: Host = {
    guard,
    async toolRunner() {
      const { Agent } = await import("@earendil-works/pi-agent-core");
      const turn = await pi.createTurnState();
      const { beforeToolCall, afterToolCall } = pi.createLoopConfig(
        () => turn,
        () => {},
      );
      return {
        Agent: Agent as unknown as AgentClass,
        context: pi.createContext(turn),
        beforeToolCall,
        afterToolCall,
      };
    },
  };
  guardTurns(pi, guard, attachment);
  guardRuns(pi, host, attachment);
  hearEveryEvent(pi, "handleAgentEvent", { guard, attachment }, (event, signal) => {
    if (event.type === "agent_start") guard.loop = pi.runAbortController;
    return guard.onEvent(event, signal);
  });

  const recoverHarness = async (): Promise<Recovery> => {
    // Checked before queueing, since a prompt that comes later waits for this and seems to run meanwhile.
    attachment.requireIdle(pi.phase !== "idle");
    return guard.inTurn(() => recover(host));
  };
  return { ...(await attachment.start(recoverHarness)), recover: recoverHarness, detach: attachment.detach };
}

function guardTurns(pi: Harness, guard: Guard, attachment: Attachment): void {
  const [createContext, createLoopConfig] = [pi.createContext.bind(pi), pi.createLoopConfig.bind(pi)];
  attachment.replace(pi, "createContext", (turn, systemPrompt) => {
    const context = createContext(turn, systemPrompt);
    return { ...context, tools: context.tools?.map((tool) => guard.tools.wrap(tool)) };
  });
  let gains = guard.session.gains;
  /** The loop's messages, with any that others have added since they were read. */
  async function latest(messages: Message[]): Promise<Message[]> {
    if (attachment.isAttached) await guard.session.catchUp();
    if (gains === guard.session.gains) return messages;
    gains = guard.session.gains;
    return (await pi.session.buildContext()).messages;
  }
  attachment.replace(pi, "createLoopConfig", (getTurn, setTurn) => {
    const config = createLoopConfig(getTurn, setTurn);
    const convertToLlm = mendingRequests(config.convertToLlm.bind(config), guard.session, attachment);
    const transformContext: LoopConfig["transformContext"] = async (messages, signal) =>
      config.transformContext(await latest(messages), signal);
    return { ...config, convertToLlm, transformContext };
  });
  function claim(entries: readonly EntryBase[]): { placement: "run"; transitions: Transition[] } | undefined {
    const transitions = guard.isInTurn ? entries.flatMap((entry) => guard.transitionsFor(entry)) : [];
    return guard.isInLoop ? { placement: "run", transitions } : undefined;
  }
  guard.session.beforeAppend.add(claim);
  attachment.onDetach(() => guard.session.beforeAppend.delete(claim));
}

function guardRuns(pi: Harness, host: Host, attachment: Attachment): void {
  const gate = new RunGate(host, {
    get: () => pi.phase !== "idle",
    set: (isBusy) => Object.assign(pi, { phase: isBusy ? "turn" : "idle" }),
    flush: () => pi.flushPendingSessionWrites(),
  });
  for (const name of host.guard.isExclusive ? [...PROMPTS, ...REWRITES] : PROMPTS) {
    const start = pi[name].bind(pi);
    const prompts = PROMPTS.some((prompt) => prompt === name);
    attachment.replace(pi, name, (...args) =>
      gate.pass(
        (signal) => {
          signal?.throwIfAborted();
          return start(...args);
        },
        { prompts },
      ),
    );
  }
  const [abort, waitForIdle] = [pi.abort.bind(pi), pi.waitForIdle.bind(pi)];
  attachment.replace(pi, "abort", () => {
    gate.abort();
    host.guard.abortLateTools();
    return abort();
  });
  attachment.replace(pi, "waitForIdle", () => gate.idle().then(waitForIdle));
  attachment.onDetach(() => gate.abort(attachment.signal.reason));
}
