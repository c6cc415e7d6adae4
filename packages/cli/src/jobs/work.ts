import { work as takeJobs } from "@k3-engine/queue";
import { expectTokenizer, inspect, load, serviceTokens } from "../engine/load.ts";
import type { EngineFlags } from "../flags/engine.ts";
import { keepAwake } from "../io/keep-awake.ts";
import { interruption } from "../io/process.ts";
import { log, warn } from "../io/status.ts";
import { queueUrlOf } from "./queue.ts";

interface WorkFlags extends EngineFlags {
  readonly queue: string | true;
}

export async function work(source: string, flags: WorkFlags): Promise<void> {
  const queue = queueUrlOf(flags.queue);
  const signal = interruption();
  using info = await inspect(source, flags, signal);
  expectTokenizer(info);
  using _awake = keepAwake();
  await takeJobs(queue, info, {
    exact: flags.exact,
    drives: flags.drive,
    signal,
    load: () => load(info, flags, signal, serviceTokens(info)),
    onLog: log,
    onWarning: warn,
  });
}
