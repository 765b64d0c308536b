// The Harness also pays for calls that leave no entry, such as a summary's. Only its running totals tell of those.

import type { EntryRecord } from "@earendil-works/pi-durable";

/** The kind of document that has a conversation's totals. */
export const TOTALS = "pi.usage";

const TOKENS = ["input", "output", "cacheRead", "cacheWrite", "totalTokens"] as const;
/** What is left of a subtraction that should have left nothing. */
const ROUNDING = 1e-9;

type Usage = Partial<Record<(typeof TOKENS)[number], number>> & { cost?: { total?: number } };
type Totals = Partial<Record<"models" | "tools", Record<string, Usage>>>;

/** What the totals have gained beyond the entries that came with them. */
export class UnlistedSpend {
  /** The tokens and then the cost, by `provider/model`, or for tools by null. */
  readonly #amounts = new Map<string | null, number[]>();

  addTotals(before: Totals, after: Totals): void {
    for (const [totals, sign] of [
      [before, -1],
      [after, 1],
    ] as const) {
      for (const [model, usage] of Object.entries(totals?.models ?? {})) this.#add(model, usage, sign);
      for (const usage of Object.values(totals?.tools ?? {})) this.#add(null, usage, sign);
    }
  }

  subtract({ model }: EntryRecord): void {
    for (const message of Array.isArray(model) ? model : []) {
      if (message?.role === "assistant") this.#add(`${message.provider}/${message.model}`, message.usage, -1);
      else if (message?.role === "toolResult") this.#add(null, message.usage, -1);
    }
  }

  /** The members of a `usage` entry for each model that has some. */
  *entries(): Iterable<object> {
    for (const [name, amounts] of this.#amounts) {
      const rest = amounts.map((amount) => (amount > ROUNDING ? amount : 0));
      if (!rest.some(Boolean)) continue;
      const [provider, ...model] = name?.split("/") ?? [];
      const tokens = Object.fromEntries(TOKENS.map((kind, index) => [kind, rest[index]]));
      yield {
        ...(name && { provider, model: model.join("/") }),
        usage: { ...tokens, cost: { total: rest.at(-1) } },
      };
    }
  }

  #add(name: string | null, usage: Usage | undefined, sign: number): void {
    const [sums, amounts] = [
      this.#amounts.get(name),
      [...TOKENS.map((kind) => usage?.[kind]), usage?.cost?.total],
    ];
    this.#amounts.set(
      name,
      amounts.map((amount, index) => (sums?.[index] ?? 0) + sign * (Number(amount) || 0)),
    );
  }
}
