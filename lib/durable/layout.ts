// How a storage is kept. All of this is part of the format.
//
// It is a session with `piDurableStorage` in its header. Each message and each edit of one of its entries is an entry
// of the session, with ids like "7" and "7.1", and one with no message is a `custom` entry. The first has the rest of
// the record: `customType` for its kind, `commit`, `head`, `byTaskId`, `data`, and unknown fields in `more`. Spend
// that has no entry gets a `usage` entry.
//
// All else is in items, as JSON under a bucket and a number. The head is item 0 of the bucket with no name. A
// document's base replaces its earlier revisions, unless it keeps its history.

import { createHash } from "node:crypto";
import type { DocumentAddress, DocumentContent, DocumentCreate } from "@earendil-works/pi-durable";

/** The kinds of record, which share one space of ids. Each has a bucket of this name, with an item for each id. */
export const KINDS = ["conversation", "entry", "task", "submission", "document"] as const;
export type Kind = (typeof KINDS)[number];

/** The item that every commit replaces. */
export interface Head {
  commit: number;
  nextId: number;
  /** Tells this commit from another owner's with the same number. */
  owner: string;
  isImporting?: true;
}

/** The session's entries that hold one of pi-durable's: where the first is, and how many there are. */
export type Place = readonly [seq: number, length: number];

/** A delta names the commit of the base that it builds on. */
export type Revision = DocumentContent & { since?: number };

/** A number for the one item of a bucket. */
export const ONLY = 0;

/** The other buckets. Unless a comment says otherwise, their items are numbered by id and have no value. */
export const buckets = {
  conversationsOf: (conversation: number): string => `owned by conversation ${+conversation}`,
  conversationsOfTask: (task: number): string => `owned by task ${+task}`,
  /** The values are places, as in the next. */
  entriesOf: (conversation: number): string => `entries ${+conversation}`,
  headsOf: (conversation: number): string => `heads ${+conversation}`,
  liveTasks: "live tasks",
  tasksOf: (conversation: number): string => `tasks ${+conversation}`,
  openSubmissions: "open submissions",
  submissionsOf: (conversation: number): string => `submissions ${+conversation}`,
  /** One item, with the submission's id. */
  request: (conversation: number, requestId: string): string =>
    `request ${hashOf([conversation, requestId])}`,
  documentsAt: ({ kind, scope, key }: DocumentAddress, isCurrent: boolean): string =>
    `${isCurrent ? "current " : ""}address ${hashOf([kind, membersOf(scope), key])}`,
  documentsIn: (scope: object, isCurrent: boolean): string =>
    `${isCurrent ? "current " : ""}scope ${hashOf(membersOf(scope))}`,
  /** Numbered by commit. The core knows this name, since a redaction has to replay them. */
  revisionsOf: (document: number): string => `revisions ${+document}`,
  /** One item, by which an import knows its file again. */
  source: "source",
};

export function isLive(status: string): boolean {
  return status !== "terminal";
}

export function isOpen(status: string): boolean {
  return status !== "done" && status !== "unanswered";
}

/** Under a rule that is unknown here, it does. */
export function keepsHistory({ history }: DocumentCreate): boolean {
  return history !== undefined && history !== "latest";
}

/** No user's text goes into the name of a bucket, and no user can choose a text that collides with another. */
export function hashOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("base64url").slice(0, 22);
}

function membersOf(scope: object): unknown[] {
  const members = Object.entries(scope).filter(([, value]) => value !== undefined);
  return members.sort(([left], [right]) => (left < right ? -1 : 1));
}
