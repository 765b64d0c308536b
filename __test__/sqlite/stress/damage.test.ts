import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { SessionStore, StoreError } from "pi-session-sqlite/store";
import { expect, test } from "vitest";
import { chain, entry } from "../../support/entries.js";
import { openStore, scratch } from "../../support/scratch.js";

const COPIES = process.env.STRESS === "full" ? 500 : 120;

async function readAll(store, id) {
  const session = await store.session(id);
  const path = await session.getPathToRoot(await session.getLeafId());
  return JSON.stringify([
    await session.getEntries(),
    path,
    await session.getSessionStats(),
    await session.getSessionName(),
  ]);
}

test(`${COPIES} copies with flipped bytes or cut short give an error or the right entries, and are not written`, async () => {
  const [original, folder] = [await openStore(), scratch()];
  const text = (index) =>
    Array.from({ length: 150 }, (_, word) => ((index + 1) * (word + 7) ** 3).toString(36)).join(" ");
  await (await original.create({ cwd: "/a", id: "packed" })).appendEntries(chain(300, text));
  await original.optimize();
  await (await original.fork("packed", { id: "fork" })).appendEntries([
    ...chain(80, text, 300),
    entry("session_info", "n", "e379", { name: "N" }),
  ]);
  const right = { packed: await readAll(original, "packed"), fork: await readAll(original, "fork") };
  await original.close();
  const bytes = readFileSync(original.path);

  const place = fc.noBias(fc.integer({ min: 1, max: bytes.length - 1 }));
  const flips = fc.array(
    fc.tuple(
      fc.oneof(
        place,
        place.map((at) => (at & ~4095) + (at % 24)),
      ),
      fc.integer({ min: 1, max: 255 }),
    ),
    { minLength: 1, maxLength: 4 },
  );
  const tally = { right: 0, refused: 0 };
  const refused = (error) => {
    expect(error).toBeInstanceOf(StoreError);
    tally.refused++;
  };
  for (const [index, damage] of fc
    .sample(fc.oneof({ weight: 4, arbitrary: flips }, place), { seed: 5, numRuns: COPIES })
    .entries()) {
    const copy = Buffer.from(typeof damage === "number" ? bytes.subarray(0, damage) : bytes);
    for (const [at, mask] of Array.isArray(damage) ? damage : []) copy[at] ^= mask;
    const file = join(folder, `${index}.db`);
    writeFileSync(file, copy);
    const store = await SessionStore.open(file).catch(refused);
    for (const id of store ? Object.keys(right) : []) {
      const read = await readAll(store, id).catch(refused);
      if (read) expect(read === right[id], `copy ${index}`).toBe(true);
      tally.right += Number(Boolean(read));
    }
    await store?.check();
    await store?.close();
    expect(readFileSync(file).equals(copy), `copy ${index}`).toBe(true);
    rmSync(file);
  }
  expect(Math.min(tally.right, tally.refused)).toBeGreaterThan(0);
  console.log(`${COPIES} copies: ${tally.right} right reads, ${tally.refused} errors`);
});
