import { sessionCall } from "../native/calls.js";
import type { HistoryReplacement, Message } from "../store/types.js";
import * as is from "../support/arguments.js";
import { ignoring, StoreError } from "../support/errors.js";
import { Attachment } from "./attachment.js";
import { dropOthersQueue, noteDetached } from "./carry-over.js";
import { checkCompactOptions, summarizeIfDue } from "./compaction.js";
import { hearEveryEvent } from "./events.js";
import { Guard } from "./guard.js";
import { guardRuns, guardTools, type StartRun, toolRunnerOf } from "./guard-agent.js";
import { keepingSummaries } from "./messages.js";
import type { Agent } from "./pi-shapes.js";
import { endingRun, type Host, recover } from "./recover.js";
import { mendingRequests } from "./request.js";
import { RunGate } from "./run-gate.js";
import { Transcript } from "./transcript.js";
import type { AgentLike, GuardedSession, PersistedAgent, PersistOptions, Recovery } from "./types.js";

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
  const pi = agent as unknown as Agent;
  const guard = new Guard(session, options, {
    systemPrompt: is.optional(is.oneOf("stored", "agent")),
    compact: is.optional(is.object),
  });
  const compact = options.compact && checkCompactOptions(options.compact);
  const attachment = new Attachment(pi, guard);
  const transcript = new Transcript(pi, guard, options.systemPrompt ?? "stored");
  const host: Host = {
    guard,
    transcript,
    toolRunner: () => transcript.follow().then(() => toolRunnerOf(pi)),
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

  /** Runs `work` between runs, with the session taken as a run would take it. */
  function changeHistory<T>(work: () => Promise<T>): Promise<T> {
    return guard.inTurn(async () => {
      attachment.requireIdle(pi.state.isStreaming);
      await guard.finishLastRun(attachment.signal);
      const run = guard.newRun();
      return endingRun(guard, run, async () => {
        if (guard.isExclusive) await guard.startRun(run, attachment.signal);
        run.outcome = "completed";
        await transcript.save();
        return work();
      });
    });
  }

  async function replaceHistory(replacement: HistoryReplacement): Promise<string> {
    const { retainedTail } = is.check("options", replacement, is.object);
    is.check("retainedTail", retainedTail ?? [], is.arrayOf(is.object));
    return changeHistory(async () => {
      if (!guard.isExclusive || (await transcript.matchesLeaf()))
        return transcript.replace(replacement, "caller");
      await transcript.follow();
      const message =
        "The session has messages that the summary does not cover. The agent has them now: summarise again";
      throw new StoreError("conflict", message);
    });
  }

  async function rewind(entryId: string): Promise<void> {
    await guard.session.change(sessionCall("rewind", { id: is.check("entryId", entryId, is.string) }));
  }

  /** Before each request, takes in what others have added and compacts if that is due. */
  async function updateLoop(loopMessages: Message[], signal: AbortSignal): Promise<void> {
    await guard.session.catchUp();
    let isOutdated = await transcript.follow();
    const replacement = compact && (await summarizeIfDue(guard.session, compact, signal));
    if (replacement && attachment.isAttached) {
      // If yet another message has come, this request goes out whole, and the next one summarises again.
      await transcript.replace(replacement, "run").catch(ignoring("conflict"));
      await guard.session.catchUp();
      isOutdated = true;
    }
    // What has been appended while the summary was written counts too, also if it has cost the summary.
    if (compact && (await transcript.follow())) isOutdated = true;
    // The loop goes on from its own array, for the rest of the run.
    if (isOutdated) loopMessages.splice(0, loopMessages.length, ...pi.state.messages);
  }

  let startRun: StartRun;
  const recovery = await attachment.start(() => {
    attachment.requireIdle(pi.state.isStreaming);
    dropOthersQueue(pi, guard.session.path);
    attachment.onDetach(() => noteDetached(pi, guard.session.path));
    guardTools(pi, guard, attachment);
    startRun = guardRuns(pi, gate, guard, attachment);
    attachment.wrapHook(pi, "transformContext", (transform) => async (messages, signal) => {
      if (attachment.isAttached) await updateLoop(messages, signal ?? attachment.signal);
      return transform ? transform.call(pi, messages, signal) : messages;
    });
    attachment.wrapHook(pi, "convertToLlm", (convert) =>
      mendingRequests(keepingSummaries(convert.bind(pi)), guard.session, attachment),
    );
    hearEveryEvent(pi, "processEvents", { guard, attachment }, async (event, signal) => {
      if (event.type === "agent_start") guard.loop = pi.activeRun?.abortController;
      if (event.type === "message_end" && event.message) await transcript.add(event.message);
      await guard.onEvent(event, signal);
      if (event.type === "agent_start") await transcript.startAtLeaf();
    });
    return guard.inTurn(recoverAgent);
  });

  return {
    ...recovery,
    recover: () => guard.inTurn(recoverAgent),
    detach: attachment.detach,
    replaceHistory,
    rewind: (entryId) =>
      changeHistory(() => rewind(entryId).then(async () => void (await transcript.follow()))),
    edit: (entryId, prompt) => startRun("prompt", [prompt], () => rewind(entryId)),
    retry: () => startRun("continue", [], () => guard.session.change(sessionCall("rewindResponse", {}))),
  };
}
