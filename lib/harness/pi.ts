import * as pi from "@earendil-works/pi-agent-core";
import { StoreError, type StoreErrorCode } from "../support/errors.js";

// A named import would fail first, with a message that helps nobody.
if (typeof pi.Session?.prototype?.getStorage !== "function" || !pi.SessionError) {
  throw new Error(
    "pi-session-sqlite replaces the JSONL store of @earendil-works/pi-agent-core 0.80.10 to 0.83, and the " +
      'installed version has no such `Session`. Use persistAgent from "pi-session-sqlite/agent" with ' +
      'SessionStore from "pi-session-sqlite/store" instead.',
  );
}

export const Session: typeof pi.Session = pi.Session;

/** Whether this is pi 0.80.10, whose fork at an entry has all ancestors. Later ones start at the last compaction. */
export const FORKS_FROM_ROOT: boolean = "getPathToRoot" in pi.JsonlSessionStorage.prototype;

type Codes = Partial<Record<StoreErrorCode, pi.SessionErrorCode>>;

const CODES: Codes = {
  not_found: "not_found",
  invalid_entry: "invalid_entry",
  invalid_session: "invalid_session",
  invalid_fork_target: "invalid_fork_target",
  not_a_store: "invalid_session",
  newer_format: "invalid_session",
};

/** A malformed header is what the JSONL store's reader calls an invalid session. */
export const HEADER_CODES: Codes = { ...CODES, invalid_argument: "invalid_session" };

export function toSessionError(error: unknown, codes: Codes = CODES): unknown {
  return error instanceof StoreError
    ? new pi.SessionError(codes[error.code] ?? "storage", error.message, error)
    : error;
}

/** Runs `work`, and fails with the harness's own error class, which it checks with `instanceof`. */
export function asHarness<T>(work: () => Promise<T>, codes?: Codes): Promise<T> {
  const fail = (error: unknown): Promise<never> => Promise.reject(toSessionError(error, codes));
  try {
    return work().catch(fail);
  } catch (error) {
    return fail(error);
  }
}
