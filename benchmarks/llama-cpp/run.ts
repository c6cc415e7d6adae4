// Measures k3 beside llama.cpp on one synthetic K3 that is larger than memory. README.md describes the method.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { weightBytes } from "@k3-engine/kernels";
import { NODE_LLAMA_CPP_VERSION } from "../kernels/programs.ts";
import { type Agreement, checkConditions, compareLogits, gigabytes, median } from "./checks.ts";
import { prepare } from "./prepare.ts";
import { type K3Run, type Run, runK3, runLlama, SETTLING_TOKENS, type Task } from "./sides.ts";

/** One KDA and one MLA layer, both with experts. Every width is the release's. */
const SIZES = { layers: 2, denseLayers: 0, experts: 240, vocabulary: 4096 };
const PROMPT_TOKENS = 512;
const LEAST_EXPERTS_OVER_CAP = 3;

interface Round {
  readonly k3: K3Run;
  readonly llama: Run;
  readonly agreement: Agreement;
}

function whole(what: string, text: string, least = 1): number {
  if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
  throw new Error(`Expected a whole number, ${least} or more, for ${what}, found "${text}".`);
}

function parseSize(text: string): [string, number] {
  const [, name, value] = /^(\w+)=(.*)$/.exec(text) ?? [];
  if (name === undefined) throw new Error(`Expected a size as NAME=N, found "${text}".`);
  return [name, whole(name, value, 0)];
}

function bytesOfExperts(checkpoint: string): number {
  const config = JSON.parse(readFileSync(join(checkpoint, "config.json"), "utf8")).text_config;
  const { values, scales } = weightBytes("mxfp4", config.moe_intermediate_size, config.routed_expert_hidden_size);
  return 3 * (values + scales) * config.num_experts * (config.num_hidden_layers - config.first_k_dense_replace);
}

function table(rounds: readonly Round[], { timedTokens }: Task): string {
  const row = (label: string, better: "more" | "less", measure: (run: Run) => number): string => {
    const cell = (values: number[], unit = ""): string => {
      const [middle, least, most] = [median(values), Math.min(...values), Math.max(...values)].map((n) => n.toFixed(2));
      return `${middle}${unit}${values.length > 1 ? ` (${least}-${most})` : ""}`;
    };
    const [k3, llama] = [rounds.map((round) => measure(round.k3)), rounds.map((round) => measure(round.llama))];
    const gains = k3.map((value, i) => (better === "more" ? value / llama[i] : llama[i] / value));
    return `| ${label} | ${cell(k3)} | ${cell(llama)} | ${cell(gains, "x")} |`;
  };
  return [
    "| | k3 | llama.cpp | k3's advantage |",
    "| --- | ---: | ---: | ---: |",
    row("Decode, tokens/s", "more", ({ decode }) => timedTokens / decode.seconds),
    row(`Prefill of ${PROMPT_TOKENS} tokens, s`, "less", ({ prefill }) => prefill.seconds),
    row("Read in decode, MB a token", "less", ({ decode }) => decode.diskBytes / timedTokens / 1e6),
    row("Read in prefill, GB", "less", ({ prefill }) => prefill.diskBytes / 1e9),
    row("Peak memory with page cache, GB", "less", ({ peakBytes }) => peakBytes / 1e9),
  ].join("\n");
}

function main(): void {
  const { values: flags, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      folder: { type: "string" },
      python: { type: "string", default: "python3" },
      "cap-mb": { type: "string", default: "2800" },
      threads: { type: "string", default: `${availableParallelism()}` },
      tokens: { type: "string", default: "24" },
      rounds: { type: "string", default: "1" },
    },
  });
  const [capMb, threads, timedTokens, roundCount] = (["cap-mb", "threads", "tokens", "rounds"] as const).map((flag) =>
    whole(`--${flag}`, flags[flag]),
  );
  if (!flags.folder) throw new Error("Expected --folder DIR: a place on the disk to measure, with 21 GB free.");
  if (process.platform !== "linux" || process.getuid?.() !== 0) {
    throw new Error("Expected to run as root on Linux, to make a memory cgroup.");
  }
  const sizes = { ...SIZES, ...Object.fromEntries(positionals.map(parseSize)) };
  const prepared = prepare(resolve(flags.folder), sizes, flags.python);
  const [capBytes, expertsBytes] = [capMb * 1e6, bytesOfExperts(prepared.checkpoint)];
  if (expertsBytes < LEAST_EXPERTS_OVER_CAP * capBytes) {
    throw new Error(
      `Expected experts of at least ${LEAST_EXPERTS_OVER_CAP} times the cap of ${gigabytes(capBytes)}, ` +
        `found ${gigabytes(expertsBytes)}. Lower --cap-mb, or ask for more with experts=N.`,
    );
  }

  const noise = createHash("shake128", { outputLength: 4 * PROMPT_TOKENS }).digest();
  const prompt = Array.from({ length: PROMPT_TOKENS }, (_, i) => noise.readUInt32LE(4 * i) % sizes.vocabulary);
  const task = { ...prepared, capBytes, threads, prompt, timedTokens };
  const rounds = Array.from({ length: roundCount }, (): Round => {
    const k3 = runK3(task);
    const llama = runLlama(task, k3.tokens);
    checkConditions(task, k3, llama, expertsBytes);
    return { k3, llama, agreement: compareLogits(k3, llama) };
  });

  const [{ k3, agreement }] = rounds;
  const shape = Object.entries(sizes).map(([name, value]) => `${name}=${value}`);
  console.log(`${cpus()[0].model}, ${threads} threads; llama.cpp from node-llama-cpp ${NODE_LLAMA_CPP_VERSION}.
Synthetic K3 with the release's sizes but for ${shape.join(" ")}.
${gigabytes(expertsBytes)} of experts under a cap of ${gigabytes(capBytes)}, cold. \
${timedTokens} tokens timed after ${SETTLING_TOKENS}. Rounds: ${roundCount}.

${table(rounds, task)}

The top token agrees in ${agreement.sameTopTokens} of ${agreement.passes} passes, \
and the logits' median cosine is ${agreement.medianCosine.toFixed(4)} (least ${agreement.leastCosine.toFixed(4)}).
k3's plan: ${k3.plan.passRows} rows a pass, ${k3.plan.cachedExperts} cached experts, \
${k3.plan.streamedLayers.length} streamed layers.`);
}

try {
  main();
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
