// How `since`, `until` and `olderThan` are read.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { assistant, entry, header, ids, jsonl, usage } from "../support/entries.js";
import { spent } from "../support/pi-files.js";
import { run } from "../support/processes.js";
import { openStore, scratch } from "../support/scratch.js";

/** The responses cost 1, 2, 4 and so on, so that a sum tells which were counted. */
async function storeWith(...times) {
  const [store, file] = [await openStore(), join(scratch(), "s.jsonl")];
  const entries = times.map((timestamp, at) =>
    entry("message", `e${at}`, null, { timestamp, message: assistant("tea", { usage: usage(1, 2 ** at) }) }),
  );
  // An import dates the session by its last entry.
  writeFileSync(file, jsonl(header("s", { timestamp: times[0] }), entries));
  await store.importJsonl(file);
  return store;
}

test.each(["Asia/Tokyo", "America/Los_Angeles"])(
  "a time with no offset is in the call's zone, and else in UTC, on a machine in %s",
  async (zone) => {
    const store = await storeWith("2026-03-02T07:30:00Z", "2026-03-02T08:30:00Z", "2026-03-02T09:30:00Z");
    const source = `
      const store = await engine.open(args[0]);
      const hour = { since: "2026-03-02T09:00", until: "2026-03-02T10:00" };
      for (const timeZone of [undefined, "Europe/Berlin"]) say((await store.usage({ ...hour, timeZone }))[0]?.costTotal ?? 0);
      say((await store.search("tea", hour)).map((hit) => hit.entryId));
      say((await store.searchSessions("tea", hour)).flatMap(({ hits }) => hits.map((hit) => hit.entryId)));
      for (const olderThan of Object.values(hour)) say((await store.prune({ olderThan, dryRun: true })).length);
      await store.close();`;
    expect(await run(source, [store.path], ["env", `TZ=${zone}`])).toEqual([4, 2, ["e2"], ["e2"], 0, 1]);
  },
);

test("a time that the clocks skip or repeat is read by the offset from before the change", async () => {
  const timeZone = "Europe/Berlin";
  const spring = await storeWith("2026-03-29T00:45:00Z", "2026-03-29T01:15:00Z", "2026-03-29T01:45:00Z");
  const autumn = await storeWith("2026-10-25T00:15:00Z", "2026-10-25T00:45:00Z", "2026-10-25T01:15:00Z");
  const around = async (store, time) => [
    await spent(store, { timeZone, until: time }),
    await spent(store, { timeZone, since: time }),
  ];
  expect(await around(spring, "2026-03-29T02:30")).toEqual([3, 4]);
  expect(await around(autumn, "2026-10-25T02:30")).toEqual([1, 6]);
  expect(await around(autumn, "2026-10-25T02:30+01:00")).toEqual([7, 0]);
});

test("a day whose midnight is skipped starts when the clocks go on", async () => {
  const store = await storeWith("2026-09-06T03:59:00Z", "2026-09-06T04:00:00Z");
  const timeZone = "America/Santiago";
  expect(await spent(store, { timeZone, until: "2026-09-05" })).toBe(1);
  expect(await spent(store, { timeZone, since: "2026-09-06" })).toBe(2);
});

test("every way to name a moment is read", async () => {
  const store = await storeWith("2020-03-02T08:59:59.999Z", "2020-03-02T09:00:00Z", "2020-03-02T23:59:59Z");
  const nine = Date.UTC(2020, 2, 2, 9);
  const spellings = [
    "2020-03-02T09:00Z",
    "2020-03-02T09:00:00.000Z",
    "2020-03-02T04:00-05:00",
    "2020-03-02T10:00+0100",
  ];
  for (const since of [nine, nine + 0.5, new Date(nine), ...spellings])
    expect(await spent(store, { since, timeZone: "Asia/Tokyo" }), `${since}`).toBe(6);
  for (const [period, cost] of [
    [{ since: "2020-03-02", until: "2020-03-02" }, 7],
    [{ since: "2020-03-02T23:00Z", until: "2020-03-02" }, 4],
    [{ since: nine, until: nine }, 0],
    [{ since: "0000-01-01", until: "9999-12-31" }, 7],
    [{ since: new Date(-8.64e15), until: new Date(8.64e15) }, 7],
    [{ until: "9999-12-31T23:59:59Z" }, 7],
  ])
    expect(await spent(store, period), JSON.stringify(period)).toBe(cost);
  for (const [olderThan, due] of [
    ["1.5 y", ["s"]],
    ["30d", ["s"]],
    [0.5, ["s"]],
    ["500y", []],
    [`${"9".repeat(400)}y`, []],
  ])
    expect(ids(await store.prune({ olderThan, dryRun: true }))).toEqual(due);
});

test("an age, and a time that names its zone, are read wherever a date is", async () => {
  const store = await storeWith("2020-03-02T08:30:00Z", new Date(Date.now() - 3_600_000).toISOString());
  expect([await spent(store, { since: "1d" }), await spent(store, { since: "1d", until: "1d" })]).toEqual([
    2, 0,
  ]);
  expect(await store.search("tea", { since: "2020-03-02T09:00[Europe/Berlin]" })).toHaveLength(2);
});

test.each(["01/02/2026", "2026-02-30", "2026-03-02T25:00", "20260302", "", "-1d", "1m", Number.NaN, null])(
  "%o is refused under the option's name",
  async (given) => {
    const store = await openStore();
    const refusal = (name) => ({ code: "invalid_argument", message: expect.stringContaining(`\`${name}\``) });
    await expect(store.usage({ since: given })).rejects.toMatchObject(refusal("since"));
    await expect(store.search("tea", { until: given })).rejects.toMatchObject(refusal("until"));
    await expect(store.prune({ olderThan: given })).rejects.toMatchObject(refusal("olderThan"));
  },
);

test.each([
  ["2026-03-03", "2026-03-02", /`since` \(2026-03-03\).*`until` \(2026-03-02\)/],
  ["2026-03-02T10:00", "2026-03-02T09:00", /2026-03-02T10:00.*2026-03-02T09:00/],
  [new Date("2026-03-05T00:00Z"), Date.UTC(2026, 2, 1), /2026-03-05.*2026-03-01/],
  ["1d", "7d", /1d.*7d/],
])("from %j until %j is refused with both ends", async (since, until, ends) => {
  const store = await openStore();
  const refusal = { code: "invalid_argument", message: expect.stringMatching(ends) };
  await expect(store.usage({ since, until })).rejects.toMatchObject(refusal);
  await expect(store.search("tea", { since, until })).rejects.toMatchObject(refusal);
  await expect(store.searchSessions("tea", { since, until })).rejects.toMatchObject(refusal);
});
