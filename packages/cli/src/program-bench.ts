// Registers the commands under `k3 bench`.
import { type Command, InvalidArgumentError, Option } from "commander";
import { engineFlags, MODEL } from "./flags/engine.ts";
import { listOf, once, size, wholeNumber } from "./flags/values.ts";

const actions = (): Promise<typeof import("./commands/bench.ts")> => import("./commands/bench.ts");

export function addBenchCommands(bench: Command): void {
  onDrives(bench.command("drives").description("measure each drive's read rate, alone and all together")).action(
    async (folders, flags) => (await actions()).drives("rates", folders, flags),
  );
  onDrives(bench.command("ladder").description("time barriers of 16 experts on one drive, then two, up to all"))
    .option("--barriers <n>", "barriers in each run", wholeNumber(1, 10_000), 4)
    .action(async (folders, flags) => (await actions()).drives("ladder", folders, flags));

  for (const [phase, what, tokens] of [
    ["decode", "tokens to generate", 16],
    ["prefill", "tokens in the prompt", 512],
  ] as const) {
    const command = measuring(bench.command(phase).description(`time a model's ${phase}, in tokens/s and expert GB/s`))
      .argument("<model>", MODEL)
      .option("--tokens <n>", what, wholeNumber(1), tokens)
      .action(async (model, flags) => (await actions()).speed(phase, model, flags));
    engineFlags(command, {
      cache: "memory for experts (default: 0)",
      drafter: "auto, none, ngram or a small model (default: none)",
      state: false,
      stateSize: false,
    });
  }

  addRehearsal(bench);

  const quality = bench
    .command("quality")
    .description("score a text: perplexity, and how far the default path is from --exact")
    .argument("<model>", MODEL)
    .requiredOption("--text <file>", "the text to score", once(String))
    .option("--max-tokens <n>", "use only the text's first tokens (default: all)", wholeNumber(2))
    .option("--window <n>", "tokens that are scored together (default: 512, or a smaller context)", wholeNumber(2))
    .option("--json", "print one JSON object")
    .addHelpText("after", "\nThe exact path runs first, then the default one. With --exact, only the first runs.")
    .action(async (model, flags) => (await actions()).quality(model, flags));
  engineFlags(quality, { state: false, stateSize: false, drafter: false });

  bench
    .command("checkpoint")
    .description("write a checkpoint of seeded random weights in K3's layout")
    .argument("<folder>", "a new or empty folder")
    .argument("[sizes...]", "NAME=N replaces a size of the preset, such as layers=3 experts=64")
    .addOption(new Option("--preset <name>", "the sizes to start from").choices(["tiny", "release"]).default("tiny"))
    .option("--seed <n>", "the same seed and sizes give the same bytes", wholeNumber(0), 0)
    .option("--sparse", "leave the weights as holes, which read as zeros and take no space")
    .action(async (folder, sizes, flags) => (await actions()).checkpoint(folder, sizes, flags));
}

function addRehearsal(bench: Command): void {
  const command = bench
    .command("rehearsal")
    .description("time a model's full shape with synthetic weights, to try a machine before the download")
    .argument("[model]", "a folder or a hub name, of which only the config is needed (default: Kimi K3)")
    .addOption(
      new Option("--paced <rates>", "simulate drives in memory, at so much a second, such as 13.6GB,7.1GB")
        .argParser(listOf(rate))
        .conflicts("drive"),
    )
    .addOption(
      new Option("--prompt <n,...>", "time the first token after prompts of these lengths, or 0 for none")
        .argParser(listOf(wholeNumber(0, 2 ** 17)))
        .default([512], "512"),
    )
    .option("--tokens <n>", "tokens of decode to time, or 0 for none", wholeNumber(0, 2 ** 16), 16)
    .option("--warm-up <n>", "tokens to decode before those (default: enough to fill the cache)", wholeNumber(0, 4096))
    .option("--depth <n>", "positions of made-up context before decode (default: 0)", wholeNumber(0, 2 ** 20))
    .option("--drafts <n>", "drafts in each timed pass of decode, all accepted (default: none)", wholeNumber(1, 64))
    .option(
      "--sequences <n,...>",
      "then time so many conversations at once; max is as many as fit in memory",
      listOf((text) => (text === "max" ? text : wholeNumber(1, 256)(text))),
    )
    .option("--sequence-prompt <n>", "the prompt of each of those, in tokens (default: 1)", wholeNumber(1, 2 ** 14))
    .option("--sequence-tokens <n>", "the tokens that each of those generates (default: 4)", wholeNumber(1, 4096))
    .addOption(new Option("--preset <name>", "K3's sizes").choices(["release", "tiny"]).default("release"))
    .option("--layers <n>", "fewer layers, for a small machine (default: all)", wholeNumber(2, 93))
    .addOption(scratchSize("3GB"))
    .option("--routes <file>", "a recording of routes to replay (default: generated ones)")
    .option("--json", "print one JSON object a line, for each result")
    .action(async (model, flags) => (await actions()).rehearsal(model, flags));
  engineFlags(command, {
    drive: "a writable folder on a drive to use; repeatable",
    context: false,
    trunkCopy: false,
    state: false,
    stateSize: false,
    drafter: false,
  });
}

/** On a slower drive, one read would last long enough to be taken for a stall. */
function rate(text: string): number {
  if (size(text) >= 1e7) return size(text);
  throw new InvalidArgumentError("Expected rates of 10MB or more, such as 7.1GB.");
}

function measuring(command: Command): Command {
  return command
    .option("--rounds <n>", "how often to repeat each run; the median is shown", wholeNumber(1, 10_000), 3)
    .option("--json", "print one JSON object");
}

function onDrives(command: Command): Command {
  return measuring(command).argument("<folders...>", "a writable folder on each drive").addOption(scratchSize("1GB"));
}

function scratchSize(usual: string): Option {
  return new Option("--size <size>", "the scratch file on each drive, which is removed afterwards")
    .argParser(size)
    .default(size(usual), usual);
}
