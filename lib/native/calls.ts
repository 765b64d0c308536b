// Encodes calls and decodes their replies. The types on both ends are generated from the lists in `src/node`.

import { setTimeout as sleep } from "node:timers/promises";
import { StoreError } from "../support/errors.js";
import { toJson } from "../support/json.js";
import type * as native from "./generated.js";
import { yieldIfDue } from "./pacing.js";

const SLICE_BYTES = 128 << 10;

/** A call, with its arguments as they were when it was made. */
export interface Call<List extends string, Answer> {
  readonly list: List;
  readonly json: string;
  /** Never set. It carries the type. */
  readonly answer?: Answer;
}

type ArgumentsOf<Calls, Name extends string> = Name extends unknown
  ? Extract<Calls, Record<Name, unknown>>[Name]
  : never;

type Encoder<List extends string, Calls, Answers> = <Name extends keyof Answers & string>(
  name: Name,
  args: ArgumentsOf<Calls, Name>,
) => Call<List, Answers[Name]>;

function encoder<List extends string, Calls, Answers>(list: List): Encoder<List, Calls, Answers> {
  return (name, args) => ({ list, json: `{"${name}":${toJson(args)}}` });
}

export const startCall = encoder<"start", native.StartCall, native.StartAnswers>("start");
export const storeCall = encoder<"store", native.StoreCall, native.StoreAnswers>("store");
export const scopeCall = encoder<"scope", native.ScopeCall, native.ScopeAnswers>("scope");
export const sessionCall = encoder<"session", native.SessionCall, native.SessionAnswers>("session");
export const journalCall = encoder<"journal", native.JournalCall, native.JournalAnswers>("journal");
export const dateCall = encoder<"date", native.DateCall, native.DateAnswers>("date");

/** A call for the sessions that match `scope`, or with none for all. */
export function within<Answer>(
  scope: native.MetadataFilter | undefined,
  call: Call<"scope", Answer>,
): Call<"store", Answer> {
  return { list: "store", json: `{"within":{"scope":${toJson(scope ?? null)},"call":${call.json}}}` };
}

/** The answer to `call`, or its error thrown. This is the one place where a reply is given its type. */
export function answerTo<Answer>(
  _call: Call<string, Answer>,
  reply: native.Reply | string,
): Answer | Promise<Answer> {
  return typeof reply === "string" ? JSON.parse(reply) : (decode(reply) as Answer | Promise<Answer>);
}

/** Asks past the store's queue, in which a long import may stand. */
export async function askAside<Answer>(
  store: native.NativeStore,
  call: Call<"store", Answer>,
): Promise<Answer> {
  return answerTo(call, await store.call(0, call.json, undefined, undefined, undefined, undefined));
}

function decode(reply: native.Reply): NonNullable<unknown> | null {
  switch (reply.kind) {
    case "value":
      return JSON.parse(reply.json);
    case "failure": {
      const { code, message }: native.Failure = JSON.parse(reply.json);
      throw code === "aborted" ? new DOMException(message, "AbortError") : new StoreError(code, message);
    }
    case "items":
      return parseLines(reply.lines);
    case "batches":
      return parseLines(reply.lines).then((batches) => batches.flat());
    case "bytes":
      return reply.pieces;
    case "session":
      return { handle: reply.handle, info: JSON.parse(reply.json) };
    case "store":
      return reply.handle;
  }
}

/** Parses what has been read while the rest is, and what is left once `reading` has ended. */
export async function parseFeed(
  feed: native.Feed,
  reading: Promise<native.Reply>,
): Promise<native.EntryEnvelope[]> {
  const entries: unknown[] = [];
  let reply: native.Reply | undefined;
  while (!reply) {
    await parseLines(feed, entries);
    reply = await (feed.hasEnded() ? reading : Promise.race([reading, sleep(1, undefined)]));
  }
  decode(reply);
  return (await parseLines(feed, entries)) as native.EntryEnvelope[];
}

/** Parses a long reply in slices, between which the event loop runs. */
async function parseLines(lines: native.Lines | native.Feed, values: unknown[] = []): Promise<unknown[]> {
  for (let slice = lines.take(SLICE_BYTES); slice.length > 0; slice = lines.take(SLICE_BYTES)) {
    if (values.length > 0) await yieldIfDue();
    for (const line of slice) values.push(JSON.parse(line));
  }
  return values;
}
