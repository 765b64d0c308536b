// A thread that passes connections on to a port on loopback, and holds back what the client sends.

import { connect, createServer } from "node:net";
import { parentPort, workerData } from "node:worker_threads";

/** @type {{ port: number, delayMs: number }} */
const { port, delayMs } = workerData;

const listener = createServer({ noDelay: true }, (client) => {
  const server = connect({ host: "127.0.0.1", port, noDelay: true });
  client.on("data", (data) => setTimeout(() => server.write(data), delayMs));
  client.on("close", () => setTimeout(() => server.end(), delayMs));
  server.pipe(client);
  for (const socket of [client, server]) socket.on("error", () => {});
});
listener.listen(0, "127.0.0.1", () => parentPort?.postMessage(Object(listener.address()).port));
