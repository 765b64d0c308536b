import type { Message } from "../store/types.js";
import type { Converter } from "./pi-shapes.js";
import type { ToolResult } from "./types.js";

/** What a `toolResult` message keeps of a tool's result, and whether that ends the run. The rest need not be JSON. */
export function resultFields(result: object): object {
  const { content, details, usage, addedToolNames, isError = false, terminate } = result as Message;
  return { content, details, usage, addedToolNames, isError, terminate: terminate === true || undefined };
}

export function errorResult(text: string): ToolResult {
  return { content: [{ type: "text", text }], details: {}, isError: true };
}

const INTRODUCTIONS: Readonly<Record<string, string>> = {
  compactionSummary: "Earlier parts of this conversation were replaced by this summary:",
  branchSummary: "This conversation tried another branch and came back. That branch in summary:",
};

/** A bare agent's own converter drops summaries, which would leave the model with no history at all. */
export function keepingSummaries(convert: Converter): Converter {
  return async (messages) => {
    const readable = [...messages];
    for (const [index, message] of messages.entries()) {
      if (!Object.hasOwn(INTRODUCTIONS, message.role) || (await convert([message])).length > 0) continue;
      const text = `${INTRODUCTIONS[message.role]}\n\n${message.summary}`;
      readable[index] = { role: "user", content: [{ type: "text", text }], timestamp: message.timestamp };
    }
    return convert(readable);
  };
}
