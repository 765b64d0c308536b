import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { findProgram, newCluster } from "../scripts/postgres/servers.js";

export const [CONNECTIONS, DELAY_MS] = [10, 2];

/** A section that is given the URL of a new PostgreSQL server, behind a link with some delay. */
export function withDistantServer(work: (url: string) => Promise<void>): () => Promise<void> {
  return async () => {
    if (!findProgram("initdb")) return console.log("\nLeft out: PostgreSQL, since `initdb` is not installed");
    const cluster = await (await newCluster()).start();
    const link = new Worker(new URL("slow-link.js", import.meta.url), {
      workerData: { port: cluster.port, delayMs: DELAY_MS },
      execArgv: [],
    });
    try {
      await work(cluster.url.replace(`:${cluster.port}/`, `:${(await once(link, "message"))[0]}/`));
    } finally {
      await link.terminate();
      await cluster.remove();
    }
  };
}
