import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";

export function git(folder, ...args) {
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  execFileSync("git", [...identity, ...args], { cwd: folder, stdio: "ignore" });
}

/** With one commit, which a worktree needs. */
export function newRepository(folder) {
  mkdirSync(folder, { recursive: true });
  git(folder, "init");
  git(folder, "commit", "--allow-empty", "--no-gpg-sign", "-m", "First");
}
