// `/spend`: what the sessions have cost.

import { stripVTControlCharacters } from "node:util";
import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { dollars } from "../cli/render/format.js";
import { usageTable } from "../cli/render/usage.js";
import { localTimeZone } from "../store/dates.js";
import type { SessionStore } from "../store.js";
import { addCommand } from "./commands.js";
import type { Library } from "./library.js";
import { label, tell } from "./text.js";

const GROUPINGS = ["day", "week", "month", "model", "session", "project"] as const;
const ROWS = 14;

export function addSpend(pi: ExtensionAPI, library: Library): void {
  const description = `Show what this project has cost, by ${GROUPINGS.join(", ")}; --all for every project`;
  addCommand(pi, library, { name: "spend", description, run: spend });
}

async function spend(store: SessionStore, text: string, context: ExtensionCommandContext): Promise<void> {
  const words = text
    .toLowerCase()
    .split(/\s+/)
    .filter((word) => word !== "" && word !== "by");
  const [asked = "day", ...rest] = words.filter((word) => word !== "--all" && word !== "all");
  const grouping = GROUPINGS.find((known) => known === asked && rest.length === 0);
  if (!grouping)
    throw new Error(
      `"${label(text)}" is not understood. Give one of ${GROUPINGS.join(", ")}, and --all for every project`,
    );
  const isAll = grouping === "project" || words.some((word) => word.endsWith("all"));
  const rows = await store.usage({
    by: grouping,
    timeZone: localTimeZone(),
    ...(isAll ? {} : { cwd: context.cwd, sameProject: true }),
  });
  const isByTime = grouping === "day" || grouping === "week" || grouping === "month";
  if (!isByTime) rows.sort((left, right) => left.costTotal - right.costTotal);
  const shown =
    rows.length > ROWS ? `, ${isByTime ? "the last" : "the dearest"} ${ROWS} of ${rows.length}` : "";
  const lines = [
    `Spend of ${isAll ? "all projects" : "this project"} by ${grouping}${shown}`,
    ...usageTable(grouping, rows, ROWS),
  ];
  if (!isAll) {
    const everything = (await store.usage({ by: "cwd" })).reduce((sum, row) => sum + row.costTotal, 0);
    lines.push(`All projects: ${dollars(everything)}`);
  }
  tell(context, stripVTControlCharacters(lines.join("\n")));
}
