// Measures the GPU kernels at K3's shapes. See README.md.
import { createCudaBackend } from "@k3-engine/cuda-kernels";
import { createMetalBackend } from "@k3-engine/metal-kernels";
import { run } from "./measure.ts";

const kind = process.argv[2];
if (kind !== "cuda" && kind !== "metal") {
  console.error(`Expected cuda or metal as the argument, found ${kind ?? "nothing"}.`);
  process.exit(2);
}
const backend = await (kind === "cuda" ? createCudaBackend() : createMetalBackend());
try {
  console.log(`${backend.name}, synthetic weights\n`);
  for await (const line of run(backend)) console.log(line);
} finally {
  await backend[Symbol.asyncDispose]();
}
