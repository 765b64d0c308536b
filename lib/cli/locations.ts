import { homedir } from "node:os";
import { join } from "node:path";

export function expandHome(path: string): string {
  return path.replace(/^~(?=$|[/\\])/, homedir());
}

function agentFolder(): string {
  return expandHome(process.env.PI_CODING_AGENT_DIR || join("~", ".pi", "agent"));
}

export function defaultDatabase(): string {
  return join(agentFolder(), "sessions.db");
}

export function piSessionsFolder(): string {
  return expandHome(process.env.PI_CODING_AGENT_SESSION_DIR || join(agentFolder(), "sessions"));
}
