import { once } from "node:events";
import { oneLine, spellOut } from "./render/printable.js";

export async function print(...lines: string[]): Promise<void> {
  for (const line of lines) {
    if (!process.stdout.write(`${line}\n`)) await once(process.stdout, "drain");
  }
}

export function jsonLine(value: unknown): string {
  return spellOut(JSON.stringify(value));
}

/** An array goes out an item at a time, since as a whole it may be longer than a string can be. */
export async function printJson(value: unknown): Promise<void> {
  if (!Array.isArray(value) || value.length === 0) return print(spellOut(JSON.stringify(value, null, 2)));
  await print("[");
  for (const [index, item] of value.entries())
    await print(`  ${jsonLine(item)}${index + 1 < value.length ? "," : ""}`);
  await print("]");
}

export function warn(message: string): void {
  process.stderr.write(`pi-sessions: ${oneLine(message)}\n`);
}
