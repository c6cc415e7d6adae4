// Runs a task on a model. The HTTP server, batches and workers all answer through here.
import type { Model } from "@k3-engine/moe-runtime";
import { Choice } from "./choice.ts";
import { type Draw, oddsOf } from "./draw.ts";
import type { Task } from "./task.ts";
import { Wire } from "./wire.ts";

export interface AnswerOptions {
  /** Letters and digits, at most 24, from which the ids of the response and its tool calls are made. */
  readonly id: string;
  readonly modelName: string;
  /** Serves a task that has no seed. */
  readonly seed: number;
  readonly signal?: AbortSignal;
  /** What `onDraw` gave in an interrupted attempt with the same task, seed and model. The answer goes on from there. */
  readonly earlier?: readonly Draw[];
  /** Gets each new draw. If it throws, the answer fails with that error. */
  onDraw?(draw: Draw): void;
  /** Gets the share of a prompt that has been read. */
  onPromptProgress?(share: number): void;
  /** Gets the chunks of a stream, those of `earlier` too. The first comes before any work. */
  onChunk?(chunk: object): void;
}

/** Resolves to the whole response. It settles only once all of its generations have ended. */
export async function answer(model: Model, task: Task, options: AnswerOptions): Promise<object> {
  const { tokenizer } = model.info;
  const { earlier = [], onDraw, onChunk } = options;
  const wire = new Wire(task, tokenizer, options);
  const failed = new AbortController();
  const { signal } = failed;
  const follow = (): void => failed.abort(options.signal?.reason);

  function take(choice: Choice, draw: Draw): void {
    for (const piece of choice.push(draw)) onChunk?.(wire.piece(choice, piece));
  }

  async function complete(choice: Choice): Promise<void> {
    for (const chunk of wire.opening(choice)) onChunk?.(chunk);
    for (const draw of earlier) if (draw.choice === choice.index && !choice.finishReason) take(choice, draw);
    if (!choice.finishReason) {
      for await (const draw of draws(
        model,
        task,
        choice,
        task.seed ?? options.seed,
        signal,
        options.onPromptProgress,
      )) {
        onDraw?.(draw);
        take(choice, draw);
        if (choice.finishReason) break;
      }
    }
    onChunk?.(wire.closing(choice));
  }

  const length = task.prompts.length * task.choicesPerPrompt;
  const choices = Array.from({ length }, (_, index) => new Choice(index, task, tokenizer));
  options.signal?.throwIfAborted();
  // Not AbortSignal.any, for which a long-lived signal keeps a record of every answer.
  options.signal?.addEventListener("abort", follow);
  await Promise.all(choices.map((choice) => complete(choice).catch((error) => failed.abort(error))));
  options.signal?.removeEventListener("abort", follow);
  signal.throwIfAborted();
  if (task.streamUsage) onChunk?.(wire.usageChunk(choices));
  return wire.response(choices);
}

/** A draw depends on the seed and its position alone, so the tokens so far can simply be made a part of the prompt. */
async function* draws(
  model: Model,
  task: Task,
  choice: Choice,
  seed: number,
  signal: AbortSignal,
  onPromptProgress: AnswerOptions["onPromptProgress"],
): AsyncGenerator<Draw> {
  const { prompts, choicesPerPrompt, maxTokens, temperature, topP, ignoreEos, alternatives } = task;
  const prompt = prompts[Math.floor(choice.index / choicesPerPrompt)];
  const generation = model.generate([...prompt, ...choice.tokens], {
    maxTokens: maxTokens - choice.tokens.length,
    // OpenAI's seeds have 64 bits.
    seed: (seed % 2 ** 52) + (choice.index % choicesPerPrompt),
    temperature,
    topP,
    ignoreEos,
    signal,
    onPromptProgress,
  });
  for await (const { token, logits } of generation.steps()) {
    yield {
      choice: choice.index,
      token,
      ...(alternatives !== undefined && { odds: oddsOf(logits, token, alternatives) }),
      ...(generation.finishReason && { end: generation.finishReason }),
      ...(choice.tokens.length === 0 && { cachedTokens: generation.stats.cachedTokens }),
    };
  }
}
