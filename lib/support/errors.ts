import { inspect } from "node:util";

export type StoreErrorCode =
  | "not_found"
  | "already_exists"
  | "invalid_argument"
  | "invalid_entry"
  | "invalid_session"
  | "invalid_fork_target"
  | "conflict"
  | "busy"
  | "too_large"
  | "disk_full"
  | "read_only"
  | "not_a_store"
  | "newer_format"
  | "corrupt"
  | "closed"
  | "io";

/** Every failure of the store. The message says what failed, where, and what to do. */
export class StoreError extends Error {
  override readonly name = "StoreError";
  readonly code: StoreErrorCode;

  constructor(code: StoreErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

/** @internal */
export function hasCode(error: unknown, ...codes: StoreErrorCode[]): error is StoreError {
  return error instanceof StoreError && codes.includes(error.code);
}

/** @internal A `catch` handler that lets these failures pass. */
export function ignoring(...codes: StoreErrorCode[]): (error: unknown) => void {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
  };
}

/** @internal */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : typeof error === "string" ? error : inspect(error);
}
