import { conformanceCases } from "@k3-engine/kernels/conformance";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createMetalBackend, type GpuBackend } from "./index.ts";

const onMac = process.platform === "darwin";

test.skipIf(onMac)("other systems get an error that names Metal", async () => {
  await expect(createMetalBackend()).rejects.toThrow(`Metal needs macOS, and this is ${process.platform}.`);
});

describe.skipIf(!onMac)("on this Mac's GPU", () => {
  let backend: GpuBackend | undefined;
  beforeAll(async () => {
    backend = await createMetalBackend().catch((error) => {
      if (!error.message.startsWith("Metal lists no GPU")) throw error;
      return undefined;
    });
  });
  afterAll(() => backend?.[Symbol.asyncDispose]());

  test.for(conformanceCases)("$name", async ({ run }, { skip }) => {
    skip(!backend, "Metal lists no GPU");
    await run(backend);
  });
});
