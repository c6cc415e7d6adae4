// A simulated scheduler under a trace, for tests whose answers are known.
import type { ReadRequest, Tag } from "../scheduling/request.ts";
import { Scheduler } from "../scheduling/scheduler.ts";
import { type SimulatedDrive, type SimulatedDriveOptions, Simulation } from "../simulation/simulation.ts";
import { Trace } from "./trace.ts";

interface Traced {
  sim: Simulation;
  drives: SimulatedDrive[];
  scheduler: Scheduler;
  trace: Trace;
  chunks: string[];
  request(bytes: number, homes: number[], tag?: Tag): ReadRequest;
  read(bytes: number, homes: number[], tag?: Tag): Promise<void>;
  span(name: string, details: Record<string, number>, work: () => Promise<unknown>): Promise<void>;
}

export function traced(options: SimulatedDriveOptions[]): Traced {
  const sim = new Simulation({ seed: 3 });
  const drives = options.map((drive) => sim.drive(drive));
  const scheduler = new Scheduler({ drives, clock: sim.clock, pool: sim.pool });
  const chunks: string[] = [];
  const trace = new Trace(scheduler, (text) => chunks.push(text));
  const request: Traced["request"] = (byteLength, homes, tag) => {
    return { byteLength, tag, replicas: homes.map((home) => ({ drive: drives[home], path: "experts", offset: 0 })) };
  };
  return {
    ...{ sim, drives, scheduler, trace, chunks, request },
    read: async (...what) => (await scheduler.read(request(...what))).release(),
    async span(name, details, work) {
      const startMs = sim.clock.nowMs();
      await work();
      trace.span(name, startMs, sim.clock.nowMs(), details);
    },
  };
}

/** A trace written by hand, for what a scheduler would not produce. */
export function linesOf(drives: string[], records: object[]): string[] {
  const header = { type: "k3-trace", version: 1, startMs: 0, drives };
  return [header, ...records].map((record) => `${JSON.stringify(record)}\n`);
}
