// What session_search and session_read hide from the model, and what they leave.

import { createHash } from "node:crypto";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { maskCredentials } from "../../lib/support/credentials.js";

/** Secrets are made here, so that no scanner takes this file for a leak. */
function madeUp(length: number, seed = "a"): string {
  const bytes = createHash("shake256", { outputLength: length * 2 })
    .update(seed)
    .digest("base64");
  return bytes.replace(/[+/=]/g, "").slice(0, length);
}

const RANDOM = madeUp(32);
const WEAK = ["hunter", "2"].join("");
const HASH = createHash("sha1").update("commit").digest("hex");
const UUID = "0f8fad5b-d9cb-469f-a165-70867728950e";
const BEGIN = ["-----BEGIN RSA", "PRIVATE KEY-----"].join(" ");
const END = BEGIN.replace("BEGIN", "END");
const KEY_LINES = [madeUp(64, "1"), madeUp(64, "2"), `${madeUp(18, "3")}==`];

const SETTINGS: ((text: string) => string)[] = [
  (text) => text,
  (text) => `before\n${text}\nafter`,
  (text) => `before\n${text}\nafter`.replaceAll("\n", "\r\n"),
  (text) => JSON.stringify({ content: text, path: "a" }),
  (text) => JSON.stringify({ content: `before\n${text}\nafter` }),
  (text) => text.replace(/^/gm, "config/app.txt:12:"),
  (text) => text.replace(/^/gm, "    12\t"),
  (text) => text.replace(/^/gm, "+"),
];

/** `§` marks where the secret goes. */
function expectMasked(template: string, secret: string): void {
  for (const set of SETTINGS) {
    const masked = set(template.replaceAll("§", "[masked]"));
    expect.soft(maskCredentials(set(template.replaceAll("§", () => secret)))).toBe(masked);
    expect.soft(maskCredentials(masked)).toBe(masked);
  }
}

const NAMED = [
  "API_KEY=§",
  "export OPENAI_API_KEY=§ && run",
  'DB_PASSWORD="§"\nPORT=80',
  "PGPASSWORD='§' psql",
  "STRIPE_KEY=§ # live",
  "SECRET_KEY_BASE=§",
  "GITHUB_TOKEN_2=§",
  'docker run -e DB_PASS=§ -e "APP_SECRET=§" image',
  "ENV API_TOKEN §",
  `PASSWORD=\${DB_PASSWORD:-§}`,
  '{"apiKey":"§","model":"m"}',
  '{\n  "client_secret": "§",\n  "api_keys": ["§", "§"]\n}',
  "db:\n  password: §\n  port: 80",
  "x-api-key: §",
  "db: { password: §, port: 80 }",
  "db:\n  password: |\n    §\n    §\n  port: 80",
  "- secret: >-\n    §\n  port: 80",
  "- name: API_KEY\n  value: §",
  "aws_secret_access_key = §",
  'token = "§"',
  "//registry.example/:_authToken=§",
  "tool --password=§ --api-key § --verbose",
  "https://example.com/?access_token=§&page=2",
  "Server=db;Password=§;Database=app",
  "<password>§</password>",
  'const apiKey: string = "§";',
  'os.environ["API_KEY"] = "§"',
  'const key = process.env.API_KEY ?? "§";',
  "connect(password='§')",
  "\x1b[01;31m\x1b[KAPI\x1b[m\x1b[K_KEY=\x1b[32m§\x1b[0m",
  '\x1b[34m"token"\x1b[0m: \x1b[32m"§"\x1b[0m',
  "postgres://app:§@db:5432/app",
  "redis://:§@cache",
  'curl -H "Authorization: Bearer §" example.com',
  '{"Authorization": "Basic §"}',
  "sent Bearer § to it",
  "curl -u admin:§ example.com",
  "curl --user 'admin:§' example.com",
  "Cookie: session=§",
  "mysql -u root -p§ app",
  "machine example.com login me password §",
  '{"openai":{"type":"api_key","key":"§"}}',
  '{\n  "type": "oauth",\n  "refresh": "§",\n  "access": "§",\n  "expires": 1\n}',
];

const ORDINARY = [
  `commit ${HASH}`,
  `{"id": "${UUID}", "key": "${UUID}", "cacheKey": "${HASH}"}`,
  "const apiKey = process.env.API_KEY",
  "token: string",
  '"jsonwebtoken": "^9.0.2"',
  "token: accessToken",
  "token=next_token",
  "Unexpected token: punc",
  "FAIL test_login_password: AssertionError",
  "function f(token: string, password?: string, secret: Secret) {}",
  "maxTokens: 4096",
  "MAX_TOKENS=4096",
  "password = getPassword()",
  "API_KEY=$OTHER",
  'API_KEY="$(cat file)"',
  "API_KEY=\nPORT=80",
  `Authorization: \`Bearer \${token}\``,
  `token: \${{ secrets.TOKEN }}`,
  "export API_KEY=<your key>",
  "{ apiKey: options.apiKey, token: next }",
  "connect(password=password, token=self.token)",
  'input("Password: ") + other("a")',
  "if (token === other) return;",
  '{ key: "ctrl+c" }',
  "Send a bearer token in the header.",
  "PWD=/home/me/project",
  "http://localhost:8080/users/@me and ssh://git@example.com:22/repo",
  `postgres://app:\${PASSWORD}@db/app`,
  "docker run -u 1000:1000 image",
  "task-management-system-for-everyone",
  "secret:\n  name: other",
  `text.startsWith("${BEGIN}") && text.endsWith("${END}")`,
];

describe("masking credentials", () => {
  test.each([
    ...["sk-", "sk-ant-api03-", "sk-proj-", "gsk_", "xai-", "hf_", "AIza", "ya29.", "ghp_", "github_pat_"],
    ...["glpat-", "xoxb-1", "sk_live_", "npm_", "pypi-Ag", `eyJ${madeUp(20)}.eyJ${madeUp(20)}.`],
  ])("masks a key that starts with %s", (prefix) => {
    expectMasked("§", prefix + madeUp(40));
    expectMasked("use (§), then §.", prefix + madeUp(40));
  });

  test("masks an AWS key id", () => expectMasked("id § here", `AKIA${madeUp(16).toUpperCase()}`));

  test.each(NAMED)("masks only the value in %j", (template) => {
    expectMasked(template, RANDOM);
    expectMasked(template, WEAK);
  });

  test("masks all of a password with spaces or punctuation", () => {
    for (const template of ['PASSWORD="§" run', "password: §", '{"password": "§"}'])
      expectMasked(template, "correct horse battery");
    for (const template of ["PASSWORD=§", "password: §", "mysql://me:§@db/app"])
      for (const password of ["p@ss#w0rd!", "a1/b+c=", "x7(y;z&w", "Qa[4k,%Zt9e", "letters"])
        expectMasked(template, password);
    expectMasked('{"password": "§", "a": 1}', 'one\\"two\\\\');
  });

  test("masks a UUID or a hash that is given as a secret", () => {
    for (const secret of [UUID, HASH]) expectMasked("API_KEY=§\ntoken: §\nBearer §", secret);
  });

  test.each([
    ["whole", [BEGIN, ...KEY_LINES, END]],
    ["encrypted", [BEGIN, "Proc-Type: 4,ENCRYPTED", "", ...KEY_LINES, END]],
    ["without its END line", [BEGIN, ...KEY_LINES]],
    ["without its BEGIN line", [...KEY_LINES, END]],
  ])("masks a private key: %s", (_, lines) => {
    for (const set of SETTINGS) {
      const masked = maskCredentials(set([...lines, "Then more words."].join("\n")));
      for (const line of KEY_LINES) expect.soft(masked).not.toContain(line.slice(0, 8));
      expect.soft(masked).toContain("Then more words.");
    }
  });

  test.each(ORDINARY)("leaves %j", (text) => {
    for (const set of SETTINGS) expect.soft(maskCredentials(set(text))).toBe(set(text));
  });

  test("changes nothing the second time", () => {
    const pieces = [...NAMED, ...ORDINARY].flatMap((text) => text.split(/(§| )/));
    const piece = fc.constantFrom(...pieces, RANDOM, WEAK, BEGIN, END, ...KEY_LINES, ..."\n\"'\\=:");
    fc.assert(
      fc.property(fc.array(piece, { maxLength: 16, size: "max" }), (parts) => {
        const once = maskCredentials(parts.join("").replaceAll("§", RANDOM));
        expect(maskCredentials(once)).toBe(once);
      }),
      { numRuns: 5000, seed: 1 },
    );
  });

  test("masks a value of many megabytes", () => {
    for (const start of ["API_KEY=", 'password: "', "Bearer "])
      expect(maskCredentials(start + "a1".repeat(5_000_000))).toBe(`${start}[masked]`);
  });
});
