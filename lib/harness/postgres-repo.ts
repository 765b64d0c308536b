import { storeCall } from "../native/calls.js";
import { StoreChannel } from "../native/store-channel.js";
import { connectRules } from "../store/option-rules.js";
import type { ConnectOptions } from "../store/types.js";
import * as is from "../support/arguments.js";
import { StoreError } from "../support/errors.js";
import { isPostgresUrl } from "../support/urls.js";
import { checkRepoOptions, type Home, type Named, SessionRepo } from "./repo.js";
import { toStorage } from "./root.js";

export interface PostgresSessionRepoOptions<Fixes extends boolean = boolean> extends ConnectOptions {
  url: string;
  /** `false` gives the harness's plain `Session`, faults included, rather than `SqliteSession`. */
  harnessFixes?: Fixes;
}

/** The harness's `JsonlSessionRepo`, on a PostgreSQL server. It connects on first use. */
export class PostgresSessionRepo<Fixes extends boolean = true> extends SessionRepo<Fixes> {
  constructor(options: PostgresSessionRepoOptions<Fixes>) {
    checkRepoOptions(options, { url: is.string, ...connectRules });
    const { url, harnessFixes, ...connectOptions } = options;
    super(harnessFixes, async () => onServer(await StoreChannel.connect(url, connectOptions)));
  }
}

function onServer(channel: StoreChannel): Home {
  return {
    keepsOrder: true,
    create: (session) => toStorage(channel, storeCall("create", { session })),
    open: (session) => toStorage(channel, storeCall("session", { id: idIn(session) })),
    list: (cwd) => channel.call(storeCall("listByAge", { cwd: cwd || undefined })),
    delete: async (session) => void (await channel.call(storeCall("delete", { id: idIn(session) }))),
    fork: (source, options) => toStorage(channel, storeCall("fork", { id: idIn(source), options })),
    close: () => channel.close(),
  };
}

/** Each machine may reach the server at another address, so only the id at the end of the path counts. */
function idIn({ path }: Named): string {
  if (isPostgresUrl(path) && path.includes("#")) return path.slice(path.indexOf("#") + 1);
  const shown = isPostgresUrl(path)
    ? "its `path` names no session"
    : `${path} is not on a server. Import or copy it first`;
  throw new StoreError("not_found", `Session not found: ${shown}`);
}
