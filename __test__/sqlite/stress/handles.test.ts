import { expect, test } from "vitest";
import { run } from "../../support/processes.js";
import { scratch } from "../../support/scratch.js";

const DATABASES = process.env.STRESS === "full" ? 10_000 : 200;

test.skipIf(process.platform !== "linux")(
  `10,000 handles on ${DATABASES} databases, never closed, hold few descriptors and threads`,
  async () => {
    const source = `
    import { readdirSync } from "node:fs";
    const counts = () => ["fd", "task"].map((name) => readdirSync("/proc/self/" + name).length);
    const [before, kept, databases] = [counts(), [], Number(args[1])];
    for (let i = 0; i < 10000; i++) {
      const store = await SessionStore.open(args[0] + "/" + (i < databases ? i : 0) + ".db");
      kept.push(await (i < databases ? store.create({ cwd: "/a", id: "s" }) : store.session("s")));
    }
    await kept[50].appendEntry(said("a", null));
    say(counts().map((count, index) => count - before[index]));`;
    const [[descriptors, threads]] = await run(source, [scratch(), DATABASES]);
    expect(descriptors).toBeLessThan(50);
    expect(threads).toBeLessThan(30);
    console.log(`${DATABASES} databases: ${descriptors} more descriptors, ${threads} more threads`);
  },
);
