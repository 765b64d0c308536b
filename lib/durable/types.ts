/** Which session holds a storage. `metadata` and `cwd` count only if it is new. */
interface StorageOptions {
  id: string;
  metadata?: Record<string, unknown>;
  /** By default the process's own. */
  cwd?: string;
  signal?: AbortSignal;
}

export interface DurableOptions extends StorageOptions {
  /** What to do while another owner has it open. By default this one waits, until `signal` fires. */
  onLiveRun?: "wait" | "reject";
  /** Views it, whoever owns it. It has to exist. */
  readOnly?: boolean;
}

export interface DurableImportOptions extends StorageOptions {
  /** The prefix of its tables, if it was opened with one. */
  prefix?: string;
}

export interface DurableImport {
  id: string;
  /** False if an earlier call has imported this file as it is. */
  imported: boolean;
}
