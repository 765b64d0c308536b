// Masks credentials in text from earlier sessions. Here are those known by the name they are given.
//
// To stay linear, a value is judged by a bounded look around it, and read to its end only to be masked.

import {
  GAP,
  isStandIn,
  MASK,
  placedSecrets,
  privateKeys,
  providerKeys,
  type Span,
} from "./credential-formats.js";

/** A password can be any words, a secret is one word, and a "maybe" counts only if it looks random. */
type Kind = "password" | "secret" | "maybe";

interface Name {
  kind: Kind;
  spelling: string;
  /** What comes before it on its line, or in its JSON string. */
  before: string;
  /** What lies between it and its value. */
  separator: string;
}

/** How far to look before a name and into a value. */
const LOOK = 200;
const MOST_PASSES = 5;

// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colour code starts with ESC
const COLOUR = /(?:\x1b|\\{1,4}u001[bB])\[[\d;:]{0,40}[mK]/g;

const NAME_END =
  /(?:pass(?:w(?:or)?d|phrase)?|pwd|secret|token|key(?:_base)?|credential|auth(?:orization)?|sig(?:nature)?|[_-]pat)s?(?:[_-]?(?:\d{1,2}|value|b64|base64|prod|dev|test|staging|old|new))?(?![\w-])/gi;

const SEPARATOR = new RegExp(
  [
    /[\\"']{0,4},?(?:\r?\n|(?:\\r)?\\n|(?<=,)) {0,40}(?:[\w./:+-]{1,100}(?:\s|\\t){1,40})?[\\"']{0,4}value[\\"']{0,4}: {0,4}/, // Kubernetes' name and value
    /\??: ?(?:string|&?str|String) = |:-/, // A typed constant, and a shell variable's default
    /[\\"'`*]{0,8}\]?(?:[ \t]|\\t){0,40}(?::=|=>|\?=|=(?!=)|:(?!:)\*{0,2}(?= )|:(?!:))(?:[ \t]|\\t){0,40}/,
    /\\?["'], ?(?=\\?["'])| (?:\|\||\?\?) (?=\\?["'])|>| {1,8}/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "y",
);

const SECRET_KEY =
  /(?:api|access|secret|private|signing|encryption|master|licen[sc]e|auth|account|subscription|app|admin|service|role|deploy|shared|jwt|hmac) ?keys?$/;
const NOT_SECRET =
  /(?:^| )(?:public|pub|publishable|primary|foreign|sort|partition|cache|storage|idempotency|max|min|num|page|next|prev|previous|last|first|start|end|current|eos|bos|pad|unk|cancellation|continuation|per) (?:key|token)s?$|^(?:is|has|use|no|show|include|with|require|allow) /;

const KEYWORD =
  /^(?:true|false|null|nil|none|undefined|yes|no|on|off|string|str|number|int|bool|boolean|bytes|any|unknown|never|void|object|required|optional|await|new|typeof|function|async|this|self|include|omit|same-origin|inherit|read|write)$/i;
const PROSE =
  /^(?:an?|the|your|this|that|it|is|if|not|must|use|and|or|flag|option|for|to|in|see|please|bearer|basic)$/i;
const PATH = /^(?:~|\.\.?|\/[a-z]{2,8}|\/Users)\/[\w./-]*$/;
const VARIABLE_NAME = /^[A-Z]+_[A-Z_]*(?:KEY|TOKEN|SECRET)$/;
const VERSION = /^[~^]?\d{1,4}\.\d{1,4}\.\d{1,4}$/;
/** What follows one of these is left to the rules for an Authorization header. */
const SCHEME = /^(?:bearer|basic|token|bot|api-?key)(?: |\.?$)/i;
const MESSAGE = /^(?:Enter|Invalid|Missing|Wrong|Incorrect|Confirm|Forgot|Please|Password (?:is|must)) /;
const IDENTIFIER = /^[!&*]{0,2}[A-Za-z_$][\w$]*(?:(?:[?!]?\.#?|::|->)[A-Za-z_$][\w$]*)*/;

/** Replaces each secret with `[masked]`, and leaves its name and the text around it. */
export function maskCredentials(text: string): string {
  // A mask can change how the text beside it reads, so go on until nothing changes, but not for ever.
  let masked = text;
  for (let pass = 0; pass < MOST_PASSES; pass++) {
    const next = maskOnce(masked);
    if (next === masked) break;
    masked = next;
  }
  return masked;
}

export function findCredentials(text: string): string[] {
  const plain = text.replace(COLOUR, "");
  return spansIn(plain)
    .map(([start, end]) => plain.slice(start, end))
    .filter((found) => !GAP.test(found));
}

function spansIn(plain: string): Span[] {
  const spans = [providerKeys, placedSecrets, privateKeys, namedValues].flatMap((find) => [...find(plain)]);
  return merged(spans.sort(([a], [b]) => a - b));
}

function maskOnce(text: string): string {
  // grep colours part of a name, so secrets are looked for in the text without its colours.
  const plain = text.replace(COLOUR, "");
  const withColours = offsetsIn(text);
  const parts: string[] = [];
  let copied = 0;
  for (const [start, end] of spansIn(plain)) {
    parts.push(text.slice(copied, withColours(start)), MASK);
    copied = withColours(end - 1) + 1;
  }
  return parts.join("") + text.slice(copied);
}

function merged(sorted: Span[]): Span[] {
  const spans: Span[] = [];
  for (const span of sorted) {
    const last = spans.at(-1);
    if (last && span[0] <= last[1]) last[1] = Math.max(last[1], span[1]);
    else spans.push(span);
  }
  return spans;
}

/** Maps rising offsets in the text without its colour codes to offsets in the text itself. */
function offsetsIn(text: string): (offset: number) => number {
  const codes = text.matchAll(COLOUR);
  let code = codes.next().value;
  let skipped = 0;
  return (offset) => {
    for (; code && code.index <= offset + skipped; code = codes.next().value) skipped += code[0].length;
    return offset + skipped;
  };
}

function* namedValues(text: string): Generator<Span> {
  let done = 0;
  for (const { 0: ending, index } of text.matchAll(NAME_END)) {
    const end = index + ending.length;
    const name = index < done ? undefined : nameEndingAt(text, end);
    if (!name) continue;
    for (const span of valuesOf(name, text, end + name.separator.length)) {
      done = span[1];
      yield span;
    }
  }
}

function nameEndingAt(text: string, end: number): Name | undefined {
  SEPARATOR.lastIndex = end;
  const separator = SEPARATOR.exec(text)?.[0];
  if (!separator) return undefined;
  let start = end;
  while (end - start < LOOK && /[\w-]/.test(text.charAt(start - 1))) start--;
  if (text[start - 1] === "\\" && /[nrt]/.test(text.charAt(start))) start++;
  const spelling = text.slice(start, end);
  const kind = kindOf(spelling);
  if (!kind) return undefined;
  const lead = text.slice(Math.max(0, start - LOOK), start);
  const before = lead.slice(afterLast(lead, ["\n", "\\n", '":"']));
  const name = { kind, spelling, before, separator };
  return isAssigned(name) ? name : undefined;
}

function afterLast(text: string, marks: string[]): number {
  return Math.max(...marks.map((mark) => (text.includes(mark) ? text.lastIndexOf(mark) + mark.length : 0)));
}

function kindOf(spelling: string): Kind | undefined {
  const words = spelling
    .replace(/([a-z\d])([A-Z])/g, "$1 $2")
    .replace(/[_-]+/g, " ")
    .toLowerCase()
    .replace(/ ?(?:\d\d?|value|b64|base64?|base|prod|dev|test|staging|old|new)$/, "")
    .trim();
  if (NOT_SECRET.test(words) || (/^(?:old)?pwd$/.test(words) && spelling.endsWith("PWD"))) return undefined;
  if (/(?:passw(?:or)?ds?|passphrase|pwd)$/.test(words)) return "password";
  if (/(?:^| )(?:db|pg|sql|mysql|redis|smtp|mail|ftp|ssh|admin|root|user) ?pass$/.test(words))
    return "password";
  if (/(?:secret|token|authorization)$/.test(words) || SECRET_KEY.test(words)) return "secret";
  if (/[A-Z\d]_(?:PASS|PAT|AUTH|CREDENTIALS?)$|^_auth$/.test(spelling)) return "secret";
  if (/(?:^| )(?:key|pass|pat|auth|credential|secret|token)s?$|^sig$|^x .*signature$/.test(words))
    return "maybe";
  return undefined;
}

/** A space, a comma or a `>` gives a name its value only in certain places. */
function isAssigned({ spelling, before, separator }: Name): boolean {
  if (separator === ">") return before.endsWith("<");
  if (separator === ":-") return before.endsWith("${");
  if (/^ +$/.test(separator)) return spelling.startsWith("--") || /(?:ENV|setx?|setenv|-g?x) $/.test(before);
  if (/^\\?["'], ?$/.test(separator))
    return /^--/.test(spelling) || /(?:env|Env|set\w{0,16}|define)\(\\?["']$/.test(before);
  // Neither a branch of `a ? "key" : "b"` nor grep's `secret:12:` is a name.
  return (
    !(/ : $/.test(separator) && /\? (?:\\?["'][^"']{0,64}|\S{0,64})$/.test(before)) &&
    !(separator === ":" && before.endsWith("/"))
  );
}

function* valuesOf(name: Name, text: string, start: number): Generator<Span> {
  const head = text.slice(start, start + LOOK);
  if (name.separator.includes(":") && /^(?:[|>][+\d-]{0,2} *)?(?:\r?\n|\\[rn])/.test(head)) {
    yield* blockValue(name, text, start);
    return;
  }
  if (/^\[(?:\s|\\[nr])*\\*["']/.test(head)) {
    yield* listValues(name, text, start + 1);
    return;
  }
  const quoted = /^([bru]?)(\\*(?:"""|'''|["'`]))/.exec(head);
  const span = quoted
    ? quotedValue(name, text, start + quoted[0].length, quoted[2] ?? "")
    : bareValue(name, text, start);
  if (span) yield span;
}

function looksRandom(value: string): boolean {
  return /^[\w+/=%~!@#*.-]{16,}$/.test(value) && (value.match(/\d[A-Za-z]|[a-z][A-Z]{2}/g)?.length ?? 0) >= 2;
}

/** A password manager's output has brackets and commas as code does, but mixes its characters far more. */
function looksGenerated(head: string): boolean {
  const run = /^[^\s"'`\\]{8,64}(?![^\s"'`\\])/.exec(head)?.[0] ?? "";
  const signs = run
    .replace(/16|32|64|256/g, "")
    .match(/\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z]{2}(?![A-Z])|[@%^~]|[^.]#/g);
  return (signs?.length ?? 0) >= Math.max(2, run.length / 10);
}

function isSecret({ kind, spelling, before, separator }: Name, value: string): boolean {
  if (isStandIn(value) || (PATH.test(value) && !looksRandom(value))) return false;
  if (kind === "password") return true;
  if (SCHEME.test(value) || VARIABLE_NAME.test(value) || VERSION.test(value)) return false;
  if (kind === "secret") return !/^\d\w?$/.test(value);
  if (/[A-Z\d]_KEY$/.test(spelling) && separator === "=" && !/(?:const|let|var) $/.test(before)) return true;
  // A lone "key" is more often an id, so a UUID or a commit hash under it stays.
  const isId = /^keys?$/i.test(spelling) && /^(?:[\da-f]{40}|[\da-f]{8}-[\da-f-]{27})$/i.test(value);
  return looksRandom(value) && !isId;
}

/** Where the string closes. In text that was itself quoted, the closing quote is escaped as the opening one is. */
function closingQuote(
  text: string,
  start: number,
  limit: number,
  quote: string,
  isMultiline: boolean,
): number {
  const mark = quote.replaceAll("\\", "");
  const depth = quote.length - mark.length;
  let slashes = 0;
  for (let at = start; at < limit; at++) {
    const char = text[at];
    if (text.startsWith(mark, at) && (slashes <= depth || slashes % (2 * depth + 2) === depth))
      return at - Math.min(slashes, depth);
    if (!isMultiline && (char === "\n" || char === "\r")) return at;
    if (!isMultiline && char === "n" && depth > 0 && slashes === 1) return at - 1;
    slashes = char === "\\" ? slashes + 1 : 0;
  }
  return limit;
}

function quotedValue(name: Name, text: string, start: number, quote: string): Span | undefined {
  const isTriple = /'''|"""/.test(quote);
  const mark = isTriple && quote.startsWith("\\") ? quote.slice(0, -2) : quote;
  // In `ask("Password: ")` the quote closes a string.
  const opened = name.before.lastIndexOf(mark);
  const isInString =
    opened >= 0 && !name.separator.includes(mark) && !/\w\w$/.test(name.before.slice(0, opened).slice(-2));
  if (isInString && /^(?:$|[\s),;\]}+.]|\\[nr"])/.test(text.slice(start, start + 2))) return undefined;
  // A shell's quoted value may go on for lines.
  const isMultiline =
    isTriple ||
    (name.separator === "=" &&
      /^[A-Z\d_]+$/.test(name.spelling) &&
      /[\w{]/.test(text.charAt(start)) &&
      !quote.endsWith("`"));
  const endBy = (limit: number) => closingQuote(text, start, Math.min(limit, text.length), mark, isMultiline);
  const value = text.slice(start, endBy(start + LOOK));
  if (MESSAGE.test(value)) return undefined;
  return isSecret(name, value) ? [start, endBy(text.length)] : undefined;
}

function* listValues(name: Name, text: string, start: number): Generator<Span> {
  const item = /(?:[\s,]|\\[nr]){0,80}(\\{0,7}["'])/y;
  item.lastIndex = start;
  for (let quote = item.exec(text)?.[1]; quote; quote = item.exec(text)?.[1]) {
    const from = item.lastIndex;
    const end = closingQuote(text, from, Math.min(from + 16 * LOOK, text.length), quote, false);
    const value = text.slice(from, Math.min(end, from + LOOK));
    if (isSecret(name, value)) yield [from, end];
    else if (!isGap(value)) return;
    item.lastIndex = end + quote.length;
  }
}

function firstMatch(pattern: RegExp, text: string, from: number): number {
  pattern.lastIndex = from;
  return pattern.exec(text)?.index ?? text.length;
}

const LINE_END = /[\r\n]|\\{1,4}[rn]/g;
const PHRASE_END = /[\r\n]|\\{1,4}[rn]| {1,40}#| {1,40}(?![^\r\n])|\\{0,4}"(?![\w!@#$%^&*])/g;
/** Punctuation ends a word only where it reads as syntax, since a password may hold any. */
const WORD_END =
  /\s|\\{1,4}[rnt]|[,;]?\\{0,4}["'`](?![\w!@#$%^&*])|[,;)\]}]{1,4}(?![^\s"'\\])|[;&,](?=[A-Za-z_][A-Za-z_ .-]{1,40}\d?=)|&&|<\//g;
const PARAMETER_END = /[\s&#"'`\\<>)]/g;

function bareValue(name: Name, text: string, start: number): Span | undefined {
  const { kind, spelling, before, separator } = name;
  const head = text.slice(start, start + LOOK);
  const isParameter = separator === "=" && /[?&]$/.test(before);
  const stop = isParameter ? PARAMETER_END : WORD_END;
  const word = head.slice(0, firstMatch(stop, head, 0));
  if (hasNoValue(name, head) || KEYWORD.test(word) || !isSecret(name, word)) return undefined;
  if (isParameter || spelling.startsWith("--") || /^(?:>|:-| +)$/.test(separator))
    return [start, firstMatch(stop, text, start)];
  const rest = head.slice(word.length);
  if (isCode(name, word, rest) && !looksGenerated(head)) return undefined;
  const isPhrase = separator !== "=" && /^ +[^\s#]/.test(rest);
  if (isPhrase && isProse(kind, word)) return undefined;
  // In YAML and INI a password runs to the end of its line.
  const startsLine = /^(?:\S*[:\d-])?[\s\d<>+-]{0,80}(?:\\t)?$/.test(before);
  return [start, firstMatch(isPhrase && startsLine && kind === "password" ? PHRASE_END : stop, text, start)];
}

function isGap(value: string): boolean {
  return GAP.exec(value)?.[0] === value;
}

/** As in `NAME= OTHER=1`, `--token --verbose` and `--token TOKEN`. */
function hasNoValue({ kind, separator }: Name, head: string): boolean {
  if (GAP.test(head) || /^<[\w .-]*>/.test(head)) return true;
  if (/^(?:\{|=?>|\/\/)/.test(head)) return !looksGenerated(head);
  if (/^= +$/.test(separator)) return /^[A-Za-z_]+=[^=\s]/.test(head);
  if (!/^ +$/.test(separator)) return false;
  return /^[-<[|&(]|^[A-Z_]{1,20}(?!\S)/.test(head) || isProse(kind, /^\S*/.exec(head)?.[0] ?? "");
}

function isProse(kind: Kind, word: string): boolean {
  return PROSE.test(word) || (kind !== "password" && /^[A-Za-z][A-Za-z-]{0,15}[.:]?$/.test(word));
}

/** Whether an unquoted value is a type or an expression. */
function isCode({ kind, spelling, before, separator }: Name, word: string, rest: string): boolean {
  if (/(?:\b(?:const|let|var|mut|type) |\b(?:this|self)\.#?)$/.test(before)) return true;
  if (/^(?:process\.env|os\.environ|import\.meta)/.test(word)) return true;
  if (/^[A-Z\d_]+$/.test(spelling) && separator === "=") return /^[A-Za-z_.]+\((?:$|["'])/.test(word);
  if (/^(?:[()[]|\/[\^[(\\]|\+\+|-?\d{1,3}$)/.test(word) && !looksRandom(word.replace(/\W/g, "")))
    return kind !== "password" || !/^\d/.test(word);
  const identifier = IDENTIFIER.exec(word)?.[0];
  if (!identifier || looksRandom(identifier)) return false;
  const after = word.slice(identifier.length) + rest;
  const hasDigit = /\d/.test(identifier.replace(/(?:8|16|32|64)(?![\da-z])/g, ""));
  if (/^!?(?:\?\.)?[([<]/.test(after)) return !hasDigit || /^.(?:[)\]"']|[a-z]+[,)])/.test(after);
  if (KEYWORD.test(identifier) && /^[|,;)\]}]/.test(after)) return true;
  const isPath = /\.|::|->/.test(identifier);
  if (hasDigit && !isPath) return false;
  // A connection string also ends its password with `;`, and a flow mapping in YAML with `,` or `}`.
  if (separator === "=" && /;\s?$/.test(before)) return false;
  if (/^!?(?:[,;)]| ?\}| (?:[|&?+=*/<>{-]|as |if |or |and |!=))/.test(after)) return true;
  if (!/^(?:$|[\s"'`]|\\[rn"])/.test(after)) return false;
  const namesSecret = /(?:password|secret|token|key|credentials?)$/i.test(identifier);
  if (isPath) return namesSecret || /^(?:this|self|config|options|args|settings|env|var)\./.test(identifier);
  if (/token$/i.test(spelling) && (/^[a-z]+(?:Token|_token)$/.test(identifier) || /expected $/i.test(before)))
    return true;
  if (separator.includes(":"))
    return /^(?:[A-Z][a-z]+)*(?:Token|Key|Str|String|Type|Credentials?|Error|Exception)$/.test(identifier);
  return separator !== "=" && namesSecret && /[a-z][A-Z_]/.test(identifier);
}

/** What grep or `cat -n` puts before a line. */
const LINE_NUMBER = /^(?:[^\s"\\]{0,160}?[:-]\d+[:-]| *\d+(?:\t|\\t|[:→|-]))/;

/** The lines of a YAML value that starts below its name. */
function* blockValue(name: Name, text: string, start: number): Generator<Span> {
  const isScalar = /[|>]/.test(text.charAt(start));
  const prefixOf = (line: string) => (LINE_NUMBER.test(name.before) && LINE_NUMBER.exec(line)?.[0]) || "";
  const depth = /^[+<>]?[ -]*/.exec(name.before.slice(prefixOf(name.before).length))?.[0].length ?? 0;
  const lineBreak = /\r?\n|(?:\\{1,4}r)?\\{1,4}n/y;
  const isEscaped = text[firstMatch(LINE_END, text, start)] === "\\";
  const lineEnd = isEscaped ? /\\{1,4}[rn]|(?<!\\)"|[\r\n]/g : /[\r\n]/g;
  lineBreak.lastIndex = firstMatch(LINE_END, text, start);
  let isMasking = false;
  while (lineBreak.test(text)) {
    const from = lineBreak.lastIndex;
    const head = text.slice(from, from + LOOK);
    const line = head.slice(0, firstMatch(lineEnd, head, 0));
    const prefix = prefixOf(line).length;
    // A diff's sign counts as indent.
    const indent = prefix + (/^[+<>-]? */.exec(line.slice(prefix))?.[0].length ?? 0);
    const isBlank = indent === line.length && indent < LOOK;
    if (!isBlank && indent - prefix <= depth) return;
    // Without `|` or `>`, what is below is a mapping or code unless it looks random.
    const bullet = isScalar ? "" : (/^(?:- )?["']?/.exec(line.slice(indent))?.[0] ?? "");
    const value = line.slice(indent + bullet.length).replace(isScalar ? /^$/ : /["'],?$/, "");
    if (!isScalar && !isGap(value) && !looksRandom(value)) return;
    const end = firstMatch(lineEnd, text, from);
    if (!isBlank && !isGap(value) && !/^-----(?:BEGIN|END) [A-Z\d ]+-----$/.test(value)) {
      // The first line decides for the whole value.
      if (!isMasking && !isSecret(name, value)) return;
      isMasking = true;
      yield [from + indent + bullet.length, end - (line.length - indent - bullet.length - value.length)];
    }
    lineBreak.lastIndex = end;
  }
}
