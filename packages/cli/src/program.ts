// Registers the commands. Each imports its code only when it runs, so that `k3 --help` loads no engine.
import { createRequire } from "node:module";
import { Command, Option } from "commander";
import { engineFlags, MODEL } from "./flags/engine.ts";
import { decodingFlags, fileFlags, maxSideFlag } from "./flags/files.ts";
import { effortFlag, reasoningTokensFlag, samplingFlags } from "./flags/reply.ts";
import { folderAndSize, idList, once, origin, repeated, wholeNumber } from "./flags/values.ts";
import { nameFlagsOf } from "./io/messages.ts";
import { addBenchCommands } from "./program-bench.ts";

export function createProgram(): Command {
  const { version } = createRequire(import.meta.url)("../package.json") as { version: string };
  const program = new Command("k3")
    .description("Run Kimi K3 on one computer, streaming its experts from SSDs.")
    .version(version)
    .showHelpAfterError("(add --help for the usage)")
    .hook("preAction", (_, command) => nameFlagsOf(command))
    .exitOverride();

  const run = program
    .command("run")
    .description("continue a prompt, or answer it with --chat")
    .argument("<model>", MODEL)
    .argument("[prompt]", "the prompt; any text on standard input goes before it")
    .option("--prompt-file <file>", "read the prompt from a file", once(String))
    .addOption(
      new Option("--prompt-ids <ids>", "the prompt as token ids, such as 1,2,3")
        .argParser(once(idList))
        .conflicts("chat"),
    )
    .option("--chat", "send the prompt as a user's message; reasoning goes to standard error")
    .addOption(
      new Option("--system <text>", "a system message (implies --chat)")
        .argParser(once(String))
        .implies({ chat: true }),
    )
    .addOption(effortFlag("how much to reason (implies --chat; default: max for K3)").implies({ chat: true }))
    .addOption(reasoningTokensFlag().implies({ chat: true }))
    .option("--schema <file>", "answer with JSON that fits this JSON schema (implies --chat)", once(String))
    .option("--no-chat", "with --schema, continue the prompt as it is")
    .option("--max-tokens <n>", "the most tokens to generate (default: 32768 with --chat, else 256)", wholeNumber(0));
  samplingFlags(fileFlags(run))
    .option("--ignore-eos", "go on past the stop token")
    .option("--logits <file>", "write little-endian float32 logits, one row per generated token")
    .option("--json", "print one JSON object with the text, the tokens and statistics")
    .action(async (model, prompt, flags) => (await import("./commands/run.ts")).run(model, prompt, flags));
  engineFlags(run);

  const chat = program
    .command("chat")
    .description("talk with a model; without a terminal, each line of standard input is a message")
    .argument("<model>", MODEL)
    .option("--system <text>", "a system message", once(String))
    .addOption(
      new Option("--resume <file>", "go on with a chat that /save wrote").argParser(once(String)).conflicts("system"),
    )
    .addOption(effortFlag("how much to reason (default: max for K3)"))
    .addOption(reasoningTokensFlag())
    .option("--max-tokens <n>", "the most tokens in one reply, reasoning included (default: 32768)", wholeNumber(1))
    .action(async (model, flags) => (await import("./chat/command.ts")).chat(model, flags));
  engineFlags(samplingFlags(decodingFlags(chat)));

  const serve = program
    .command("serve")
    .description("answer OpenAI's and Anthropic's APIs over HTTP, and print its base URL when ready")
    .argument("<model>", MODEL)
    .option("--port <n>", "0 picks a free one (default: 8000)", wholeNumber(0, 65_535))
    .option("--host <address>", "where to listen; 0.0.0.0 lets other machines in (default: 127.0.0.1)")
    .addOption(new Option("--api-key <key>", "the key that clients must send (default: none)").env("K3_API_KEY"))
    .option("--max-tokens <n>", "for requests that set no limit (default: 32768 for chats, else 256)", wholeNumber(1))
    .addOption(maxSideFlag())
    .option("--max-requests <n>", "how many may run or wait; one more gets 429 (default: 128)", wholeNumber(1))
    .option("--uploads <dir>", "where /v1/files and /v1/batches keep their files (default: in the state folder)")
    .option("--allow-host <name>", "a further name under which the server is reached; repeatable", repeated(String))
    .option(
      "--allow-origin <url>",
      "a web page that may call it, as http://localhost:3000; repeatable",
      repeated(origin),
    )
    .action(async (model, flags) => (await import("./commands/serve.ts")).serve(model, flags));
  engineFlags(serve);

  const batch = program
    .command("batch")
    .description("answer a file of jobs in OpenAI's batch format; after a crash, the same command goes on")
    .argument("<model>", MODEL)
    .argument("<input>", 'JSON Lines, one {"custom_id", "method", "url", "body"} a line')
    .requiredOption("--out <file>", "the results, one line a job")
    .option(
      "--max-tokens <n>",
      "for jobs that set no limit; a higher one continues cut answers (default: 32768 for chats, else 256)",
      wholeNumber(0),
    )
    .option("--mix-models", "go on with an output that holds answers of other weights or another precision")
    .addOption(
      new Option("--dry-run", "check the jobs, and tell their tokens, memory and time; writes nothing").conflicts(
        "cancel",
      ),
    )
    .option("--on-done <command>", "a shell command to run at the end, with the outcome in K3_ variables", once(String))
    .option("--queue [url]", "hand the jobs to k3 work, through redis://HOST; without a URL, the one in K3_QUEUE")
    .option("--cancel", "with --queue: remove the jobs that a killed run of this batch left there, and answer none")
    .action(async (model, input, flags) => (await import("./jobs/batch.ts")).batch(model, input, flags));
  engineFlags(batch);

  const work = program
    .command("work")
    .description("answer the jobs of k3 batch --queue, which also sets their token limit, until Ctrl-C")
    .argument("<model>", MODEL)
    .addOption(
      new Option("--queue [url]", "redis://HOST, or rediss://USER:PASSWORD@HOST:PORT/DATABASE")
        .env("K3_QUEUE")
        .makeOptionMandatory(),
    )
    .action(async (model, flags) => (await import("./jobs/work.ts")).work(model, flags));
  engineFlags(work);

  program
    .command("status")
    .description("show the batches, servers, downloads and copies that are running on this machine")
    .option("--json", "print a JSON array")
    .action(async (flags) => (await import("./commands/status.ts")).status(flags));

  program
    .command("tokenize")
    .description("print the token ids of standard input as a JSON array")
    .argument("<model>", "a folder with the tokenizer's files, a hub name such as owner/name, or demo")
    .option("--jsonl", 'take one {"text"} object or chat request a line, and print one array a line')
    .action(async (model, flags) => (await import("./commands/tokenize.ts")).tokenize(model, flags));

  program
    .command("report")
    .description("show where the time of a run went")
    .argument("<trace>", "a file from k3 run --trace")
    .option("--html <file>", "also write a page with plots, which needs no network")
    .option("--perfetto <file>", "also write every read as Chrome trace JSON, for Perfetto")
    .option("--json", "print the summary as one JSON object")
    .action(async (trace, flags) => (await import("./commands/report.ts")).report(trace, flags));

  program
    .command("pull")
    .description("download a model from the Hugging Face hub, and print its folder; a rerun resumes")
    .argument("<repo>", "owner/name, or owner/name@revision")
    .argument("[dir]", "the folder to fill (default: the shared Hugging Face cache)")
    .option("--revision <name>", "a branch, tag or commit (default: the commit that the folder holds, else main)")
    .option("--drive <dir>", "a folder on a further drive, to take a share of the shards; repeatable", repeated(String))
    .option("--yes", "do not ask before a download of more than 20 GB")
    .action(async (repo, dir, flags) => (await import("./commands/pull.ts")).pull(repo, dir, flags));

  program
    .command("list")
    .description("show the models on this machine, and the space that each takes")
    .option("--json", "print one JSON object")
    .action(async (flags) => (await import("./commands/models.ts")).list(flags));

  program
    .command("rm")
    .description("remove what k3 downloaded or made for a model, after showing it; your own files stay")
    .argument("<model>", "a hub name or a folder that k3 list shows")
    .option("--yes", "do not ask")
    .action(async (model, flags) => (await import("./commands/models.ts")).remove(model, flags));

  program
    .command("place")
    .description("copy experts to further drives; later runs find them without flags")
    .argument("<model>", MODEL)
    .option(
      "--drive <dir[=size]>",
      "a folder to fill, up to a size such as 40GB; 0 deletes its copies; repeatable (default: the remembered drives)",
      repeated(folderAndSize),
    )
    .option("--dry-run", "show the plan, and write nothing")
    .option("--yes", "do not ask, even on a terminal")
    .addOption(
      new Option("--forget <dir>", "stop looking for a drive, and leave its files; repeatable")
        .argParser(repeated(String))
        .conflicts(["drive", "dryRun"]),
    )
    .action(async (model, flags) => (await import("./commands/place.ts")).place(model, flags));

  program
    .command("verify")
    .description("check every copy of the weights, and record the checksums that are missing")
    .argument("<model>", MODEL)
    .option("--repair", "rewrite the bad copies that k3 place made")
    .option("--drive <dir>", "a further folder with shards or copies; repeatable", repeated(String))
    .addOption(
      new Option("--reset", "record new checksums for weights that you changed on purpose").conflicts("repair"),
    )
    .action(async (model, flags) => (await import("./commands/verify.ts")).verify(model, flags));

  program
    .command("state")
    .description("show the folder and size of the prompts' states that are saved on disk")
    .addOption(
      new Option("--state <dir>", "the folder (default: the one that earlier releases saved to)").env("K3_STATE"),
    )
    .option("--clear", "remove the states of all models, and nothing else in the folder")
    .option("--json", "print one JSON object")
    .action(async (flags) => (await import("./commands/state.ts")).state(flags));

  const doctor = program
    .command("doctor")
    .description("check this machine, estimate a model's speed, and name the change that would help most")
    .argument("[model]", `${MODEL} (default: Kimi K3 as released)`)
    .option("--json", "print one JSON object")
    .action(async (model, flags) => (await import("./commands/doctor.ts")).doctor(model, flags));
  engineFlags(doctor, {
    drive: "a folder that holds weights, or could; repeatable",
    context: "the tokens to plan for, prompt and reply together (default: 768)",
    state: false,
    stateSize: false,
    drafter: false,
    trace: false,
  });

  addBenchCommands(program.command("bench").description("measure this machine, and make synthetic checkpoints"));

  return program;
}
