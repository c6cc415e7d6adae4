import type { ExpertsSpec } from "@k3-engine/moe-runtime/internal";
import type { PoolStore } from "./store.ts";

/** For the scheduler to learn the drives, and for its buffers to be touched. */
const WARM_UP = { ms: 200, barriers: 4 };
const TIMED = { ms: 500, barriers: 4 };

/** The bytes a second that the drives deliver in one barrier after another, with no compute between them. */
export async function measureDrives(store: PoolStore, experts: ExpertsSpec, signal?: AbortSignal): Promise<number> {
  let reads = 0;
  async function readOne(): Promise<void> {
    const layer = experts.layers[Math.floor(reads / experts.count) % experts.layers.length];
    (await store.readExpert(layer, reads++ % experts.count, { signal })).release();
  }
  async function bytesPerSecond(least: { ms: number; barriers: number }): Promise<number> {
    const [startMs, readsBefore] = [performance.now(), reads];
    for (let done = 0; done < least.barriers || performance.now() - startMs < least.ms; done++) {
      await Promise.all(Array.from({ length: experts.perToken }, readOne));
    }
    return (1000 * (reads - readsBefore) * store.expertBytes) / (performance.now() - startMs);
  }
  await bytesPerSecond(WARM_UP);
  return bytesPerSecond(TIMED);
}
