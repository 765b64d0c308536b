import { StoreError, type StoreErrorCode } from "./errors.js";

/** `JSON.stringify`, with a failure that names the field. */
export function toJson(value: unknown, code: StoreErrorCode = "invalid_argument"): string {
  try {
    return JSON.stringify(value) ?? "null";
  } catch (cause) {
    if (cause instanceof RangeError) {
      const message = "The value is over the limit of 128 MiB or 1,000 levels. Keep such data in a file";
      throw new StoreError("too_large", message, { cause });
    }
    throw new StoreError(code, `${findFault(value) ?? cause}, which cannot be stored as JSON`, { cause });
  }
}

function findFault(root: unknown): string | undefined {
  const ancestors: { value: unknown; key: string }[] = [];
  let fault: string | undefined;
  function visit(this: unknown, key: string, value: unknown): unknown {
    while (ancestors.length > 0 && ancestors.at(-1)?.value !== this) ancestors.pop();
    const isCircular = ancestors.some((ancestor) => ancestor.value === value);
    if (isCircular || typeof value === "bigint") {
      const field = [...ancestors.map((ancestor) => ancestor.key), key].slice(1).join(".") || "value";
      fault ??= `\`${field}\` is ${isCircular ? "a circular reference" : "a BigInt"}`;
      return undefined;
    }
    if (typeof value === "object" && value !== null) ancestors.push({ value, key });
    return value;
  }
  try {
    JSON.stringify(root, visit);
  } catch {
    // A getter or `toJSON` threw, and its own error says more.
  }
  return fault;
}
