import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { chain, header, jsonl } from "./entries.js";
import { nodeArguments, root } from "./processes.js";
import { scratch } from "./scratch.js";

export function bigFile(id, fields) {
  const file = join(scratch(), `${id}.jsonl`);
  writeFileSync(
    file,
    jsonl(
      header(id, fields),
      chain(3000, () => "x".repeat(8000)),
    ),
  );
  return file;
}

/** Options that hold an import up once, when part of it is stored, while another process has the `store`. */
export function crossedBy(source, path, before = () => {}) {
  let isDone = false;
  function onProgress({ done, total }) {
    if (isDone || done / total < 0.8) return;
    isDone = true;
    before();
    const program = `const store = await engine.open(args[0]); ${source}`;
    execFileSync(process.execPath, nodeArguments(program, [path]), { cwd: root });
  }
  return { onProgress };
}
