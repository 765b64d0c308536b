// A real Harness of pi-durable on a scripted model. Plain JavaScript, so that a child process can load it too.

import { BACKGROUND_CONTEXT } from "@earendil-works/chord/context";
import { createRegistry, defineExtension, defineTask, defineTool, Harness } from "@earendil-works/pi-durable";
import { obj, str } from "@earendil-works/pi-schema";
import { createModels } from "pi-ai-1/models";
import { fauxAssistantMessage, fauxProvider, fauxToolCall } from "pi-ai-1/providers/faux";

export const context = BACKGROUND_CONTEXT;

const DONE = { status: "terminal", outcome: { status: "completed", result: null } };
const FEE = {
  input: 3,
  output: 4,
  cacheRead: 0,
  cacheWrite: 0,
  totalTokens: 7,
  cost: { input: 0.25, output: 0, cacheRead: 0, cacheWrite: 0, total: 0.25 },
};

/** To "pay x" or "delegate x" it calls that tool with x. It repeats any other prompt. */
function respond({ messages }) {
  const { role, content } = messages.findLast(({ role }) => role !== "system");
  const text = typeof content === "string" ? content : content[0].text;
  const [, tool, order] = (role === "user" && /^(pay|delegate) (.*)/.exec(text)) || [];
  if (tool) return fauxAssistantMessage([fauxToolCall(tool, { order })], { stopReason: "toolUse" });
  return fauxAssistantMessage(role === "user" ? `You said ${text.slice(0, 100)}` : "Done");
}

/** `onEffect` hears of each payment and each reminder. */
export async function openHarness(storage, { onEffect = () => {}, ...options } = {}) {
  const [faux, models, registry] = [fauxProvider(), createModels(), createRegistry()];
  function again(request) {
    faux.appendResponses([again]);
    return respond(request);
  }
  faux.setResponses([again]);
  models.setProvider(faux.provider);
  const parameters = obj({ order: str() });
  const pay = defineTool({
    name: "pay",
    description: "Pays",
    parameters,
    async execute({ order }) {
      await onEffect(`paid ${order}`);
      return { output: [{ type: "text", text: `Paid ${order}` }], usage: FEE };
    },
  });
  const delegate = defineTool({
    name: "delegate",
    description: "Has a subagent pay",
    parameters,
    replay: "safe",
    async execute({ order }, api, context) {
      const id = await api.commit(async (tx) => {
        const [known] = (await tx.scanConversations({ ownerTaskId: api.taskId }, 1)).items;
        return (known ?? (await tx.createConversation({ ownership: { kind: "task", taskId: api.taskId } })))
          .id;
      }, context);
      const { status } = await ask(await api.conversation(id, context), `pay ${order}`, context);
      return { output: [{ type: "text", text: status }] };
    },
  });
  const reminder = defineTask({
    name: "test.reminder",
    version: 1,
    initial: () => ({ phase: "sleep" }),
    phases: {
      sleep: ({ input }, runtime, context) => runtime.sleepUntil(input.at, { phase: "ring" }, context),
      async ring({ input }, runtime, context) {
        await runtime.commit(() => DONE, context);
        await onEffect(`rang ${input.note}`);
      },
    },
    abort: (_, runtime, context) => runtime.commit(() => DONE, context),
  });
  registry.install(defineExtension({ name: "shop", tools: [pay, delegate], tasks: [reminder] }));
  const harness = await Harness.open(storage, { models, registry, ...options }, context);
  const agent = { model: { provider: "faux", modelId: "faux-1" } };
  const root = options.readOnly
    ? await harness.conversation(1, context)
    : await harness.root(context, { agent });
  return {
    harness,
    root,
    ask: (text) => ask(root, text),
    close: () => harness.close(context),
    /** Once, however often it is called. */
    remind: (at, note = "once") =>
      root.commit(async (tx) => {
        const [known] = (await tx.scanTasks({ kind: "test.reminder" }, 1)).items;
        return known?.id ?? tx.createTask(reminder, { at, note }, { ownership: { kind: "conversation" } });
      }, context),
  };
}

/** The text is also the request's id, so a repeat adds nothing. */
export async function ask(conversation, text, within = context) {
  return (await conversation.submit({ type: "input", content: text, requestId: text }, within)).wait(within);
}

/** A tool, a fork, a subagent and a sleep. It goes on from wherever an earlier process was killed. */
export async function playAll({ harness, root, remind }) {
  const { answer } = await ask(root, "pay tea");
  const { items } = await root.commit((tx) => tx.scanConversations({}, 10), context);
  const known = items.find(({ parent }) => parent);
  const fork = await (known
    ? harness.conversation(known.id, context)
    : root.fork(answer, { ownership: { kind: "ownerless" } }, context));
  const { status } = await ask(fork, "delegate cake");
  const { state } = await harness.waitForTask(await remind(Date.now() + 150), context);
  return [status, state.outcome.status];
}

/** The Harness's own totals, in the form of a row of `usage`. */
export async function totalsOf(harness) {
  const { models, tools } = await harness.usage(context);
  const all = [...Object.values(models), ...Object.values(tools)];
  const sum = (of) => all.reduce((total, usage) => total + of(usage), 0);
  const kinds = ["input", "output", "cacheRead", "cacheWrite", "totalTokens"];
  const tokens = kinds.map((kind) => [kind, sum((usage) => usage[kind])]);
  return { ...Object.fromEntries(tokens), costTotal: sum(({ cost }) => cost.total) };
}

export async function wordsOf(conversation) {
  const { items } = await conversation.entries({ order: "ascending" }, 1000, undefined, context);
  const messages = items.flatMap(({ model }) => model ?? []).filter(({ role }) => role !== "system");
  return messages.map(({ content }) =>
    typeof content === "string" ? content : (content[0].text ?? "calls"),
  );
}

async function all(scan) {
  const items = [];
  for (let page = await scan(); page; page = page.next && (await scan(page.next))) items.push(...page.items);
  return items;
}

/** All that a storage tells of itself, with the history of its documents at these commits. */
export async function contentsOf(storage, points = []) {
  const scan = (name, query = {}) => all((cursor) => storage[name](query, 7, cursor, context));
  const [conversations, tasks] = [await scan("scanConversations"), await scan("scanTasks")];
  const [entries, documents] = [[], []];
  for (const { id } of conversations)
    for (const entry of await scan("scanEntries", { conversationId: id }))
      entries.push([entry, (await storage.entry(entry.id, context)).commitSeq]);
  const scopes = [
    { kind: "session" },
    ...conversations.map(({ id }) => ({ kind: "conversation", conversationId: id })),
    ...tasks.map(({ id }) => ({ kind: "task", taskId: id })),
  ];
  for (const scope of scopes)
    for (const at of ["current", ...points])
      for (const { id } of await scan("scanDocuments", { scope, at }))
        documents.push(await storage.document(id, at, context).catch(({ name }) => name));
  return { conversations, entries, tasks, submissions: await scan("scanSubmissions"), documents };
}
