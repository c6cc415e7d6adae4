// Runs a request on a model, whatever its protocol. The HTTP server, batches and workers all answer through here.
import { createHash } from "node:crypto";
import type { GenerationState, Model, SampledToken } from "@k3-engine/moe-runtime";
import { anySignal, sum } from "@k3-engine/moe-runtime/internal";
import { Choice } from "./choice.ts";
import { echoOf } from "./echo.ts";
import type { PreparedRequest, ResponseNames, Usage } from "./request.ts";
import { logprobsOf, type SavedToken } from "./saved-token.ts";

export const DEFAULT_MODEL_NAME = "k3";

export interface AnswerOptions extends Omit<ResponseNames, "fingerprint"> {
  /** Serves a request that has no seed. */
  readonly seed: number;
  readonly signal?: AbortSignal;
  /** What `onToken` gave in an earlier try with the same request, seed and model, whatever its limit was. */
  readonly earlier?: readonly SavedToken[];
  /** Gets each new token. If it throws, the answer fails with that error. */
  onToken?(token: SavedToken): void;
  /** Gets the share of a prompt that has been read. */
  onPromptProgress?(share: number): void;
  /** Gets the chunks of a stream, those of `earlier` too. The first comes before any work. */
  onChunk?(chunk: object): void;
}

/** Resolves to the whole response. It settles only once all of its generations have ended. */
export async function answer(
  model: Model,
  request: PreparedRequest,
  options: AnswerOptions,
): Promise<{ body: object; usage: Usage }> {
  const { id, modelName, earlier = [], onChunk } = options;
  const { tokenizer } = model.info;
  const format = request.format({ id, modelName, fingerprint: model.fingerprint }, tokenizer);
  const failed = new AbortController();
  using either = anySignal(options.signal, failed.signal);
  const { signal } = either;
  const send = (chunks: object[]): void => {
    for (const chunk of chunks) onChunk?.(chunk);
  };

  async function complete(choice: Choice): Promise<void> {
    if (request.echo) choice.echo = await echoes[Math.floor(choice.index / request.choicesPerPrompt)];
    send(format.opening(choice));
    const generation = begin(model, request, choice, { ...options, signal });
    for await (const event of generation.events()) {
      choice.add(event);
      send(format.chunks(choice, event));
    }
    // A lower limit ends a reply among its earlier tokens.
    choice.tokens.length = generation.tokens.length;
  }

  const length = request.prompts.length * request.choicesPerPrompt;
  const choices = Array.from({ length }, (_, index) => new Choice(index, earlier, tokenizer));
  signal.throwIfAborted();
  const echoes = request.echo ? request.prompts.map((ids) => echoOf(model, ids, request.topLogprobs, signal)) : [];
  await Promise.all(choices.map((choice) => complete(choice).catch((error) => failed.abort(error))));
  signal.throwIfAborted();
  const usage = usageOf(request, choices);
  send(format.closing(usage, choices));
  return { body: format.whole(choices, usage), usage };
}

function begin(model: Model, request: PreparedRequest, choice: Choice, options: AnswerOptions): GenerationState {
  const { chat, choicesPerPrompt, maxTokens, topLogprobs } = request;
  const { signal, onPromptProgress, earlier = [] } = options;
  const hashedSeed = choicesPerPrompt > 1 && (earlier.length === 0 || earlier.some((token) => token.hashedSeed));
  const promptIds = request.prompts[Math.floor(choice.index / choicesPerPrompt)];

  function onToken({ token, logits }: SampledToken): void {
    const saved = {
      choice: choice.index,
      token,
      ...(topLogprobs !== undefined && { odds: logprobsOf(logits, token, topLogprobs) }),
      ...(generation.finishReason && { end: generation.finishReason }),
      ...(choice.tokens.length === 0 && {
        cachedTokens: generation.stats.cachedTokens,
        ...(hashedSeed && { hashedSeed }),
      }),
    };
    options.onToken?.(saved);
    choice.tokens.push(saved);
  }

  // OpenAI's seeds have 64 bits.
  const [first, rank] = [(request.seed ?? options.seed) % 2 ** 52, choice.index % choicesPerPrompt];
  const seed = hashedSeed && rank > 0 ? seedOfChoice(first, rank) : first + rank;
  const continueFrom = choice.tokens.map(({ token }) => token);
  const settings = { ...request.options, maxTokens, seed, continueFrom, signal, onPromptProgress, onToken };
  const generation = chat ? model.chat(chat, { ...settings, promptIds }) : model.generate(promptIds, settings);
  return generation;
}

/** With a sum, choice 1 of seed 1 would be choice 0 of seed 2. */
function seedOfChoice(seed: number, rank: number): number {
  return createHash("sha256").update(`${seed} ${rank}`).digest().readUIntBE(0, 6);
}

function usageOf({ prompts, choicesPerPrompt: n }: PreparedRequest, choices: readonly Choice[]): Usage {
  const cached = choices.map(({ tokens }) => tokens[0]?.cachedTokens ?? 0);
  return {
    prompt: sum(prompts.map(({ length }) => length)),
    cached: sum(prompts.map((_, at) => Math.min(...cached.slice(at * n, (at + 1) * n)))),
    reply: sum(choices.map(({ tokens }) => tokens.length)),
    reasoning: sum(choices.map(({ reasoningTokens }) => reasoningTokens)),
  };
}
