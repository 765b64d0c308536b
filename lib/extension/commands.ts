import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { SessionStore } from "../store.js";
import type { Library } from "./library.js";
import { label, tell } from "./text.js";

interface Command {
  name: string;
  description: string;
  /** `text` is what the user typed after the name. */
  run(store: SessionStore, text: string, context: ExtensionCommandContext): Promise<void>;
}

/** Registers a command that needs the store, and tells the user if it fails. */
export function addCommand(pi: ExtensionAPI, library: Library, { name, description, run }: Command): void {
  pi.registerCommand(name, {
    description,
    async handler(text, context) {
      const { ui, hasUI } = context;
      try {
        ui.setStatus(name, "Reading sessions…");
        const store = await library.current(context).finally(() => ui.setStatus(name, undefined));
        await run(store, text.trim(), context);
      } catch (error) {
        tell(
          { ui, hasUI },
          `/${name}: ${label(error instanceof Error ? error.message : error, 500)}`,
          "error",
        );
      }
    },
  });
}
