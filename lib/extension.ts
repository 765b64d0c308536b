/** The pi extension: search and read earlier sessions, for the model and for the user. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Library } from "./extension/library.js";
import { addRecall } from "./extension/recall.js";
import { addSpend } from "./extension/spend.js";
import { addTools } from "./extension/tools.js";

export default function extension(pi: ExtensionAPI): void {
  const library = new Library();
  // pi awaits its handlers, so these return nothing.
  pi.on("session_start", (_event, context) => library.takeInAll(context));
  pi.on("agent_end", (_event, context) => library.takeInCurrent(context));
  pi.on("session_shutdown", (_event, context) => library.close(context));
  for (const add of [addTools, addRecall, addSpend]) add(pi, library);
}
