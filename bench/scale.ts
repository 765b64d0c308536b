// Costs that must not grow with the amount stored.

import { Agent } from "@earendil-works/pi-agent-core";
import { fauxAssistantMessage, fauxToolCall } from "@earendil-works/pi-ai";
import { persistAgent } from "pi-session-sqlite/agent";
import { SessionStore } from "pi-session-sqlite/store";
import {
  figure,
  heading,
  interleave,
  median,
  newFolder,
  probeMemory,
  reportGrowth,
  row,
  time,
  timeEach,
  verdict,
} from "./measure.js";
import { fill, harnessPeers } from "./peers/peer.js";

const [ours] = harnessPeers;

export async function scale(): Promise<void> {
  const [small, large] = [newFolder(), newFolder()];
  const memory = probeMemory("append", large);
  const seeding = ours.repo(small, "process");
  await fill(await seeding.create(), 0, 10_000);
  await seeding.close();
  const sessions = [];
  for (const folder of [small, large]) {
    const repo = ours.repo(folder, "process");
    const [reference] = await repo.list();
    const session = await repo.open(reference);
    // The same live path in both.
    await fill(session, 400, 400);
    sessions.push({ repo, reference, session });
  }
  heading("Scale", "Work", "Small", "Large", "Ratio", "Target");
  reportGrowth(
    "Resume, at 10,000 and 1,000,000 entries",
    await interleave(sessions, 51, ({ repo, reference }) =>
      time(async () => (await repo.open(reference)).buildContext()),
    ),
  );
  reportGrowth(
    "`getSessionStats`, the same",
    await interleave(sessions, 15, async ({ session }) =>
      median(await timeEach(101, () => session.getStats())),
    ),
  );
  reportGrowth(
    '1,000 appends with `"process"`, the same',
    await interleave(sessions, 15, ({ session }) => time(() => fill(session, 0, 1000))),
  );
  for (const { repo } of sessions) await repo.close();
  reportGrowth("A page of 50 from `list`, at 1,000 and 100,000 sessions", await listPages());
  reportGrowth("Recovery, after 10 and 20,000 finished runs", await recoveries());
  const [early = 0, late = 0] = [memory[1], memory.at(-1)];
  row(
    "Resident memory after 200,000 and 1,000,000 appends",
    `${figure(early)} MB`,
    `${figure(late)} MB`,
    `${figure(late / early)}×`,
    verdict("flat", late / early < 1.2),
  );
}

async function listPages(): Promise<number[][]> {
  const stores = [];
  for (const count of [1000, 100_000]) {
    const store = await SessionStore.open(`${newFolder()}/sessions.db`, { durability: "process" });
    for (let made = 0; made < count; made++) await store.create({ cwd: `/project/${made % 20}` });
    stores.push({ store, cursor: (await store.list({ limit: count / 2 })).at(-1)?.cursor });
  }
  const samples = await interleave(stores, 51, ({ store, cursor }) =>
    time(() => store.list({ limit: 50, cursor })),
  );
  for (const { store } of stores) await store.close();
  return samples;
}

/** Each sample leaves a run open inside a tool call on a handle that then goes away, and recovers it. */
async function recoveries(): Promise<number[][]> {
  const stores = [];
  for (const runs of [10, 20_000]) {
    const store = await SessionStore.open(`${newFolder()}/sessions.db`, { durability: "process" });
    const { journal } = await store.create({ cwd: "/bench", id: "agent" });
    for (let done = 0; done < runs; done++) {
      const run = await journal.startRun();
      await journal.startTurn(run.id);
      const call = await journal.requestTool({ entryId: `entry ${done}`, callId: "call", toolName: "pay" });
      await journal.startTool(call);
      await journal.finishTool(call, { content: [] });
      await journal.endRun(run.id, "completed");
    }
    stores.push(store);
  }
  const samples = await interleave(stores, 31, async (store) => {
    const dying = await store.session("agent");
    const [id, message] = [
      await dying.createEntryId(),
      fauxAssistantMessage(fauxToolCall("pay", {}, { id: "call" })),
    ];
    await dying.journal.startRun();
    await dying.appendEntry({
      type: "message",
      id,
      parentId: null,
      timestamp: new Date().toISOString(),
      message,
    });
    await dying.journal.startTool(
      await dying.journal.requestTool({ entryId: id, callId: "call", toolName: "pay" }),
    );
    await dying.close();
    const agent = new Agent({ streamFn: () => Promise.reject(new Error("Recovery asks no model")) });
    return time(async () => {
      const { recovered } = await persistAgent(agent, await store.session("agent"));
      if (recovered[0]?.action !== "unknown") throw new Error("The open call was not recovered");
    });
  });
  for (const store of stores) await store.close();
  return samples;
}
