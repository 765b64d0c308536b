import { guardTools, partsOf } from "../agent/agent-host.js";
import type { Host, Purpose } from "../agent/host.js";
import type { Agent, AgentEvent, Listener } from "../agent/pi-shapes.js";
import type { Recorder } from "../agent/recorder.js";
import { mending } from "../agent/request.js";
import { StoreError } from "../support/errors.js";
import type { Mirror } from "./mirror.js";
import type { Session } from "./pi-shapes.js";

/** What starts a run that has no prompt. */
export const NO_PROMPT = {};

/** The guard stays after `dispose`, which aborts a run, so that the run's end is still stored. */
export function describe(session: Session, recorder: Recorder, mirror: Mirror): Host {
  const [agent, save] = [session.agent as Agent, (): Promise<void> => mirror.saveAll()];
  let isDisposed = false;
  const purposeOf =
    (prompts: boolean) =>
    ([trigger]: unknown[]): Purpose => {
      // pi would run it, and give its manager no entry.
      if (isDisposed)
        throw new StoreError(
          "closed",
          "The session has been disposed of. Call createStoredAgentSession again",
        );
      return trigger === NO_PROMPT ? { answers: true } : { prompts };
    };
  return {
    ...partsOf(agent),
    history: mirror,
    hasSeveralLoopsPerRun: true,
    starters: [
      [session, { _startRun: purposeOf(true), compact: purposeOf(false), navigateTree: purposeOf(false) }],
      // Called by pi within a run, these pass at once.
      [agent, { prompt: purposeOf(true), continue: purposeOf(false) }],
    ],
    controls: { target: session, stops: ["abort", "dispose"], waits: [] },
    isBusy: () => session._isAgentRunActive,
    setBusy: (isBusy) => Object.assign(session, { _isAgentRunActive: isBusy }),
    flush: async () => session._resolveIdleWaitIfIdle(),
    async start(call, signal, [trigger]) {
      signal?.throwIfAborted();
      if (trigger === NO_PROMPT && agent.state.messages.at(-1)?.role === "assistant") return undefined;
      const value = await call();
      if (recorder.mayWrite) await save();
      return value;
    },
    hook(attachment) {
      attachment.wrap(session, "dispose", (dispose) => {
        isDisposed = true;
        dispose();
      });
      // pi tells its subscribers of a message before it takes that in, so a throw must wait until it is stored.
      attachment.wrap(session, "subscribe", (subscribe, [listener]) =>
        subscribe((event: AgentEvent) => {
          try {
            return (listener as Listener)(event);
          } catch (error) {
            if (event.type !== "message_end" || recorder.run?.state !== "looping") throw error;
            mirror.failure ??= error;
          }
        }),
      );
      attachment.wrap(session, "_prepareRun", async (prepare, [trigger]) =>
        trigger === NO_PROMPT ? [] : prepare(trigger),
      );
      // Extensions add entries in the hooks just before a tool or the model is called.
      guardTools(agent, recorder, attachment, save);
      // pi builds each request from its manager here, so that must have what others have added.
      attachment.wrapHook(agent, "prepareRequest", (prepare) => async (...args) => {
        await save();
        await recorder.session.catchUp();
        if (!mirror.isCurrent) await mirror.follow();
        return prepare?.apply(agent, args);
      });
      attachment.wrapHook(agent, "convertToLlm", (convert) =>
        mending((messages) => save().then(() => convert.call(agent, messages)), recorder.session, attachment),
      );
    },
  };
}
