import { inspectModel, type Model } from "@k3-engine/moe-runtime";
import { work as takeJobs } from "@k3-engine/server";
import { load, openBackend } from "../engine/load.ts";
import type { EngineFlags } from "../flags/shared.ts";
import { interruption } from "../io/process.ts";
import { note, warn } from "../io/status.ts";
import { resolveModel } from "../model-name.ts";
import { keepAwake } from "./keep-awake.ts";
import { expectQueueUrl } from "./queue.ts";

interface WorkFlags extends EngineFlags {
  readonly queue: string;
}

/** The jobs are not known yet. Prompts that arrive together share one sweep over the experts, up to this many tokens. */
const PLANNED_TOKENS = { prompt: 8192, total: 16_384 };

export async function work(source: string, flags: WorkFlags): Promise<void> {
  expectQueueUrl(flags.queue);
  const signal = interruption();
  using info = await inspectModel(await resolveModel(source, { signal }), { context: flags.context });
  if (!info.hasTokenizer) throw new Error(`${source} has no tokenizer, and a worker needs one. Add its files.`);
  await using backend = await openBackend(flags, signal);
  let awake: Disposable | undefined;
  try {
    await takeJobs(flags.queue, info, {
      exact: flags.exact,
      drives: flags.drive,
      signal,
      load(): Promise<Model> {
        awake = keepAwake();
        return load(info, backend, flags, signal, PLANNED_TOKENS);
      },
      onNote: (message) => note(`${new Date().toISOString()} ${message}`),
      onWarning: warn,
    });
  } finally {
    awake?.[Symbol.dispose]();
  }
}
