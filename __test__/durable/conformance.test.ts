// pi-durable's own suite for a backend.

import { registerStorageConformance } from "@earendil-works/pi-durable/testing";
import { openDurableStorage } from "pi-session-sqlite/durable";
import { describe, expect, it } from "vitest";
import { context } from "../support/durable.js";
import { openStore } from "../support/scratch.js";

registerStorageConformance({ describe, expect, it }, "openDurableStorage", async (use) => {
  const store = await openStore();
  const storage = await openDurableStorage(store, { id: "s" });
  await use(storage);
  await storage.close(context);
  expect((await store.check()).problems).toEqual([]);
});
