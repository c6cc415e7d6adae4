// Parsers for flag values, and the flags that every command with a model shares.
import { existsSync } from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";

export function wholeNumber(min: number, max: number = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    const range = max === Number.MAX_SAFE_INTEGER ? `, ${min} or more` : ` from ${min} to ${max}`;
    throw new InvalidArgumentError(`Expected a whole number${range}.`);
  };
}

export function numberIn(min: number, max: number = Number.MAX_VALUE): (text: string) => number {
  return (text) => {
    if (text.trim() !== "" && Number(text) >= min && Number(text) <= max) return Number(text);
    const range = max === Number.MAX_VALUE ? `, ${min} or more` : ` from ${min} to ${max}`;
    throw new InvalidArgumentError(`Expected a number${range}.`);
  };
}

/** Also takes the JSON array that `k3 tokenize` prints. The model decides which ids are in range. */
export function idList(text: string): number[] {
  const words = text
    .trim()
    .replace(/^\[(.*)\]$/s, "$1")
    .trim()
    .split(/\s*,\s*|\s+/);
  if (words.every((word) => /^-?\d+$/.test(word))) return words.map(Number);
  throw new InvalidArgumentError("Expected whole numbers with commas between them, such as 1,2,3.");
}

const SIZE_UNITS = ["", "k", "m", "g", "t"];

/** Bytes, from such as 40GB, 512MiB, 1.5TB or 0. A bare 40 is refused, since it could mean either. */
export function size(text: string): number {
  if (text === "0") return 0;
  const [, number, prefix = "", binary] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])(i)?)?b$/.exec(text.toLowerCase()) ?? [];
  const bytes = Math.round(Number(number) * (binary ? 1024 : 1000) ** SIZE_UNITS.indexOf(prefix));
  if (Number.isSafeInteger(bytes)) return bytes;
  throw new InvalidArgumentError("Expected a size such as 40GB, 512MiB or 0.");
}

/** DIR or DIR=SIZE. An "=" belongs to the path if that folder exists, or if a "/" comes after it. */
export function folderAndSize(text: string): { path: string; maxBytes?: number } {
  const [, path = text, limit] = existsSync(text) ? [] : (/^(.*)=([^=/]*)$/s.exec(text) ?? []);
  if (path === "") throw new InvalidArgumentError("Expected a folder, as DIR or DIR=SIZE.");
  return limit === undefined ? { path } : { path, maxBytes: size(limit) };
}

/** A web page's origin, as a browser writes it. */
export function origin(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.host && !url.host.includes("*")) return `${url.protocol}//${url.host}`;
  throw new InvalidArgumentError("Expected one origin, such as http://localhost:3000.");
}

/** For a flag that may be given several times. */
export function repeated<T>(parse: (text: string) => T): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...earlier, parse(text)];
}

export interface SamplingFlags {
  readonly temperature?: number;
  readonly topP?: number;
  readonly seed?: number;
}

export function samplingFlags(command: Command): Command {
  return command
    .option("--temperature <t>", "0 picks the likeliest token (default: the model's advice, 1 for K3)", numberIn(0))
    .option(
      "--top-p <p>",
      "sample from the likeliest tokens that hold this share (default: 0.95 for K3)",
      numberIn(0, 1),
    )
    .option("--seed <n>", "the same seed gives the same text (default: random)", wholeNumber(0));
}

const EFFORTS = ["none", "low", "high", "max"] as const;
export type Effort = (typeof EFFORTS)[number];

export function effortFlag(description: string): Option {
  return new Option("--effort <level>", description).choices(EFFORTS);
}

export interface EngineFlags {
  readonly exact?: boolean;
  readonly backend: "auto" | "cpu" | "metal" | "cuda";
  readonly gpuMemory?: number;
  readonly drafter?: string;
  readonly threads?: number;
  readonly context?: number;
  readonly memory?: number;
  readonly cache?: number;
  readonly trunkCopy?: string;
  readonly state?: string;
  readonly stateSize?: number;
  /** Not a flag: false for a command that repeats a prompt to time it. */
  readonly reuseState?: boolean;
  readonly drive?: string[];
  readonly trace?: string;
}

/** The binding reads a limit of 0 as none at all. */
function gpuSize(text: string): number {
  if (size(text) > 0) return size(text);
  throw new InvalidArgumentError("Expected a size above 0, such as 24GB. To use no GPU, write --backend cpu.");
}

export function backendFlags(command: Command): Command {
  return command
    .addOption(
      new Option("--backend <name>", "where to compute; auto takes a GPU that passes a self-test")
        .choices(["auto", "cpu", "metal", "cuda"])
        .default("auto"),
    )
    .option("--gpu-memory <size>", "the most of an NVIDIA card's memory to use (default: what is free)", gpuSize);
}

export function engineFlags(command: Command): void {
  backendFlags(command.optionsGroup("Engine:"))
    .option("--exact", "keep the released trunk and compute in float32 throughout (default: an int8 trunk)")
    .option(
      "--drive <dir>",
      "a further folder with shards or copies; repeatable (placed drives need no flag)",
      (dir, dirs: string[] = []) => [...dirs, dir],
    )
    .option("--memory <size>", "the most memory to use, such as 96GB (default: what the machine has free)", size)
    .option("--cache <size>", "memory for experts, or 0 (default: what is left)", size)
    .addOption(
      new Option(
        "--trunk-copy <dir>",
        "where to save the int8 trunk for faster starts, or none (default: the cache folder)",
      ).env("K3_TRUNK_COPY"),
    )
    .addOption(
      new Option(
        "--state <dir>",
        "where to save prompts' states for later runs, or none (default: the cache folder, for large models)",
      ).env("K3_STATE"),
    )
    .option("--state-size <size>", "the most that saved states take, over all models (default: 20GB)", size)
    .option(
      "--drafter <name>",
      "auto, none, ngram or a small model; never changes the text (default: auto; in bench, none)",
    )
    .option("--trace <file>", "record every read, for k3 report")
    .option("--threads <n>", "compute threads (default: one per core)", wholeNumber(1, 256))
    .option(
      "--context <n>",
      "the most tokens in prompt and reply together (default: the model's limit)",
      wholeNumber(1),
    );
}

/** `--trunk-copy` as the runtime takes it. */
export function trunkCopyOf({ trunkCopy }: Pick<EngineFlags, "trunkCopy">): string | false | undefined {
  return trunkCopy === "none" ? false : trunkCopy || undefined;
}

/** `--state` as the runtime takes it. */
export function stateFolderOf({ state }: Pick<EngineFlags, "state">): string | false | undefined {
  return state === "none" ? false : state || undefined;
}
