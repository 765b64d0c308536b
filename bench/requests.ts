// What a server pays for: open a chat, attach a new agent, prompt, close. Against a table with one row for each message.

import pg from "pg";
import { Agent, type AgentMessage, type AgentTool } from "pi-agent-core-1";
import { createModels, fauxAssistantMessage, fauxProvider, fauxToolCall } from "pi-ai-1";
import { persistAgent } from "pi-session-sqlite/agent";
import { SessionStore } from "pi-session-sqlite/store";
import { CONNECTIONS, DELAY_MS, withDistantServer } from "./distant.js";
import { againstTarget, heading, interleave, median, newFolder, row, spread, time } from "./measure.js";

const [CHAT_LENGTH, CROWD] = [40, 200];
const PROMPT = "Where is the teapot that I ordered last week, and when will it come?";
const REPLY = "Your teapot has left our warehouse, and should be with you by Friday. ".repeat(6);

const look: AgentTool = {
  name: "look",
  label: "Look",
  description: "Looks an order up",
  parameters: { type: "object", properties: {} },
  execute: async () => ({ content: [{ type: "text", text: "Sent on Monday" }], details: {} }),
};

const [faux, models] = [fauxProvider(), createModels()];
models.setProvider(faux.provider);

function newAgent(hasTool: boolean, messages?: AgentMessage[]): Agent {
  return new Agent({
    initialState: {
      model: faux.getModel(),
      systemPrompt: "Run the shop",
      tools: hasTool ? [look] : [],
      messages,
    },
    streamFn(model, context, options) {
      faux.appendResponses([
        ({ messages: sent }) =>
          hasTool && sent.at(-1)?.role !== "toolResult"
            ? fauxAssistantMessage(fauxToolCall("look", {}), { stopReason: "toolUse" })
            : fauxAssistantMessage(REPLY),
      ]);
      return models.streamSimple(model, context, options);
    },
  });
}

async function prompt(agent: Agent): Promise<void> {
  await agent.prompt(PROMPT);
  if (agent.state.errorMessage) throw new Error(agent.state.errorMessage);
}

/** Makes a chat, and returns how to serve one request for it. */
type Server = (hasTool: boolean) => Promise<() => Promise<void>>;

function ours(store: SessionStore): Server {
  return async (hasTool) => {
    await using created = await store.create({ cwd: "/" });
    return async () => {
      await using session = await store.session(created.id);
      const agent = newAgent(hasTool);
      await persistAgent(agent, session);
      await prompt(agent);
    };
  };
}

interface Table {
  select(chat: number): string[] | Promise<string[]>;
  insert(chat: number, seq: number, message: string): unknown;
}

function bare(table: Table): Server {
  let chats = 0;
  return async (hasTool) => {
    const chat = chats++;
    return async () => {
      const messages = (await table.select(chat)).map((message) => JSON.parse(message));
      const agent = newAgent(hasTool, messages);
      let seq = messages.length;
      agent.subscribe(async (event) => {
        if (event.type === "message_end") await table.insert(chat, seq++, JSON.stringify(event.message));
      });
      await prompt(agent);
    };
  };
}

const CREATE = "CREATE TABLE messages (chat int, seq int, message text, PRIMARY KEY (chat, seq))";

async function sqliteTable(): Promise<Table> {
  const { DatabaseSync } = await import("node:sqlite" as string);
  const db = new DatabaseSync(`${newFolder()}/table.db`);
  db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; ${CREATE}`);
  const select = db.prepare("SELECT message FROM messages WHERE chat = ? ORDER BY seq");
  const insert = db.prepare("INSERT INTO messages VALUES (?, ?, ?)");
  return {
    select: (chat) => select.all(chat).map(({ message }: { message: string }) => message),
    insert: (...values) => insert.run(...values),
  };
}

async function postgresTable(pool: pg.Pool): Promise<Table> {
  await pool.query(CREATE);
  const SELECT = "SELECT message FROM messages WHERE chat = $1 ORDER BY seq";
  return {
    select: async (chat) => (await pool.query(SELECT, [chat])).rows.map(({ message }) => message),
    insert: (...values) => pool.query("INSERT INTO messages VALUES ($1, $2, $3)", values),
  };
}

/** Requests a second, while so many chats at once grow from their first exchange to their full length. */
async function rate(server: Server, hasTool: boolean, chats: number): Promise<number> {
  const requests = await Promise.all(Array.from({ length: chats }, () => server(hasTool)));
  await Promise.all(requests.map((request) => request()));
  const count = CHAT_LENGTH / (hasTool ? 4 : 2) - 1;
  const chat = async (request: () => Promise<void>): Promise<void> => {
    for (let made = 0; made < count; made++) await request();
  };
  return (1000 * count * chats) / (await time(() => Promise.all(requests.map(chat))));
}

async function compare(
  engine: string,
  servers: Server[],
  rounds: number,
  targets: [number?, number?],
): Promise<void> {
  for (const [index, chats] of [1, CROWD].entries()) {
    for (const hasTool of [false, true]) {
      const [own, other] = await interleave(servers, chats === 1 ? rounds : 3, (server) =>
        rate(server, hasTool, chats),
      );
      row(
        `${engine}, ${chats === 1 ? "one chat" : `${chats} chats at once`}, ${hasTool ? "one tool call" : "a reply"}`,
        spread(own, "/s"),
        spread(other, "/s"),
        againstTarget(median(own) / median(other), targets[index]),
      );
    }
  }
}

export async function requests(): Promise<void> {
  heading("Requests on SQLite", "Work", "pi-session-sqlite", "One table", "Speed");
  await using store = await SessionStore.open(`${newFolder()}/sessions.db`);
  await compare("SQLite", [ours(store), bare(await sqliteTable())], 101, [0.6, 1]);
}

export const remoteRequests = withDistantServer(async (url) => {
  const pool = new pg.Pool({ connectionString: url, max: CONNECTIONS });
  try {
    heading(`Requests on PostgreSQL, ${DELAY_MS} ms away`, "Work", "pi-session-sqlite", "One table", "Speed");
    await using store = await SessionStore.connect(url, { maxConnections: CONNECTIONS });
    await compare("PostgreSQL", [ours(store), bare(await postgresTable(pool))], 11, [0.5, 0.5]);
  } finally {
    await pool.end();
  }
});
