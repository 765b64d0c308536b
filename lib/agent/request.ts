import { sessionCall } from "../native/calls.js";
import type { StoredSession } from "../store/stored-session.js";
import type { Message } from "../store/types.js";
import type { Attachment } from "./attachment.js";
import type { Converter } from "./pi-shapes.js";

/**
 * `convert`, with its result as every provider accepts it, for as long as the guard is attached. The core decides, and
 * messages that need no change are the same objects.
 */
export function mending(convert: Converter, session: StoredSession, attachment: Attachment): Converter {
  return async (unconverted) => {
    const messages = await convert(unconverted);
    if (!attachment.isAttached) return messages;
    const call = sessionCall("planRequest", { messages: messages.map(outline) });
    return (await session.channel.callSmall(call)).map((step) => {
      if (step.step === "insert") return step.message as Message;
      const message = messages[step.index] as Message;
      return step.step === "keep" ? message : { ...withIds(message, step.ids), ...(step.fields as object) };
    });
  };
}

function withIds(message: Message, ids: [number, string][]): Message {
  if (ids.length === 0) return message;
  const content = [...(message.content as object[])];
  for (const [index, id] of ids) content[index] = { ...content[index], id };
  return { ...message, content };
}

/** A message without its bulk, so that a request's text and images need not cross to the core at every turn. */
function outline({ role, stopReason, toolCallId, timestamp, content }: Message): object {
  const blocks = Array.isArray(content)
    ? content.map(
        (block) => block && { type: block.type, id: block.id, name: block.name, text: shortened(block.text) },
      )
    : shortened(content);
  return { role, stopReason, toolCallId, timestamp, content: blocks };
}

function shortened(text: unknown): string | undefined {
  return typeof text === "string" ? text.trimStart().slice(0, 1) : undefined;
}
