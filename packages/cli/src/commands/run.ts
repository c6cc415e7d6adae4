import type { Part } from "@k3-engine/media";
import {
  DEFAULT_CHAT_TOKENS,
  describeCacheUse,
  type GenerateOptions,
  type GenerationState,
  type Model,
} from "@k3-engine/moe-runtime";
import { samplingOf } from "@k3-engine/moe-runtime/internal";
import prettyBytes from "pretty-bytes";
import { inspect, load } from "../engine/load.ts";
import type { EngineFlags } from "../flags/engine.ts";
import type { FileFlags } from "../flags/files.ts";
import { type ChatFlags, chatRequestOf, type SamplingFlags } from "../flags/reply.ts";
import { withFlags } from "../io/messages.ts";
import { expectDistinctFiles, OutputFile } from "../io/output-file.ts";
import { endWithReader, interruption, UsageError } from "../io/process.ts";
import { expectNoPipedText, readPrompt } from "../io/prompt.ts";
import { describePace, ReplyPrinter, reportCut } from "../io/reply.ts";
import { readSchema } from "../io/schema-file.ts";
import { note, Progress, print } from "../io/status.ts";

interface RunFlags extends EngineFlags, SamplingFlags, ChatFlags, FileFlags {
  readonly promptFile?: string;
  readonly promptIds?: number[];
  readonly chat?: boolean;
  readonly schema?: string;
  readonly maxTokens?: number;
  readonly ignoreEos?: boolean;
  readonly logits?: string;
  readonly json?: boolean;
}

/** A plain text has no end of its own, so this is its length unless the user gives one. */
const CONTINUATION_TOKENS = 256;
/** Few replies come near a generous limit. One that goes further takes its memory from the cache. */
const PLANNED_REPLY_TOKENS = 4096;

export async function run(source: string, argument: string | undefined, flags: RunFlags): Promise<void> {
  const { promptFile, promptIds, seed, ignoreEos, reasoningTokens, maxSide, pdfPages } = flags;
  const files = flags.image ?? flags.file ?? [];
  if ([argument, promptFile, promptIds].filter((given) => given !== undefined).length > 1) {
    throw new UsageError("Give only one of a prompt argument, --prompt-file and --prompt-ids.");
  }
  if (files.length > 0 && !flags.chat) throw new UsageError("--image and --file need a chat. Leave out --no-chat.");
  const others = { "--schema": flags.schema, "--logits": flags.logits, "--trace": flags.trace };
  for (const path of [promptFile, ...files.map((file) => file.path)]) {
    expectDistinctFiles({ "the prompt's file": path, ...others });
  }
  const schema = flags.schema === undefined ? undefined : await readSchema(flags.schema);
  const text = promptIds ? "" : await readPrompt(argument, promptFile, files.length > 0);
  const signal = interruption();
  endWithReader();
  using info = await inspect(source, flags, signal);
  const content: Part[] = [];
  for (const { path, only } of files) {
    const { attach } = await import("../io/files.ts");
    content.push(...(await attach(info, path, { only, maxSide, pdfPages, signal })));
  }
  content.push({ type: "text", text });
  const chat = chatRequestOf(flags, schema);
  const { chat: isChat = schema && !promptIds } = flags;
  const request = isChat && { ...chat, messages: [...chat.messages, { role: "user", content } as const] };
  const ids = info.encodePrompt(promptIds ?? (request || text));
  if (schema && !request) info.tokenizer.replyGrammar({ schema });
  if (promptIds) await expectNoPipedText();
  await using logitsFile = flags.logits === undefined ? undefined : await OutputFile.open(flags.logits);
  const { maxTokens = request ? undefined : schema ? DEFAULT_CHAT_TOKENS : CONTINUATION_TOKENS } = flags;
  const total = Math.min(ids.length + Math.min(maxTokens ?? Infinity, PLANNED_REPLY_TOKENS), info.contextLimit);
  await using model = await load(info, flags, signal, { prompt: ids.length, total });

  const reading = `Reading the prompt's ${ids.length} token${ids.length === 1 ? "" : "s"}`;
  using progress = new Progress(reading);
  const options: GenerateOptions = {
    ...{ maxTokens, ...samplingOf(flags), seed, ignoreEos, signal },
    onPromptProgress: (share) => progress.onStep(reading, share),
    onImageProgress: (share, index) => progress.onStep(`Reading image ${index + 1}`, share),
    async onToken({ logits }) {
      progress.pause();
      await logitsFile?.write(new Uint8Array(logits.buffer, logits.byteOffset, logits.byteLength));
    },
  };
  const generation = request
    ? model.chat(request, { ...options, reasoningTokens, promptIds: ids })
    : model.generate(ids, { ...options, schema });
  await logitsFile?.write("");
  {
    using printer = flags.json ? undefined : new ReplyPrinter();
    for await (const event of generation.events()) printer?.show(event);
  }

  const { tokens, finishReason } = generation;
  if (flags.json) {
    const { content, ...parts } = generation.reply;
    const memory = { plan: model.plan, peakBytes: 1024 * process.resourceUsage().maxRSS };
    const stats = { ...generation.stats, ...model.readStats(), memory };
    print(JSON.stringify({ text: content, ...(request && parts), tokens, finishReason, stats }));
  } else if (!info.hasTokenizer) {
    print(JSON.stringify(tokens));
  }
  note(summary(generation, model));
  // JSON that is cut short is of no use, whoever set the limit.
  if ((request || schema) && (reportCut(generation, flags) || (schema && generation.cutBy))) process.exitCode = 1;
  if (!request && !schema && finishReason === "length" && flags.maxTokens === undefined) {
    note(`The text was cut short at ${tokens.length} tokens. --max-tokens sets how much of it to write.`);
  }
}

function summary(generation: GenerationState, model: Model): string {
  const { stats } = generation;
  const cached = stats.cachedTokens > 0 ? ` Prompt tokens reused: ${stats.cachedTokens}.` : "";
  const { proposed, accepted } = stats.draft;
  const drafts = proposed > 0 ? ` Drafts accepted: ${accepted} of ${proposed}.` : "";
  // On a terminal, piped text may have left the cursor in the middle of a line.
  return (
    `${process.stdout.isTTY ? "" : "\n"}${describePace(generation)} ` +
    `Experts read from disk: ${prettyBytes(model.readStats().expertBytesRead)}.${cached}${drafts} ${withFlags(describeCacheUse(model))}`
  ).trimEnd();
}
