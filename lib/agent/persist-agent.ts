import { sessionCall } from "../native/calls.js";
import type { HistoryReplacement, Message } from "../store/types.js";
import * as is from "../support/arguments.js";
import { ignoring, StoreError } from "../support/errors.js";
import { guardTools, partsOf } from "./agent-host.js";
import { Attachment } from "./attachment.js";
import { dropOthersQueue, noteDetached } from "./carry-over.js";
import { checkCompactOptions, summarizeIfDue } from "./compaction.js";
import { Guard } from "./guard.js";
import type { Host, Purpose } from "./host.js";
import { keepingSummaries } from "./messages.js";
import { type Agent, toolCallsOf } from "./pi-shapes.js";
import { probe } from "./private-members.js";
import { Recorder } from "./recorder.js";
import { mending } from "./request.js";
import { Transcript } from "./transcript.js";
import type {
  AgentLike,
  CompactOptions,
  GuardedSession,
  PersistedAgent,
  PersistOptions,
  PromptOptions,
} from "./types.js";

/**
 * Loads the session's context into `agent`, settles the tool calls that a crash left open, and from then
 * on stores every message and journals every tool call before the loop goes on.
 */
export async function persistAgent(
  agent: AgentLike,
  session: GuardedSession,
  options: PersistOptions = {},
): Promise<PersistedAgent> {
  if (!Array.isArray(agent?.state?.messages)) throw is.invalid("agent", "pi's Agent", agent);
  probe("Agent", agent);
  const pi = agent as unknown as Agent;
  const recorder = new Recorder(session, options, {
    systemPrompt: is.optional(is.oneOf("stored", "agent")),
    compact: is.optional(is.object),
    needsApproval: is.optional(is.callback),
    handOffOn: is.optional(is.signal),
  });
  const compact = options.compact && checkCompactOptions(options.compact);
  const attachment = new Attachment(pi);
  const transcript = new Transcript(pi, recorder, options.systemPrompt ?? "stored");
  const guard = new Guard(describe(pi, recorder, transcript, compact), recorder, attachment);

  async function replaceHistory(replacement: HistoryReplacement): Promise<string> {
    const { retainedTail } = is.check("options", replacement, is.object);
    is.check("retainedTail", retainedTail ?? [], is.arrayOf(is.object));
    return guard.changeHistory(async () => {
      if (!recorder.isExclusive || (await transcript.matchesLeaf()))
        return transcript.replace(replacement, "caller");
      await transcript.follow();
      const message =
        "The session has messages that the summary does not cover. The agent has them now: summarise again";
      throw new StoreError("conflict", message);
    });
  }

  async function rewind(entryId: string): Promise<void> {
    await recorder.session.change(sessionCall("rewind", { id: is.check("entryId", entryId, is.string) }));
  }

  /** A worker asks again for its own run alone, which the user may have cancelled or followed with a prompt meanwhile. */
  function retry(): Promise<void> {
    const { session } = recorder;
    const { resumedRunId: runId, channel } = session;
    const isWanted = runId === undefined ? runId : () => channel.call(sessionCall("isUnfinished", { runId }));
    const moveLeaf = (): Promise<void> => session.change(sessionCall("rewindResponse", {}));
    return guard.start({ isWanted, moveLeaf }, "continue");
  }

  const goOn = pi.continue.bind(pi);
  async function prompt(input: string | object, promptOptions: PromptOptions = {}): Promise<void> {
    const { requestId: id } = is.checkOptions(promptOptions, { requestId: is.optional(is.nonEmpty) });
    if (typeof input !== "string" && (typeof input !== "object" || !input))
      throw is.invalid("prompt", "a text or a message", input);
    if (id !== undefined && !recorder.isExclusive)
      throw new StoreError(
        "invalid_argument",
        'A repeat is known only if runs take turns. Leave out `onLiveRun: "branch"`, or `requestId`',
      );
    await guard.start({ prompts: true, request: id === undefined ? id : { id, goOn } }, "prompt", input);
  }

  return {
    ...(await guard.attach()),
    prompt,
    handOff: () => guard.handOff(),
    replaceHistory,
    rewind: (entryId) =>
      guard.changeHistory(() => rewind(entryId).then(async () => void (await transcript.follow()))),
    edit: (entryId, prompt) => guard.start({ moveLeaf: () => rewind(entryId) }, "prompt", prompt),
    retry,
  };
}

function describe(agent: Agent, recorder: Recorder, transcript: Transcript, compact?: CompactOptions): Host {
  const [{ session }, abort] = [recorder, agent.abort.bind(agent)];

  function onceLoaded(purpose: Purpose): Purpose {
    if (recorder.betweenRuns.isIdle) return purpose;
    const advice = "Await persistAgent, recover, rewind or replaceHistory first";
    throw new StoreError("conflict", `The agent's history is still being loaded. ${advice}`);
  }
  function owesAnswer(): boolean {
    const last = agent.state.messages.at(-1);
    return (last?.role !== "assistant" || toolCallsOf(last).length > 0) && !agent.hasQueuedMessages();
  }

  /** Before each request, takes in what others have added and compacts if that is due. */
  async function updateLoop(
    loopMessages: Message[],
    signal: AbortSignal,
    attachment: Attachment,
  ): Promise<void> {
    await session.catchUp();
    let isOutdated = await transcript.follow();
    const replacement = compact && (await summarizeIfDue(session, compact, signal));
    if (replacement && attachment.isAttached) {
      // If yet another message has come, this request goes out whole, and the next one summarises again.
      await transcript.replace(replacement, "run").catch(ignoring("conflict"));
      await session.catchUp();
      isOutdated = true;
    }
    // What has been appended while the summary was written counts too, also if it has cost the summary.
    if (compact && (await transcript.follow())) isOutdated = true;
    // The loop goes on from its own array, for the rest of the run.
    if (isOutdated) loopMessages.splice(0, loopMessages.length, ...agent.state.messages);
  }

  return {
    ...partsOf(agent),
    history: transcript,
    starters: [
      [
        agent,
        {
          prompt: () => onceLoaded({ prompts: true }),
          continue: () => onceLoaded({ answers: owesAnswer() }),
        },
      ],
    ],
    controls: { target: agent, stops: ["abort"], waits: ["waitForIdle"] },
    isBusy: () => agent.state.isStreaming,
    setBusy: (isStreaming) => Object.assign(agent.state, { isStreaming }),
    hasSubscribers: () => agent.listeners?.size !== 1,
    // The prompt is stored, as when it is aborted with nothing to wait for.
    start(call, signal) {
      const running = call();
      if (signal?.aborted) abort();
      return running;
    },
    hook(attachment) {
      dropOthersQueue(agent, session.path);
      attachment.onDetach(() => noteDetached(agent, session.path));
      guardTools(agent, recorder, attachment);
      attachment.wrapHook(agent, "transformContext", (transform) => async (messages, signal) => {
        if (attachment.isAttached) {
          recorder.leaveIfHandingOff();
          await updateLoop(messages, signal ?? attachment.signal, attachment);
        }
        return transform ? transform.call(agent, messages, signal) : messages;
      });
      attachment.wrapHook(agent, "convertToLlm", (convert) =>
        mending(keepingSummaries(convert.bind(agent)), session, attachment),
      );
    },
  };
}
