import { test } from "vitest";
import { expectSearchUnderCap } from "../support/capped-search.js";
import { SHAPES } from "../support/huge-entries.js";

const [MIB, CAP] = process.env.STRESS === "full" ? [128, 1500] : [12, 500];

test.skipIf(process.platform !== "linux").each(Object.keys(SHAPES))(
  `${MIB} MiB of %s in one entry can be searched in ${CAP} MB`,
  (shape) => expectSearchUnderCap(shape, MIB << 20, CAP),
);
