import type { Attachment } from "../agent/attachment.js";
import type { Agent } from "../agent/pi-shapes.js";
import type { Host } from "../agent/recover.js";
import { RunGate } from "../agent/run-gate.js";
import { StoreError } from "../support/errors.js";
import type { Session } from "./pi-shapes.js";

/** What starts a run that has no prompt. */
const NO_PROMPT = {};

/**
 * Puts the gate before all that starts a run, and returns the way to run with no prompt. The guards stay after
 * `dispose`, which aborts a run, so that the run's end is still stored.
 */
export function guardRuns(
  session: Session,
  host: Host,
  attachment: Attachment,
  save: () => Promise<void>,
): () => Promise<void> {
  const agent = session.agent as Agent;
  let isDisposed = false;
  const gate = new RunGate(host, {
    get: () => session._isAgentRunActive,
    set: (isBusy) => Object.assign(session, { _isAgentRunActive: isBusy }),
    flush: async () => session._resolveIdleWaitIfIdle(),
  });
  function gated<K extends string>(
    target: Record<K, (...args: unknown[]) => Promise<unknown>>,
    names: K[],
  ): void {
    for (const name of names) {
      const start = target[name].bind(target);
      const startAndSave = async (args: unknown[], signal?: AbortSignal): Promise<unknown> => {
        signal?.throwIfAborted();
        if (args[0] === NO_PROMPT && agent.state.messages.at(-1)?.role === "assistant") return;
        const value = await start(...args);
        if (host.guard.holdsSession || !host.guard.isExclusive) await save();
        return value;
      };
      attachment.replace(target, name, async (...args) => {
        // pi would run it, and give its manager no entry.
        if (isDisposed)
          throw new StoreError(
            "closed",
            "The session has been disposed of. Call createStoredAgentSession again",
          );
        const answers = args[0] === NO_PROMPT;
        const prompts = !answers && (name === "_startRun" || name === "prompt");
        return gate.pass((signal) => startAndSave(args, signal), { prompts, answers });
      });
    }
  }
  gated(session, ["_startRun", "compact", "navigateTree"]);
  // Called by pi within a run, these pass at once.
  gated(agent, ["prompt", "continue"]);

  const [abort, dispose] = [session.abort.bind(session), session.dispose.bind(session)];
  const stop = (): void => {
    gate.abort();
    host.guard.abortLateTools();
  };
  attachment.replace(session, "abort", () => {
    stop();
    return abort();
  });
  attachment.replace(session, "dispose", () => {
    isDisposed = true;
    stop();
    dispose();
  });

  const prepareRun = session._prepareRun.bind(session);
  attachment.replace(session, "_prepareRun", async (trigger) =>
    trigger === NO_PROMPT ? [] : prepareRun(trigger),
  );
  return async () => {
    attachment.requireIdle(session._isAgentRunActive);
    await session._startRun(NO_PROMPT);
  };
}
