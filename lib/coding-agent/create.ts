import type { CreateAgentSessionOptions, CreateAgentSessionResult } from "@earendil-works/pi-coding-agent";
import { Attachment } from "../agent/attachment.js";
import { hearEveryEvent } from "../agent/events.js";
import { Guard } from "../agent/guard.js";
import { guardTools, toolRunnerOf } from "../agent/guard-agent.js";
import type { Agent } from "../agent/pi-shapes.js";
import { type Host, recover } from "../agent/recover.js";
import { mendingRequests } from "../agent/request.js";
import type { GuardedSession, GuardOptions, Recovery } from "../agent/types.js";
import * as is from "../support/arguments.js";
import { StoreError } from "../support/errors.js";
import { guardRuns } from "./guard-runs.js";
import { IdleSaver } from "./idle-saver.js";
import { Mirror } from "./mirror.js";
import {
  checkedSession,
  type Manager,
  newManager,
  type Sdk,
  type Session,
  unsupported,
} from "./pi-shapes.js";

export interface StoredAgentSessionOptions
  extends Omit<CreateAgentSessionOptions, "sessionManager">,
    GuardOptions {}

export interface StoredAgentSession extends CreateAgentSessionResult, Recovery {
  /** Runs on from where the session stands, as `canContinue` allows, with pi's retries and steering. */
  continue(): Promise<void>;
  /** Recovers again, such as after an approval has been answered. */
  recover(): Promise<Recovery>;
  /** Resolves once every change so far is stored. A prompt does that itself; `setSessionName` and its like do not. */
  flush(): Promise<void>;
}

/**
 * pi's `createAgentSession` on a stored session. It settles the tool calls that a crash left open, and from
 * then on stores every entry and journals every tool call before the loop goes on.
 */
export async function createStoredAgentSession(
  stored: GuardedSession,
  options: StoredAgentSessionOptions = {},
): Promise<StoredAgentSession> {
  const { onLiveRun, idempotentTools, resolveInterrupted, ...forPi } = is.check(
    "options",
    options,
    is.object,
  );
  if ("sessionManager" in forPi && forPi.sessionManager !== undefined)
    throw new StoreError(
      "invalid_argument",
      "Leave `sessionManager` out: the stored session takes its place",
    );
  const guard = new Guard(stored, { onLiveRun, idempotentTools, resolveInterrupted });
  guard.hasSeveralLoopsPerRun = true;
  const sdk = await loadSdk();
  const { id, cwd, createdAt } = await guard.session.getMetadata();
  const manager = newManager(sdk, forPi.cwd ?? cwd);
  const mirror = new Mirror(manager, guard);
  await guard.session.takeOver();
  await mirror.follow({ ...manager.getHeader(), id, timestamp: createdAt });
  refuseOtherSessions(manager);

  const sessionManager = manager as unknown as CreateAgentSessionOptions["sessionManager"];
  const created = await sdk.createAgentSession({ ...forPi, sessionManager });
  try {
    return {
      ...created,
      ...(await attach(sdk, checkedSession(sdk, created.session, manager), mirror, guard)),
    };
  } catch (error) {
    created.session.dispose();
    throw error;
  }
}

async function loadSdk(): Promise<Sdk> {
  return import("@earendil-works/pi-coding-agent").catch((cause: Error) => {
    const advice = "Install @earendil-works/pi-coding-agent, and use Node 22 or later";
    throw new StoreError("invalid_argument", `pi's SDK did not load. ${advice}: ${cause.message}`);
  });
}

/** `AgentSessionRuntime` reuses an in-memory manager for a new session, whose entries would land in this one. */
function refuseOtherSessions(manager: Manager): void {
  for (const name of ["newSession", "createBranchedSession", "setSessionFile"] as const) {
    manager[name] = () => {
      const advice = "Create or fork one in the store, and give it to createStoredAgentSession";
      throw new StoreError("invalid_argument", `A stored session cannot become another. ${advice}`);
    };
  }
}

async function attach(
  sdk: Sdk,
  session: Session,
  mirror: Mirror,
  guard: Guard,
): Promise<Omit<StoredAgentSession, keyof CreateAgentSessionResult>> {
  const agent = session.agent as Agent;
  const [attachment, saver] = [new Attachment(agent, guard), new IdleSaver(mirror, guard)];
  const host: Host = {
    guard,
    transcript: mirror,
    toolRunner: () => mirror.follow().then(() => toolRunnerOf(agent)),
  };
  mirror.onLoad = () => session.refreshContext();

  async function save(): Promise<void> {
    if (!mirror.hasHeardAll)
      throw unsupported(sdk, "its SessionManager has taken an entry without passing it to _persist");
    return mirror.saveAll();
  }

  async function recoverSession(): Promise<Recovery> {
    attachment.requireIdle(session._isAgentRunActive || agent.state.isStreaming);
    const recovery = await recover(host);
    // A session with a live run is that run's to write to.
    if (recovery.liveRuns.length === 0 || !guard.isExclusive) await mirror.follow();
    return recovery;
  }

  const goOn = guardRuns(session, host, attachment, save);
  const recovery = await attachment.start(() => {
    // Extensions add entries in the hooks just before a tool or the model is called.
    guardTools(agent, guard, attachment, save);
    // pi builds each request from its manager here, so that must have what others have added.
    attachment.wrapHook(agent, "prepareRequest", (prepare) => async (...args) => {
      await save();
      await guard.session.catchUp();
      if (!mirror.isCurrent) await mirror.follow();
      return prepare?.apply(agent, args);
    });
    attachment.wrapHook(agent, "convertToLlm", (convert) =>
      mendingRequests(
        (messages) => save().then(() => convert.call(agent, messages)),
        guard.session,
        attachment,
      ),
    );
    // pi's own listener comes first, and gives the manager the entry.
    hearEveryEvent(agent, "processEvents", { guard, attachment }, async (event, signal) => {
      if (event.type === "agent_start") guard.loop = agent.activeRun?.abortController;
      await save();
      await guard.onEvent(event, signal);
    });
    return guard.inTurn(recoverSession);
  });
  mirror.onChange = () => void saver.start();
  void saver.start();
  return {
    ...recovery,
    continue: goOn,
    recover: () => guard.inTurn(recoverSession),
    flush: () => saver.flush(),
  };
}
