import type { Journal } from "../store/journal.js";
import type { GateCall, Verdict } from "./pi-shapes.js";
import type { ToolCalls } from "./tool-calls.js";
import type { PersistOptions } from "./types.js";

const NO_APPROVAL = "This tool call needs an approval that it does not have, and was not run";

/** The last gate before a tool. It sees the arguments as the tool will, after pi has checked and converted them. */
export class Approvals {
  /** False while a prompt is about to overtake the calls. */
  mayAsk = true;
  readonly #journal: Journal;
  readonly #calls: ToolCalls;
  readonly #needsApproval: PersistOptions["needsApproval"];

  constructor(journal: Journal, calls: ToolCalls, needsApproval: PersistOptions["needsApproval"]) {
    [this.#journal, this.#calls, this.#needsApproval] = [journal, calls, needsApproval];
  }

  /** Blocks a call that needs approval and has none. If it can get one, it is held. */
  async judge({ toolCall: { id: callId, name: toolName }, args }: GateCall): Promise<Verdict | undefined> {
    if (!(await this.#needsApproval?.({ callId, toolName, arguments: args }))) return undefined;
    // Of calls that share an id, the inbox could show only one.
    const call = this.#calls.sharesItsId(callId) ? undefined : this.#calls.refOf(callId);
    const permit = call && (await this.#journal.seekApproval(call, this.mayAsk));
    if (permit === "asked") this.#calls.hold(callId);
    return permit === "granted" ? undefined : { block: true, reason: NO_APPROVAL };
  }
}
