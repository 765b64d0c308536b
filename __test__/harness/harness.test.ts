import { readFileSync } from "node:fs";
import { AgentHarness } from "@earendil-works/pi-agent-core";
import { createModels, fauxAssistantMessage, fauxProvider } from "@earendil-works/pi-ai";
import { expect, test } from "vitest";
import { corpus, user } from "../support/entries.js";
import { newRepo } from "../support/repos.js";
import { newLocation } from "../support/scratch.js";

async function newHarness(harnessFixes) {
  const session = await newRepo({ harnessFixes }).create({
    cwd: "/shop",
  });
  const [faux, models, asked] = [fauxProvider(), createModels(), []];
  models.setProvider(faux.provider);
  const reply = (context) => {
    asked.push(JSON.stringify(context.messages));
    return fauxAssistantMessage("noted");
  };
  faux.setResponses(Array(30).fill(reply));
  return { session, asked, harness: new AgentHarness({ session, models, model: faux.getModel() }) };
}

const long = (marker) => `${marker} ${"filler ".repeat(7000)}`;

test.each([true, false])(
  "with harnessFixes %s, so is the survival of settings and of a retained tail",
  async (fixes) => {
    const { session, harness, asked } = await newHarness(fixes);
    await harness.setThinkingLevel("high");
    await harness.setActiveTools([]);
    for (const marker of ["first", "second", "in-the-tail"]) await harness.prompt(long(marker));
    expect(JSON.stringify((await harness.compact()).retainedTail)).toContain("in-the-tail");
    expect(await session.buildContext()).toMatchObject(
      fixes
        ? { thinkingLevel: "high", activeToolNames: [], model: { provider: "faux" } }
        : { thinkingLevel: "off", model: null },
    );

    for (const marker of ["fourth", "fifth", "sixth"]) await harness.prompt(long(marker));
    asked.length = 0;
    await harness.compact();
    expect(asked.join().includes("in-the-tail")).toBe(fixes);
  },
);

test("closing a repo waits for its sessions' appends", async () => {
  const location = newLocation();
  const repo = newRepo({}, location);
  const session = await repo.create({ cwd: "/shop" });
  for (let count = 0; count < 30; count++) void session.appendMessage(user("x".repeat(count * 10_000)));
  await repo.close();
  await expect(session.appendMessage(user("late"))).rejects.toMatchObject({ cause: { code: "closed" } });
  const again = newRepo({}, location);
  expect(await (await again.open((await again.list())[0])).getEntries()).toHaveLength(30);
});

test.skipIf(corpus.length === 0)(
  "every recorded message reads back equal (needs ../shared/corpus)",
  async () => {
    const messages = corpus.flatMap((file) =>
      readFileSync(file, "utf8")
        .trim()
        .split("\n")
        .flatMap((line) => JSON.parse(line).message ?? []),
    );
    const location = newLocation();
    const writer = newRepo({}, location);
    const session = await writer.create({ cwd: "/shop" });
    for (const message of messages) await session.appendMessage(message);
    await writer.close();
    const reader = newRepo({}, location);
    expect((await (await reader.open((await reader.list())[0])).buildContext()).messages).toEqual(messages);
  },
);
