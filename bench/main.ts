// Prints the tables of docs/performance.md. Name sections to run only those: npm run bench -- everyday size

import { execFileSync } from "node:child_process";
import { cpus, totalmem } from "node:os";
import { loop, transfer } from "./bulk.js";
import { crowd } from "./crowd.js";
import { corpus } from "./data.js";
import { durable } from "./durable.js";
import { erasing } from "./erasing.js";
import { fleet } from "./fleet.js";
import { huge } from "./huge.js";
import { locks } from "./locks.js";
import { postgres } from "./postgres.js";
import { prune } from "./prune.js";
import { recall } from "./recall.js";
import { remoteRequests, requests } from "./requests.js";
import { runs } from "./runs.js";
import { scale } from "./scale.js";
import { search } from "./search.js";
import { size } from "./size.js";
import { startup } from "./startup.js";
import { users } from "./users.js";
import { everyday, large } from "./versus.js";

const sections: Record<string, () => Promise<void>> = {
  everyday,
  requests,
  large,
  startup,
  size,
  prune,
  scale,
  erasing,
  users,
  crowd,
  loop,
  locks,
  transfer,
  search,
  huge,
  recall,
  postgres,
  remoteRequests,
  fleet,
  runs,
  durable,
};
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(sections);
const only = sections[process.env.PI_BENCH_SECTION ?? ""];

if (only) {
  await only();
} else if (names.every((name) => name in sections)) {
  const data =
    corpus.length > 0 ? "recorded sessions" : "generated messages, as there is no ../shared/corpus";
  console.log(
    `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${process.platform}, Node ${process.version}; ${data}`,
  );
  // A process each, so that no section inherits another's heap.
  for (const name of names) {
    const env = { ...process.env, PI_BENCH_SECTION: name };
    execFileSync(process.execPath, [...process.execArgv, ...process.argv.slice(1, 2)], {
      env,
      stdio: "inherit",
    });
  }
} else {
  console.error(`The sections are: ${Object.keys(sections).join(", ")}`);
  process.exitCode = 1;
}
