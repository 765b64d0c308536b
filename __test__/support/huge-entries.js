// Entries that are hard on a search index. Plain JavaScript, so that a child process can load it too.

import { createHash } from "node:crypto";

/** Up to so many bytes of `piece(0)`, `piece(1)` and so on. @param {number} bytes @param {(index: number) => string} piece */
function filled(bytes, piece) {
  const buffer = Buffer.alloc(bytes);
  let length = 0;
  for (let index = 0; length < bytes - 100; index++) length += buffer.write(piece(index), length);
  return buffer.toString("utf8", 0, length);
}

/** A number as a word of at least four small letters. @param {number} index */
function letters(index) {
  let word = "";
  for (let rest = index; rest > 0 || word.length < 4; rest = Math.floor(rest / 26))
    word += String.fromCharCode(97 + (rest % 26));
  return word;
}

/** @param {(index: number) => string} piece @returns {(bytes: number) => string} */
const text = (piece) => (bytes) => `"${filled(bytes, piece)}"`;

/** Each gives the JSON of a value of about so many bytes. @type {Record<string, (bytes: number) => string>} */
export const SHAPES = {
  "distinct words": text((index) => `w${index.toString(36)} `),
  "distinct words with stems": text((index) => `${letters(index)}ing `),
  "one word": text(() => "x".repeat(64)),
  "one word repeated": text(() => "a ".repeat(32)),
  Chinese: text((index) =>
    String.fromCodePoint(0x4e00 + ((Math.imul(index, index ^ 0x9e3779b1) >>> 8) % 20_000)),
  ),
  identifiers: text(
    (index) => `${[0, 1, 2, 3, 4, 5, 6, 7].map((part) => `X${letters(index * 8 + part)}`).join("")} `,
  ),
  versions: text((index) => `v${index}.`.repeat(2).replace(".v", ".")),
  hashes: text((index) => `${createHash("sha1").update(`${index}`).digest("hex")}\\n`),
  numbers: (bytes) => `[${filled(bytes, () => "0,".repeat(32))}0]`,
  keys: (bytes) => `{${filled(bytes, (index) => `"${letters(index)}":0,`)}"":0}`,
};

/**
 * A session file with one tool call of about so many bytes, whose arguments have the words "the opening remark" at
 * their start, `midwayMarker` in their middle and "the closing lines" at their end.
 * @param {string} shape @param {number} bytes
 */
export function hugeSession(shape, bytes) {
  const half = SHAPES[shape]?.(Math.floor(bytes / 2) - 200);
  const timestamp = "2026-03-02T09:00:00.000Z";
  const values = ["the opening remark", "HALF", "midwayMarker", "HALF", "the closing lines"];
  const call = { type: "toolCall", id: "c", name: "write", arguments: { values } };
  const records = [
    { type: "session", version: 3, id: "s", timestamp, cwd: "/a" },
    {
      type: "message",
      id: "huge",
      parentId: null,
      timestamp,
      message: { role: "assistant", content: [call] },
    },
  ];
  const lines = records.map((record) => `${JSON.stringify(record)}\n`).join("");
  return lines.split('"HALF"').join(half);
}
