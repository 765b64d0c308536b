// A storage of pi-durable, against its own SQLite backend.

import { randomUUID } from "node:crypto";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { BACKGROUND_CONTEXT as context } from "@earendil-works/chord/context";
import {
  createRegistry,
  Harness,
  type HarnessOptions,
  type Storage,
  type StorageWrite,
} from "@earendil-works/pi-durable";
import { SqliteStorage } from "@earendil-works/pi-durable/storage/sqlite";
import { openNodeSqliteDatabase } from "@earendil-works/pi-durable/storage/sqlite/node";
import * as suite from "@earendil-works/pi-durable/testing";
import { createModels, fauxAssistantMessage, fauxProvider } from "pi-ai-1";
import { openDurableStorage } from "pi-session-sqlite/durable";
import { SessionStore } from "pi-session-sqlite/store";
import { messages } from "./data.js";
import { CONNECTIONS, DELAY_MS, withDistantServer } from "./distant.js";
import {
  bytesIn,
  figure,
  heading,
  interleave,
  median,
  newFolder,
  row,
  spread,
  time,
  timeEach,
} from "./measure.js";

const [TURNS, CROWD] = [200, 100];
const REPLY = "Your teapot has left our warehouse, and should be with you by Friday. ".repeat(6);

interface Opened extends AsyncDisposable {
  storage: Storage;
  store?: SessionStore;
}

type Backend = (isSynced: boolean, folder?: string) => Promise<Opened>;

const ours: Backend = async (isSynced, folder = newFolder()) => {
  const store = await SessionStore.open(`${folder}/sessions.db`, isSynced ? {} : { durability: "process" });
  const storage = await openDurableStorage(store, { id: "s" });
  return { storage, store, [Symbol.asyncDispose]: () => storage.close(context).then(() => store.close()) };
};

const stock: Backend = async (isSynced, folder = newFolder()) => {
  const database = await openNodeSqliteDatabase(`${folder}/stock.sqlite`);
  if (isSynced) await database.exec("PRAGMA synchronous = FULL");
  const storage = await SqliteStorage.open(database);
  return { storage, [Symbol.asyncDispose]: () => storage.close(context) };
};

const BACKENDS = [ours, stock];

function compared(name: string, [own, other]: number[][]): void {
  row(name, spread(own), spread(other), `${figure(median(other) / median(own))}×`);
}

/** Opens a Harness on a model that answers at once, and returns how to make so many turns and then close it. */
async function chat(storage: Storage): Promise<(turns: number) => Promise<void>> {
  const [faux, models] = [fauxProvider({ tokenSize: { min: 1000, max: 1000 } }), createModels()];
  models.setProvider(faux.provider);
  const options = { models, registry: createRegistry() } as unknown as HarnessOptions;
  const harness = await Harness.open(storage, options, context);
  const root = await harness.root(context, { agent: { model: { provider: "faux", modelId: "faux-1" } } });
  return async (turns) => {
    for (let turn = 0; turn < turns; turn++) {
      faux.appendResponses([fauxAssistantMessage(REPLY)]);
      const submission = await root.submit({ type: "input", content: `Where is order ${turn}?` }, context);
      if ((await submission.wait(context)).status !== "done") throw new Error("The turn has failed");
    }
    await harness.close(context);
  };
}

async function turns(isSynced: boolean): Promise<void> {
  const holds = new Map(BACKENDS.map((backend) => [backend, [] as number[]]));
  const times = await interleave(BACKENDS, 15, async (backend) => {
    await using opened = await backend(isSynced);
    const [talk, delay] = [await chat(opened.storage), monitorEventLoopDelay({ resolution: 1 })];
    delay.enable();
    const ms = await sleep(5).then(() => time(() => talk(TURNS)));
    await sleep(2);
    delay.disable();
    holds.get(backend)?.push(delay.max / 1e6);
    return ms;
  });
  compared(`${TURNS} turns, ${isSynced ? "each commit synced" : "unsynced"}`, times);
  compared("The longest delay of the event loop in them", [...holds.values()]);
}

async function ownBenchmarks(): Promise<void> {
  await using own = await ours(false);
  await using other = await stock(false);
  const seeded = [];
  for (const { storage } of [own, other])
    seeded.push({ storage, data: await suite.seedStorageBenchmark(storage) });
  for (const { name, run, expected } of suite.STORAGE_READ_BENCHMARKS) {
    const times = await interleave(seeded, 15, async ({ storage, data }) => {
      if ((await run(storage, data)) !== expected(data)) throw new Error(`${name} has a wrong result`);
      return median(await timeEach(20, () => run(storage, data)));
    });
    compared(name, times);
  }
  for (const { name, run } of suite.STORAGE_WRITE_BENCHMARKS) {
    const times = await interleave(BACKENDS, 15, async (backend) => {
      await using opened = await backend(false);
      await suite.seedStorageWriteBenchmark(opened.storage);
      return median(await timeEach(20, () => run(opened.storage)));
    });
    compared(name, times);
  }
}

async function megabytes(backend: Backend, isOptimized = false): Promise<number> {
  const folder = newFolder();
  {
    await using opened = await backend(false, folder);
    const { storage, store } = opened;
    const commit = (write: object): Promise<unknown> =>
      suite.commitWrites(storage, [write as StorageWrite], context);
    await commit({ type: "conversation", value: { id: 1 } });
    for (const message of messages) {
      const id = await storage.mintId();
      await commit({
        type: "entry",
        value: { id, conversationId: 1, kind: `pi.${message.role}`, model: [message] },
      });
    }
    if (isOptimized) await store?.optimize();
  }
  return bytesIn(folder) / 1e6;
}

const remote = withDistantServer(async (url) => {
  await using store = await SessionStore.connect(url, { maxConnections: CONNECTIONS });
  const [one, many] = await interleave([1, CROWD], 5, async (count) => {
    const open = async (): ReturnType<typeof chat> =>
      chat(await openDurableStorage(store, { id: randomUUID() }));
    const chats = await Promise.all(Array.from({ length: count }, open));
    return (1000 * count * 20) / (await time(() => Promise.all(chats.map((talk) => talk(20)))));
  });
  heading(`Turns a second on PostgreSQL, ${DELAY_MS} ms away`, "One chat", `${CROWD} at once`, "Ratio");
  row(spread(one, "/s"), spread(many, "/s"), `${figure(median(many) / median(one))}×`);
});

export async function durable(): Promise<void> {
  heading("pi-durable", "Work", "pi-session-sqlite", "Its SQLite backend", "Speed");
  for (const isSynced of [true, false]) await turns(isSynced);
  for (const isOptimized of [false, true]) {
    const [own, other] = [await megabytes(ours, isOptimized), await megabytes(stock)];
    const name = `The recorded messages on disk, ${isOptimized ? "after `optimize()`" : "as committed"}`;
    row(name, `${figure(own)} MB`, `${figure(other)} MB`, `${figure(other / own)}×`);
  }
  await ownBenchmarks();
  await remote();
}
