import type { Storage } from "@earendil-works/pi-durable";
import { sessionCall } from "../native/calls.js";
import { SessionScope } from "../store/session-scope.js";
import type { StoredSession } from "../store/stored-session.js";
import * as is from "../support/arguments.js";
import { StoreError } from "../support/errors.js";
import type { Head } from "./layout.js";
import { Link } from "./link.js";
import { Owner } from "./owner.js";
import { storageOf } from "./storage.js";
import type { DurableOptions } from "./types.js";
import { Writer } from "./writer.js";

/**
 * The storage `id` of a store or a scope, for `Harness.open`. It is created if there is none. It has one owner at a time, so
 * this waits until any other has closed it or died.
 */
export async function openDurableStorage(store: SessionScope, options: DurableOptions): Promise<Storage> {
  const { id, readOnly } = checked(store, options, {
    onLiveRun: is.optional(is.oneOf("wait", "reject")),
    readOnly: is.optional(is.boolean),
  });
  if (!readOnly) {
    const session = await sessionOf(store, options);
    const owner = await closingOnFailure(session, () => Owner.take(session, options));
    return closingOnFailure(owner, async () => {
      requireWhole(id, owner.head);
      return storageOf(id, owner, await Writer.of(owner));
    });
  }
  const session = await store.session(id);
  return closingOnFailure(session, async () => {
    requireWhole(id, await headOf(session));
    return storageOf(id, new Link(session));
  });
}

export function checked<Options extends DurableOptions>(
  store: SessionScope,
  options: Options,
  ownRules: is.Rules,
): Options {
  // The value is not shown, since a URL given by mistake may hold a password.
  if (!(store instanceof SessionScope))
    throw new StoreError("invalid_argument", "`store` must be an open SessionStore, or a scope of one");
  is.checkOptions(options, {
    id: is.nonEmpty,
    metadata: is.optional(is.plainObject),
    cwd: is.optional(is.nonEmpty),
    signal: is.optional(is.signal),
    ...ownRules,
  });
  options.signal?.throwIfAborted();
  return options;
}

export function sessionOf(
  store: SessionScope,
  { id, metadata, cwd = process.cwd() }: DurableOptions,
): Promise<StoredSession> {
  return store.openOrCreate({ id, metadata, cwd });
}

export async function headOf({ channel }: StoredSession): Promise<Head | null> {
  return (await channel.call(sessionCall("viewStorage", {}))).head as Head | null;
}

async function closingOnFailure<T>(handle: Link | StoredSession, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    await handle.close();
    throw error;
  }
}

function requireWhole(id: string, head: Head | null): void {
  if (head?.isImporting)
    throw new StoreError(
      "invalid_session",
      `The import of the storage ${id} has not finished. Import its file again`,
    );
}
