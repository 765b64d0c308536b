// Stored text with its credentials masked. Nothing is cut before that, since a part hides its shape.

import { stripVTControlCharacters } from "node:util";
import type { Entry, SessionSummary } from "../../store.js";
import { maskCredentials } from "../../support/credentials.js";

/** The store has cut a first message of this length. */
const CUT_TITLE = 500;

export function masked(text: string): string {
  return maskCredentials(stripVTControlCharacters(text));
}

export function wholeTitle({ name, firstMessage = "" }: SessionSummary): string {
  return name ?? (firstMessage.length < CUT_TITLE ? firstMessage : firstMessage.replace(/(?<=\s)\S*$/, ""));
}

/** An entry whose texts show their credentials' shape: with no colours, and with a tool's arguments as lines. */
export function maskable(entry: Entry): Entry {
  return JSON.parse(
    JSON.stringify(entry, (key, value: unknown) => {
      const text = key === "arguments" ? linesOf("", value) : value;
      return typeof text === "string" ? stripVTControlCharacters(text) : text;
    }),
  );
}

/** A tool's arguments as `name: value`. As JSON, the code and the commands in them would be full of escapes. */
function linesOf(name: string, value: unknown): string {
  if (Array.isArray(value)) return value.map((item) => linesOf(name, item)).join("");
  if (typeof value === "object" && value !== null)
    return Object.entries(value)
      .map(([key, member]) => linesOf(key, member))
      .join("");
  return `\n${name && `${name}: `}${typeof value === "string" && /\s/.test(value) ? value : JSON.stringify(value)}`;
}
