import type { Step } from "../store/stored-session.js";
import type { EntryBase, Message } from "../store/types.js";
import * as is from "../support/arguments.js";
import type { Attachment } from "./attachment.js";
import { Guard } from "./guard.js";
import type { Host, Purpose } from "./host.js";
import type { Agent, AgentClass, LoopContext, ToolHooks } from "./pi-shapes.js";
import { probe } from "./private-members.js";
import { Recorder } from "./recorder.js";
import { mending } from "./request.js";
import type { Guarded, GuardOptions, HarnessLike } from "./types.js";

/**
 * `AgentHarness` with private members, which are the same in every version that has our `SessionStorage`.
 * Its public hooks will not do: they run before other gates do, and `setTools` appends an entry.
 */
interface Harness extends Pick<Agent, "subscribe"> {
  session: { buildContext(): Promise<{ messages: Message[] }> };
  phase: string;
  runAbortController?: AbortController;
  flushPendingSessionWrites(): Promise<void>;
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
  if (typeof harness?.getTools !== "function")
    throw is.invalid("harness", "an AgentHarness of pi-agent-core 0.80.10 to 0.83", harness);
  probe("AgentHarness", harness);
  const pi = harness as unknown as Harness;
  const recorder = new Recorder(pi.session, options);
  return new Guard(describe(pi, recorder), recorder).attach();
}

function describe(pi: Harness, recorder: Recorder): Host {
  const [prompt, rewrite] = [(): Purpose => ({ prompts: true }), (): Purpose => ({})];
  // These move the leaf too, so they need the session as much as a prompt does.
  const rewrites = recorder.isExclusive && { compact: rewrite, navigateTree: rewrite };
  return {
    source: pi,
    dispatch: "handleAgentEvent",
    starters: [[pi, { prompt, skill: prompt, promptFromTemplate: prompt, ...rewrites }]],
    controls: { target: pi, stops: ["abort"], waits: ["waitForIdle"] },
    isBusy: () => pi.phase !== "idle",
    setBusy: (isBusy) => Object.assign(pi, { phase: isBusy ? "turn" : "idle" }),
    flush: () => pi.flushPendingSessionWrites(),
    loop: () => pi.runAbortController,
    hook: (attachment) => guardTurns(pi, recorder, attachment),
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
}

function guardTurns(pi: Harness, recorder: Recorder, attachment: Attachment): void {
  const { session } = recorder;
  const [createContext, createLoopConfig] = [pi.createContext.bind(pi), pi.createLoopConfig.bind(pi)];
  attachment.replace(pi, "createContext", (turn, systemPrompt) => {
    const context = createContext(turn, systemPrompt);
    return { ...context, tools: context.tools?.map((tool) => recorder.tools.wrap(tool)) };
  });
  let gains = session.gains;
  /** The loop's messages, with any that others have added since they were read. */
  async function latest(messages: Message[]): Promise<Message[]> {
    if (attachment.isAttached) await session.catchUp();
    if (gains === session.gains) return messages;
    gains = session.gains;
    return (await pi.session.buildContext()).messages;
  }
  attachment.replace(pi, "createLoopConfig", (getTurn, setTurn) => {
    const config = createLoopConfig(getTurn, setTurn);
    const convertToLlm = mending(config.convertToLlm.bind(config), session, attachment);
    const transformContext: LoopConfig["transformContext"] = async (messages, signal) =>
      config.transformContext(await latest(messages), signal);
    return { ...config, convertToLlm, transformContext };
  });
  function claim(entries: readonly EntryBase[]): Step | { placement: "run" } | undefined {
    if (recorder.run?.state !== "looping") return undefined;
    return recorder.run.isInTurn ? recorder.stepOf(entries) : { placement: "run" };
  }
  session.beforeAppend.add(claim);
  attachment.onDetach(() => session.beforeAppend.delete(claim));
}
