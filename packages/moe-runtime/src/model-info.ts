import { existsSync } from "node:fs";
import { join } from "node:path";
import type { StoreLayout } from "@k3-engine/expert-store";
import { listTensors, metadataFolder, quote, readConfig } from "@k3-engine/expert-store/internal";
import {
  type ChatRequest,
  type ImagePart,
  loadTokenizer,
  TextTooLongError,
  type Tokenizer,
} from "@k3-engine/tokenizer";
import { type Advice, readAdvice } from "./advice.ts";
import { hasImages, requestToRender } from "./chat-request.ts";
import { COUNT, checkOptions } from "./check-options.ts";
import { ModelError, RequestError, SetUpError } from "./errors.ts";

import { checkImagePart } from "./images/parts.ts";
import { type Grid, gridOf, type PlacedImage } from "./images/preprocess.ts";
import type { Architecture } from "./models/architecture.ts";
import { architectureOf } from "./models/index.ts";
import { NO_PIXELS_FILE, readTower, type Tower } from "./models/tower-config.ts";
import { layoutOf } from "./weights/model-weights.ts";

/** Plain text, in which chat markers are ordinary characters; or a chat; or token ids. */
export type Prompt = string | ChatRequest | readonly number[];

/** What a model's small files say. It is quick to get, so a bad prompt can be refused before the weights load. */
export interface ModelInfo extends Disposable {
  readonly folder: string;
  /** The tensors that the model reads, as `@k3-engine/expert-store` wants them. */
  readonly layout: StoreLayout;
  readonly vocabularySize: number;
  /** The most tokens that a prompt and its reply may have together. */
  readonly contextLimit: number;
  /** The same, if `context` had not lowered it. */
  readonly modelContextLimit: number;
  /** Without one, prompts must be token ids and no text comes back. */
  readonly hasTokenizer: boolean;
  /** Throws if there is none. */
  readonly tokenizer: Tokenizer;
  /** Throws a `RequestError` for a prompt that is empty, too long or outside the vocabulary, or whose schemas cannot be enforced. */
  encodePrompt(prompt: Prompt): number[];
  /**
   * Compiles a chat's schemas without holding up the event loop, as `encodePrompt` and `chat` would. They then find the
   * result, or the refusal, so this never rejects.
   */
  compileSchemas(request: ChatRequest): Promise<void>;
  /** Whether a chat may hold images. */
  readonly hasVision: boolean;
  /** Without `hasVision`, a sentence that says why. */
  readonly imageRefusal?: string;
  /** The tokens that an image takes, beside about ten that frame it. Throws a `RequestError` without `hasVision`. */
  imageTokens(part: ImagePart): number;
}

export interface InspectOptions {
  /** Lowers the model's context limit, in tokens. */
  readonly context?: number;
}

const TOKENIZER_FILES = ["tiktoken.model", "tokenizer.json", "tokenizer_config.json"];

function hasTokenizer(folder: string): boolean {
  return TOKENIZER_FILES.some((file) => existsSync(join(folder, file)));
}

export class ModelFiles implements ModelInfo {
  readonly vocabularySize: number;

  private constructor(
    readonly folder: string,
    readonly architecture: Architecture,
    readonly contextLimit: number,
    readonly advice: Advice,
    private readonly optionalTokenizer: Tokenizer | undefined,
  ) {
    this.vocabularySize = architecture.embedding.rows;
  }

  static async open(source: string, { context }: InspectOptions): Promise<ModelFiles> {
    const folder = await metadataFolder(source);
    const architecture: Architecture = await readArchitecture(folder, () => info.tokenizer);
    const limit = architecture.contextLimit;
    if (context !== undefined && !(Number.isInteger(context) && context > 0 && context <= limit)) {
      throw new RequestError(`Expected a context of 1 to ${limit} tokens, this model's limit, got ${context}.`);
    }
    const advised = await readAdvice(folder, architecture.sampling);
    const imageTokens = (part: ImagePart): number => info.imageTokens(part);
    const tokenizer = hasTokenizer(folder) ? await loadTokenizer(folder, { imageTokens }) : undefined;
    const advice = {
      ...advised,
      stopTokens: [...new Set([...(advised.stopTokens ?? []), ...(tokenizer?.stopTokens ?? [])])],
    };
    const info: ModelFiles = new ModelFiles(source, architecture, context ?? limit, advice, tokenizer);
    return info;
  }

  /** Only this class knows the architecture, so a look-alike cannot stand for it. */
  static of(info: ModelInfo): ModelFiles {
    if (info instanceof ModelFiles) return info;
    throw new RequestError(`Expected a folder's path or the result of inspectModel, got ${quote(info)}.`);
  }

  get modelContextLimit(): number {
    return this.architecture.contextLimit;
  }

  get layout(): StoreLayout {
    return layoutOf(this.architecture);
  }

  get hasTokenizer(): boolean {
    return this.optionalTokenizer !== undefined;
  }

  get tokenizer(): Tokenizer {
    if (this.optionalTokenizer) return this.optionalTokenizer;
    throw new ModelError(`${this.folder} has no tokenizer. Add the model's tokenizer files, or give token ids.`);
  }

  get hasVision(): boolean {
    return typeof this.architecture.tower === "object";
  }

  get imageRefusal(): string | undefined {
    return this.hasVision ? undefined : `This model cannot take images or scanned pages: ${this.architecture.tower}.`;
  }

  get tower(): Tower {
    this.#expectVision();
    return this.architecture.tower as Tower;
  }

  #expectVision(): void {
    const { imageRefusal, architecture } = this;
    if (imageRefusal) throw new (architecture.tower === NO_PIXELS_FILE ? SetUpError : RequestError)(imageRefusal);
  }

  imageTokens(part: ImagePart): number {
    return this.#gridOf(part).tokens;
  }

  #gridOf(part: ImagePart): Grid {
    checkImagePart(part);
    return gridOf(part.image, this.tower.pixels, part.maxSide);
  }

  /** Where a prompt's images lie in `ids`, which may spell its text otherwise than `encodePrompt` does. */
  imagesIn(prompt: Prompt, ids: readonly number[]): PlacedImage[] {
    const parts: ImagePart[] = [];
    if (hasImages(prompt)) this.#encode(prompt, (part) => parts.push(part));
    let end = 0;
    return parts.map((part) => {
      const [grid, { placeholder }] = [this.#gridOf(part), this.tower];
      for (let start = ids.indexOf(placeholder, end); start >= 0; start = ids.indexOf(placeholder, end)) {
        for (end = start; ids[end] === placeholder; ) end++;
        if (end - start === grid.tokens) return { part, grid, start };
      }
      throw new RequestError("Expected `promptIds` to have room for each image of the chat. Use `encodePrompt`'s.");
    });
  }

  encodePrompt(prompt: Prompt): number[] {
    const ids = this.#encode(prompt);
    if (ids.length === 0) throw new RequestError("The prompt is empty. Give at least one token.");
    const index = ids.findIndex((id) => !Number.isInteger(id) || id < 0 || id >= this.vocabularySize);
    if (index >= 0) {
      throw new RequestError(
        `Token ${index + 1} of the prompt has the id ${ids[index]}, outside this model's vocabulary of ` +
          `${this.vocabularySize}. Use ids from 0 to ${this.vocabularySize - 1}, from this model's own tokenizer.`,
      );
    }
    if (ids.length >= this.contextLimit) {
      const canRaise = ids.length < this.modelContextLimit;
      throw new (canRaise ? SetUpError : RequestError)(
        `The prompt has ${ids.length} tokens, and the context limit is ${this.contextLimit} for prompt and reply ` +
          `together. Shorten the prompt${canRaise ? ", or raise the context limit" : ""}.`,
        { code: "context_length_exceeded" },
      );
    }
    return ids;
  }

  async compileSchemas(request: ChatRequest): Promise<void> {
    try {
      await this.tokenizer.compileGrammar(requestToRender(request), this.advice);
    } catch {
      // `encodePrompt` says what is wrong.
    }
  }

  #encode(prompt: Prompt, onImage?: (part: ImagePart) => void): number[] {
    if (typeof prompt !== "string" && (typeof prompt !== "object" || prompt === null)) {
      throw new RequestError(`Expected a text, a chat request or token ids as the prompt, got ${quote(prompt)}.`);
    }
    if (typeof prompt === "object" && Symbol.iterator in prompt) return [...(prompt as readonly number[])];
    if (hasImages(prompt)) this.#expectVision();
    const { tokenizer } = this;
    // The model's own limit, since a prompt that a higher `context` would take must be told from one that none would.
    const limit = { maxTokens: this.modelContextLimit };
    try {
      // A schema that cannot be enforced is refused here, before any weights are read.
      if (typeof prompt !== "string") tokenizer.replyGrammar(requestToRender(prompt), this.advice);
      return typeof prompt === "string"
        ? tokenizer.encode(prompt, limit)
        : tokenizer.encodeChat(requestToRender(prompt), { ...limit, onImage });
    } catch (cause) {
      // Whatever keeps a chat from being rendered is the request's fault, a template's own refusals too.
      const code = cause instanceof TextTooLongError ? "context_length_exceeded" : undefined;
      throw new RequestError((cause as Error).message, { cause, code });
    }
  }

  [Symbol.dispose](): void {
    this.optionalTokenizer?.[Symbol.dispose]();
  }
}

/** `tokenizerOf` is called when a model with n-gram tables is loaded. */
export async function readArchitecture(
  folder: string,
  tokenizerOf = (): Tokenizer | Promise<Tokenizer> => loadTokenizer(folder),
): Promise<Architecture> {
  // A config alone is enough to plan with. Loading reports whatever is wrong with the weights.
  const tensorNames = (): Promise<string[]> => listTensors(folder).catch(() => []);
  async function vocabulary(): Promise<Uint8Array[]> {
    if (!hasTokenizer(folder)) {
      throw new ModelError(
        `${folder} has no tokenizer, which this model's n-gram tables need. Add its tokenizer.json.`,
      );
    }
    const tokenizer = await tokenizerOf();
    return Array.from({ length: tokenizer.vocabularySize }, (_, id) => tokenizer.bytes(id));
  }
  const config = await readConfig(folder);
  const architecture = await architectureOf(config, join(folder, "config.json"), tensorNames, vocabulary);
  return { ...architecture, tower: await readTower(folder, config, architecture.embedding.columns) };
}

/** Reads a checkpoint's config and tokenizer, and none of its weights. */
export async function inspectModel(folder: string, options: InspectOptions = {}): Promise<ModelInfo> {
  checkOptions("inspectModel", options, { context: COUNT });
  return await ModelFiles.open(folder, options);
}
