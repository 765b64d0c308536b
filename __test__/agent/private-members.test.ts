import { expect, test } from "vitest";
import { newSession } from "../support/agent-crash.js";
import { createHost } from "../support/agents.js";

/** As if pi had renamed it. */
function remove(host, name) {
  if (typeof host[name] === "function") host[name] = undefined;
  else delete host[name];
}

test.each([
  ["Agent 1.10", "processEvents"],
  ["Agent 1.10", "activeRun"],
  ["Agent 0.83", "processEvents"],
  ["AgentHarness 0.83", "handleAgentEvent"],
  ["AgentHarness 0.83", "createLoopConfig"],
  ["AgentHarness 0.83", "runAbortController"],
])("%s without %s is refused before anything is stored or changed", async (kind, member) => {
  const { session } = await newSession();
  const { agent, guard } = await createHost(kind, session);
  remove(agent, member);
  const members = Object.getOwnPropertyDescriptors(agent);

  await expect(guard()).rejects.toMatchObject({
    code: "invalid_argument",
    message: expect.stringMatching(`has no ${member}. Upgrade pi-session-sqlite, or use pi-agent-core 0.80`),
  });
  expect(Object.getOwnPropertyDescriptors(agent)).toEqual(members);
  expect(await session.getEntries()).toEqual([]);
});
