// The dates in the command's options.

import { expect, test } from "vitest";
import { answered, failure, userWith } from "../support/command.js";
import { header, ids, usage } from "../support/entries.js";

const userAtNine = () => userWith([header("s"), answered("a", null, "tea", { usage: usage(1, 5) })]);

test("a time with no offset is in the zone of --tz, and else in UTC, wherever the machine is", () => {
  const { attempt } = userAtNine();
  const json = (line) =>
    JSON.parse(attempt(["--json", ...line.split(" ")], { env: { TZ: "Asia/Tokyo" } }).stdout);
  const around = (hour) => `--since 2026-03-02T${hour}:00 --until 2026-03-02T${hour}:01`;
  for (const line of [
    `usage ${around("09")}`,
    `usage ${around("10")} --tz Europe/Berlin`,
    `usage ${around("18")} --tz local`,
    `search tea ${around("09")}`,
    `find tea ${around("09")}`,
  ])
    expect(json(line), line).toHaveLength(1);
  expect(ids(json("prune --dry-run --older-than 2026-03-02T09:01"))).toEqual(["s"]);
});

test.each(["usage", "search tea", "find tea"])(
  "`%s` refuses a reversed range, and names both ends",
  (line) => {
    const { attempt } = userAtNine();
    const between = (since, until) => attempt([...line.split(" "), "--since", since, "--until", until]);
    expect(between("2026-03-03", "2026-03-02")).toEqual(failure(/reversed.*2026-03-03.*2026-03-02/));
    expect(between("1d", "7d")).toEqual(failure(/reversed.*1d.*7d/));
  },
);
