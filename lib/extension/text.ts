// Plain text of a bounded length, for the model and the user.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { oneLine } from "../cli/render/printable.js";
import { describe } from "../cli/render/transcript.js";
import type { Entry } from "../store.js";

/** Never splits a character, which some providers refuse. */
export function shorten(text: string, length: number, from = 0): string {
  const part = text.slice(from, from + length).replace(/\p{Cs}/gu, "");
  return `${from > 0 ? "…" : ""}${part}${from + length < text.length ? "…" : ""}`;
}

export function label(value: unknown, length = 80): string {
  return shorten(oneLine(value), length);
}

export function speakerOf(entry: Entry): string {
  return label(describe(entry).title, 40);
}

export function textOf(entry: Entry): string {
  return describe(entry)
    .parts.map(({ text }) => text.trim())
    .filter(Boolean)
    .join("\n");
}

export type User = Pick<ExtensionContext, "ui" | "hasUI">;

export function tell(
  { ui, hasUI }: User,
  message: string,
  kind: "info" | "warning" | "error" = "info",
): void {
  if (hasUI) ui.notify(message, kind);
  else process.stderr.write(`${message}\n`);
}
