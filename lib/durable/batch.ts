// Sorts the writes of one commit, and refuses what is wrong with them in themselves.

import type {
  DocumentContent,
  DocumentCopySource,
  DocumentCreate,
  StorageWrite,
} from "@earendil-works/pi-durable";
import type { Kind } from "./layout.js";

export type RecordWrite = Extract<StorageWrite, { value: unknown }>;

/** All that a commit does to one document. */
export interface DocumentWrite {
  record?: DocumentCreate;
  content?: DocumentContent;
  source?: DocumentCopySource;
  isRetired?: boolean;
}

export interface Batch {
  records: RecordWrite[];
  documents: Map<number, DocumentWrite>;
  /** The ids that are to be new, or to stay with a task or a submission. */
  claims: Map<number, Kind>;
}

const MEMBERS: Record<StorageWrite["type"], string[]> = {
  conversation: ["value"],
  entry: ["value"],
  task: ["value"],
  submission: ["value"],
  "document.create": ["record", "content"],
  "document.copy": ["record", "source"],
  "document.change": ["id", "content"],
  "document.retire": ["id"],
};

export function isReplaceable(kind: Kind): boolean {
  return kind === "task" || kind === "submission";
}

export function batchOf(writes: readonly StorageWrite[]): Batch {
  const batch: Batch = { records: [], documents: new Map(), claims: new Map() };
  for (const write of writes) {
    requireUnderstood(write);
    const id = "value" in write ? write.value.id : "record" in write ? write.record.id : write.id;
    if (!Number.isSafeInteger(id))
      throw new Error(`The id of a ${write.type} must be a whole number, not ${id}`);
    if ("value" in write) {
      if (write.type === "task" && !write.value.state) throw new Error(`Task ${id} has no \`state\``);
      claim(batch, id, write.type);
      batch.records.push(write);
      continue;
    }
    if ("record" in write) claim(batch, id, "document");
    const document = batch.documents.get(id) ?? {};
    const isRetired = write.type === "document.retire";
    if (isRetired && document.isRetired) throw new Error(`Document ${id} is retired more than once`);
    if (!isRetired && (document.content || document.source))
      throw new Error(`Document ${id} has more than one content command`);
    batch.documents.set(id, { ...document, ...(isRetired ? { isRetired } : (write as DocumentWrite)) });
  }
  return batch;
}

function claim({ claims }: Batch, id: number, kind: Kind): void {
  const earlier = claims.get(id);
  if (earlier && !isReplaceable(kind)) throw new Error(`ID ${id} is written more than once`);
  if (earlier && earlier !== kind) throw new Error(`ID ${id} is written as two record types`);
  claims.set(id, kind);
}

function requireUnderstood(write: StorageWrite): void {
  const { type, ...members } = write;
  const known = Object.hasOwn(MEMBERS, type) ? MEMBERS[type] : undefined;
  const stranger = Object.entries(members).find(
    ([name, value]) => value !== undefined && !known?.includes(name),
  );
  const content = "content" in write ? `${write.content.kind}` : "base";
  const fault = !known
    ? `a write of type \`${type}\``
    : stranger
      ? `\`${stranger[0]}\` in a write of type \`${type}\``
      : !["base", "delta"].includes(content) && `a document's content of kind \`${content}\``;
  if (fault) throw new Error(`This version of pi-session-sqlite does not understand ${fault}. Upgrade it`);
}
