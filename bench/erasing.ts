// Redacting and deleting: what must not grow with the store, and a search for a text through all of it.

import { rmSync } from "node:fs";
import { SessionStore } from "pi-session-sqlite/store";
import { appendTo, messageAt, writeSessionFile } from "./data.js";
import {
  bytesIn,
  figure,
  heading,
  interleave,
  median,
  newFolder,
  reportGrowth,
  row,
  spread,
  time,
} from "./measure.js";

const SECRET = "zanzibarite";
const ROUNDS = 3;

async function withEntries(count: number): Promise<SessionStore> {
  const folder = newFolder();
  // Each has its own time, as in a real session. Equal ones would be taken for copies of each other.
  const messageOf: typeof messageAt = (index) => ({ ...messageAt(index), timestamp: index });
  writeSessionFile(`${folder}/long.jsonl`, "long", count, undefined, { messageOf });
  const store = await SessionStore.open(`${folder}/sessions.db`);
  await store.importJsonl(`${folder}/long.jsonl`);
  rmSync(`${folder}/long.jsonl`);
  return store;
}

/** The same early entries in each, some of which a retained tail has. */
async function redactEntries(stores: SessionStore[], first: number): Promise<number[][]> {
  const subjects = [];
  for (const store of stores) {
    const session = await store.session("long");
    subjects.push({ session, entries: await session.getEntries({ afterEntrySeq: first, limit: 100 }) });
  }
  return interleave(subjects, 21, ({ session, entries }) =>
    time(() => session.redact(entries.pop()?.id ?? "")),
  );
}

function deleteSmall(stores: SessionStore[], isIndexed: boolean): Promise<number[][]> {
  return interleave(stores, 21, async (store) => {
    await using session = await store.create({ cwd: "/bench" });
    for (let index = 0; index < 20; index++) await appendTo(session, index);
    if (isIndexed) await store.search(SECRET);
    return await time(() => store.delete(session.id));
  });
}

async function growth(): Promise<void> {
  const stores = [await withEntries(10_000), await withEntries(1_000_000)];
  heading(
    "Erasing, in a store of 10,000 and one of 1,000,000 entries",
    "Work",
    "Small",
    "Large",
    "Ratio",
    "Target",
  );
  reportGrowth("Redacting one entry", await redactEntries(stores, 300));
  reportGrowth("Deleting a session of 20 entries", await deleteSmall(stores, false));
  for (const store of stores) await store.search(SECRET).then(() => store.optimize());
  reportGrowth("Redacting one entry that is in the search index", await redactEntries(stores, 700));
  reportGrowth("Deleting a session of 20 that is in the search index", await deleteSmall(stores, true));
  for (const store of stores) await store.close();
}

async function throughEverything(): Promise<void> {
  const source = newFolder();
  for (let index = 0; index < 280; index++)
    writeSessionFile(`${source}/${index}.jsonl`, `session-${index}`, 2000, Date.UTC(2026, 0, 1 + index), {
      marker: index % 10 === 0 ? SECRET : undefined,
    });
  const [importing, redacting]: [number[], number[]] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    const folder = newFolder();
    const store = await SessionStore.open(`${folder}/sessions.db`);
    importing.push(await time(() => store.importJsonl(source)));
    await store.search(SECRET);
    redacting.push(
      await time(async () => {
        if ((await store.redact(SECRET)).entries !== 28) throw new Error("The redaction is wrong");
      }),
    );
    await store.close();
    rmSync(folder, { recursive: true });
  }
  heading(
    `A text that 28 of 280 sessions have, in ${figure(bytesIn(source) / 1e6)} MB`,
    "Redacting it",
    "Importing them",
    "Ratio",
  );
  row(spread(redacting), spread(importing), `${figure(median(redacting) / median(importing))}×`);
}

export async function erasing(): Promise<void> {
  await growth();
  await throughEverything();
}
