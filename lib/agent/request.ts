import { sessionCall } from "../native/calls.js";
import type { StoredSession } from "../store/stored-session.js";
import type { Message } from "../store/types.js";
import type { Attachment } from "./attachment.js";
import type { Converter } from "./pi-shapes.js";

/** `convert`, with its result mended for as long as the guard is attached. */
export function mendingRequests(
  convert: Converter,
  session: StoredSession,
  attachment: Attachment,
): Converter {
  return async (messages) => {
    const converted = await convert(messages);
    return attachment.isAttached ? validRequest(session, converted) : converted;
  };
}

/** The messages as every provider accepts them. The core decides; those that need no change are the same objects. */
async function validRequest(session: StoredSession, messages: Message[]): Promise<Message[]> {
  const steps = await session.channel.callSmall(
    sessionCall("planRequest", { messages: messages.map(outline) }),
  );
  return steps.map((step) => {
    if (step.step === "insert") return step.message as Message;
    const message = messages[step.index] as Message;
    return step.step === "keep" ? message : { ...withIds(message, step.ids), ...(step.fields as object) };
  });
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
