// Has the chat server that imports it get SIGTERM inside the tool that orders tea, however slow the machine is.

import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

const { appendFileSync } = fs;
fs.appendFileSync = (file, order) => {
  appendFileSync(file, order);
  if (order.includes('"tea"')) process.kill(process.pid, "SIGTERM");
};
syncBuiltinESMExports();
