/** Controls, and the marks that reorder the text around them. */
const UNSAFE = /[^\P{Cc}\n\t]|[\u202A-\u202E\u2066-\u2069]/gu;

export function spellOut(text: string): string {
  return text.replace(UNSAFE, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Stored text with anything that a terminal would act on spelt out. */
export function printable(value: unknown): string {
  return spellOut(
    (typeof value === "string" ? value : (JSON.stringify(value) ?? "")).replaceAll("\r\n", "\n"),
  );
}

export function oneLine(value: unknown): string {
  return printable(value).replace(/\s+/g, " ").trim();
}
