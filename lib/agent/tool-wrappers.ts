import type { Tool } from "./pi-shapes.js";

type Around = (callId: string, tool: Tool, execute: () => Promise<unknown>) => Promise<unknown>;

/** Stand-ins for tools, which are run through `around` and are otherwise the same. */
export class ToolWrappers {
  readonly #originals = new WeakMap<Tool, Tool>();
  readonly #around: Around;

  constructor(around: Around) {
    this.#around = around;
  }

  wrap(tool: Tool): Tool {
    if (this.isWrapper(tool)) return tool;
    const execute: Tool["execute"] = (callId, ...rest) =>
      this.#around(callId, tool, () => tool.execute(callId, ...rest));
    // What the tool inherits must see the tool itself as `this`, or its private fields are missing.
    const wrapper: Tool = new Proxy(
      { ...tool, execute },
      {
        get(copy, key) {
          if (Object.hasOwn(copy, key)) return Reflect.get(copy, key);
          const inherited: unknown = Reflect.get(tool, key);
          return typeof inherited === "function" && !(key in copy) ? inherited.bind(tool) : inherited;
        },
      },
    );
    this.#originals.set(wrapper, tool);
    return wrapper;
  }

  unwrap(tool: Tool): Tool {
    return this.#originals.get(tool) ?? tool;
  }

  isWrapper(tool: Tool): boolean {
    return this.#originals.has(tool);
  }
}
