import { type Generation, inspectModel, type Prompt, type ReadStats } from "@k3-engine/moe-runtime";
import type { ChatRequest } from "@k3-engine/tokenizer";
import prettyBytes from "pretty-bytes";
import { load, openBackend } from "../engine/load.ts";
import type { EngineFlags } from "../flags/engine.ts";
import type { Effort, SamplingFlags } from "../flags/reply.ts";
import { OutputFile } from "../io/output-file.ts";
import { interruption, UsageError } from "../io/process.ts";
import { describePace, ReplyPrinter, type ReplyText } from "../io/reply.ts";
import { note, Progress } from "../io/status.ts";
import { readText } from "../io/text-input.ts";
import { resolveModel } from "../model-name.ts";

interface RunFlags extends EngineFlags, SamplingFlags {
  readonly promptFile?: string;
  readonly promptIds?: number[];
  readonly chat?: boolean;
  readonly system?: string;
  readonly effort?: Effort;
  readonly maxTokens?: number;
  readonly ignoreEos?: boolean;
  readonly logits?: string;
  readonly json?: boolean;
}

/** Few replies come near a generous limit. One that goes further takes its memory from the cache. */
const PLANNED_REPLY_TOKENS = 4096;

export async function run(source: string, argument: string | undefined, flags: RunFlags): Promise<void> {
  const prompt = await readPrompt(argument, flags);
  const signal = interruption();
  // Whatever can be refused is refused before the trunk loads, which takes minutes.
  using info = await inspectModel(await resolveModel(source, { signal }), { context: flags.context });
  const ids = info.encodePrompt(prompt);
  await using backend = await openBackend(flags, signal);
  await using logitsFile = flags.logits === undefined ? undefined : await OutputFile.open(flags.logits);
  const { maxTokens = flags.chat ? 4096 : 256, temperature, topP, seed, ignoreEos } = flags;
  const total = Math.min(ids.length + Math.min(maxTokens, PLANNED_REPLY_TOKENS), info.contextLimit);
  await using model = await load(info, backend, flags, signal, { prompt: ids.length, total });

  using progress = new Progress(`Reading the prompt's ${ids.length} token${ids.length === 1 ? "" : "s"}`);
  const onPromptProgress = (share: number): void => progress.update(share);
  const generation = model.generate(ids, { maxTokens, temperature, topP, seed, ignoreEos, signal, onPromptProgress });
  const chat = flags.chat ? { tokenizer: info.tokenizer, request: prompt as ChatRequest } : undefined;
  let reply: ReplyText;
  {
    using printer = new ReplyPrinter(generation, chat, flags.json);
    await logitsFile?.write("");
    for await (const step of generation.steps()) {
      progress[Symbol.dispose]();
      await logitsFile?.write(new Uint8Array(step.logits.buffer, step.logits.byteOffset, step.logits.byteLength));
      printer.push(step);
    }
    reply = printer.finish();
  }

  const { tokens, finishReason } = generation;
  if (flags.json) {
    const memory = { plan: model.plan, peakBytes: 1024 * process.resourceUsage().maxRSS };
    const stats = { ...generation.stats, ...model.readStats(), memory };
    console.log(JSON.stringify({ ...reply, tokens, finishReason, stats }));
  } else if (!info.hasTokenizer) {
    console.log(JSON.stringify(tokens));
  }
  note(summary(generation, model.readStats()));
  if (flags.chat && finishReason === "length") note("The reply was cut short. Raise --max-tokens or lower --effort.");
}

async function readPrompt(argument: string | undefined, flags: RunFlags): Promise<Prompt> {
  const given = [argument, flags.promptFile, flags.promptIds].filter((source) => source !== undefined).length;
  if (given > 1 || (given === 0 && process.stdin.isTTY)) {
    throw new UsageError(
      "Give the prompt in one way: as an argument, on standard input, by --prompt-file or --prompt-ids.",
    );
  }
  if (flags.promptIds) return flags.promptIds;
  const content = argument ?? (await readText(flags.promptFile));
  if (!flags.chat) return content;
  const system = flags.system === undefined ? [] : [{ role: "system", content: flags.system } as const];
  return { messages: [...system, { role: "user", content }], reasoning_effort: flags.effort };
}

function summary({ tokens, stats }: Generation, { expertBytesRead }: ReadStats): string {
  const cached = stats.cachedTokens > 0 ? ` Prompt tokens reused: ${stats.cachedTokens}.` : "";
  const { proposed, accepted } = stats.draft;
  const drafts = proposed > 0 ? ` Drafts accepted: ${accepted} of ${proposed}.` : "";
  // On a terminal, piped text may have left the cursor in the middle of a line.
  return (
    `${process.stdout.isTTY ? "" : "\n"}${describePace({ tokens, stats })} ` +
    `Experts read from disk: ${prettyBytes(expertBytesRead)}.${cached}${drafts}`
  );
}
