import { StoreError } from "./errors.js";

export interface Rule {
  readonly expected: string;
  readonly accepts: (value: unknown) => boolean;
}

export type Rules = Readonly<Record<string, Rule>>;

const rule = (expected: string, accepts: Rule["accepts"]): Rule => ({ expected, accepts });

export const string = rule("a string", (value) => typeof value === "string");
export const nonEmpty = rule("a non-empty string", (value) => typeof value === "string" && value !== "");
export const path = rule("a path", (value) => typeof value === "string" && /^[^\0\p{Cs}]+$/u.test(value));
export const boolean = rule("true or false", (value) => typeof value === "boolean");
export const number = rule("a number", (value) => typeof value === "number");
export const count = rule(
  "a whole number from 0 to 4294967295",
  (value) => typeof value === "number" && value === value >>> 0,
);
export const positive = rule(
  "a whole number from 1 to 4294967295",
  (value) => count.accepts(value) && value !== 0,
);
export const object = rule(
  "an object",
  (value) => typeof value === "object" && value !== null && !Array.isArray(value),
);
/** Not a `Map`, a promise or the like, whose content JSON does not see. It may come from another realm. */
export const plainObject = rule(
  "a plain object",
  (value) =>
    object.accepts(value) && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null,
);
export const callback = rule("a function", (value) => typeof value === "function");
export const signal = rule("an AbortSignal", (value) => value instanceof AbortSignal);
export const anything = rule(
  "a JSON value",
  (value) => !["undefined", "function", "symbol"].includes(typeof value),
);

export function oneOf(...choices: string[]): Rule {
  const listed = choices.map((choice) => `"${choice}"`).join(", ");
  return rule(`one of ${listed}`, (value) => choices.some((choice) => choice === value));
}

export function arrayOf(item: Rule): Rule {
  return rule(
    `an array, each item ${item.expected}`,
    (value) => Array.isArray(value) && value.every(item.accepts),
  );
}

export function oneOrMore(item: Rule): Rule {
  return rule(
    `${item.expected}, or an array of at least one`,
    (value) => item.accepts(value) || (Array.isArray(value) && value.length > 0 && value.every(item.accepts)),
  );
}

export function optional({ expected, accepts }: Rule): Rule {
  return rule(expected, (value) => value === undefined || accepts(value));
}

/** For options that the harness's own store takes `null` for. */
export function nullish({ expected, accepts }: Rule): Rule {
  return rule(expected, (value) => value === undefined || value === null || accepts(value));
}

export function check<T>(name: string, value: T, { expected, accepts }: Rule): T {
  if (!accepts(value)) throw invalid(name, expected, value);
  return value;
}

/** Refuses an unknown option too, since it is most likely a misspelt one. */
export function checkOptions<T extends object>(options: T, rules: Rules): T {
  check("options", options, object);
  for (const name of Object.keys(options)) {
    if (!Object.hasOwn(rules, name)) {
      const known = Object.keys(rules).join(", ");
      throw new StoreError("invalid_argument", `Unknown option \`${name}\`. The options are: ${known}`);
    }
  }
  for (const [name, rule] of Object.entries(rules)) check(name, Reflect.get(options, name), rule);
  return options;
}

export function invalid(name: string, expected: string, value: unknown): StoreError {
  return new StoreError("invalid_argument", `\`${name}\` must be ${expected}, not ${describe(value)}`);
}

function describe(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.slice(0, 60));
  if (value instanceof Promise) return "a Promise. Await it first";
  if (typeof value === "object" && value !== null) {
    const kind: unknown = value.constructor?.name;
    return `that ${Array.isArray(value) ? "array" : kind && kind !== "Object" ? kind : "object"}`;
  }
  return typeof value === "function" ? "a function" : String(value);
}
