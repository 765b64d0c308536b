// One user's costs, which must not grow with what the others store.

import { type Entry, SessionStore } from "pi-session-sqlite/store";
import { heading, interleave, median, newFolder, reportGrowth, timeEach } from "./measure.js";

const OWN_CHATS = 100;
const metadata = { team: "shop", user: "ada" };
const usage = { input: 100, output: 10, cacheRead: 0, cacheWrite: 0, cost: { total: 0.01 } };

function exchange(from: number, count: number, chat = 0): Entry[] {
  return Array.from({ length: count }, (_, offset) => {
    const index = from + offset;
    const content = [{ type: "text", text: `Where is the teapot of order c${chat}n${index}?` }];
    const message = index % 2 ? { role: "assistant", content, usage } : { role: "user", content };
    const parentId = index ? `e${index - 1}` : null;
    return { type: "message", id: `e${index}`, parentId, timestamp: new Date().toISOString(), message };
  });
}

/** Gives our user its sessions, among so many of others. Every message has the word that is searched for. */
export async function fill(store: SessionStore, others: number): Promise<void> {
  for (let made = 0; made < others + OWN_CHATS; made++) {
    const user = made % (others / OWN_CHATS + 1) === 0 ? metadata.user : `user ${made % 997}`;
    await using session = await store.create({ cwd: "/", metadata: { ...metadata, user } });
    await session.appendEntries(exchange(0, 4, made));
  }
  await store.search("teapot");
  await store.usage();
}

function compare<T>(sizes: T[], work: (size: T) => Promise<unknown>): Promise<number[][]> {
  return interleave(sizes, 31, async (size) => median(await timeEach(5, () => work(size))));
}

export async function reportOneUser(engine: string, stores: SessionStore[], sizes: string): Promise<void> {
  heading(
    `One user, who has ${OWN_CHATS} sessions, on ${engine}`,
    "Work",
    "Small",
    "Large",
    "Ratio",
    "Target",
  );
  reportGrowth(
    `A page of 50 from \`list\`, among ${sizes} sessions of others`,
    await compare(stores, (store) => store.list({ metadata, limit: 50 })),
  );
  reportGrowth("`usage`, the same", await compare(stores, (store) => store.usage({ metadata })));
  reportGrowth(
    "`search` for a word in every user's every message, the same",
    await compare(stores, (store) => store.search("teapot", { metadata })),
  );
}

export async function users(): Promise<void> {
  const stores: SessionStore[] = [];
  for (const others of [1000, 100_000]) {
    const store = await SessionStore.open(`${newFolder()}/sessions.db`, { durability: "process" });
    await fill(store, others);
    stores.push(store);
  }
  await reportOneUser("SQLite", stores, "1,000 and 100,000");

  const sessions = [];
  for (const [index, store] of stores.entries()) {
    const [session, count] = [await store.create({ cwd: "/" }), index ? 1_000_000 : 10_000];
    for (let from = 0; from < count; from += 1000) await session.appendEntries(exchange(from, 1000));
    await store.optimize();
    sessions.push({ session, before: `e${count / 2}` });
  }
  reportGrowth(
    "The last 50 of `getHistory`, at 10,000 and 1,000,000 entries",
    await compare(sessions, ({ session }) => session.getHistory({ limit: 50 })),
  );
  reportGrowth(
    "50 from the middle, the same",
    await compare(sessions, ({ session, before }) => session.getHistory({ before, limit: 50 })),
  );
  for (const store of stores) await store.close();
}
