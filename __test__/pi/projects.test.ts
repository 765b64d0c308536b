// Whose sessions the real `pi` recalls and counts.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { assistant, entry, header, jsonl, said, usage } from "../support/entries.js";
import { hasNewerNode } from "../support/newer-node.js";
import { spent } from "../support/pi-files.js";
import { newUser, unpack } from "../support/pi-user.js";
import { git, newRepository } from "../support/repositories.js";
import { openStore } from "../support/scratch.js";

const answer = (id, parentId, text, fields) =>
  entry("message", id, parentId, { message: assistant(text, fields) });
/** Of the sessions in which the test has asked. */
const UUID = /^[\da-f-]{36}$/;
const sessionsIn = (text) =>
  [...text.matchAll(/^sessionId: (.*)/gm)]
    .map(([, id]) => id)
    .filter((id) => !UUID.test(id))
    .sort();

describe.skipIf(!hasNewerNode)("in pi (needs Node 22)", () => {
  beforeAll(unpack);

  test("a repository's folders and worktrees see one another, and a home that is one is no project", async () => {
    const user = newUser();
    const search = () => sessionsIn(user.ask([["session_search", { query: "6543 9911 kiwi" }]]).results[0]);
    user.addSession(
      "below",
      join(user.shop, "src"),
      said("a", null, "kiwi"),
      answer("b", "a", "", { usage: usage(1, 2) }),
    );
    newRepository(user.home);
    expect(search()).toEqual(["shop-1"]);

    for (const folder of [user.shop, join(user.shop, "vendor")]) newRepository(folder);
    git(user.shop, "worktree", "add", "../feature");
    user.addSession("feature", join(user.home, "feature"), said("a", null, "kiwi"));
    user.addSession("vendor", join(user.shop, "vendor"), said("a", null, "kiwi"));
    expect(search()).toEqual(["below", "feature", "shop-1"]);
    const offered = [];
    const pi = user.rpc((dialog) => offered.push(...dialog.options) && { cancelled: true });
    for (const line of ["/recall kiwi", "/spend", "/spend project"]) await pi.type(line);
    await pi.end();
    expect(offered.filter((row) => row.endsWith("kiwi  kiwi"))).toHaveLength(2);
    expect(pi.notices).toEqual([
      expect.stringMatching(/total.*\$3\.25/),
      expect.stringMatching(/shop .*\$3\.25/),
    ]);
  });

  test("the model finds sessions by file, and is told what was abandoned", () => {
    const user = newUser();
    const content = [{ type: "toolCall", id: "c", name: "edit", arguments: { path: "src/cart.ts" } }];
    user.addSession(
      "cart",
      user.shop,
      said("a", null, "Go"),
      answer("b", "a", "", { content }),
      said("c", "a", "No"),
    );
    const { results } = user.ask([
      ["session_search", { file: "./src/cart.ts" }],
      ["session_read", { sessionId: "cart", entryId: "b" }],
      ["session_search", { file: "src/till.ts" }],
    ]);
    expect(results[0]).toMatch(/sessionId: cart\n[\s\S]*entryId: b \(assistant, abandoned.*src\/cart\.ts/);
    expect(results[1].match(/^\[.*/gm).map((line) => line.includes("abandoned"))).toEqual([false, true]);
    expect(results[2]).toBe("No earlier session of this project has read or changed that file.");
  });

  test("after a compaction the model finds its own session's earlier part", () => {
    const user = newUser();
    const compaction = entry("compaction", "d", "c", {
      summary: "We talked",
      firstKeptEntryId: "c",
      tokensBefore: 1,
    });
    user.addSession(
      "own",
      user.shop,
      said("a", null, "The kiwi costs 42"),
      answer("b", "a", "Noted"),
      said("c", "b", "A kiwi again"),
      compaction,
    );
    const file = join(user.agent, "sessions/own/1999_own.jsonl");
    const [found] = user.ask([["session_search", { query: "kiwi" }]], {}, ["--session", file]).results;
    expect(found).toMatch(
      /sessionId: own\n[\s\S]*current session.*\n- entryId: a \(user\) The kiwi costs 42$/,
    );
  });

  test("someone else's file adds nothing when it is opened, and only the user's own spend when they go on in it", async () => {
    const user = newUser();
    const folder = join(user.home, "Downloads");
    mkdirSync(folder);
    for (const id of ["opened", "beside"])
      writeFileSync(
        join(folder, `${id}.jsonl`),
        jsonl(
          header(id, { cwd: user.shop }),
          said("a", null, id),
          answer("b", "a", id, { usage: usage(1, 500) }),
        ),
      );
    const pi = user.rpc();
    await pi.send({ type: "switch_session", sessionPath: join(folder, "opened.jsonl") });
    await pi.type("/spend");
    await pi.end();
    const store = await openStore(user.db);
    const sessions = async () => (await store.list()).map(({ id }) => id).sort();
    expect(await sessions()).toEqual(["bank-1", "shop-1"]);

    for (const _ of [1, 2]) user.ask([], {}, ["--session", join(folder, "opened.jsonl")]);
    expect([await sessions(), await spent(store)]).toEqual([["bank-1", "opened", "shop-1"], 11.25]);
    expect(
      (await store.usage({ by: "session" })).find(({ key }) => key === "opened").messageCount,
    ).toBeGreaterThanOrEqual(4);
    expect([await store.getFileToResume("opened"), (await store.check()).problems]).toEqual([
      join(folder, "opened.jsonl"),
      [],
    ]);
  });

  test("nor does a fork or a clone of it", async () => {
    const user = newUser();
    const [forked, cloned] = ["forked", "cloned"].map((id) => {
      const file = join(user.home, `${id}.jsonl`);
      writeFileSync(
        file,
        jsonl(
          header(id, { cwd: user.shop }),
          said("a", null, id),
          answer("b", "a", id, { usage: usage(1, 500) }),
        ),
      );
      return file;
    });
    user.ask([], {}, ["--fork", forked]);
    const pi = user.rpc();
    await pi.send({ type: "switch_session", sessionPath: cloned });
    await pi.send({ type: "clone" });
    await pi.send({ type: "prompt", message: "Mine" }, (event) => event.type === "agent_settled");
    await pi.end();
    const store = await openStore(user.db);
    expect([(await store.list()).map((one) => one.firstMessage).slice(0, 2), await spent(store)]).toEqual([
      ["cloned", "forked"],
      11.25,
    ]);
  });
});
