// The model and the flags that say how it is loaded. Each is defined here once, for every command that takes it.
import { type Command, InvalidArgumentError, Option } from "commander";
import { repeated, size, wholeNumber } from "./values.ts";

/** The help for a MODEL argument. */
export const MODEL = "a checkpoint folder, a hub name such as owner/name, or demo";

export interface EngineFlags {
  readonly exact?: boolean;
  readonly backend: "auto" | "cpu" | "metal" | "cuda";
  readonly gpuMemory?: number;
  readonly drafter?: string;
  readonly threads?: number;
  readonly context?: number;
  readonly memory?: number;
  readonly cache?: number;
  readonly wire?: boolean;
  readonly trunkCopy?: string;
  readonly state?: string;
  readonly stateSize?: number;
  readonly drive?: string[];
  readonly trace?: string;
}

/** The binding reads a limit of 0 as none at all. */
function gpuSize(text: string): number {
  if (size(text) > 0) return size(text);
  throw new InvalidArgumentError("Expected a size above 0, such as 24GB. To use no GPU, write --backend cpu.");
}

function engineOptions(): Record<keyof EngineFlags, Option> {
  return {
    backend: new Option("--backend <name>", "where to compute; auto takes a GPU that passes a self-test")
      .choices(["auto", "cpu", "metal", "cuda"])
      .default("auto"),
    threads: new Option("--threads <n>", "compute threads (default: one per core)").argParser(wholeNumber(1, 256)),
    exact: new Option("--exact", "keep the released trunk and compute in float32 throughout (default: an int8 trunk)"),
    context: new Option(
      "--context <n>",
      "the most tokens in prompt and reply together (default: the model's limit)",
    ).argParser(wholeNumber(1)),
    drive: new Option(
      "--drive <dir>",
      "a further folder with shards or copies; repeatable (placed drives need no flag)",
    ).argParser(repeated(String)),
    memory: new Option(
      "--memory <size>",
      "the most memory to use, such as 96GB (default: what the machine has free)",
    ).argParser(size),
    gpuMemory: new Option(
      "--gpu-memory <size>",
      "the most of an NVIDIA GPU's memory to use (default: what is free)",
    ).argParser(gpuSize),
    cache: new Option("--cache <size>", "memory for experts, or 0 (default: what is left)").argParser(size),
    wire: new Option("--no-wire", "wire and lock no memory, so that the system can page all of it; slower on a Mac"),
    trunkCopy: new Option(
      "--trunk-copy <dir>",
      "where to save the int8 or packed trunk for faster starts, or none (default: the cache folder)",
    ).env("K3_TRUNK_COPY"),
    state: new Option(
      "--state <dir>",
      "save prompts' states, with their tokens, in this folder for later runs (default: none)",
    ).env("K3_STATE"),
    stateSize: new Option(
      "--state-size <size>",
      "the most that saved states take, over all models (default: 20GB)",
    ).argParser(size),
    drafter: new Option(
      "--drafter <name>",
      "auto, none, ngram or a small model; never changes the text (default: auto)",
    ),
    trace: new Option("--trace <file>", "record every read, for k3 report"),
  };
}

/** `changes` gives a flag other help where the command has another default, or `false` where it would do nothing. */
export function engineFlags(command: Command, changes: Partial<Record<keyof EngineFlags, string | false>> = {}): void {
  for (const [name, option] of Object.entries(engineOptions())) {
    const help = changes[name as keyof EngineFlags] ?? option.description;
    if (help === false) continue;
    option.description = help;
    command.addOption(option.helpGroup("Engine:"));
  }
}

/** `--trunk-copy` or `--state`, as the runtime takes it. */
export function folderOf(flag?: string): string | false | undefined {
  return flag === "none" ? false : flag || undefined;
}
