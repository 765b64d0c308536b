// Streams a response in each of some chats, through a real agent. Each token is the time at which the model gave it.

import { setTimeout as sleep } from "node:timers/promises";
import { Agent } from "pi-agent-core-1";
import { createAssistantMessageEventStream, fauxAssistantMessage, fauxProvider } from "pi-ai-1";
import { persistAgent } from "pi-session-sqlite/agent";
import { SessionStore } from "pi-session-sqlite/store";

const [location = "", chats, seconds, tokensPerSecond] = process.argv.slice(2);
const RESPONSE_SECONDS = 5;

const store = await (location.includes("://") ? SessionStore.connect(location) : SessionStore.open(location));
const model = fauxProvider().getModel();

function respond(): ReturnType<typeof createAssistantMessageEventStream> {
  const [stream, block] = [createAssistantMessageEventStream(), { type: "text" as const, text: "" }];
  const [message, end] = [fauxAssistantMessage([block]), performance.now() + RESPONSE_SECONDS * 1000];
  stream.push({ type: "start", partial: message });
  const timer = setInterval(() => {
    const delta = `${Date.now().toString(36)} `;
    block.text += delta;
    stream.push({ type: "text_delta", contentIndex: 0, delta, partial: message });
    if (performance.now() < end) return;
    clearInterval(timer);
    stream.push({ type: "done", reason: "stop", message });
  }, 1000 / Number(tokensPerSecond));
  return stream;
}

async function chat(index: number): Promise<void> {
  await sleep((index / Number(chats)) * RESPONSE_SECONDS * 1000);
  for (let spent = 0; spent < Number(seconds); spent += RESPONSE_SECONDS) {
    await using session = await store.session(`${index}`);
    const agent = new Agent({ initialState: { model }, streamFn: respond as never });
    await (await persistAgent(agent, session)).prompt("Go on", { requestId: `${spent}` });
    if (agent.state.errorMessage) throw new Error(agent.state.errorMessage);
  }
}

await Promise.all(Array.from({ length: Number(chats) }, (_, index) => chat(index)));
await store.close();
