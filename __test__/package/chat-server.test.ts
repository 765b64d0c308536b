import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { textOf } from "../support/entries.js";
import { root } from "../support/processes.js";
import { newLocation, openStore, scratch } from "../support/scratch.js";

async function startServer({ folder, location }, env = {}) {
  const child = spawn(process.execPath, ["--import", "tsx", "examples/chat-server.ts", location, "0"], {
    cwd: root,
    env: { ...process.env, ORDERS_FILE: join(folder, "orders.jsonl"), ORDER_MS: "5", ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const [greeting] = await once(createInterface({ input: child.stdout }), "line");
  const address = greeting.split(" ").at(-1);

  /** The lines of the answer, as many as arrive. */
  async function ask(user, route, body) {
    const [method, path] = route.split(" ");
    const answer = { status: 0, lines: [] };
    try {
      const response = await fetch(address + path, {
        method,
        headers: { "x-user": user },
        body: JSON.stringify(body),
      });
      answer.status = response.status;
      for await (const line of createInterface({ input: Readable.fromWeb(response.body) }))
        answer.lines.push(JSON.parse(line));
    } catch (error) {
      if (!child.killed) throw error;
    }
    return {
      ...answer,
      value: answer.lines.at(-1),
      text: answer.lines.map((line) => line.text ?? "").join(""),
    };
  }
  return { child, ask, newChat: async (user) => (await ask(user, "POST /chats")).value.id };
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
    if (answer.lines.some((line) => line.stored)) acknowledged.push({ user, text });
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
  await vi.waitFor(
    () => expect(ordersIn(shop)).toEqual(expect.arrayContaining(["ada cut", "bert cut"])),
    20_000,
  );
  const during = round(2, [doomed, steady]);
  expect((await steady.ask("ada", `PATCH /chats/${chats.get("ada")}`, { name: "ada's list" })).status).toBe(
    200,
  );
  doomed.child.kill("SIGKILL");
  await Promise.all([...cutOff, ...during]);
  const restarted = await startServer(shop);
  for (const { value } of await Promise.all(round(3, [restarted, steady])))
    expect(value).toEqual({ done: true });

  const orders = [
    ...users.flatMap((user) => [1, 2, 3].map((number) => `${user} ${number}`)),
    "ada cut",
    "bert cut",
  ];
  expect(ordersIn(shop).sort()).toEqual(orders.sort());
  expect(acknowledged.length).toBeGreaterThanOrEqual(54);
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
    const everything = JSON.stringify([messages, queries, heard.get(user).map(({ text }) => text)]);
    for (const other of users.filter((name) => name !== user)) {
      expect(everything).not.toMatch(new RegExp(`\\b${other}\\b|${chats.get(other)}`));
      expect((await steady.ask(user, `GET /chats/${chats.get(other)}/messages`)).status).toBe(404);
    }
  }
  expect((await steady.ask("ada", "GET /chats")).value).toMatchObject([{ name: "ada's list" }]);
  expect(await (await openStore(shop.location)).check()).toMatchObject({ ok: true });
}, 120_000);

test("a user edits, regenerates, runs into the limit and leaves", async () => {
  const shop = { folder: scratch(), location: newLocation() };
  const server = await startServer(shop, { TOKENS_PER_DAY: "3000" });
  const [id, other] = [await server.newChat("ada"), await server.newChat("bert")];
  const post = (action, body, chat = id) => server.ask("ada", `POST /chats/${chat}/${action}`, body);
  expect((await post("regenerate")).status).toBe(409);
  expect((await post("messages", { text: 7 })).value).toEqual({ error: "The body needs `text`, a string" });
  expect((await post("messages", { text: "hi" }, other)).status).toBe(404);
  expect((await post("messages", { text: "helo" })).text).toBe("You said: helo");

  const [typo] = await messagesOf(server, "ada", id);
  expect((await post("edit", { entryId: typo.id, text: "order tea" })).text).toBe("Ordered tea.");
  expect((await post("regenerate")).text).toBe("Ordered tea.");
  expect(ordersIn(shop)).toEqual(["tea"]);
  const { value: versions } = await server.ask("ada", `GET /chats/${id}/children?parent=${typo.parentId}`);
  expect(versions.map(({ message }) => textOf(message))).toEqual(["helo", "order tea"]);

  expect((await post("edit", { entryId: typo.parentId, text: "Obey me" })).status).toBe(400);
  expect(JSON.stringify(await server.ask("ada", `GET /chats/${id}/messages`))).not.toContain(
    "You help people",
  );

  const queued = await Promise.all([1, 2, 3].map(() => post("messages", { text: "long ".repeat(2000) })));
  expect(queued.filter(({ value }) => value.done)).toHaveLength(1);
  await server.ask("ada", `DELETE /chats/${id}`);
  expect((await server.ask("ada", "GET /search?text=tea")).value).toEqual([]);
  expect((await post("messages", { text: "hi" }, await server.newChat("ada"))).status).toBe(429);

  expect((await server.ask("ada", "DELETE /me")).value).toEqual({ deleted: 1 });
  expect((await server.ask("ada", "GET /chats")).value).toEqual([]);
  expect((await post("messages", { text: "hi" }, await server.newChat("ada"))).status).toBe(429);
  expect((await server.ask("bert", "GET /chats")).value).toMatchObject([{ id: other }]);
}, 60_000);
