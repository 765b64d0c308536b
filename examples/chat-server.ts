// A chat backend for many users. Any number of these processes can share one store. See docs/chat-server.md.
//
//   npx tsx examples/chat-server.ts chats.db 8080
//   npx tsx examples/chat-server.ts postgres://pi@localhost/chats 8080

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

interface Request {
  /** The user's own chats. No route gets the store itself, so none can reach another's. */
  chats: SessionScope;
  query: Partial<Record<string, string>>;
  body: Partial<Record<string, unknown>>;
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
  "POST /chats/:id/messages": (chat, request) => {
    const message = text(request.body, "text");
    return streamReply(chat, request, (agent) => agent.prompt(message));
  },
  "POST /chats/:id/edit": async (chat, request) => {
    const [entryId, message] = [text(request.body, "entryId"), text(request.body, "text")];
    const edited = await chat.getEntry(entryId);
    if (!edited || forClient(edited).message?.role !== "user")
      throw new Refusal(400, "`entryId` must name a message of yours");
    return streamReply(chat, request, (_, persisted) => persisted.edit(entryId, message));
  },
  "POST /chats/:id/regenerate": (chat, request) =>
    streamReply(chat, request, (_, persisted) => persisted.retry()),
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

/** Runs the agent, and sends what happens as lines of JSON. A client that hangs up finds the reply in the chat. */
async function streamReply(
  chat: StoredSession,
  { chats, response }: Request,
  run: (agent: Agent, persisted: PersistedAgent) => Promise<void>,
): Promise<object> {
  await requireTokensLeft(chats);
  const agent = createAgent();
  // Again before each call of the model, since the request may have waited behind others.
  agent.transformContext = (messages) => requireTokensLeft(chats).then(() => messages);
  const persisted = await persistAgent(agent, chat, persistOptions);
  // Subscribed after persistAgent, so a message has been stored by the time it is heard of here.
  agent.subscribe((event) => {
    if (event.type === "message_end" && event.message.role === "user") send(response, { stored: true });
    if (event.type === "message_update" && event.assistantMessageEvent.type === "text_delta")
      send(response, { text: event.assistantMessageEvent.delta });
  });
  await run(agent, persisted);
  const error = agent.state.errorMessage;
  return error ? { error } : { done: true };
}

async function route(incoming: IncomingMessage, response: ServerResponse): Promise<unknown> {
  // A real server gets the user from its login, and not from the client's word.
  const user = incoming.headers["x-user"];
  if (typeof user !== "string" || user === "") throw new Refusal(401, "Name a user in the header x-user");
  const url = new URL(incoming.url ?? "/", "http://localhost");
  const query = Object.fromEntries(url.searchParams);
  const request = { chats: store.scope({ user }), query, body: await bodyOf(incoming), response };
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

function send(response: ServerResponse, value: unknown): void {
  response.write(`${JSON.stringify(value)}\n`);
}

/** The store's own messages name its file, which is not for clients to see. */
function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const code = error instanceof StoreError ? error.code : undefined;
  if (code === "not_found") return new Refusal(404, "Not found");
  if (code === "conflict") return new Refusal(409, "The chat does not allow that now");
  if (code === "invalid_argument" || code === "too_large") return new Refusal(400, `Refused as ${code}`);
  console.error(error);
  return new Refusal(500, "The request failed");
}

const server = createServer(async (incoming, response) => {
  response.setHeader("content-type", "application/x-ndjson");
  try {
    send(response, (await route(incoming, response)) ?? { done: true });
  } catch (error) {
    const { status, message } = asRefusal(error);
    response.statusCode = status;
    send(response, { error: message });
  }
  response.end();
});
server.listen(Number(port), "127.0.0.1", () => {
  console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
