import type { DeltaStream } from "../native/delta-writer.js";
import type { Delta } from "../native/generated.js";
import type { StoredSession } from "../store/stored-session.js";
import type { AgentEvent, ToolCallBlock } from "./pi-shapes.js";

const TYPES: Readonly<Record<string, Delta["type"]>> = {
  text_delta: "delta",
  thinking_delta: "thinking",
  toolcall_delta: "arguments",
};

/** Passes one run's responses on to those who follow its session. */
export class Streamer {
  readonly #session: StoredSession;
  readonly #runId: string;
  /** After a redaction the run may repeat the text, so the store takes no more of its deltas. */
  readonly #edition: number;
  #stream: DeltaStream | undefined;
  #isFirstResponse = true;

  constructor(session: StoredSession, runId: string) {
    [this.#session, this.#runId, this.#edition] = [session, runId, session.edition];
  }

  hear({ assistantMessageEvent: update, message }: AgentEvent): void {
    const type = update && TYPES[update.type];
    if (!type || typeof update.delta !== "string" || update.delta === "") return;
    const index = update.contentIndex ?? 0;
    const call =
      type === "arguments" ? (message?.content as ToolCallBlock[] | undefined)?.[index] : undefined;
    this.#stream ??= this.#open();
    this.#stream.add({ type, index, text: update.delta, toolName: call?.name });
  }

  /** Goes before a response is stored, or the run is ended. */
  async endResponse(): Promise<void> {
    const writing = this.#stream?.end();
    this.#stream = undefined;
    await writing;
  }

  #open(): DeltaStream {
    const { channel, journal } = this.#session;
    // Followers hear of a run with its first turn, which no prompt may have stored.
    const announce = this.#isFirstResponse && journal.hasHeld ? () => journal.note() : undefined;
    this.#isFirstResponse = false;
    return channel.store.deltas.open(
      { key: channel.key, runId: this.#runId, edition: this.#edition },
      announce,
    );
  }
}
