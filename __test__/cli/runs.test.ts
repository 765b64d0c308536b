import { expect, test } from "vitest";
import { failure, newUser } from "../support/command.js";
import { soon } from "../support/runs.js";
import { openStore } from "../support/scratch.js";
import { FOR_EVER, speaker } from "../support/speakers.js";

test("`runs` lists what is unfinished, with its error as text, and `cancel` stops a live run", async () => {
  const { db, text, json, attempt, start } = newUser();
  const store = await openStore(db);
  expect(text("runs")).toBe("No unfinished runs\n");
  const host = async (id, piece) => speaker(await store.create({ cwd: "/", id }), () => [piece]);
  await (await host("failed", new Error("Over\u001b[2J\nloaded"))).prompt("Hello");
  const running = (await host("speaking", FOR_EVER)).prompt("Hello");
  await soon(() => store.runs()).toHaveLength(2);
  expect(text("runs")).toMatch(
    /^SESSION .*\nfailed +interrupted .* 0 {2}Over\\u001b\[2J.loaded\nspeaking +live .* 0\n$/,
  );
  expect(json("runs", "--state", "live")).toEqual(await store.runs({ state: "live" }));
  expect(attempt(["runs", "--state", "dead"])).toEqual(failure(/live, interrupted/));

  expect(await Promise.all([start("cancel", "speak").done, running])).toEqual([
    { status: 0, stderr: "" },
    undefined,
  ]);
  expect([text("cancel", "failed"), json("cancel", "failed")]).toEqual([
    "Cancelled the run of failed\n",
    { id: "failed", cancelled: false },
  ]);
  expect([await store.runs(), attempt(["cancel", "nobody"])]).toEqual([[], failure(/nobody/)]);
});
