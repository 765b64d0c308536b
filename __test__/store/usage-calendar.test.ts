import { expect, test } from "vitest";
import { assistant, entry, usage } from "../support/entries.js";
import { openStore } from "../support/scratch.js";

async function storeWith(times, fields) {
  const store = await openStore();
  const entries = times.map((timestamp, at) =>
    entry("message", `e${at}`, null, {
      timestamp,
      message: assistant("a", { usage: usage(10, 2 ** at), ...fields }),
    }),
  );
  await (await store.create({ id: "s", cwd: "/shop" })).appendEntries(entries);
  return store;
}

const costs = async (store, options) =>
  Object.fromEntries((await store.usage(options)).map((row) => [row.key, row.costTotal]));

test("weeks are ISO's, and months and days are those of the time zone, also once only the spend is kept", async () => {
  const store = await storeWith(["2026-12-31T18:14:59Z", "2026-12-31T18:15:00Z", "2027-01-03T23:30:00Z"]);
  for (const _ of ["stored", "kept"]) {
    expect(await costs(store, { by: "week" })).toEqual({ "2026-W53": 7 });
    expect(await costs(store, { by: "week", timeZone: "Europe/Berlin" })).toEqual({
      "2026-W53": 3,
      "2027-W01": 4,
    });
    expect(await costs(store, { by: "month", timeZone: "Asia/Kathmandu" })).toEqual({
      "2026-12": 1,
      "2027-01": 6,
    });
    expect(
      await costs(store, { timeZone: "Asia/Kathmandu", since: "2027-01-01", until: "2027-01-03" }),
    ).toEqual({ "2027-01-01": 2 });
    await store.delete("s", { keepUsage: true });
  }
  await expect(store.usage({ timeZone: "Mars/Olympus" })).rejects.toMatchObject({
    code: "invalid_argument",
    message: expect.stringContaining("Mars/Olympus"),
  });
});

test("a day on which the clocks change has its real length", async () => {
  const store = await storeWith([
    "2026-03-08T04:59:00Z",
    "2026-03-08T05:00:00Z",
    "2026-03-09T03:59:00Z",
    "2026-03-09T04:00:00Z",
  ]);
  expect(
    await costs(store, { timeZone: "America/New_York", since: "2026-03-08", until: "2026-03-08" }),
  ).toEqual({ "2026-03-08": 6 });
});

test("rows have each kind of token, under the model that answered, for one directory", async () => {
  const store = await storeWith(["2026-03-02T09:00:00Z"], { model: "auto", responseModel: "large" });
  expect(await store.usage({ by: "model", cwd: "/shop" })).toMatchObject([
    { key: "p/large", input: 10, output: 2, cacheRead: 3, cacheWrite: 4, totalTokens: 19 },
  ]);
  expect(await store.usage({ cwd: "/other" })).toEqual([]);
});
