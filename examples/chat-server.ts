// A chat backend for many users. Any number of these processes can share one store. See docs/chat-server.md.
//
//   npx tsx examples/chat-server.ts chats.db 8080
//   npx tsx examples/chat-server.ts postgres://pi@localhost/chats 8080

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { Agent } from "pi-agent-core-1";
import { type PersistedAgent, persistAgent } from "pi-session-sqlite/agent";
import {
  type Entry,
  type Message,
  type SessionScope,
  SessionStore,
  type StoredSession,
  StoreError,
} from "pi-session-sqlite/store";
import { createAgent, persistOptions } from "./chat-assistant.js";

const [, , database = "chats.db", port = "8080"] = process.argv;
const tokensPerDay = Number(process.env.TOKENS_PER_DAY ?? 200_000);
const store = await (database.includes("://") ? SessionStore.connect(database) : SessionStore.open(database));
const shutdown = new AbortController();

interface Request {
  /** The user's own chats. No route gets the store itself, so none can reach another's. */
  chats: SessionScope;
  query: Partial<Record<string, string>>;
  body: Partial<Record<string, unknown>>;
  incoming: IncomingMessage;
  response: ServerResponse;
}

class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

const userRoutes: Record<string, (request: Request) => Promise<unknown>> = {
  async "POST /chats"({ chats }) {
    await using chat = await chats.create({ cwd: "/" });
    return { id: chat.id };
  },
  async "GET /chats"({ chats, query }) {
    const page = await chats.list({ limit: 50, cursor: query.cursor });
    return page.map(({ id, name, firstMessage, cursor }) => ({ id, name: name ?? firstMessage, cursor }));
  },
  "GET /search": ({ chats, query }) => chats.search(query.text ?? ""),
  "GET /approvals": ({ chats, query }) => chats.approvals({ limit: 50, cursor: query.cursor }),
  "GET /usage": ({ chats }) => chats.usage(),
  // The chats go, and what they cost stays, or this would lift the daily limit.
  "DELETE /me": async ({ chats }) => ({ deleted: (await chats.prune({ keepUsage: true })).length }),
};

const chatRoutes: Record<string, (chat: StoredSession, request: Request) => Promise<unknown>> = {
  "PATCH /chats/:id": (chat, { chats, body }) => chats.update(chat.id, { name: text(body, "name") }),
  "DELETE /chats/:id": (chat, { chats }) => chats.delete(chat.id),
  "GET /chats/:id/messages": async (chat, { query }) =>
    (await chat.getHistory({ before: query.before, limit: 50 })).map(forClient),
  "GET /chats/:id/children": async (chat, { query }) =>
    (await chat.getChildren(query.parent ?? null)).map(forClient),
  "GET /chats/:id/events": sendEvents,
  "POST /chats/:id/messages": (chat, { chats, body }) => {
    const [message, requestId] = [text(body, "text"), text(body, "requestId")];
    return answer(chat, chats, (persisted) => persisted.prompt(message, { requestId }));
  },
  "POST /chats/:id/stop": (chat) => chat.cancel(),
  "POST /chats/:id/approvals": async (chat, { body }) => {
    if (typeof body.approved !== "boolean")
      throw new Refusal(400, "The body needs `approved`, true or false");
    const call = { entryId: text(body, "entryId"), callId: text(body, "callId") };
    await chat.journal.answerApproval(call, { approved: body.approved });
  },
  "POST /chats/:id/edit": async (chat, { chats, body }) => {
    const [entryId, message] = [text(body, "entryId"), text(body, "text")];
    const edited = await chat.getEntry(entryId);
    if (!edited || forClient(edited).message?.role !== "user")
      throw new Refusal(400, "`entryId` must name a message of yours");
    return answer(chat, chats, (persisted) => persisted.edit(entryId, message));
  },
  "POST /chats/:id/regenerate": (chat, { chats }) => answer(chat, chats, (persisted) => persisted.retry()),
};

/** The system prompt is stored in the chat, but is not for clients to see. */
function forClient({ id, parentId, type, message }: Entry): {
  id: string;
  parentId: string | null;
  type: string;
  message?: Message;
} {
  const said = message as Message | undefined;
  return { id, parentId, type, message: said?.role === "system" ? undefined : said };
}

async function requireTokensLeft(chats: SessionScope): Promise<void> {
  const [today] = await chats.usage({ since: new Date().toISOString().slice(0, 10) });
  if (today && today.totalTokens >= tokensPerDay) throw new Refusal(429, "Today's tokens are used up");
}

async function attachAgent(chat: StoredSession, chats: SessionScope): Promise<[Agent, PersistedAgent]> {
  const agent = createAgent();
  // Before each call of the model, since a run may have waited behind others, or for days.
  agent.transformContext = (messages) => requireTokensLeft(chats).then(() => messages);
  return [agent, await persistAgent(agent, chat, { ...persistOptions, handOffOn: shutdown.signal })];
}

/** Resolves when the run has ended, parked or been handed off. Its words go to those who follow the chat. */
async function answer(
  chat: StoredSession,
  chats: SessionScope,
  run: (persisted: PersistedAgent) => Promise<void>,
): Promise<object> {
  await requireTokensLeft(chats);
  const [agent, persisted] = await attachAgent(chat, chats);
  await run(persisted);
  const last = agent.state.messages.at(-1);
  return last?.role === "assistant" && last.stopReason === "error"
    ? { error: last.errorMessage }
    : { ok: true };
}

/** Goes on with a run that was killed or handed off in any process, or whose approval has been answered. */
async function resume(chat: StoredSession): Promise<void> {
  const user = `${(await chat.getMetadata()).metadata?.user}`;
  const [agent, { canContinue }] = await attachAgent(chat, store.scope({ user }));
  if (canContinue) await agent.continue();
}

/** Server-sent events. A browser that reconnects, to any process, names the last one that it has had. */
async function sendEvents(chat: StoredSession, { incoming, response }: Request): Promise<void> {
  const after = incoming.headers["last-event-id"]?.toString();
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  const events = chat.follow({ after, signal: AbortSignal.any([gone.signal, shutdown.signal]) });
  response
    .writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-store" })
    .flushHeaders();
  async function send(id: string, data: object): Promise<void> {
    const isTaken = response.write(`id: ${id}\ndata: ${JSON.stringify(data)}\n\n`);
    if (!isTaken) await once(response, "drain", { signal: gone.signal }).catch(() => {});
  }
  // Read once the following has begun, so that no entry falls between the two. The client may get one in both.
  if (!after)
    await send("", { type: "history", entries: (await chat.getHistory({ limit: 50 })).map(forClient) });
  try {
    for await (const { cursor, ...event } of events)
      await send(cursor, "entry" in event ? { ...event, entry: forClient(event.entry) } : event);
  } catch (error) {
    // An empty id makes the browser start again from the history, as it must if its cursor is of no use.
    await send("", { type: "error", error: asRefusal(error).message });
  }
}

async function route(incoming: IncomingMessage, response: ServerResponse): Promise<unknown> {
  // A real server gets the user from its login, and not from the client's word.
  const user = incoming.headers["x-user"];
  if (typeof user !== "string" || user === "") throw new Refusal(401, "Name a user in the header x-user");
  const url = new URL(incoming.url ?? "/", "http://localhost");
  const query = Object.fromEntries(url.searchParams);
  const request = { chats: store.scope({ user }), query, body: await bodyOf(incoming), incoming, response };
  const id = /^\/chats\/([^/]+)/.exec(url.pathname)?.[1];
  const name = `${incoming.method} ${url.pathname.replace(/^\/chats\/[^/]+/, "/chats/:id")}`;
  const [userRoute, chatRoute] = [userRoutes[name], chatRoutes[name]];
  if (userRoute) return userRoute(request);
  if (!chatRoute || !id) throw new Refusal(404, `There is no ${name}`);
  await using chat = await request.chats.session(id);
  return await chatRoute(chat, request);
}

async function bodyOf(incoming: IncomingMessage): Promise<Request["body"]> {
  if (incoming.headers["transfer-encoding"]) throw new Refusal(411, "Send a content-length");
  const length = Number(incoming.headers["content-length"] ?? 0);
  if (length > 1 << 20) throw new Refusal(413, "The body is over 1 MiB");
  if (length === 0) return {};
  return Object(await json(incoming).catch(() => Promise.reject(new Refusal(400, "The body is not JSON"))));
}

function text(body: Request["body"], field: string): string {
  const value = body[field];
  if (typeof value !== "string") throw new Refusal(400, `The body needs \`${field}\`, a string`);
  return value;
}

/** The store's own messages name its file, which is not for clients to see. */
function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const code = error instanceof StoreError ? error.code : undefined;
  if (code === "not_found") return new Refusal(404, "Not found");
  if (code === "conflict") return new Refusal(409, "The chat does not allow that now");
  if (code === "closed" || code === "busy") return new Refusal(503, "Send it again");
  if (code === "invalid_argument" || code === "too_large") return new Refusal(400, `Refused as ${code}`);
  console.error(error);
  return new Refusal(500, "The request failed");
}

const server = createServer(async (incoming, response) => {
  const [status, body] = await route(incoming, response).then(
    (value) => [200, value ?? { ok: true }] as const,
    (error) => {
      const { status, message } = asRefusal(error);
      return [status, { error: message }] as const;
    },
  );
  if (!response.headersSent)
    response.writeHead(status, { "content-type": "application/json" }).write(JSON.stringify(body));
  response.end(() => shutdown.signal.aborted && server.closeIdleConnections());
});
server.listen(Number(port), "127.0.0.1", () => {
  console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});

// At a deploy, running tools end and are recorded, and the worker of another process goes on.
for (const name of ["SIGTERM", "SIGINT"]) process.once(name, () => shutdown.abort());
shutdown.signal.addEventListener("abort", () => server.close());
await Promise.all([store.resumeRuns(resume, { signal: shutdown.signal }), once(server, "close")]);
await store.close();
