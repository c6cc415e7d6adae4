import { type Command, Option } from "commander";
import { engineFlags, size, wholeNumber } from "../flags.ts";

export function addBenchCommands(bench: Command): void {
  onDrives(bench.command("drives").description("measure each drive's read rate, alone and all together")).action(
    async (folders, flags) => (await import("./drives.ts")).drives(folders, flags),
  );
  onDrives(bench.command("ladder").description("time barriers of 16 experts on one drive, then two, up to all"))
    .option("--barriers <n>", "barriers in each run", wholeNumber(1, 10_000), 4)
    .action(async (folders, flags) => (await import("./drives.ts")).ladder(folders, flags));

  for (const [phase, what, tokens] of [
    ["decode", "tokens to generate", 16],
    ["prefill", "tokens in the prompt", 512],
  ] as const) {
    const command = measuring(bench.command(phase).description(`time a model's ${phase}, in tokens/s and expert GB/s`))
      .argument("<model>", "a checkpoint folder, a hub name such as owner/name, or demo")
      .option("--tokens <n>", what, wholeNumber(1), tokens)
      .action(async (model, flags) => (await import("./model.ts")).benchModel(phase, model, flags));
    engineFlags(command);
  }

  const quality = bench
    .command("quality")
    .description("score a text: perplexity, and how far the default path is from --exact")
    .argument("<model>", "a checkpoint folder, a hub name such as owner/name, or demo")
    .requiredOption("--text <file>", "the text to score")
    .option("--max-tokens <n>", "use only the text's first tokens (default: all)", wholeNumber(2))
    .option("--window <n>", "tokens that are scored together (default: 512, or a smaller context)", wholeNumber(2))
    .option("--json", "print one JSON object")
    .addHelpText("after", "\nThe exact path runs first, then the default one. With --exact, only the first runs.")
    .action(async (model, flags) => (await import("./quality.ts")).quality(model, flags));
  engineFlags(quality);

  bench
    .command("checkpoint")
    .description("write a checkpoint of seeded random weights in K3's layout")
    .argument("<folder>", "a new or empty folder")
    .argument("[sizes...]", "NAME=N replaces a size of the preset, such as layers=3 experts=64")
    .addOption(new Option("--preset <name>", "the sizes to start from").choices(["tiny", "release"]).default("tiny"))
    .option("--seed <n>", "the same seed and sizes give the same bytes", wholeNumber(0), 0)
    .option("--sparse", "leave the weights as holes, which read as zeros and take no space")
    .action(async (folder, sizes, flags) => (await import("./checkpoint.ts")).checkpoint(folder, sizes, flags));
}

function measuring(command: Command): Command {
  return command
    .option("--rounds <n>", "how often to repeat each run; the median is shown", wholeNumber(1, 10_000), 3)
    .option("--json", "print one JSON object");
}

function onDrives(command: Command): Command {
  const scratch = new Option("--size <size>", "the scratch file on each drive, which is removed afterwards");
  return measuring(command)
    .argument("<folders...>", "a writable folder on each drive")
    .addOption(scratch.argParser(size).default(1e9, "1GB"));
}
