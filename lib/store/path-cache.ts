import type { EntryBase } from "./types.js";

/** With this much appended and never read, the cache is not earning its memory. */
const MAX_UNREAD_CHARS = 8 << 20;

/**
 * The parsed path to a handle's leaf. The harness asks for it twice a turn, and reading and parsing it
 * anew would cost thirty times what the JSONL store pays. Only a redaction can make it stale.
 */
export class PathCache {
  #entries: EntryBase[] | undefined;
  #unread: string[] = [];
  #unreadChars = 0;

  get isFilled(): boolean {
    return this.#entries !== undefined;
  }

  read(): EntryBase[] | undefined {
    for (const text of this.#unread) this.#entries?.push(JSON.parse(text));
    this.reset(this.#entries);
    return this.#entries?.slice();
  }

  reset(entries?: EntryBase[]): void {
    this.#entries = entries;
    this.#unread = [];
    this.#unreadChars = 0;
  }

  /** Only after the entries are committed. */
  extend(texts: readonly string[]): void {
    if (!this.#entries) return;
    for (const text of texts) {
      this.#unread.push(text);
      this.#unreadChars += text.length;
    }
    if (this.#unreadChars > MAX_UNREAD_CHARS) this.reset();
  }
}
