import { existsSync } from "node:fs";
import type { Command } from "commander";
import { syncWithPi } from "../../store/pi-sync.js";
import { fileForPi } from "../../store/resume-file.js";
import { ignoring } from "../../support/errors.js";
import { withStore } from "../context.js";
import { examples } from "../options.js";
import { warn } from "../output.js";

export function addResume(program: Command): void {
  program
    .command("resume")
    .description("open a session in pi")
    .argument("<session>")
    .argument("[arguments...]", "for pi, after --")
    .addHelpText("after", examples("resume 019a", "resume 019a -- --model sonnet"))
    .action((prefix: string, forPi: string[], _options: object, command: Command) =>
      withStore(command, "search", async ({ store, isJson, output, idOf }) => {
        const { id, cwd } = await (await store.session(await idOf(prefix))).getMetadata();
        const file = await fileForPi(store, { id, cwd }, warn);
        if (isJson) return output({ id, cwd, file }, () => []);
        process.exitCode = await runPi(file, cwd, forPi);
        await syncWithPi(store, { file }).catch(ignoring("read_only", "not_found"));
      }),
    );
}

async function runPi(file: string, cwd: string, args: string[]): Promise<number> {
  // On Windows npm installs `pi.cmd`, which Node's own `spawn` neither finds nor quotes arguments for.
  const { default: spawn } = await import("cross-spawn");
  // Ctrl-C reaches both processes, and is pi's to act on.
  process.on("SIGINT", () => {});
  const { error, status } = spawn.sync("pi", ["--session", file, ...args], {
    cwd: existsSync(cwd) ? cwd : undefined,
    stdio: "inherit",
  });
  if (error)
    throw new Error(`pi could not be started (${error.message}). Start it yourself, with --session ${file}`);
  return status ?? 1;
}
