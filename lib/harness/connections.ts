import { type BigIntStats, statSync } from "node:fs";
import { dirname } from "node:path";
import { StoreChannel } from "../native/store-channel.js";
import type { StoreOptions } from "../store/types.js";
import { StoreError } from "../support/errors.js";

interface Connection {
  channel: StoreChannel;
  fileInode: bigint | undefined;
  folderInode: bigint | undefined;
}

/** A repo's open databases. One that is removed is let go, since a repo stands for what is there now. */
export class Connections {
  readonly #options: StoreOptions;
  readonly #byFile = new Map<string, Connection>();

  constructor(options: StoreOptions) {
    this.#options = options;
  }

  async to(file: string, create: boolean): Promise<StoreChannel> {
    const known = this.#byFile.get(file);
    if (known) {
      if (known.fileInode === statOf(file)?.ino) return known.channel;
      refuseOrphanedLog(file, known);
      this.#byFile.delete(file);
      await known.channel.close();
    }
    const channel = await StoreChannel.open(file, { ...this.#options, create });
    this.#byFile.set(file, {
      channel,
      fileInode: statOf(file)?.ino,
      folderInode: statOf(dirname(file))?.ino,
    });
    return channel;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#byFile.values()].map(({ channel }) => channel.close()));
  }
}

/** SQLite would write the former database's log over its successor, or else throw the log away. */
function refuseOrphanedLog(file: string, { folderInode }: Connection): void {
  if (folderInode !== statOf(dirname(file))?.ino || !statOf(`${file}-wal`)?.size) return;
  throw new StoreError(
    "conflict",
    `${file} was moved or replaced while it was open, and ${file}-wal still holds its last writes. ` +
      "Put it back, or else remove the -wal and -shm files",
  );
}

function statOf(path: string): BigIntStats | undefined {
  try {
    return statSync(path, { bigint: true });
  } catch {
    // Opening the file will say what is wrong.
    return undefined;
  }
}
