import type { Activity, Model } from "@k3-engine/moe-runtime";
import { Counter, Gauge, Registry } from "prom-client";
import type { Sample } from "./page-data.ts";

const PHASES = ["loading", "idle", "prompt", "decode"] as const;
const SAMPLE_MS = 1000;
const MOST_SAMPLES = 300;
/** A drive's rate is taken over so many, whoever scrapes and however often. */
const RATE_SAMPLES = 10;

export interface Status extends Omit<Activity, "phase"> {
  readonly phase: (typeof PHASES)[number];
  /** Those that count against the queue's limit. */
  readonly requests: number;
}

interface Source {
  readonly model: Model | undefined;
  readonly status: Status;
}

/** Has a registry of its own, so that a process can hold several servers. */
export class Metrics implements Disposable {
  readonly registry = new Registry();
  readonly requests = this.#counter("requests_total", "Ended requests; 499 if the client left", "status");
  readonly promptTokens = this.#counter("prompt_tokens_total", "Prompt tokens of finished answers");
  readonly cachedTokens = this.#counter("cached_tokens_total", "Those of them that were not computed again");
  readonly #generated = this.#counter("generated_tokens_total", "Tokens generated");
  readonly #driveBytes = this.#counter("drive_read_bytes_total", "Bytes read from a drive", "drive");
  readonly #driveRate = this.#gauge("drive_read_bytes_per_second", "Over the last 10 seconds", "drive");
  readonly #phase = this.#gauge("phase", "1 for what the engine does now", "phase");
  readonly #open = this.#gauge("queue_requests", "Requests that run or wait");
  readonly #generations = this.#gauge("queue_generations", "Generations, one for each choice of a request", "state");
  readonly #memory = this.#gauge("resident_memory_bytes", "The process's resident memory");
  readonly #timer = setInterval(() => {
    if (this.samples.push(this.#sample()) > MOST_SAMPLES) this.samples.shift();
  }, SAMPLE_MS).unref();
  /** One a second, the oldest first. */
  readonly samples: Sample[];
  generatedTokens = 0;

  constructor(private readonly source: Source) {
    this.samples = [this.#sample()];
  }

  text(): Promise<string> {
    const { phase, requests, running, waiting } = this.source.status;
    for (const each of PHASES) this.#phase.labels(each).set(Number(each === phase));
    this.#open.set(requests);
    this.#generations.labels("running").set(running);
    this.#generations.labels("waiting").set(waiting);
    this.#memory.set(process.memoryUsage.rss());
    const [before, now] = [this.samples.at(-RATE_SAMPLES) ?? this.samples[0], this.#sample()];
    this.#generated.reset();
    this.#generated.inc(now.tokens);
    this.#driveBytes.reset();
    for (const [drive, bytes] of Object.entries(now.driveBytes)) {
      this.#driveBytes.labels(drive).inc(bytes);
      this.#driveRate.labels(drive).set((1000 * (bytes - (before.driveBytes[drive] ?? 0))) / (now.ms - before.ms));
    }
    return this.registry.metrics();
  }

  #sample(): Sample {
    const { drives = [], cacheHits = 0, expertReads = 0 } = this.source.model?.readStats() ?? {};
    const driveBytes = Object.fromEntries(drives.map(({ path, bytesRead }) => [path, bytesRead]));
    const ms = performance.timeOrigin + performance.now();
    return { ms, tokens: this.generatedTokens, cacheHits, expertReads, driveBytes };
  }

  #counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name: `k3_${name}`, help, labelNames, registers: [this.registry] });
  }

  #gauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return new Gauge({ name: `k3_${name}`, help, labelNames, registers: [this.registry] });
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
  }
}
