import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { newSession } from "./agent-crash.js";
import { messagesOf, wordsOf } from "./agents.js";
import { start } from "./processes.js";
import { scratch } from "./scratch.js";

/** An empty session, and a way to start *clerks* on it: processes whose agent calls `tools` at each prompt. */
export async function newShop() {
  const { store, session } = await newSession();
  const ledger = join(scratch(), "ledger");
  writeFileSync(ledger, "");

  /** The clerk is not attached yet. Each command resolves to `{ value }` or `{ error }`, which is "killed" if it died. */
  async function hire(kind, options = {}, tools = ["pay"]) {
    const settings = JSON.stringify({ location: store.path, ledger, kind, tools, options });
    const running = start('await import("./__test__/support/clerk.js");', [settings]);
    running.child.stdin.on("error", () => {});
    let read = 0;
    async function answer() {
      for (;;) {
        const said = await running.heard(++read).catch(async (error) => {
          if ((await running.done).signal !== "SIGKILL") throw error;
          return { done: true, error: "killed" };
        });
        if (said.done) return { value: said.value, error: said.error };
      }
    }
    const command =
      (name) =>
      (...args) => {
        running.child.stdin.write(`${JSON.stringify([name, ...args.filter((arg) => arg !== undefined)])}\n`);
        return answer();
      };
    await answer();
    return {
      ...Object.fromEntries(
        ["attach", "prompt", "recover", "setLeafId"].map((name) => [name, command(name)]),
      ),
      requests: () => running.values.filter(({ request }) => request),
      stored: () => running.values.flatMap(({ stored }) => stored ?? []),
      /** Lets the process end by itself. */
      dismiss() {
        running.child.stdin.end();
        return running.done;
      },
    };
  }

  return {
    store,
    session,
    hire,
    async hireAttached(...settings) {
      const clerk = await hire(...settings);
      const { error } = await clerk.attach();
      if (error) throw new Error(error);
      return clerk;
    },
    effects: () => readFileSync(ledger, "utf8").split("\n").slice(0, -1),
    async branch() {
      await session.refresh();
      return wordsOf(await messagesOf(session));
    },
  };
}

/** What one prompt adds to the branch when nothing goes wrong. */
export function turn(text) {
  return [text, "calls", `pay ${text}.0`, "Done"];
}
