import type { Attachment } from "./attachment.js";
import type { Guard } from "./guard.js";
import type { Agent, AgentEvent, Listener } from "./pi-shapes.js";
import { asSubscriber, holdingUp } from "./waits.js";

type Source<Dispatch extends string> = {
  subscribe(listener: Listener): () => void;
  signal?: AbortSignal;
} & Partial<Record<Dispatch, Listener>>;

/**
 * Subscribes `listener` so that it misses no event. A plain subscriber does not hear of an event at which an
 * earlier one threw, nor of a tool that ends after its run has failed. For those, this wraps `dispatch`, the
 * private method through which pi sends every event.
 */
export function hearEveryEvent<Dispatch extends string>(
  host: Source<Dispatch>,
  dispatch: Dispatch,
  { guard, attachment }: { guard: Guard; attachment: Attachment },
  listener: Listener,
): void {
  const heard = new WeakSet<AgentEvent>();
  const hear: Listener = async (event, signal) => {
    if (heard.has(event) || !(attachment.isAttached || event.type === "tool_execution_end")) return;
    heard.add(event);
    await listener(event, signal);
  };
  const subscribe = host.subscribe.bind(host);
  attachment.replace<Pick<Agent, "subscribe">, "subscribe">(host, "subscribe", (next) =>
    subscribe((event, signal) => asSubscriber(() => next(event, signal))),
  );
  attachment.onDetach(host.subscribe(hear));

  const methods: Partial<Record<Dispatch, Listener>> = host;
  const original = methods[dispatch];
  if (typeof original !== "function") return;
  /** pi drops a tool's result if a subscriber has thrown at one of its updates, so that failure waits for the end. */
  const postponed = new Map<string | undefined, unknown>();
  const wrapper: Listener = async (event, signal) => {
    try {
      await holdingUp(undefined, () => original.call(host, event, signal));
    } catch (error) {
      await hear(event, signal ?? host.signal).catch(() => {});
      if (event.type === "tool_execution_update") return void postponed.set(event.toolCallId, error);
      if (event.type === "tool_execution_end") postponed.delete(event.toolCallId);
      throw error;
    }
    if (event.type !== "tool_execution_end") return;
    const failure = postponed.get(event.toolCallId);
    const hasFailed = postponed.delete(event.toolCallId);
    await hear(event, signal);
    if (hasFailed) throw failure;
  };
  methods[dispatch] = wrapper;
  guard.hearsLateEvents = true;
  attachment.onDetach(() => {
    const restore = (): void => {
      if (methods[dispatch] === wrapper) methods[dispatch] = original;
    };
    if (guard.calls.isIdle) restore();
    else void guard.calls.idle().then(restore);
  });
}
