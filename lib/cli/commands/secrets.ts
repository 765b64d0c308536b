import type { Command } from "commander";
import { sessionCall } from "../../native/calls.js";
import { Tail } from "../../store/tail.js";
import type { Entry, LongWorkOptions, SessionStore } from "../../store.js";
import { MASK } from "../../support/credential-formats.js";
import { findCredentials } from "../../support/credentials.js";
import { hasCode } from "../../support/errors.js";
import { withStore } from "../context.js";
import { examples } from "../options.js";
import { warn } from "../output.js";
import { bold } from "../render/colour.js";
import { counted } from "../render/format.js";
import { oneLine } from "../render/printable.js";
import { withProgress } from "../render/progress.js";

/** So many places of each secret are shown, except with `--json`. */
const SHOWN_PLACES = 10;
/** A shorter secret cannot spare its first characters. */
const LONG_SECRET = 20;
const PAGE = 256;

/** An entry, or a `part` such as the journal. */
interface Place {
  sessionId: string;
  entryId?: string;
  part?: string;
  removed?: true;
}

interface Secret {
  masked: string;
  length: number;
  places: Place[];
  files: string[];
}

export function addSecrets(program: Command): void {
  program
    .command("secrets")
    .description("list where credentials lie, masked")
    .addHelpText("after", examples("secrets", "secrets --json"))
    .action((_options: object, command: Command) =>
      withStore(command, "read", async ({ store, output }) => {
        const secrets: Secret[] = [];
        for (const [text, places] of await withProgress("Looking", (progress) =>
          findSecrets(store, progress),
        )) {
          const files = await store.getFilesHolding(
            text,
            [],
            [...new Set(places.map(({ sessionId }) => sessionId))],
          );
          secrets.push({
            masked: text.slice(0, text.length < LONG_SECRET ? 0 : 4) + MASK,
            length: text.length,
            places,
            files,
          });
        }
        await output(secrets, describe);
      }),
    );
}

async function findSecrets(
  store: SessionStore,
  { onProgress }: LongWorkOptions,
): Promise<Map<string, Place[]>> {
  const found = new Map<string, Place[]>();
  const [shown, removed] = [await store.list(), await store.list({ removed: true })];
  for (const [done, { id }] of [...shown, ...removed].entries()) {
    onProgress?.({ done, total: shown.length + removed.length });
    const session = { sessionId: id, removed: done >= shown.length || undefined };
    try {
      for await (const [place, value] of contentsOf(store, id)) {
        for (const secret of new Set(secretsIn(value))) {
          const places = found.get(secret) ?? [];
          const last = places.at(-1);
          if (!place.part || last?.sessionId !== id || last.part !== place.part)
            places.push({ ...session, ...place });
          found.set(secret, places);
        }
      }
    } catch (error) {
      if (!hasCode(error, "corrupt", "not_found")) throw error;
      if (hasCode(error, "corrupt")) warn(`Session ${id} is damaged, and was not read to its end`);
    }
  }
  return found;
}

async function* contentsOf(
  store: SessionStore,
  id: string,
): AsyncGenerator<[Pick<Place, "entryId" | "part">, unknown]> {
  const session = await store.sessionEvenIfRemoved(id);
  try {
    const tail = new Tail<Entry>(session);
    for (let page = await tail.next(PAGE); page?.length; page = await tail.next(PAGE))
      for (const entry of page) yield [{ entryId: entry.id }, entry];
    for (const { place, value } of await session.channel.call(sessionCall("asides", {})))
      yield [{ part: place }, value];
  } finally {
    await session.close();
  }
}

/** A string is read by itself, and if it is one word also under its key, which may tell that it is a secret. */
function* secretsIn(root: unknown): Generator<string> {
  const pending: [key: string, value: unknown][] = [["", root]];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [key, value] = next;
    if (typeof value === "string" && !key.endsWith("Signature")) {
      yield* findCredentials(/[\s"\\]/.test(value) ? value : `${key}: "${value}"`);
    } else if (typeof value === "object" && value !== null && !("type" in value && value.type === "image")) {
      for (const [name, member] of Object.entries(value).reverse())
        pending.push([Array.isArray(value) ? key : name, member]);
    }
  }
}

function* describe(secrets: Secret[]): Iterable<string> {
  for (const { masked, length, places, files } of secrets) {
    yield `${bold(oneLine(masked))}  ${counted(length, "character")}`;
    for (const { sessionId, entryId, part, removed } of places.slice(0, SHOWN_PLACES))
      yield `  session ${oneLine(sessionId)}${removed ? " (removed)" : ""}, ${oneLine(part ?? `entry ${entryId}`)}`;
    if (places.length > SHOWN_PLACES) yield `  and ${counted(places.length - SHOWN_PLACES, "more place")}`;
    yield* files.map((file) => `  file ${oneLine(file)}`);
    yield "";
  }
  if (secrets.length === 0)
    yield "Found no credentials in the store. One that has no known format or name is not found.\n" +
      "A file may still hold one that was redacted here: `redact` names such files.";
  else
    yield `Found ${counted(secrets.length, "credential")}. \`show <session> --at <entry>\` prints an entry, and \`redact\` takes a text out.`;
}
