import type { Progress } from "../../store.js";
import { isDumb } from "./colour.js";
import { bar } from "./layout.js";

/** Shows a progress bar while `work` runs, if that takes long and stderr is a terminal. */
export async function withProgress<T>(
  label: string,
  work: (options: { onProgress?: (progress: Progress) => void }) => Promise<T>,
): Promise<T> {
  if (!process.stderr.isTTY || isDumb) return work({});
  let nextDraw = Date.now() + 200;
  let hasDrawn = false;
  function onProgress({ done, total }: Progress): void {
    if (Date.now() < nextDraw) return;
    [nextDraw, hasDrawn] = [Date.now() + 80, true];
    const [fraction, width] = [
      total ? done / total : 1,
      Math.min(40, (process.stderr.columns || 80) - label.length - 10),
    ];
    process.stderr.write(`\r${label} [${bar(fraction, width).padEnd(width)}] ${Math.floor(fraction * 100)}%`);
  }
  try {
    return await work({ onProgress });
  } finally {
    if (hasDrawn) process.stderr.write("\r\x1b[K");
  }
}
