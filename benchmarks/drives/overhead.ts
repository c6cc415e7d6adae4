// What the scheduler and its instruments cost.
import { closeSync, mkdtempSync, openSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Scheduler } from "@k3-engine/io-scheduler";
import { type BenchVariant, compareVariants } from "@k3-engine/io-scheduler/instruments";
import { BARRIER_EXPERTS, mirroredBarriers, through } from "../../packages/diagnostics/src/drives/barriers.ts";
import { EXPERT_BYTES } from "../../packages/diagnostics/src/drives/scratch.ts";
import { gigabytes, table, withRange } from "../../packages/diagnostics/src/format.ts";
import { allServed, Bench, cells } from "./bench.ts";

// The build, because tsx names every closure at run time, which would count as the scheduler's CPU time.
const load = <Entry>(entry: string): Promise<Entry> =>
  import(new URL(`../../packages/io-scheduler/dist/${entry}.js`, import.meta.url).href);
const built = {
  ...(await load<typeof import("@k3-engine/io-scheduler")>("index")),
  ...(await load<typeof import("@k3-engine/io-scheduler/instruments")>("instruments")),
  ...(await load<typeof import("@k3-engine/io-scheduler/simulation")>("simulation")),
};

const SIMULATED_DRIVES = 8;
const SIMULATED_DRIVE_BYTES_PER_SECOND = 8e9;
/** Two simulated seconds. */
const SIMULATED_BARRIERS = 456;

/** Traces to a real file while `work` runs, and says whether pieces and monitor samples both arrived there. */
async function traced<Result>(scheduler: Scheduler, work: () => Promise<Result>): Promise<[Result, boolean]> {
  const folder = mkdtempSync(join(tmpdir(), "k3-trace-"));
  const file = openSync(join(folder, "trace.jsonl"), "w");
  const missing = new Set(['"piece"', '"sample"']);
  try {
    const trace = new built.Trace(scheduler, (text) => {
      writeSync(file, text);
      for (const type of missing) if (text.includes(type)) missing.delete(type);
    });
    const result = await work();
    trace.close();
    return [result, missing.size === 0];
  } finally {
    closeSync(file);
    rmSync(folder, { recursive: true });
  }
}

export async function instruments(rounds: number): Promise<string> {
  using bench = await Bench.up();
  const scheduler = await bench.scheduler();
  const plain = bench.replaying("None", through(scheduler), mirroredBarriers(bench.drives, 4), allServed);
  const watched: typeof plain = {
    name: "Monitor and trace",
    async run() {
      const [run, written] = await traced(scheduler, plain.run);
      return { ...run, fired: run.fired && written };
    },
  };
  const rows = (await bench.compare([plain, watched], rounds)).map((result) => [result.name, ...cells(result)]);
  return table(["Instruments", "GB/s", "Of the bound", "Of none"], rows);
}

function simulated(name: string, tracing: boolean): BenchVariant<"cores" | "bytesPerSecond"> {
  return {
    name,
    async run() {
      const sim = new built.Simulation({ seed: 1 });
      const drives = Array.from({ length: SIMULATED_DRIVES }, () =>
        sim.drive({ bytesPerSecond: SIMULATED_DRIVE_BYTES_PER_SECOND, latencyMs: 0.1 }),
      );
      const scheduler = new built.Scheduler({ drives, clock: sim.clock, pool: sim.pool });
      let deliveredBytes = 0;

      async function readExpert(barrier: number, expert: number): Promise<void> {
        const replicas = drives.map((drive) => ({ drive, path: "experts", offset: expert * EXPERT_BYTES }));
        const lease = await scheduler.read({ byteLength: EXPERT_BYTES, replicas, tag: { barrier, expert } });
        deliveredBytes += lease.bytes.length;
        lease.release();
      }
      async function decode(): Promise<void> {
        for (let barrier = 0; barrier < SIMULATED_BARRIERS; barrier++) {
          await Promise.all(Array.from({ length: BARRIER_EXPERTS }, (_, expert) => readExpert(barrier, expert)));
        }
      }
      const work = (): Promise<void> => sim.run(decode());
      const startMs = sim.clock.nowMs();
      const before = process.cpuUsage();
      const [, written] = tracing ? await traced(scheduler, work) : [await work(), true];
      const { user, system } = process.cpuUsage(before);
      const seconds = (sim.clock.nowMs() - startMs) / 1000;
      const fired = written && allServed(scheduler.stats().map(({ bytesRead }) => bytesRead));
      scheduler.close();
      const measures = { cores: (user + system) / 1e6 / seconds, bytesPerSecond: deliveredBytes / seconds };
      return { measures, fired, output: `${deliveredBytes}`, reads: [] };
    },
  };
}

export async function dispatch(rounds: number): Promise<string> {
  const variants = [simulated("None", false), simulated("Monitor and trace", true)];
  // Once for the compiler.
  await compareVariants(variants, { paths: [], rounds: 1 });
  const { results } = await compareVariants(variants, { paths: [], rounds });
  const rows = results.map(({ name, measures: { bytesPerSecond, cores } }) => [
    name,
    gigabytes(bytesPerSecond.median),
    withRange(cores, (value) => value.toFixed(3)),
    (cores.median - results[0].measures.cores.median).toFixed(3),
  ]);
  return table(["Instruments", "Simulated GB/s", "CPU seconds a simulated second", "Added"], rows);
}
