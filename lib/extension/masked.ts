// Stored text for the model, with its credentials masked. Nothing is cut before that, since a part hides its shape.

import { stripVTControlCharacters } from "node:util";
import type { Entry, SessionSummary } from "../store.js";
import { maskCredentials } from "../support/credentials.js";
import { label, textOf } from "./text.js";

/** The store has cut a first message of this length. */
const CUT_TITLE = 500;

export function maskedText(entry: Entry): string {
  const plain = JSON.stringify(entry, (key, value: unknown) => {
    const text = key === "arguments" ? linesOf("", value) : value;
    return typeof text === "string" ? stripVTControlCharacters(text) : text;
  });
  return maskCredentials(textOf(JSON.parse(plain)));
}

export function maskedLabel(text: string, length: number): string {
  return label(maskCredentials(stripVTControlCharacters(text)), length);
}

export function maskedTitle({ name, firstMessage = "" }: SessionSummary): string {
  const whole = firstMessage.length < CUT_TITLE ? firstMessage : firstMessage.replace(/(?<=\s)\S*$/, "");
  return maskedLabel(name ?? whole, 100);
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
