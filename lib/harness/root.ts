import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Call, startCall, storeCall } from "../native/calls.js";
import type { Metadata } from "../native/generated.js";
import type { OpenedSession } from "../native/store-channel.js";
import { type StoreChannel, start } from "../native/store-channel.js";
import { StoredSession } from "../store/stored-session.js";
import type { CreateOptions, ForkOptions, StoreOptions } from "../store/types.js";
import { hasCode, StoreError } from "../support/errors.js";
import { Connections } from "./connections.js";
import { idAt, type Location, locate, type PathResolver } from "./paths.js";
import type { Home, Named } from "./repo.js";
import { SqliteSessionStorage } from "./storage.js";

/** Where a session's `path` leads: into a database, this root's or another, or to a JSONL file. */
type Place = { channel: StoreChannel; id: string } | { jsonl: { file: string; id?: string } };

/** A repo's folder: its database, which is made only once something is stored, and its JSONL files. */
export class SessionsRoot implements Home {
  readonly #folder: string;
  readonly #database: string;
  readonly #fs: PathResolver | undefined;
  readonly #connections: Connections;

  constructor(folder: string, fs: PathResolver | undefined, options: StoreOptions) {
    this.#folder = folder;
    this.#database = join(folder, "sessions.db");
    this.#fs = fs;
    this.#connections = new Connections(options);
  }

  async create(options: CreateOptions): Promise<SqliteSessionStorage> {
    return toStorage(await this.#ownWithFree(options.id), storeCall("create", { session: options }));
  }

  async open(session: Named): Promise<SqliteSessionStorage> {
    const place = await this.#find(session);
    if ("jsonl" in place) return toStorage(await this.#own(), storeCall("openJsonl", place.jsonl));
    const isSingle = !session.path.endsWith(`#${place.id}`);
    if (isSingle) return toStorage(place.channel, storeCall("session", { id: place.id }), session.path);
    return toStorage(place.channel, storeCall("openInRepo", { id: place.id, root: this.#folder }));
  }

  async list(cwd: string | undefined): Promise<Metadata[]> {
    const request = { root: this.#folder, cwd };
    const channel = await this.#connections.to(this.#database, false).catch(unlessMissing);
    return channel ? channel.call(storeCall("listRepo", request)) : start(startCall("listRepo", request));
  }

  async delete(session: Named): Promise<void> {
    const place = await this.#find(session).catch(unlessMissing);
    if (place && "jsonl" in place) await (await this.#own()).call(storeCall("deleteJsonl", place.jsonl));
    else if (place) await place.channel.call(storeCall("deleteInRepo", { id: place.id, root: this.#folder }));
  }

  async fork(source: Named, options: ForkOptions): Promise<SqliteSessionStorage> {
    // Opening imports whatever the store lacks of a JSONL session.
    const { stored } = await this.open(source);
    try {
      const channel = await this.#ownWithFree(options.id);
      const fork = await channel.call(storeCall("fork", { id: stored.id, options }), {
        source: stored.channel.native,
      });
      return new SqliteSessionStorage(new StoredSession(fork, channel), {});
    } finally {
      await stored.close();
    }
  }

  close(): Promise<void> {
    return this.#connections.close();
  }

  async #find({ path, id }: Named): Promise<Place> {
    const prefix = `${this.#database}#`;
    const location: Location = path.startsWith(prefix)
      ? { file: this.#database, id: path.slice(prefix.length) }
      : await locate(this.#fs, path);
    const jsonl = { file: location.file, id: typeof id === "string" ? id : undefined };
    try {
      const channel = await this.#connections.to(location.file, false);
      return { channel, id: await idAt(location, channel) };
    } catch (error) {
      if (location.id === undefined && hasCode(error, "not_a_store")) return { jsonl };
      if (!hasCode(error, "not_found")) throw error;
      // A JSONL file may have been removed since it was imported.
      if (location.id === undefined && existsSync(this.#database)) return { jsonl };
      throw new StoreError("not_found", `Session not found: ${path}`, { cause: error });
    }
  }

  #own(): Promise<StoreChannel> {
    return this.#connections.to(this.#database, true);
  }

  /** The database by itself does not know the ids of JSONL sessions that have not been opened yet. */
  async #ownWithFree(id: string | undefined): Promise<StoreChannel> {
    const channel = await this.#own();
    if (id) await channel.call(storeCall("refuseJsonlDuplicate", { id, root: this.#folder }));
    return channel;
  }
}

export async function toStorage(
  channel: StoreChannel,
  call: Call<"store", OpenedSession>,
  path?: string,
): Promise<SqliteSessionStorage> {
  return new SqliteSessionStorage(new StoredSession(await channel.call(call), channel), { path });
}

function unlessMissing(error: unknown): undefined {
  if (!hasCode(error, "not_found")) throw error;
}
