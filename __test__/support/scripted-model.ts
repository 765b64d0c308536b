// A pi extension whose model makes the tool calls in $SCRIPT, one a turn, and then says what they returned, or $REPLY.
// In an argument, `$name` stands for what the last result gave after "name: ". Each request is added to the file $REQUESTS.

import { appendFileSync } from "node:fs";
import { fauxAssistantMessage, fauxProvider, fauxToolCall } from "@earendil-works/pi-ai";

export default function (pi) {
  const [faux, calls] = [fauxProvider(), JSON.parse(process.env.SCRIPT ?? "[]")];
  function respond(request) {
    const { messages } = request;
    if (process.env.REQUESTS) appendFileSync(process.env.REQUESTS, `${JSON.stringify(request)}\n`);
    const results = messages
      .filter(({ role }) => role === "toolResult")
      .map(({ content }) => content[0].text);
    const [name, args] = calls.shift() ?? [];
    if (!name) return fauxAssistantMessage(process.env.REPLY ?? JSON.stringify(results));
    const filled = JSON.stringify(args).replace(
      /\$(\w+)/g,
      (_, key) => new RegExp(`${key}: ([\\w-]+)`).exec(results.at(-1))[1],
    );
    return fauxAssistantMessage(fauxToolCall(name, JSON.parse(filled)), { stopReason: "toolUse" });
  }
  faux.setResponses(Array(20).fill(respond));
  pi.registerProvider(faux.provider);
}
