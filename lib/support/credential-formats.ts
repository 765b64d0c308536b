// Credentials that are known by their shape: providers' keys, private keys, URLs, headers and commands.
//
// To stay linear, a repeat is either bounded or ends its pattern. An open one is written `x{20}x*`,
// because `x{20,}` overflows V8's stack on a run of megabytes.

export type Span = [start: number, end: number];

export const MASK = "[masked]";
/** What stands where a secret was: a mask, or what a redaction leaves by default. */
export const GAP = /^\[(?:masked|redacted)\]/;

/** A word may also start right after an escape such as `\n` or `%20`. */
const WORD_START = /(?<=^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2})/;

const PROVIDER_KEYS = anyOf([
  /sk-(?:ant|proj|svcacct|admin|or)-[\w-]{20}[\w-]*/, // Anthropic, OpenAI, OpenRouter
  /sk-(?=[\w-]{0,40}?[A-Za-z0-9]{20})[\w-]*/, // Older OpenAI keys, and the many that copy them
  /(?:gsk_|xai-|pplx-|csk-|fw_)[A-Za-z0-9]{22}\w*/, // Groq, xAI, Perplexity, Cerebras, Fireworks
  /(?:hf_|r8_|lsv2_(?:pt|sk)_)[A-Za-z0-9]{30}\w*/, // Hugging Face, Replicate, LangSmith
  /(?:tgp_v1_|nvapi-|pcsk_)[\w-]{36}[\w-]*/, // Together, NVIDIA, Pinecone
  /tvly-[\w-]{24}[\w-]*/, // Tavily
  /(?:AIza|GOCSPX-|ya29\.(?:c\.)?|1\/\/0)[\w-]{28}[\w-]*/, // Google
  /(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])/, // AWS
  /(?:ABSK|bedrock-api-key-)[A-Za-z0-9+/]{40}[A-Za-z0-9+/=]*/, // Bedrock
  /(?:gh[pousr]_[A-Za-z0-9]{20}|github_pat_\w{22})\w*/, // GitHub
  /gl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{20}(?:[\w.-]*[\w-])?/, // GitLab
  /(?:xox[abceoprs]|xapp)-\d[\w-]{10}[\w-]*/, // Slack
  /(?:[sr]k_(?:live|test)_|whsec_)[A-Za-z0-9]{16}[A-Za-z0-9+/=]*/, // Stripe
  /(?:npm_|sk_|lin_api_|ntn_)[A-Za-z0-9]{32}\w*/, // npm, ElevenLabs, Linear, Notion
  /(?:sbp_|nfp_|do[opr]_v1_)[A-Za-z0-9]{32}\w*/, // Supabase, Netlify, DigitalOcean
  /(?:shp(?:at|ca|pa|ss)_|dapi)[a-fA-F0-9]{32}\w*/, // Shopify, Databricks
  /(?:pypi-Ag|dckr_pat_|sb_secret_|hv[sb]\.)[\w-]{24}[\w-]*/, // PyPI, Docker, Supabase, Vault
  /(?:glsa_|PMAK-|figd_|tskey-)[\w-]{24}[\w-]*/, // Grafana, Postman, Figma, Tailscale
  /(?:ATATT3|sntry[su]_|ops_eyJ)[\w+/=-]{40}[\w+/=-]*/, // Atlassian, Sentry, 1Password
  /SG\.[\w-]{22}\.[\w-]{40}[\w-]*/, // SendGrid
  /AGE-SECRET-KEY-1[A-Z0-9]{58}/,
  /eyJ[\w-]{8,256}\.(?:ey[\w-]|\.)(?:[\w.-]*[\w-])?/, // JSON Web Tokens
  // A private key in base64, as in a kubeconfig.
  /LS0tLS1CRUdJTi[A-Za-z0-9+/]{0,16}(?:UFJJVkFURS|BSSVZBVEUg|QUklWQVRF)[A-Za-z0-9+/=]*/,
]);

const PROVIDER_KEY = new RegExp(`${WORD_START.source}(?:${PROVIDER_KEYS.source})`, "g");

/** In each, the first group is the secret. */
const PLACES = [
  // A URL's password may hold an `@`, or a `/` unless it then reads as a port and a path.
  /:\\?\/\\?\/(?:\[(?:masked|redacted)\]|[^\s:/"'`[]{0,128}):([^\s/"`]{1,256}|(?!\d+[/?#,])[^\s"'`@]{1,256})@(?=[\w[$<{/%])/dg,
  /https?:\/\/((?=[a-z]{0,32}[A-Z\d])\w{20,256}):?@/dg,
  /hooks\.slack\.com\/(?:services|workflows|triggers)\/[A-Z0-9/]{1,64}\/(\w{20}\w*)/dg,
  /discord(?:app)?\.com\/api\/webhooks\/\d{1,24}\/([\w-]{20}[\w-]*)/dg,
  /:(?<=\d{8}:)(AA[\w-]{33})(?![\w-])/dg, // Telegram
  /authorization[\\"'\]]{0,5} ?(?:[:=]|(?<=["']),) {0,4}[\\"'`]{0,4}(?:bearer|basic|token|bot|api-?key) {1,4}(?!(?:token|header|auth|scheme|credential)[a-z]{0,16}(?![\w.=-]))(\w[\w.~+/=:|-]*)/dgi,
  // With no header before it, "bearer" is usually followed by an ordinary word.
  /[Bb](?:earer|EARER) {1,4}((?=[\w.~+/-]{0,64}?(?:\d|[a-z][A-Z][a-z]?[A-Z])|[A-Za-z]{20})[\w.~+/-]{6}[\w.~+/=|-]*(?<!\.))/dg,
  /[Cc]ookie[\\"']{0,4}: {0,4}[\\"']{0,4}[\w.-]{1,64}=([^\s"'`\\$][^\r\n"'`\\]*)/dg,
  /login\s{1,8}\S{1,128}\s{1,8}password {1,8}(?<=machine[\s\S]{1,256})([^\s"'\\]+)/dg, // .netrc
  /\s(?:-[a-zA-Z]{0,4}[uU] ?|--(?:proxy-)?user[ =])\\?["'][^\s:"']{1,128}:(?<=curl\b[\s\S]{0,400})([^\n"']{1,128}?)\\?["']/dg,
  /\s(?:-[a-zA-Z]{0,4}[uU] ?|--(?:proxy-)?user[ =])[^\s:"'\\]{1,128}:(?<=curl\b[\s\S]{0,400})([^\s"'`\\]+)/dg,
  argumentOf(/ -p(?<=(?:mysql|mariadb)[^\n|;&]{0,200})/),
  argumentOf(/ -p (?<=sshpass -p |(?:docker|podman) login[^\n|;&]{0,200})/),
  argumentOf(/ -a (?<=redis-cli[^\n|;&]{0,200})/),
  /"(?:key|refresh|access)\\{0,3}": ?\\{0,3}"(?<="(?:api_key|oauth)\\{0,3}",[^{}]{1,4096})([^\s"\\]+)/dg, // pi's auth.json
  /(?:PASSWORD|IDENTIFIED BY) '([^'\n]{1,256})'/dg, // SQL
];

const KEY_MARKER = /-{4,5} ?(BEGIN|END) [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}/g;
/** Longer than any private key, even with a file name before each line. */
const LONGEST_KEY = 32_768;
/** The most that lies between two lines of a key: grep's prefix, or an encrypted key's headers. */
const LONGEST_GAP = 240;

const STAND_IN = anyOf([
  /^\$(?:[A-Z_][A-Z\d_]*|[a-z_][A-Za-z_]*|\d|env:\w+)$|^\\*\$[{(]|^%\w+%$|^%[sv]$|^%\(/,
  /^#?\{\{|^#?\{[\w.]*\}$|^<[\w .-]*>$|^\[(?:masked|redacted)\]$|^[^A-Za-z\d]{0,3}$|^[*.x…]+$|^[\w-]{0,14}(?:\.\.\.|…)$/,
  /^[\w:/-]{0,14}\$\{[^}]*\}$/,
]);

function anyOf(patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map(({ source }) => source).join("|"));
}

function argumentOf(option: RegExp): RegExp {
  const argument = /(?:\\?["'])?((?<=["'])[^\n"']{1,128}?(?=\\?["'])|[^\s"'`\\]+)/;
  return new RegExp(option.source + argument.source, "dg");
}

/** Whether a value only stands for a secret, as `$OTHER`, `{{ token }}`, `<key>` and `***` do. */
export function isStandIn(value: string): boolean {
  return STAND_IN.test(value.slice(0, 256));
}

export function* providerKeys(text: string): Generator<Span> {
  for (const { 0: key, index } of text.matchAll(PROVIDER_KEY)) yield [index, index + key.length];
}

export function* placedSecrets(text: string): Generator<Span> {
  for (const place of PLACES)
    for (const match of text.matchAll(place)) {
      const span = match.indices?.[1];
      if (span && !isStandIn(match[1] ?? "")) yield span;
    }
}

/** The bodies of private keys, also when the output was cut before the END line or after the BEGIN line. */
export function* privateKeys(text: string): Generator<Span> {
  let from = 0;
  let isOpen = false;
  for (const { 0: marker, 1: kind, index } of text.matchAll(KEY_MARKER)) {
    const isEnd = kind === "END";
    const body = isOpen && isEnd ? wholeBody(text, from, index) : undefined;
    if (body) yield body;
    else {
      if (isOpen) yield* firstLines(text, from, index);
      if (isEnd) yield* lastLines(text, from, index);
    }
    from = index + marker.length;
    isOpen = !isEnd;
  }
  if (isOpen) yield* firstLines(text, from, text.length);
}

/** Escaped line ends become spaces, so that their letters are not taken for base64. */
function spaced(text: string, from: number, to: number): string {
  return text.slice(from, to).replace(/\\{1,8}[nrt]/g, (lineEnd) => " ".repeat(lineEnd.length));
}

function wholeBody(text: string, from: number, to: number): Span | undefined {
  if (to - from > LONGEST_KEY) return undefined;
  const body = spaced(text, from, to);
  // Code that only names the two markers has no key between them.
  if (!/[A-Za-z0-9+/]{40}/.test(body) && !/^\s*[A-Za-z0-9][A-Za-z0-9+/=\s]*$/.test(body)) return undefined;
  return [to - body.trimStart().length, from + body.trimEnd().length];
}

/** Stretches of base64 lines, each with the shorter line that may end it. */
function stretches(body: string): Span[] {
  const found: Span[] = [];
  let previous = 0;
  for (const { 0: run, index } of body.matchAll(/[A-Za-z0-9+/=]+/g)) {
    const last = found.at(-1);
    const end = index + run.length;
    const isFull = run.length >= 40 ? /[A-Z]/.test(run) : /^(?:MI[GHI]|MHcC|MC4C|b3Bl)/.test(run);
    if (isFull && last && index - previous <= LONGEST_GAP) last[1] = end;
    else if (isFull) found.push([index, end]);
    else if (last?.[1] === previous && index - previous <= LONGEST_GAP && isShortLine(body, run, end))
      last[1] = end;
    if (isFull) previous = end;
  }
  return found;
}

function isShortLine(body: string, run: string, end: number): boolean {
  return (
    /.[A-Z]|[A-Za-z]\d|\w=/.test(run) && /^(?:$|[\r\n"'\\…]| {2}|\.\.\.| ?\[)/.test(body.slice(end, end + 3))
  );
}

function* firstLines(text: string, from: number, to: number): Generator<Span> {
  const [first] = stretches(spaced(text, from, Math.min(to, from + LONGEST_KEY)));
  if (first && first[0] <= LONGEST_GAP) yield [from + first[0], from + first[1]];
}

function* lastLines(text: string, from: number, to: number): Generator<Span> {
  const start = Math.max(from, to - LONGEST_KEY);
  const last = stretches(spaced(text, start, to)).at(-1);
  if (last && to - start - last[1] <= LONGEST_GAP) yield [start + last[0], start + last[1]];
}
