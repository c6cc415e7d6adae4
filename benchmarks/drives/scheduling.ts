// The sections that replay barriers on the rig. Each returns Markdown.
import type { BenchVariant } from "@k3-engine/io-scheduler/instruments";
import {
  BARRIER_BYTES,
  type Barrier,
  mirroredBarriers,
  replay,
  rung,
  through,
  warmScheduler,
} from "../../packages/diagnostics/src/drives/barriers.ts";
import { EXPERT_BYTES, withReads } from "../../packages/diagnostics/src/drives/scratch.ts";
import { percent, table, withRange } from "../../packages/diagnostics/src/format.ts";
import { allServed, Bench, BOUND, cells, RATES_MB } from "./bench.ts";
import { lookingAhead, separateLimits, sharedPool } from "./look-ahead.ts";
import { equalStripes, fixedProbeOrder, wholeReads } from "./policies.ts";
import { FULL, PARTIAL, routedBarriers } from "./routes.ts";

const PUBLISHED_LADDER = ["57%", "78%", "92%", "100%"];

export async function layouts(rounds: number): Promise<string> {
  using bench = await Bench.up();
  const dispatch = through(await bench.scheduler());
  // Barriers on full mirrors are all alike; on the partial layout each is different.
  const rows: string[][] = [];
  for (const [name, layout, count] of [
    ["Full mirrors", FULL, 3],
    ["Partial: 85, 100, 61 and 32% of the experts", PARTIAL, 10],
  ] as const) {
    const variant = bench.replaying(name, dispatch, routedBarriers(bench.drives, layout, count), allServed);
    const [result] = await bench.compare([variant], rounds);
    rows.push([name, ...cells(result).slice(0, 2)]);
  }
  return table(["Layout", "GB/s", "Of the bound"], rows);
}

export async function policies(rounds: number): Promise<string> {
  using bench = await Bench.up();
  const { drives, pool } = bench;
  const scheduler = await bench.scheduler();
  const rates = new Map(drives.map((drive, index) => [drive, RATES_MB[index]]));
  const rows: string[][] = [];
  async function add(load: string, variants: BenchVariant<"bytesPerSecond">[]): Promise<void> {
    for (const result of await bench.compare(variants, rounds)) rows.push([load, result.name, ...cells(result)]);
  }

  function contenders(barriers: Barrier[]): BenchVariant<"bytesPerSecond">[] {
    const onFirst = EXPERT_BYTES * barriers.flat().filter(({ replicas }) => replicas[0].drive === drives[0]).length;
    const stripesOn = (index: number): number =>
      barriers
        .flat()
        .filter(({ replicas }) => replicas.some(({ drive }) => drive === drives[index]))
        .reduce((sum, { replicas }) => sum + EXPERT_BYTES / replicas.length, 0);
    const whole = (bytes: number[]): boolean => allServed(bytes) && bytes.every((n) => n % EXPERT_BYTES === 0);
    const striped = (bytes: number[]): boolean => bytes.every((n, i) => Math.abs(n / stripesOn(i) - 1) < 0.02);
    return [
      bench.replaying("Ours", through(scheduler), barriers, allServed),
      bench.replaying("Fixed probe order", fixedProbeOrder(pool), barriers, (bytes) => bytes[0] === onFirst),
      bench.replaying("Whole reads", wholeReads(pool, rates), barriers, whole),
      bench.replaying("Equal stripes", equalStripes(pool), barriers, striped),
    ];
  }
  await add("Full mirrors", contenders(routedBarriers(drives, FULL, 1)));
  await add("Partial layout", contenders(routedBarriers(drives, PARTIAL, 3)));
  const barriers = routedBarriers(drives, FULL, 4);
  await add("Full mirrors, prefetch", [
    lookingAhead("Ours", bench, () => separateLimits(scheduler), barriers),
    lookingAhead("One shared pool", bench, () => sharedPool(scheduler), barriers),
  ]);
  return table(["Load", "Policy", "GB/s", "Of the bound", "Of ours"], rows);
}

export async function ladder(rounds: number): Promise<string> {
  using bench = await Bench.up();
  const counts = [4, 3, 2, 1];
  const variants: BenchVariant<"bytesPerSecond">[] = [];
  for (const count of counts) {
    variants.push(rung(`${count}`, await bench.scheduler(bench.drives.slice(0, count)), bench.drives, 2));
  }
  const rows = (await bench.compare(variants, rounds)).map((result, index) => {
    const bound = RATES_MB.slice(0, counts[index]).reduce((sum, rate) => sum + rate * 1e6, 0);
    return [result.name, ...cells(result, bound), percent(bound / BOUND), PUBLISHED_LADDER[counts[index] - 1]];
  });
  const heading = ["Drives", "GB/s", "Of the bound", "Of four drives", "Bound, of four drives", "Published"];
  return table(heading, rows.reverse());
}

export async function slowDrive(rounds: number): Promise<string> {
  const slowMb = Math.min(...RATES_MB) / 10;
  using bench = await Bench.up([...RATES_MB, slowMb]);
  const variants = [
    rung("Four", await bench.scheduler(bench.drives.slice(0, 4)), bench.drives, 4),
    rung(`Four, and one of ${slowMb} MB/s`, await bench.scheduler(), bench.drives, 4),
  ];
  const rows = (await bench.compare(variants, rounds)).map((result) => [result.name, ...cells(result)]);
  return table(["Drives", "GB/s", "Of the four drives' bound", "Of four drives"], rows);
}

export async function slowdown(rounds: number): Promise<string> {
  const count = 10;
  using bench = await Bench.up();
  const { drives, rig } = bench;
  const slowedMb = RATES_MB[0] / 4;
  const boundMs = (1000 * BARRIER_BYTES) / (BOUND - (RATES_MB[0] - slowedMb) * 1e6);

  const variant: BenchVariant<string> = {
    name: "slowdown",
    async run() {
      rig.rate(0, RATES_MB[0]);
      const scheduler = await warmScheduler(drives, bench.pool);
      rig.rate(0, slowedMb);
      const { timesMs, output, reads } = await withReads(drives, () =>
        replay(through(scheduler), mirroredBarriers(drives, count)),
      );
      scheduler.close();
      const slowedBytesPerMs = reads[0].bytesRead / timesMs.reduce((sum, ms) => sum + ms);
      const fired = slowedBytesPerMs > 0 && slowedBytesPerMs < 1.1 * slowedMb * 1000;
      return { measures: Object.fromEntries(timesMs.map((ms, index) => [index + 1, ms])), fired, output, reads };
    },
  };
  const [{ measures }] = await bench.compare([variant], rounds);
  const rows = Object.entries(measures).map(([barrier, ms]) => [
    barrier,
    withRange(ms, (value) => value.toFixed(0)),
    percent(ms.median / boundMs - 1),
  ]);
  const change = `The fastest drive drops to ${slowedMb} MB/s. The new bound is ${boundMs.toFixed(0)} ms a barrier.`;
  return `${change}\n\n${table(["Barrier after the drop", "ms", "Above the new bound"], rows)}`;
}
