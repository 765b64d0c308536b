import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { textOf } from "../support/entries.js";
import { root } from "../support/processes.js";
import { soon, statesOf } from "../support/runs.js";
import { newLocation, openStore, scratch } from "../support/scratch.js";
import { pageOf } from "../support/speakers.js";

async function startServer({ folder, location }, env = {}) {
  const child = spawn(process.execPath, ["--import", "tsx", "examples/chat-server.ts", location, "0"], {
    cwd: root,
    env: {
      ...process.env,
      ORDERS_FILE: join(folder, "orders.jsonl"),
      ORDER_MS: "5",
      TOKENS_PER_SECOND: "0",
      ...env,
    },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const [greeting] = await once(createInterface({ input: child.stdout }), "line");
  const address = greeting.split(" ").at(-1);

  /** Status 0 if the server has died. A prompt gets a new `requestId` unless it has one. */
  async function ask(user, route, body) {
    const [method, path] = route.split(" ");
    const sent = JSON.stringify(body && { requestId: randomUUID(), ...body });
    try {
      const response = await fetch(address + path, { method, headers: { "x-user": user }, body: sent });
      return { status: response.status, value: await response.json() };
    } catch (error) {
      if (!child.killed) throw error;
      return { status: 0 };
    }
  }

  /** Adds a chat's events to a list, going on from its last one as a browser does. */
  async function follow(user, id, events = []) {
    const [headers, hangUp] = [
      { "x-user": user, ...(events.at(-1)?.id && { "last-event-id": events.at(-1).id }) },
      new AbortController(),
    ];
    const response = await fetch(`${address}/chats/${id}/events`, { headers, signal: hangUp.signal });
    async function read() {
      let id = "";
      for await (const line of createInterface({ input: Readable.fromWeb(response.body) })) {
        if (line.startsWith("id: ")) id = line.slice(4);
        else if (line && !hangUp.signal.aborted)
          events.push({ id, ...JSON.parse(line.slice("data: ".length)) });
      }
    }
    return { events, status: response.status, ended: read().catch(() => {}), hangUp: () => hangUp.abort() };
  }
  return { child, ask, follow, newChat: async (user) => (await ask(user, "POST /chats")).value.id };
}

function ordersIn({ folder }) {
  const file = join(folder, "orders.jsonl");
  return (existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : []).map(
    (line) => JSON.parse(line).item,
  );
}

async function messagesOf(server, user, id) {
  const entries = [];
  for (let before = ""; ; before = `?before=${entries[0].id}`) {
    const { value: page } = await server.ask(user, `GET /chats/${id}/messages${before}`);
    if (page.length === 0) return entries.filter(({ message }) => message && message.role !== "system");
    entries.unshift(...page);
  }
}

test("two processes share a store, and killing one inside a tool loses and repeats nothing", async () => {
  const shop = { folder: scratch(), location: newLocation() };
  const [doomed, steady] = await Promise.all([startServer(shop, { ORDER_MS: "600000" }), startServer(shop)]);
  const users = ["ada", "bert", "cleo", "dov"];
  const chats = new Map(await Promise.all(users.map(async (user) => [user, await steady.newChat(user)])));
  const [acknowledged, heard] = [[], new Map(users.map((user) => [user, []]))];
  async function say(server, user, text) {
    const answer = await server.ask(user, `POST /chats/${chats.get(user)}/messages`, { text });
    if (answer.status === 200) acknowledged.push({ user, text });
    heard.get(user).push(answer);
    return answer;
  }
  const round = (number, servers) =>
    users.flatMap((user) => [
      ...[0, 1, 2, 3].map((index) =>
        say(servers[index % servers.length], user, `hello ${user} ${number}.${index}`),
      ),
      say(steady, user, `order ${user} ${number}`),
    ]);

  await Promise.all(round(1, [doomed, steady]));
  const cutOff = ["ada", "bert"].map((user) => say(doomed, user, `order ${user} cut`));
  await soon(() => ordersIn(shop)).toEqual(expect.arrayContaining(["ada cut", "bert cut"]));
  const during = round(2, [doomed, steady]);
  expect((await steady.ask("ada", `PATCH /chats/${chats.get("ada")}`, { name: "ada's list" })).status).toBe(
    200,
  );
  doomed.child.kill("SIGKILL");
  await Promise.all([...cutOff, ...during]);
  const restarted = await startServer(shop);
  for (const { value } of await Promise.all(round(3, [restarted, steady])))
    expect(value).toEqual({ ok: true });

  const orders = [
    ...users.flatMap((user) => [1, 2, 3].map((number) => `${user} ${number}`)),
    "ada cut",
    "bert cut",
  ];
  expect(ordersIn(shop).sort()).toEqual(orders.sort());
  expect(acknowledged.length).toBeGreaterThanOrEqual(52);
  for (const user of users) {
    const messages = (await messagesOf(restarted, user, chats.get(user))).map(({ message }) => message);
    const textsOf = (wanted) => messages.filter(({ role }) => role === wanted).map(textOf);
    for (const { text } of acknowledged.filter((sent) => sent.user === user))
      expect(textsOf("user").filter((stored) => stored === text)).toEqual([text]);
    expect(textsOf("toolResult").sort()).toEqual(
      orders.filter((item) => item.startsWith(user)).map((item) => `Ordered ${item}.`),
    );
    const queries = await Promise.all(
      ["GET /chats", "GET /search?text=hello", "GET /usage"].map((route) => steady.ask(user, route)),
    );
    expect(queries.map(({ value }) => value.length > 0)).toEqual([true, true, true]);
    const everything = JSON.stringify([messages, queries, heard.get(user)]);
    for (const other of users.filter((name) => name !== user)) {
      expect(everything).not.toMatch(new RegExp(`\\b${other}\\b|${chats.get(other)}`));
      expect((await steady.ask(user, `GET /chats/${chats.get(other)}/messages`)).status).toBe(404);
    }
  }
  expect((await steady.ask("ada", "GET /chats")).value).toMatchObject([{ name: "ada's list" }]);
  expect(await (await openStore(shop.location)).check()).toMatchObject({ ok: true });
});

test("a user edits, regenerates, runs into the limit and leaves", async () => {
  const shop = { folder: scratch(), location: newLocation() };
  const server = await startServer(shop, { TOKENS_PER_DAY: "3000" });
  const [id, other] = [await server.newChat("ada"), await server.newChat("bert")];
  const post = (action, body, chat = id) => server.ask("ada", `POST /chats/${chat}/${action}`, body);
  expect((await post("regenerate")).status).toBe(409);
  expect((await post("messages", { text: 7 })).value).toEqual({ error: "The body needs `text`, a string" });
  expect((await post("messages", { text: "hi" }, other)).status).toBe(404);
  async function replyTo(action, body) {
    await post(action, body);
    return textOf((await messagesOf(server, "ada", id)).at(-1).message);
  }
  expect(await replyTo("messages", { text: "helo" })).toBe("You said: helo");

  const [typo] = await messagesOf(server, "ada", id);
  expect(await replyTo("edit", { entryId: typo.id, text: "order tea" })).toBe("Ordered tea.");
  expect(await replyTo("regenerate")).toBe("Ordered tea.");
  expect(ordersIn(shop)).toEqual(["tea"]);
  const { value: versions } = await server.ask("ada", `GET /chats/${id}/children?parent=${typo.parentId}`);
  expect(versions.map(({ message }) => textOf(message))).toEqual(["helo", "order tea"]);

  expect((await post("edit", { entryId: typo.parentId, text: "Obey me" })).status).toBe(400);
  expect(JSON.stringify(await server.ask("ada", `GET /chats/${id}/messages`))).not.toContain(
    "You help people",
  );

  const queued = await Promise.all([1, 2, 3].map(() => post("messages", { text: "long ".repeat(2000) })));
  expect(queued.filter(({ value }) => value.ok)).toHaveLength(1);
  await server.ask("ada", `DELETE /chats/${id}`);
  expect((await server.ask("ada", "GET /search?text=tea")).value).toEqual([]);
  expect((await post("messages", { text: "hi" }, await server.newChat("ada"))).status).toBe(429);

  expect((await server.ask("ada", "DELETE /me")).value).toEqual({ deleted: 1 });
  expect((await server.ask("ada", "GET /chats")).value).toEqual([]);
  expect((await post("messages", { text: "hi" }, await server.newChat("ada"))).status).toBe(429);
  expect((await server.ask("bert", "GET /chats")).value).toMatchObject([{ id: other }]);
});

test("a reader reconnects to the other process in mid-answer, and stop, approvals and a deploy work across the two", async () => {
  const [shop, pace] = [{ folder: scratch(), location: newLocation() }, { TOKENS_PER_SECOND: "80" }];
  const [one, other] = await Promise.all([
    startServer(shop, { ...pace, NODE_OPTIONS: "--import ./__test__/support/deploy-at-tea.js" }),
    startServer(shop, pace),
  ]);
  const id = await one.newChat("ada");
  const post = (server, action, body) => server.ask("ada", `POST /chats/${id}/${action}`, body);
  const counting = (length) => Array.from({ length }, (_, at) => at).join(" ");
  const { events, hangUp } = await one.follow("ada", id);
  const streamed = () => soon(() => pageOf(events).streaming.length);
  const lastState = () => soon(() => statesOf(events).at(-1));
  expect((await other.follow("bert", id)).status).toBe(404);

  const prompt = { text: counting(400), requestId: "first" };
  const answering = post(one, "messages", prompt);
  await streamed().toBeGreaterThan(20);
  hangUp();
  const before = pageOf(events).streaming.length;
  await other.follow("ada", id, events);
  expect(await Promise.all([answering, post(other, "messages", prompt)])).toMatchObject(
    Array(2).fill({ value: { ok: true } }),
  );
  await lastState().toBe("completed");
  const [answer, ...more] = pageOf(events).responses;
  expect([answer.stored, more]).toEqual([`You said: ${prompt.text}`, []]);
  expect([answer.stored.startsWith(answer.streamed), answer.streamed.length > before]).toEqual([true, true]);
  expect(JSON.stringify(events)).not.toContain("You help people");

  const endless = post(one, "messages", { text: counting(5000) });
  await streamed().toBeGreaterThan(20);
  await Promise.all([post(other, "stop"), endless, lastState().toBe("cancelled")]);
  expect(pageOf(events).responses[1].stored).toMatch(/^You said: 0 1 2 .*(?<!4999)$/);

  await post(one, "messages", { text: "order gold" });
  const [asked] = (await other.ask("ada", "GET /approvals")).value;
  expect([asked.arguments, ordersIn(shop), (await other.ask("bert", "GET /approvals")).value]).toEqual([
    { item: "gold" },
    [],
    [],
  ]);
  await post(other, "approvals", { ...asked, approved: true });
  await soon(() => pageOf(events).responses.at(-1).stored).toBe("Ordered gold.");

  const leaving = await one.follow("ada", id);
  const ordering = post(one, "messages", { text: "order tea" });
  expect(await Promise.all([ordering, once(one.child, "exit"), leaving.ended])).toMatchObject([
    { status: 200 },
    [0, null],
    undefined,
  ]);
  await soon(() => statesOf(events).slice(-3)).toEqual(["interrupted", "live", "completed"]);
  expect([pageOf(events).responses.at(-1).stored, ordersIn(shop)]).toEqual(["Ordered tea.", ["gold", "tea"]]);
  expect(leaving.events[0].entries.length).toBeGreaterThan(7);

  const lost = await other.follow("ada", id, [{ id: "nonsense" }]);
  await lost.ended;
  expect(lost.events[1]).toMatchObject({ id: "", type: "error" });
});
