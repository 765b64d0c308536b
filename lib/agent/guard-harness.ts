import * as is from "../arguments.js";
import { Attachment } from "./attachment.js";
import { Guard } from "./guard.js";
import type { Agent, AgentClass, LoopContext, ToolHooks } from "./pi-shapes.js";
import { recover } from "./recover.js";
import type { Guarded, GuardOptions, HarnessLike, Recovery } from "./types.js";

/**
 * Private members of `AgentHarness`, which are the same in every version that has our `SessionStorage`.
 * Its public hooks will not do: they run before other gates do, and `setTools` appends an entry.
 */
interface Harness extends Pick<Agent, "subscribe"> {
  session: object;
  phase: string;
  createTurnState(): Promise<object>;
  createContext(turn: object, systemPrompt?: string): LoopContext;
  createLoopConfig(getTurn: () => object, setTurn: () => void): ToolHooks;
}

/**
 * Settles the tool calls that a crash left open in the harness's session, and from then on journals
 * every tool call. Register the harness's `tool_call` hooks first, so that recovery obeys them.
 */
export async function guardHarness(harness: HarnessLike, options: GuardOptions = {}): Promise<Guarded> {
  const host = harness as unknown as Harness;
  if (typeof host?.createContext !== "function" || typeof host.createTurnState !== "function") {
    throw is.invalid("harness", "an AgentHarness of pi-agent-core 0.80.10 to 0.83", harness);
  }
  const guard = new Guard(host.session, options);
  const attachment = new Attachment(host, guard);
  const createContext = host.createContext.bind(host);
  attachment.replace(host, "createContext", (turn, systemPrompt) => {
    const context = createContext(turn, systemPrompt);
    return { ...context, tools: context.tools?.map((tool) => guard.tools.wrap(tool)) };
  });
  attachment.onDetach(host.subscribe((event, signal) => guard.onEvent(event, signal)));

  async function recoverHarness(): Promise<Recovery> {
    attachment.requireIdle(host.phase !== "idle");
    const { recovery } = await recover(guard, async () => {
      const { Agent } = await import("@earendil-works/pi-agent-core");
      const turn = await host.createTurnState();
      const { beforeToolCall, afterToolCall } = host.createLoopConfig(
        () => turn,
        () => {},
      );
      return {
        Agent: Agent as unknown as AgentClass,
        context: host.createContext(turn),
        beforeToolCall,
        afterToolCall,
      };
    });
    return recovery;
  }

  const recoverInTurn = (): Promise<Recovery> => guard.upkeep.run(recoverHarness);
  return { ...(await attachment.start(recoverInTurn)), recover: recoverInTurn, detach: attachment.detach };
}
