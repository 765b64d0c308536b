import { defineConfig } from "vitest/config";

export default defineConfig(({ mode }) => ({
  test: {
    include: ["__test__/**/*.test.ts"],
    env: { STRESS: mode === "stress" ? "full" : "short" },
    // Only a hang should reach these. Speed is the benchmark's business.
    testTimeout: mode === "stress" ? 3_600_000 : 300_000,
    hookTimeout: 300_000,
    // Tests run the built package as Node loads it.
    server: { deps: { external: [/\/dist\//] } },
  },
}));
