// The child process of trial.ts. Its arguments are the kind of GPU and, if there is one, its memory limit in bytes.
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { type GpuKind, openGpu } from "./gpu.ts";
import type { TrialEvent } from "./trial.ts";

const send = (event: TrialEvent): Promise<unknown> => new Promise((sent) => process.send?.(event, sent));
const [kind, limit] = process.argv.slice(2);

try {
  await send({ step: "opening the GPU and compiling the kernels" });
  await using gpu = await openGpu(kind as GpuKind, limit === undefined ? undefined : Number(limit));
  const { selfTestChecks } = await import("@k3-engine/gpu-kernels");
  await using cpu = createCpuBackend({ threads: 1 });
  await send({ device: { name: gpu.name, details: gpu.details } });
  for (const { name, run } of selfTestChecks) {
    await send({ step: `checking ${name}` });
    await send({ result: await run(gpu, cpu) });
  }
  await send({ step: "closing the GPU" });
} catch (error) {
  await send({ error: error instanceof Error ? error.message : String(error) });
}
await send({ done: true });
process.exit();
