import type {
  ConversationQuery,
  ConversationRecord,
  Cursor,
  Page,
  SubmissionQuery,
  SubmissionRecord,
  TaskQuery,
} from "@earendil-works/pi-durable";
import { type Facts, Recent } from "./facts.js";
import { buckets, isLive, isOpen, type Kind, ONLY } from "./layout.js";
import type { Link } from "./link.js";
import type { Task } from "./live-tasks.js";
import { matches, pageOf, type Scan, scanOf } from "./scan.js";

const MAX_PAGE = 512;

type Stored = { id: number };

/** Reads conversations, tasks and submissions. `facts` is the owner's, and learns of all that is read. */
export class Records {
  readonly #link: Link;
  readonly #facts: Facts | undefined;
  /** They never change. */
  readonly #conversations = new Recent<number, ConversationRecord>();

  constructor(link: Link, facts?: Facts) {
    [this.#link, this.#facts] = [link, facts];
  }

  async get<T extends Stored>(kind: Kind, id: number): Promise<T | undefined> {
    const record = await this.#link.get<T>(kind, id);
    if (record) this.#facts?.note(kind, record);
    return record;
  }

  noteConversation(record: ConversationRecord): void {
    this.#conversations.set(record.id, structuredClone(record));
  }

  async conversation(id: number): Promise<ConversationRecord | undefined> {
    const known = this.#conversations.get(id);
    if (known) return structuredClone(known);
    const record = await this.get<ConversationRecord>("conversation", id);
    if (record) this.noteConversation(record);
    return record;
  }

  conversations(
    query: ConversationQuery,
    limit: number,
    cursor?: Cursor,
  ): Promise<Page<ConversationRecord, Cursor>> {
    const { ownerConversationId: conversationId, ownerTaskId: taskId, ...rest } = query;
    const ofConversation = conversationId === undefined ? undefined : buckets.conversationsOf(conversationId);
    const index = taskId === undefined ? ofConversation : buckets.conversationsOfTask(taskId);
    const admits = ({ owner }: ConversationRecord): boolean => matches({ conversationId }, owner ?? {});
    return this.scan("conversation", index, scanOf(rest, limit, cursor), admits);
  }

  tasks(query: TaskQuery, limit: number, cursor?: Cursor): Promise<Page<Task, Cursor>> {
    const { conversationId, kind, status, abortRequested, background, ...rest } = query;
    const ofConversation = conversationId === undefined ? undefined : buckets.tasksOf(conversationId);
    const index = status !== undefined && isLive(status) ? buckets.liveTasks : ofConversation;
    const admits = (task: Task): boolean =>
      matches({ conversationId, kind, abortRequested, background }, task) && matches({ status }, task.state);
    return this.scan("task", index, scanOf(rest, limit, cursor), admits);
  }

  submissions(
    query: SubmissionQuery,
    limit: number,
    cursor?: Cursor,
  ): Promise<Page<SubmissionRecord, Cursor>> {
    const { conversationId, status, ...rest } = query;
    const ofConversation = conversationId === undefined ? undefined : buckets.submissionsOf(conversationId);
    const index = status !== undefined && isOpen(status) ? buckets.openSubmissions : ofConversation;
    const admits = (submission: SubmissionRecord): boolean => matches({ conversationId, status }, submission);
    return this.scan("submission", index, scanOf(rest, limit, cursor), admits);
  }

  async submissionByRequest(
    conversationId: number,
    requestId: string,
  ): Promise<SubmissionRecord | undefined> {
    const id = await this.#link.get<number>(buckets.request(conversationId, requestId), ONLY);
    return id === undefined ? id : this.get("submission", id);
  }

  /** The records that `admits`, among those in the bucket `index`, or with none among all of their kind. */
  async scan<T extends Stored>(
    kind: Kind,
    index: string | undefined,
    scan: Scan,
    admits: (record: T) => boolean,
  ): Promise<Page<T, Cursor>> {
    const [found, range]: [T[], Scan] = [[], { ...scan, limit: Math.min(scan.limit + 1, MAX_PAGE) }];
    for (; found.length <= scan.limit; range.limit = Math.min(range.limit * 4, MAX_PAGE)) {
      const page = await this.#link.within(index ?? kind, range);
      const items = index ? await this.#link.at(page.map(({ number }) => [kind, number])) : page;
      for (const { value } of items) if (admits(value as T)) found.push(value as T);
      const end = page[range.limit - 1]?.number;
      if (end === undefined) break;
      Object.assign(range, scan.isDescending ? { last: end - 1 } : { first: end + 1 });
    }
    const items = found.slice(0, scan.limit);
    for (const record of items) this.#facts?.note(kind, record);
    return pageOf(items, scan, found.length > scan.limit);
  }
}
