import { JsonlSessionRepo } from "@earendil-works/pi-agent-core";
import { NodeExecutionEnv } from "@earendil-works/pi-agent-core/node";
import { SqliteSessionRepo } from "pi-session-sqlite";
import { user } from "./entries.js";
import { closing, scratch } from "./scratch.js";

/** Our repo, on a folder in which the JSONL repo has stored the session `old`. */
export async function swapped() {
  const options = { fs: new NodeExecutionEnv({ cwd: "/" }), sessionsRoot: scratch() };
  const old = await new JsonlSessionRepo(options).create({ cwd: "/shop", id: "old", metadata: { a: 1 } });
  await old.appendMessage(user("before"));
  return { options, old, saved: await old.getMetadata(), repo: closing(new SqliteSessionRepo(options)) };
}
