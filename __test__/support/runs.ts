import { expect, onTestFinished } from "vitest";
import { barrier } from "./agent-crash.js";
import { openStore } from "./scratch.js";
import { FOR_EVER, speaker } from "./speakers.js";

/** Polls until the value passes the matcher that is put behind it. */
export function soon(read) {
  return expect.poll(read, { timeout: 60_000, interval: 10 });
}

/** Ada's chat "s", and a second connection to its store, as another process has. */
export async function twoStores() {
  const store = await openStore();
  const session = await store.create({ cwd: "/", id: "s", metadata: { user: "ada" } });
  const other = await openStore(store.path);
  return { store, session, other, far: await other.session("s") };
}

/** Starts a worker, and returns how to stop it. */
export function startWorker(store, handler, options = {}) {
  const stopping = new AbortController();
  const working = store.resumeRuns(handler, { ...options, signal: stopping.signal });
  function stop() {
    stopping.abort();
    return working;
  }
  onTestFinished(stop);
  return stop;
}

/** The events so far. They end with the test. */
export function reader(session, after) {
  const [events, stopping] = [[], new AbortController()];
  const reading = (async () => {
    for await (const event of session.follow({ after, signal: stopping.signal })) events.push(event);
  })();
  onTestFinished(() => {
    stopping.abort();
    return reading;
  });
  return events;
}

/** Resolves once the session's readers have begun, so that they hear of whatever another handle writes next. */
export function begun(session) {
  return session.getEntryCount();
}

export function statesOf(events) {
  return events.filter(({ type }) => type === "run").map(({ state }) => state);
}

/** Leaves a session as a kill does: its store is closed once the model has been asked, and `isReady` has resolved. */
export async function cutOff(
  location,
  id,
  { respond = () => [FOR_EVER], isReady, requestId, ...options } = {},
) {
  const [store, asked] = [await openStore(location), barrier()];
  const session = await store.openOrCreate({ id, cwd: "/" });
  const host = await speaker(session, (messages) => asked.wait() && respond(messages), options);
  host.prompt("Hello", { requestId }).catch(() => {});
  await asked.reached;
  await isReady?.();
  const [run] = await session.journal.getOpenRuns();
  await store.close();
  return run.id;
}
