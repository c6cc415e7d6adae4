import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { skipReporter } from "./tools/checks/skips.ts";

const machine = process.env.K3_MACHINE;
const packages = fileURLToPath(new URL("packages", import.meta.url));

export default defineConfig({
  resolve: {
    // Tests import sibling packages from source. Only the addons and the CLI's own tests need a build.
    alias: [
      { find: /^@k3-engine\/([^/]+)$/, replacement: `${packages}/$1/src/index.ts` },
      { find: /^@k3-engine\/([^/]+)\/([^/]+)$/, replacement: `${packages}/$1/src/$2/index.ts` },
    ],
  },
  test: {
    include: ["{packages,examples,benchmarks,tools}/**/*.test.ts"],
    setupFiles: ["tools/test-setup.ts"],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
    reporters: machine ? ["default", skipReporter(machine)] : ["default"],
  },
});
