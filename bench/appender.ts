// Appends every millisecond, and answers a message with the longest append since the last.

import { setTimeout as sleep } from "node:timers/promises";
import { SessionStore } from "pi-session-sqlite/store";

const session = await (await SessionStore.open(process.argv[2] ?? "")).create({ cwd: "/bench" });
let [longest, isAsked] = [0, true];
process.on("message", () => {
  isAsked = true;
});
for (let count = 0; process.connected; count++) {
  const start = performance.now();
  await session.appendEntry({ type: "custom", id: `${count}`, parentId: null, timestamp: "now" });
  longest = Math.max(longest, performance.now() - start);
  if (isAsked) {
    process.send?.(longest);
    [longest, isAsked] = [0, false];
  }
  await sleep(1);
}
