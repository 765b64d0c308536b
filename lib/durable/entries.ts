// An entry of pi-durable as entries of the session, and back. Each of its messages and edits is one, so that search, spend and
// redaction find them where they find any other.

import type { ContextEdit, EntryRecord } from "@earendil-works/pi-durable";

/** An entry that has yet to get its `parentId` and `timestamp`. */
export interface Part {
  type: string;
  id: string;
  [member: string]: unknown;
}

export interface Committed {
  entry: EntryRecord;
  commitSeq: number;
}

/** `lengthOf` tells how many parts the target of an edit has. */
export function toParts({ entry, commitSeq }: Committed, lengthOf: (target: number) => number): Part[] {
  const { id, kind, conversationId, head, byTaskId, data, model, edits, ...more } = entry;
  const messages = isFilled(model) ? model : [];
  const parts = [
    ...(messages.length > 0
      ? messages.map((message) => ({ type: "message", message }))
      : [{ type: "custom" }]),
    ...(isFilled(edits) ? edits.flatMap((edit) => toRemovals(edit, lengthOf(edit.target))) : []),
  ];
  const rest = {
    ...more,
    model: isFilled(model) ? undefined : model,
    edits: isFilled(edits) ? undefined : edits,
  };
  const first = { customType: kind, commit: commitSeq, head, byTaskId, data, more: unlessEmpty(rest) };
  return parts.map(({ type, ...content }, index) => ({
    type,
    id: idOf(id, index),
    conversationId,
    ...(index === 0 && first),
    ...content,
  }));
}

export function fromParts(parts: Part[]): Committed {
  const [{ id, customType: kind, conversationId, commit, head, byTaskId, data, more }] = parts as [Part];
  const model = parts.filter(({ type }) => type === "message").map(({ message }) => message);
  const edits = parts.filter(({ target }) => target !== undefined).map(toEdit);
  const known = { id: Number(id), conversationId, kind, head, byTaskId, data };
  const entry = {
    ...defined(known),
    ...(model.length > 0 && { model }),
    ...(edits.length > 0 && { edits }),
    ...(more as object),
  };
  return { entry: entry as EntryRecord, commitSeq: commit as number };
}

/** To the store an edit takes its target back, so that no search shows what the model is no longer given. */
function toRemovals({ target, action, messages, ...more }: ContextEdit, length: number): { type: string }[] {
  return Array.from({ length: Math.max(length, 1) }, (_, index) => ({
    type: "context_edit",
    targetId: idOf(target, index),
    replacement: null,
    ...(index === 0 && { target, customType: action, messages, more: unlessEmpty(more) }),
  }));
}

function toEdit({ target, customType: action, messages, more }: Part): object {
  return { ...defined({ target, action, messages }), ...(more as object) };
}

function idOf(id: number, part: number): string {
  return part === 0 ? `${id}` : `${id}.${part}`;
}

function isFilled<T>(list: readonly T[] | undefined): list is readonly T[] {
  return (
    Array.isArray(list) && list.length > 0 && list.every((item) => typeof item === "object" && item !== null)
  );
}

function defined(members: object): object {
  return Object.fromEntries(Object.entries(members).filter(([, value]) => value !== undefined));
}

function unlessEmpty(members: object): object | undefined {
  return Object.values(members).some((value) => value !== undefined) ? members : undefined;
}
