// A URL with several hosts.

import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { query } from "../../scripts/postgres/servers.js";
import { chain, ids, said } from "../support/entries.js";
import { soon } from "../support/runs.js";
import { newLocation, openStore } from "../support/scratch.js";
import { ownCluster, ownStandby, promote } from "../support/servers.js";

const urlOf = (servers, settings = "") =>
  `postgres://test@${servers.map(({ port }) => `127.0.0.1:${port}`)}/postgres?${settings}`;

test("a silent first host is skipped, is not asked again, and costs no run its lease", async () => {
  const sockets = [];
  const silent = createServer((socket) => sockets.push(socket.on("error", () => {}))).listen(0, "127.0.0.1");
  await once(silent, "listening");
  onTestFinished(() => void silent.close() ?? sockets.map((socket) => socket.destroy()));
  const location = newLocation();
  const url = `${location.replace("@", `@127.0.0.1:${silent.address().port},`)}&connect_timeout=4`;
  const store = await openStore(url, { leaseMs: 3000 });
  const session = await store.create({ cwd: "/", id: "s" });
  await session.journal.startRun({ id: "run" });
  await sleep(4000);
  await Promise.all(
    Array.from({ length: 20 }, async () => (await store.create({ cwd: "/" })).journal.saveState(1)),
  );
  await session.appendEntry(said("a", null));
  expect(sockets).toHaveLength(1);
});

test("each target_session_attrs finds its kind of server, and a frozen primary is left for its successor", async () => {
  const primary = await (await ownCluster(["fsync = off"])).start();
  await (await (await openStore(primary.url)).create({ cwd: "/", id: "s" })).appendEntries(chain(1));
  const standby = await (await ownStandby(primary)).start();
  let connects = 0;
  async function chosen(servers, wanted) {
    const name = `chooser${connects++}`;
    await openStore(urlOf(servers, `application_name=${name}&target_session_attrs=${wanted}`));
    const backends = await query(primary.url, "SELECT FROM pg_stat_activity WHERE application_name = $1", [
      name,
    ]);
    return backends.length > 0 ? "primary" : "standby";
  }
  for (const wanted of ["", "read-write", "primary"])
    expect(await chosen([standby, primary], wanted)).toBe("primary");
  expect(await chosen([standby, primary], "any")).toBe("standby");
  for (const wanted of ["read-only", "standby", "prefer-standby"])
    await soon(() => chosen([primary, standby], wanted)).toBe("standby");
  expect(await chosen([primary], "prefer-standby")).toBe("primary");
  expect(await chosen([standby, standby], "")).toBe("standby");
  await expect(chosen([primary], "standby")).rejects.toThrow("target_session_attrs");

  const anywhere = await openStore(urlOf([standby, primary], "target_session_attrs=any"));
  await (await anywhere.session("s")).appendEntries(chain(1, undefined, 1));
  const store = await openStore(urlOf([primary, standby], "connect_timeout=2"), { busyTimeoutMs: 12_000 });
  const sessions = await Promise.all(Array.from({ length: 8 }, () => store.session("s")));
  await Promise.all(sessions.map((session) => session.getEntries()));
  await expect
    .poll(() => query(standby.url, "SELECT FROM pi_sessions.entries"), { timeout: 30_000 })
    .toHaveLength(2);
  primary.signal("SIGSTOP");
  await promote(standby);
  await sessions[0].appendEntries(chain(1, undefined, 2));
  // It comes back, and still takes itself for the primary.
  primary.signal("SIGCONT");
  await sessions[0].appendEntries(chain(1, undefined, 3));
  for (const entries of await Promise.all(sessions.map((session) => session.getEntries())))
    expect(ids(entries)).toEqual(ids(chain(4)));
});
