// A batch in a scratch folder, answered in this process.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Model } from "@k3-engine/moe-runtime";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { type BatchOptions, type BatchSummary, runBatch } from "./batch.ts";
import { type JobRunner, localRunner } from "./runner.ts";

export class ScratchBatch {
  readonly folder: string = scratchFolder();
  readonly input: string = join(this.folder, "in.jsonl");
  readonly output: string = join(this.folder, "out.jsonl");
  readonly journal: string = `${this.output}.k3-journal`;
  /** Of the last run. */
  seen = { warnings: [] as string[], started: [] as string[], opened: false, tokens: 0 };

  constructor(
    public model: Model,
    jobs: string | Uint8Array,
  ) {
    writeFileSync(this.input, jobs);
  }

  run(options: Partial<BatchOptions> = {}, runner: Partial<JobRunner> = {}): Promise<BatchSummary> {
    const seen: typeof this.seen = { warnings: [], started: [], opened: false, tokens: 0 };
    this.seen = seen;
    return runBatch({
      input: this.input,
      output: this.output,
      info: this.model.info,
      modelName: "toy",
      onWarning: (message) => seen.warnings.push(message),
      openRunner: async (workload) => {
        seen.opened = true;
        const local = localRunner(this.model, workload);
        const run: JobRunner["run"] = (job, options) => {
          seen.started.push(job.customId);
          return local.run(job, options);
        };
        return { ...local, run, ...runner };
      },
      ...options,
      onProgress(progress) {
        seen.tokens = progress.tokens;
        options.onProgress?.(progress);
      },
    });
  }

  /** Leaves the files as a kill after this many tokens would. */
  async stopAfter(tokens: number, runner?: Partial<JobRunner>, options?: Partial<BatchOptions>): Promise<void> {
    const stop = new AbortController();
    const onProgress: BatchOptions["onProgress"] = (progress) => void (progress.tokens >= tokens && stop.abort());
    const ending = await this.run({ ...options, signal: stop.signal, onProgress }, runner).catch((error) => error);
    if (ending !== stop.signal.reason) throw new Error("The batch was not stopped.", { cause: ending });
  }

  records(): { id: string; custom_id: string | null; response: object; error: { line: number } | null }[] {
    const lines = readFileSync(this.output, "utf8").split("\n");
    return lines.slice(0, -1).map((line) => JSON.parse(line));
  }
}
