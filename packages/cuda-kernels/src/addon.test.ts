import { createRequire } from "node:module";
import { expect, test } from "vitest";
import { expectBadArgumentsRefused } from "../../metal-kernels/src/gpu/addon.test-support.ts";
import { loadStandIn } from "./stand-in.test-support.ts";

test.runIf(process.platform === "linux")(
  "the CUDA addon refuses bad arguments, and leaves nothing behind",
  async () => {
    const standIn = await loadStandIn();
    standIn.configure({});
    await expectBadArgumentsRefused(createRequire(import.meta.url)("../build/Release/cuda.node"));
    expect(standIn.inspect()).toMatchObject({ problems: [], resources: 0 });
  },
);
