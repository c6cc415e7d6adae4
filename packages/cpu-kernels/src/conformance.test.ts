import { conformanceCases } from "@k3-engine/kernels/conformance";
import { describe, test } from "vitest";
import { createCpuBackend, supportedInstructions } from "./index.ts";

describe.each(supportedInstructions())("%s", (instructions) => {
  for (const { name, run } of conformanceCases) {
    // Only the integer products differ with VNNI.
    if (instructions.endsWith("-vnni") && !/^(linear|expert): (int8|mxfp4|the largest)/.test(name)) continue;
    test(name, async () => {
      await using backend = createCpuBackend({ instructions, threads: 2 });
      await run(backend);
    });
  }
});
