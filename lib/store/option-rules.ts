import { resolve } from "node:path";
import * as is from "../support/arguments.js";

export const storeRules: is.Rules = {
  durability: is.optional(is.oneOf("process", "power")),
  onConflict: is.optional(is.oneOf("follow", "branch", "reject")),
  readOnly: is.optional(is.boolean),
  migrate: is.optional(is.boolean),
  busyTimeoutMs: is.optional(is.count),
  journalMode: is.optional(is.oneOf("auto", "wal", "rollback")),
};

export const connectRules: is.Rules = {
  schema: is.optional(is.nonEmpty),
  maxConnections: is.optional(is.count),
  leaseMs: is.optional(is.count),
  ...storeRules,
};

export const headerRules: is.Rules = {
  cwd: is.nonEmpty,
  parentSessionPath: is.optional(is.string),
  metadata: is.optional(is.object),
};

export const createRules: is.Rules = { ...headerRules, id: is.nullish(is.nonEmpty) };

export const forkRules: is.Rules = {
  ...createRules,
  cwd: is.optional(is.nonEmpty),
  parentSessionPath: is.nullish(is.string),
  metadata: is.nullish(is.object),
  entryId: is.nullish(is.string),
  position: is.nullish(is.oneOf("before", "at")),
};

export const filterRules: is.Rules = { metadata: is.optional(is.plainObject) };

export const pageRules: is.Rules = {
  ...filterRules,
  limit: is.optional(is.count),
  cursor: is.optional(is.string),
};

export const resumeRules: is.Rules = {
  ...filterRules,
  concurrency: is.optional(is.positive),
  maxAttempts: is.optional(is.positive),
  onError: is.optional(is.callback),
  signal: is.optional(is.signal),
};

export const folderRules: is.Rules = {
  cwd: is.optional(is.string),
  followLinks: is.optional(is.boolean),
  sameProject: is.optional(is.boolean),
};

export const longWorkRules: is.Rules = {
  onProgress: is.optional(is.callback),
  signal: is.optional(is.signal),
};

export const periodRules: is.Rules = { since: is.optional(is.anything), until: is.optional(is.anything) };

export function file(name: string, path: string): string {
  return resolve(is.check(name, path, is.path));
}
