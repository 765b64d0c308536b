import loadBinding from "../../load.cjs";
import type * as generated from "./generated.js";

type Addon = typeof generated;

function load(): Addon {
  // The user's bundler has moved this code away from the binary, and may have emptied `import.meta`.
  const isBundled = !/\/dist\/chunks\/[\w-]+\.js$/.test(import.meta.url ?? "");
  try {
    return loadBinding() as Addon;
  } catch (cause) {
    const message = isBundled
      ? "pi-session-sqlite has a native binary, and cannot be bundled. Mark it as external in your bundler"
      : `pi-session-sqlite has no working binary for ${process.platform}-${process.arch}. If it works where it was ` +
        "installed, deploy its `binding.cjs` and its `.node` file too. Otherwise install the package that the cause " +
        "names, or build one: with Rust and a C compiler, run `npm run build` and `npm pack` in a clone of the source, " +
        "and install that tarball.";
    throw new Error(message, { cause });
  }
}

let loaded: Addon | undefined;

export function loadAddon(): Addon {
  if (!loaded) {
    loaded = load();
    process.once("exit", () => loaded?.closeIdleConnections());
  }
  return loaded;
}
