import { asSubscriber, holdingUp } from "../support/waits.js";
import type { Attachment } from "./attachment.js";
import type { Host } from "./host.js";
import type { AgentEvent, Listener } from "./pi-shapes.js";
import type { Recorder } from "./recorder.js";

/**
 * Subscribes `listener` to every event but the pieces of a streaming response. A plain subscriber does not hear of an
 * event at which an earlier one threw, nor of a tool that ends after its run has failed. For those, and
 * to let the recorder sift the events first, this wraps `dispatch`.
 */
export function hearEveryEvent(
  { source, dispatch }: Host,
  attachment: Attachment,
  recorder: Recorder,
  listener: Listener,
): void {
  const { calls } = recorder;
  const heard = new WeakSet<AgentEvent>();
  const hear: Listener = async (event, signal) => {
    if (event.type === "message_update" || heard.has(event)) return;
    heard.add(event);
    if (attachment.isAttached || event.type === "tool_execution_end") await listener(event, signal);
  };
  const subscribe = source.subscribe.bind(source);
  attachment.replace(source, "subscribe", (next) =>
    subscribe((event, signal) => asSubscriber(() => next(event, signal))),
  );
  attachment.onDetach(source.subscribe(hear));

  const methods = source as unknown as Record<typeof dispatch, Listener>;
  const original = methods[dispatch];
  /** pi drops a tool's result if a subscriber has thrown at one of its updates, so that failure waits for the end. */
  const postponed = new Map<string | undefined, unknown>();
  const wrapper: Listener = async (given, signal) => {
    const event = attachment.isAttached ? recorder.sift(given) : given;
    if (!event) return;
    // A harness stores the message as it sends this event.
    if (event.type === "message_end") await recorder.run?.streamer?.endResponse();
    try {
      await holdingUp(undefined, () => original.call(source, event, signal));
    } catch (error) {
      await hear(event, signal ?? source.signal).catch(() => {});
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
  attachment.onDetach(() => {
    const restore = (): void => {
      if (methods[dispatch] === wrapper) methods[dispatch] = original;
    };
    if (calls.isIdle) restore();
    else void calls.idle().then(restore);
  });
}
