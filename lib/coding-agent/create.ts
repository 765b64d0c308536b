import type { CreateAgentSessionOptions, CreateAgentSessionResult } from "@earendil-works/pi-coding-agent";
import { Guard } from "../agent/guard.js";
import { Recorder } from "../agent/recorder.js";
import type { GuardedSession, GuardOptions, Recovery } from "../agent/types.js";
import * as is from "../support/arguments.js";
import { StoreError } from "../support/errors.js";
import { IdleSaver } from "./idle-saver.js";
import { Mirror } from "./mirror.js";
import { checkedSession, type Manager, newManager, type Sdk, type Session } from "./pi-shapes.js";
import { describe, NO_PROMPT } from "./sdk-host.js";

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
  // pi would ignore it, and run the tool.
  if ("needsApproval" in forPi)
    throw new StoreError("invalid_argument", "`needsApproval` is an option of persistAgent alone");
  const recorder = new Recorder(stored, { onLiveRun, idempotentTools, resolveInterrupted });
  const sdk = await loadSdk();
  const { id, cwd, createdAt } = await recorder.session.getMetadata();
  const manager = newManager(sdk, forPi.cwd ?? cwd);
  const mirror = new Mirror(manager, recorder);
  await recorder.session.takeOver();
  await mirror.follow({ ...manager.getHeader(), id, timestamp: createdAt });
  refuseOtherSessions(manager);

  const sessionManager = manager as unknown as CreateAgentSessionOptions["sessionManager"];
  const created = await sdk.createAgentSession({ ...forPi, sessionManager });
  try {
    return { ...created, ...(await attach(checkedSession(created.session, manager), mirror, recorder)) };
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
  session: Session,
  mirror: Mirror,
  recorder: Recorder,
): Promise<Omit<StoredAgentSession, keyof CreateAgentSessionResult>> {
  const guard = new Guard(describe(session, recorder, mirror), recorder);
  const saver = new IdleSaver(mirror, recorder);
  mirror.onLoad = () => session.refreshContext();
  const { detach: _, ...guarded } = await guard.attach();
  mirror.onChange = () => void saver.start();
  void saver.start();
  async function goOn(): Promise<void> {
    guard.requireIdle();
    await session._startRun(NO_PROMPT);
  }
  return { ...guarded, continue: goOn, flush: () => saver.flush() };
}
