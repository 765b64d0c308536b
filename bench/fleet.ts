// On PostgreSQL: many prompts that wait for one chat, and one user's costs among many others.

import { Agent } from "@earendil-works/pi-agent-core";
import { createModels, fauxAssistantMessage, fauxProvider } from "@earendil-works/pi-ai";
import { persistAgent } from "pi-session-sqlite/agent";
import { SessionStore, type StoredSession } from "pi-session-sqlite/store";
import { findProgram, newCluster, query } from "../scripts/postgres/servers.js";
import { figure, heading, interleave, median, row, spread, time, verdict } from "./measure.js";
import { fill, reportOneUser } from "./users.js";

async function agentOn(session: StoredSession): Promise<Agent> {
  const [faux, models] = [fauxProvider(), createModels()];
  models.setProvider(faux.provider);
  faux.setResponses([fauxAssistantMessage("Done")]);
  const agent = new Agent({
    initialState: { model: faux.getModel() },
    streamFn: (...request) => models.streamSimple(...request),
  });
  await persistAgent(agent, session);
  return agent;
}

/** Each has its own handle and agent, and all prompt at once. */
async function serve(store: SessionStore, waiters: number): Promise<number> {
  const { id } = await store.create({ cwd: "/bench" });
  const agents: Agent[] = [];
  while (agents.length < waiters) agents.push(await agentOn(await store.session(id)));
  return time(() => Promise.all(agents.map((agent) => agent.prompt("Hello"))));
}

export async function fleet(): Promise<void> {
  if (!findProgram("initdb")) return console.log("\nLeft out: PostgreSQL, since `initdb` is not installed");
  const cluster = await (await newCluster(["fsync = off"])).start();
  try {
    await using store = await SessionStore.connect(cluster.url);
    heading("Prompts that wait for one chat on PostgreSQL", "Work", "100", "300", "Ratio", "Target");
    const [few, many] = await interleave([100, 300], 3, (waiters) => serve(store, waiters));
    const ratio = median(many) / median(few);
    row(
      "Serving them all",
      spread(few),
      spread(many),
      `${figure(ratio)}×`,
      verdict("at most 4×", ratio <= 4),
    );

    await using small = await SessionStore.connect(cluster.url, { schema: "small" });
    await using large = await SessionStore.connect(cluster.url, { schema: "large" });
    await fill(small, 500);
    await fill(large, 50_000);
    await query(cluster.url, "VACUUM ANALYZE");
    await reportOneUser("PostgreSQL", [small, large], "500 and 50,000");
  } finally {
    await cluster.remove();
  }
}
