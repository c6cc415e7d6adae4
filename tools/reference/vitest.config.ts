// Runs the tests on real weights. Unlike the others, they use the user's own hub cache, so that they download once.
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    root: fileURLToPath(new URL(".", import.meta.url)),
    include: ["real-models.check.ts"],
    reporters: ["verbose"],
    testTimeout: 3_600_000,
    hookTimeout: 3_600_000,
  },
});
