import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { hugeSession } from "./huge-entries.js";
import { run } from "./processes.js";
import { newLocation, openStore, scratch } from "./scratch.js";

const SEARCHES = `
  for (const options of [{ readOnly: true }, {}]) {
    const store = await engine.open(args[0], options);
    const hits = await store.search('"opening remark" midway_markers "the closing lines"');
    const [session] = await store.searchSessions("where are the closing lines?");
    const misses = await store.search('"opening lines"');
    say([hits.map((hit) => hit.snippet), session.hits.map((hit) => hit.snippet), misses, (await store.check()).ok]);
    await store.close();
  }`;

/** Searches one huge entry, without the index and then with it, in a process that has so many MB. Linux only. */
export async function expectSearchUnderCap(shape, bytes, megabytes) {
  const [location, file] = [newLocation(), join(scratch(), "huge.jsonl")];
  writeFileSync(file, hugeSession(shape, bytes));
  await (await openStore(location)).importJsonl(file);
  const cap = ["sh", "-c", `ulimit -d ${Math.floor((megabytes * 1e6) / 1024)} && exec "$0" "$@"`];
  const [start, end] = ["the opening remark", "the closing lines"].map((text) =>
    expect.stringContaining(text),
  );
  expect(await run(SEARCHES, [location], cap)).toEqual(Array(2).fill([[start], [end], [], true]));
}
