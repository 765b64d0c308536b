// Questions to the user. They go to stderr, so that stdout has only results.

import { openSync } from "node:fs";
import type { ReadLineOptions } from "node:readline";
import { type Readable, Writable } from "node:stream";
import { ReadStream } from "node:tty";

/** Fails with `refusal` unless the answer is yes. */
export async function confirm(
  question: string,
  refusal: string,
  input: Readable = process.stdin,
): Promise<void> {
  const answer = (await readLine(`${question} [y/N] `, { input })) ?? "";
  input.destroy();
  if (!(input instanceof ReadStream)) process.stderr.write("\n");
  if (!/^y(es)?$/i.test(answer.trim())) throw new Error(`${refusal}. Answer y, or pass --yes`);
}

/** Reads a line from the terminal on stdin, without showing it. */
export async function askUnseen(prompt: string): Promise<string> {
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const answer = await readLine(prompt, { input: process.stdin, output, terminal: true, historySize: 0 });
  process.stderr.write("\n");
  if (answer === undefined) throw new Error("Cancelled");
  return answer;
}

/** Undefined if the input ends first. Few commands ask anything, so the others do not load the module. */
async function readLine(prompt: string, options: ReadLineOptions): Promise<string | undefined> {
  const lines = (await import("node:readline")).createInterface(options);
  process.stderr.write(prompt);
  let answer: string | undefined;
  for await (answer of lines) break;
  lines.close();
  return answer;
}

/** For a question when stdin has carried something else. Undefined if the process has no terminal. */
export function openTerminal(): Readable | undefined {
  try {
    return new ReadStream(openSync(process.platform === "win32" ? "\\\\.\\CONIN$" : "/dev/tty", "r"));
  } catch {
    return undefined;
  }
}
