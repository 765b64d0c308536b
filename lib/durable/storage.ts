// Only this folder knows pi-durable's contract. To the core a storage is a session with *items*, which are values
// under keys. A commit goes like this:
//
// 1. `owner.ts` has claimed the session with a *hold*: a run that lasts until the close, and is on no list.
// 2. `writer.ts` checks the writes against what the owner has lately read or written (`facts.ts`), so that it need not
//    ask the store.
// 3. `change.ts` turns them into entries and items, by `layout.ts`. `live-tasks.ts` tells when the tasks next need a
//    process.
// 4. The core stores all that in one write, if the hold is open and the head item is the owner's last. It keeps the
//    record `Unfinished` in step, so workers need no rule of their own.

import type { Storage } from "@earendil-works/pi-durable";
import { yieldIfDue } from "../native/pacing.js";
import { StoreError } from "../support/errors.js";
import { Queue } from "../support/queue.js";
import { Documents } from "./documents.js";
import type { Link } from "./link.js";
import { Records } from "./records.js";
import { Transcripts } from "./transcripts.js";
import type { Writer } from "./writer.js";

/** pi-durable's `Storage`. Calls take effect in the order they are made. Without a writer it is a view. */
export function storageOf(id: string, link: Link, writer?: Writer): Storage {
  const records = writer?.records ?? new Records(link);
  const documents = writer?.documents ?? new Documents(link, records);
  const [transcripts, queue] = [new Transcripts(link, records), new Queue()];
  let closing: Promise<void> | undefined;
  /** After a commit has failed, the writer knows of records that may not be stored. */
  let failure: { cause: unknown } | undefined;

  /** Its answer is given the contract's type, whose ids are numbers with a brand. */
  function inTurn<Answer>(call: () => unknown): Promise<Answer> {
    if (closing)
      return Promise.reject(new StoreError("closed", `The storage ${id} is closed. Open it again`));
    return queue.run(async () => {
      if (failure)
        throw new StoreError(
          "closed",
          `A commit has failed. Close the storage ${id} and open it again`,
          failure,
        );
      // Most calls are answered on this thread, and a Harness would make one after another for as long as it has work.
      await yieldIfDue();
      return (await call()) as Answer;
    });
  }

  function owned(): Writer {
    if (!writer) throw new StoreError("read_only", `The storage ${id} was opened with \`readOnly\``);
    return writer;
  }

  return {
    commit: (batches, receive) =>
      inTurn(() =>
        owned()
          .commit(batches, receive)
          .catch((cause) => {
            failure = { cause };
            throw cause;
          }),
      ),
    mintId: () => inTurn(() => owned().facts.mint()),
    conversation: (id) => inTurn(() => records.conversation(id)),
    scanConversations: (query, limit, cursor) => inTurn(() => records.conversations(query, limit, cursor)),
    entry: (first: number, second: unknown) =>
      inTurn(() =>
        typeof second === "number" ? transcripts.visibleEntry(first, second) : transcripts.entry(first),
      ),
    findLatestHeadMarker: (conversationId, last) =>
      inTurn(() => transcripts.latestHead(conversationId, last)),
    scanEntries: (query, limit, cursor) => inTurn(() => transcripts.scan(query, limit, cursor)),
    task: (id) => inTurn(() => records.get("task", id)),
    scanTasks: (query, limit, cursor) => inTurn(() => records.tasks(query, limit, cursor)),
    submission: (id) => inTurn(() => records.get("submission", id)),
    scanSubmissions: (query, limit, cursor) => inTurn(() => records.submissions(query, limit, cursor)),
    submissionByRequest: (conversationId, requestId) =>
      inTurn(() => records.submissionByRequest(conversationId, requestId)),
    findDocument: (address, at) => inTurn(() => documents.find(address, at)),
    document: (id, at) => inTurn(() => documents.read(id, at)),
    scanDocuments: (query, limit, cursor) => inTurn(() => documents.scan(query, limit, cursor)),
    close() {
      link.loseHope();
      closing ??= queue.run(() => link.close());
      return closing;
    },
  };
}
