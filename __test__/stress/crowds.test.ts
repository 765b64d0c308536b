import { expect, test } from "vitest";
import { run, WRITER } from "../support/processes.js";
import { newLocation, openStore } from "../support/scratch.js";

const APPENDS = process.env.STRESS === "full" ? 1000 : 150;

test.each([0, 4])(
  `16 processes, %i of them on one session, append ${APPENDS} entries each to a new database`,
  async (sharing) => {
    const path = newLocation();
    const sessionIds = Array.from({ length: 16 }, (_, writer) =>
      writer < sharing ? "shared" : `s${writer}`,
    );
    await Promise.all(
      sessionIds.map((id, writer) =>
        run(WRITER, [path, id, writer, APPENDS, 1000, writer % 2 ? "power" : "process"]),
      ),
    );
    const store = await openStore(path);
    expect(await store.check()).toMatchObject({ ok: true, entries: 16 * APPENDS });
    for (const [writer, id] of sessionIds.entries()) {
      const branch = await (await store.session(id)).getHistory();
      expect(branch.map((entry) => entry.id).filter((id) => id.startsWith(`${writer}.`))).toEqual(
        Array.from({ length: APPENDS }, (_, index) => `${writer}.${index}`),
      );
    }
  },
);
