// One user's costs, which must not grow with what the others store.

import { type Entry, SessionStore } from "pi-session-sqlite/store";
import { heading, interleave, median, newFolder, reportGrowth, timeEach } from "./measure.js";

const OWN_CHATS = 100;
const metadata = { team: "shop", user: "ada" };
const usage = { input: 100, output: 10, cacheRead: 0, cacheWrite: 0, cost: { total: 0.01 } };

function exchange(from: number, count: number): Entry[] {
  return Array.from({ length: count }, (_, offset) => {
    const index = from + offset;
    const content = [{ type: "text", text: `Where is the teapot of order ${index}?` }];
    const message = index % 2 ? { role: "assistant", content, usage } : { role: "user", content };
    const parentId = index ? `e${index - 1}` : null;
    return { type: "message", id: `e${index}`, parentId, timestamp: new Date().toISOString(), message };
  });
}

/** Every message of every user has the word that is searched for. */
async function storeOf(sessions: number): Promise<SessionStore> {
  const store = await SessionStore.open(`${newFolder()}/sessions.db`, { durability: "process" });
  for (let made = 0; made < sessions; made++) {
    const user = made % (sessions / OWN_CHATS) === 0 ? metadata.user : `user ${made % 997}`;
    await using session = await store.create({ cwd: "/", metadata: { ...metadata, user } });
    await session.appendEntries(exchange(0, 4));
  }
  await store.search("teapot");
  await store.usage();
  return store;
}

function compare<T>(sizes: T[], work: (size: T) => Promise<unknown>): Promise<number[][]> {
  return interleave(sizes, 31, async (size) => median(await timeEach(5, () => work(size))));
}

export async function users(): Promise<void> {
  const stores = [await storeOf(1000), await storeOf(100_000)];
  heading(`One user, who has ${OWN_CHATS} sessions`, "Work", "Small", "Large", "Ratio", "Target");
  reportGrowth(
    "A page of 50 from `list`, at 1,000 and 100,000 sessions",
    await compare(stores, (store) => store.list({ metadata, limit: 50 })),
  );
  reportGrowth("`usage`, the same", await compare(stores, (store) => store.usage({ metadata })));
  reportGrowth(
    "`search` for a word in every user's every message, the same",
    await compare(stores, (store) => store.search("teapot", { metadata })),
  );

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
