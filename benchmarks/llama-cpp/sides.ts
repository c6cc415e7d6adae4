// One cold, capped run of each engine. Each prints a mark as a line of JSON before the prompt and after every pass.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { MemoryPlan } from "@k3-engine/moe-runtime";
import { compileWithLlama, ggmlLibraries } from "../kernels/programs.ts";
import { runCapped } from "./cap.ts";
import { beside, type Prepared, typescript } from "./prepare.ts";

/** Decoded but not timed: a prompt can push llama.cpp's trunk out of the page cache, and these bring it back. */
export const SETTLING_TOKENS = 4;

export interface Task extends Prepared {
  readonly capBytes: number;
  readonly threads: number;
  readonly prompt: readonly number[];
  readonly timedTokens: number;
}

interface Cost {
  readonly seconds: number;
  /** What the kernel fetched from block devices for the process. */
  readonly diskBytes: number;
}

export interface Run {
  readonly name: string;
  readonly prefill: Cost;
  readonly decode: Cost;
  readonly peakBytes: number;
  readonly timesAtCap: number;
  /** A row for each pass. */
  readonly logits: Float32Array;
}

export interface K3Run extends Run {
  readonly tokens: readonly number[];
  readonly plan: MemoryPlan;
}

function run<Extra>(name: string, task: Task, command: (logitsFile: string) => (string | number)[]): Run & Extra {
  const scratch = mkdtempSync(join(tmpdir(), "k3-llama-cpp-"));
  try {
    const logitsFile = join(scratch, "logits");
    const { output, ...memory } = runCapped(name, command(logitsFile).map(String), task.capBytes, task.files);
    const lines = output
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const between = (from: number, passes: number): Cost => ({
      seconds: lines[from + passes].seconds - lines[from].seconds,
      diskBytes: lines[from + passes].diskBytes - lines[from].diskBytes,
    });
    const [prefill, decode] = [between(0, 1), between(1 + SETTLING_TOKENS, task.timedTokens)];
    console.error(`${name}: prefill ${prefill.seconds.toFixed(1)} s, decode ${decode.seconds.toFixed(1)} s`);
    const logits = new Float32Array(new Uint8Array(readFileSync(logitsFile)).buffer);
    return { name, prefill, decode, logits, ...memory, ...lines[2 + SETTLING_TOKENS + task.timedTokens] };
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

export function runK3(task: Task): K3Run {
  const { checkpoint, threads, prompt, timedTokens } = task;
  const decoded = SETTLING_TOKENS + timedTokens;
  return run<K3Run>("k3", task, (logits) => [...typescript("k3.ts"), checkpoint, threads, logits, decoded, ...prompt]);
}

/** Feeds llama.cpp the tokens that k3 sampled. The last of them was never an input. */
export function runLlama(task: Task, sampled: readonly number[]): Run {
  const { gguf, threads, prompt } = task;
  const program = compileWithLlama(beside("llama.cc"));
  const tokens = [...prompt, ...sampled.slice(0, -1)];
  return run("llama.cpp", task, (logits) => [program, ggmlLibraries, gguf, threads, logits, prompt.length, ...tokens]);
}
