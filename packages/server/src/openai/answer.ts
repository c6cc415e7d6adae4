// Runs a task on a model. The HTTP server, batches and workers all answer through here.
import type { GenerationState, Model, SampledToken } from "@k3-engine/moe-runtime";
import { anySignal } from "@k3-engine/moe-runtime/internal";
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
  /** What `onDraw` gave in an interrupted attempt with the same task, seed and model, whatever its limit was. */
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
  const { earlier = [], onChunk } = options;
  const { tokenizer } = model.info;
  const wire = new Wire(task, tokenizer, options);
  const failed = new AbortController();
  using either = anySignal(options.signal, failed.signal);
  const { signal } = either;

  async function complete(choice: Choice): Promise<void> {
    for (const chunk of wire.opening(choice)) onChunk?.(chunk);
    const generation = begin(model, task, choice, { ...options, signal });
    for await (const event of generation.events()) {
      choice.add(event);
      onChunk?.(wire.chunk(choice, event));
    }
    // A lower limit ends a reply among its earlier tokens.
    choice.draws.length = generation.tokens.length;
  }

  const length = task.prompts.length * task.choicesPerPrompt;
  const choices = Array.from(
    { length },
    (_, index) =>
      new Choice(
        index,
        earlier.filter(({ choice }) => choice === index),
        tokenizer.decoder({ continuation: true }),
      ),
  );
  signal.throwIfAborted();
  await Promise.all(choices.map((choice) => complete(choice).catch((error) => failed.abort(error))));
  signal.throwIfAborted();
  if (task.streamUsage) onChunk?.(wire.usageChunk(choices));
  return wire.response(choices);
}

function begin(model: Model, task: Task, choice: Choice, options: AnswerOptions): GenerationState {
  const { chat, choicesPerPrompt, maxTokens, temperature, topP, ignoreEos, alternatives, parallelToolCalls } = task;
  const { signal, onPromptProgress, onDraw } = options;
  const promptIds = task.prompts[Math.floor(choice.index / choicesPerPrompt)];

  function onToken({ token, logits }: SampledToken): void {
    const draw = {
      choice: choice.index,
      token,
      ...(alternatives !== undefined && { odds: oddsOf(logits, token, alternatives) }),
      ...(generation.finishReason && { end: generation.finishReason }),
      ...(choice.draws.length === 0 && { cachedTokens: generation.stats.cachedTokens }),
    };
    onDraw?.(draw);
    choice.draws.push(draw);
  }

  const settings = {
    ...{ maxTokens, temperature, topP, ignoreEos, signal, onPromptProgress, onToken },
    // OpenAI's seeds have 64 bits.
    seed: ((task.seed ?? options.seed) % 2 ** 52) + (choice.index % choicesPerPrompt),
    stop: task.stops,
    cacheSalt: task.cacheSalt,
    saveState: task.saveState,
    continueFrom: choice.draws.map(({ token }) => token),
  };
  const generation = chat
    ? model.chat(chat, { ...settings, promptIds, parallelToolCalls })
    : model.generate(promptIds, settings);
  return generation;
}
