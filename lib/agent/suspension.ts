// pi's loop has no pause. It is left by an abort or a throw, and the messages that pi makes up for that reach nobody: neither
// the agent's state nor its subscribers nor the store. So the session stands where the loop stood.

import type { Message } from "../store/types.js";
import type { AgentEvent } from "./pi-shapes.js";
import type { ToolCalls } from "./tool-calls.js";

/** Stops one loop where another can go on: at a call that is held, or at the request that a hand-off has cut off. */
export class Suspension {
  /** Whether the loop is to be left as soon as no tool is running. */
  isHandingOff = false;
  /** The response that was cut off. */
  cutOff: Message | undefined;
  #hasLeft = false;
  readonly #calls: ToolCalls;
  readonly #loop: AbortController | undefined;
  readonly #messages: Message[] = [];
  /** How many of them came before the open turn. */
  #turnStart: number | undefined;

  constructor(calls: ToolCalls, loop: AbortController | undefined) {
    [this.#calls, this.#loop] = [calls, loop];
  }

  get hasLeft(): boolean {
    return this.#hasLeft;
  }

  handOff(): void {
    if (this.#loop?.signal.aborted) return;
    this.isHandingOff = true;
    this.#calls.holdUnstarted();
    this.abortIfSafe();
  }

  abortIfSafe(): void {
    if (this.isHandingOff && !this.#calls.hasUnfinished) this.#loop?.abort();
  }

  /** Goes before each request to the model. */
  leaveIfHandingOff(): void {
    if (this.isHandingOff) throw this.leave();
  }

  /** Returns an error that ends the loop. */
  leave(): Error {
    this.#hasLeft = true;
    return new Error("The run is suspended");
  }

  /** The event as it is to be heard, if at all. It throws at the result of a call that is held. */
  filter(event: AgentEvent): AgentEvent | undefined {
    const { type, message, toolCallId } = event;
    if (type === "tool_execution_end" && this.#calls.isHeld(toolCallId)) return undefined;
    if (this.#hasLeft) return this.#whileLeaving(event);
    if (type === "message_start" && this.#calls.isHeld(message?.toolCallId)) throw this.leave();
    const hasFailed = message?.stopReason === "aborted" || message?.stopReason === "error";
    if (hasFailed && this.isHandingOff && this.#loop?.signal.aborted && type.startsWith("message_")) {
      if (type === "message_end") [this.#hasLeft, this.cutOff] = [true, message];
      return undefined;
    }
    if (type === "message_end" && message) this.#messages.push(message);
    else if (type === "turn_start") this.#turnStart = this.#messages.length;
    else if (type === "turn_end") this.#turnStart = undefined;
    return event;
  }

  #whileLeaving(event: AgentEvent): AgentEvent | undefined {
    if (event.type === "agent_end") return { ...event, messages: this.#messages };
    if (event.type !== "turn_end") return event.type.startsWith("message_") ? undefined : event;
    const ofTurn = this.#messages.slice(this.#turnStart ?? this.#messages.length);
    const message = ofTurn.find(({ role }) => role === "assistant");
    return message && { ...event, message, toolResults: ofTurn.filter(({ role }) => role === "toolResult") };
  }
}
