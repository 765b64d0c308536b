import { call, shop } from "./agents.js";

/** What a server does for each request to chat "s". The prompt "Pay" makes one tool call. */
export async function request(kind, store, prompts, { subscribes = false, hasIds = false } = {}) {
  const session = await store.session("s");
  const script = (messages) => (messages.at(-1).content[0]?.text === "Pay" ? [call("pay", "a")] : "Done");
  const { agent, guard } = await shop(kind, session, { script });
  const persisted = await guard();
  if (subscribes) agent.subscribe(async () => {});
  for (const prompt of [prompts].flat())
    await (hasIds ? persisted.prompt(prompt, { requestId: crypto.randomUUID() }) : agent.prompt(prompt));
  await session.close();
}
