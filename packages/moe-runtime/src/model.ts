import { resolve } from "node:path";
import { announceTask, rememberModel } from "@k3-engine/expert-store/internal";
import type { Backend } from "@k3-engine/kernels";
import type { ChatMessage, ChatRequest } from "@k3-engine/tokenizer";
import { openBackend } from "./backends/choose.ts";
import { checkOptions, SIGNAL } from "./check-options.ts";
import { findModel } from "./download.ts";
import type { Engine, ReadStats } from "./engine/engine.ts";
import { openCheckpoint, startEngine } from "./engine/load-engine.ts";
import { RequestError } from "./errors.ts";
import { type Cursor, createCursor } from "./generation/cursor.ts";
import { type Chat, chat, type Generation, generate } from "./generation/generation.ts";
import { embeddedInputs } from "./generation/images.ts";
import type { ChatOptions, GenerateOptions } from "./generation/options.ts";
import { type Identities, identitiesOf } from "./identity.ts";
import { type LoadOptions, readLoadOptions, type WithSizes } from "./load-options.ts";
import type { MemoryPlan } from "./memory/plan.ts";
import { ModelFiles, type ModelInfo, type Prompt } from "./model-info.ts";
import { openStateFiles } from "./open-state-files.ts";
import { type Activity, Batcher } from "./sharing/batcher.ts";
import { embeddedRowsOf, releaseBefore } from "./sharing/task.ts";
import { anySignal } from "./signals.ts";
import { copyFolderOf } from "./weights/trunk-copy.ts";

/** Rows a pass when every row wants logits, which take 655 KB each for K3. */
const EVALUATED_ROWS = 512;

/** Disposing of a model aborts its running generations and frees its memory and threads. */
export interface Model extends Identities, AsyncDisposable {
  readonly info: ModelInfo;
  readonly backend: Pick<Backend, "name">;
  /** How the memory was shared out. */
  readonly plan: MemoryPlan;
  /**
   * Throws a `RequestError` at once if the prompt or an option is wrong. Generations that are iterated at the same time
   * share passes, and each gives the text that it would give alone.
   */
  generate(prompt: Prompt, options?: GenerateOptions): Generation;
  /** As `generate`, for an assistant's turn. Tools and the reasoning effort go beside the messages, in a request. */
  chat(messages: readonly ChatMessage[] | ChatRequest, options?: ChatOptions): Chat;
  /** The logits after each token of a prompt, for scoring a text. */
  evaluate(prompt: Prompt, options?: { signal?: AbortSignal }): AsyncIterable<Float32Array>;
  /** For using this model as another's drafter. */
  cursor(): Cursor;
  /** How many generations of this many tokens fit in memory at once. More can be asked for, and wait their turn. */
  roomFor(tokens: number): number;
  /** What it is doing now. */
  activity(): Activity;
  readStats(): ReadStats;
}

/**
 * Checks a checkpoint and loads its trunk. The experts stay on disk, and nothing is written to the folder.
 * The source is a folder, or a hub name such as owner/name, which is downloaded unless the hub's cache has it. A
 * `ModelInfo` from `inspectModel` may stand for it; that then sets the context and stays the caller's.
 */
export async function loadModel(source: string | ModelInfo, given: WithSizes<LoadOptions> = {}): Promise<Model> {
  const checked = readLoadOptions("loadModel", given);
  const info = await openSource(source, checked);
  const options = { ...checked, context: info.contextLimit };
  const closed = new AbortController();
  let backend: Backend | undefined;
  let engine: Engine | undefined;
  let batcher: Batcher | undefined;
  let identities: Identities;
  let closing: Promise<void> | undefined;
  let weights: string | undefined;
  const name = { kind: "model", subject: resolve(info.folder), folder: info.folder } as const;
  let bytes: { done: number; total: number } | undefined;
  const note = await announceTask(name, () =>
    batcher ? { step: batcher.activity.phase, weights } : { step: "loading", weights, bytes },
  );
  options.onProgress = (progress) => {
    bytes = { done: progress.bytesRead, total: progress.totalBytes };
    checked.onProgress?.(progress);
  };

  async function close(): Promise<void> {
    closed.abort(new Error("The model has been disposed of. Load it again."));
    using _note = note;
    using _info = info === source ? undefined : info;
    await using _backend = backend === options.backend ? undefined : backend;
    await batcher?.close();
    await engine?.[Symbol.asyncDispose]();
  }

  try {
    backend =
      typeof options.backend === "object" ? options.backend : await openBackend(options.backend ?? "cpu", options);
    const { folder, architecture } = info;
    const checkpoint = await openCheckpoint(folder, architecture, options);
    weights = checkpoint.store.identity;
    const trunks = copyFolderOf(architecture, options.trunkCopy);
    await rememberModel(folder, { identities: [weights], trunkFolders: trunks ? [trunks] : [] });
    engine = await startEngine(checkpoint, architecture, backend, options);
    const loaded = { architecture, backend, exact: options.exact ?? false, store: checkpoint.store };
    identities = await identitiesOf(folder, loaded);
    const archive = options.reuseState === false ? undefined : await openStateFiles(identities, loaded, options);
    if (archive) await rememberModel(folder, { statePrefixes: archive.prefixes });
    batcher = new Batcher(engine, { boundaries: info.advice.stopTokens, reuseState: options.reuseState, archive });
  } catch (error) {
    await close();
    throw error;
  }

  const { drafter, onWarning: warn = (): void => {} } = options;
  const parts = { engine, batcher, info, drafter, warn, closed: closed.signal };
  const { plan } = engine;
  return {
    info,
    backend,
    plan,
    ...identities,
    generate: (prompt, generateOptions) => generate(parts, prompt, generateOptions),
    chat: (messages, chatOptions) => chat(parts, messages, chatOptions),
    async *evaluate(prompt, evaluateOptions = {}) {
      checkOptions("evaluate", evaluateOptions, { signal: SIGNAL });
      using either = anySignal(evaluateOptions.signal, closed.signal);
      const { signal } = either;
      signal.throwIfAborted();
      const ids = info.encodePrompt(prompt);
      const images = info.imagesIn(prompt, ids);
      const inputs = images.length > 0 ? await embeddedInputs(parts.engine, images, signal) : [];
      using sequence = parts.engine.createSequence();
      while (sequence.length < ids.length) {
        const tokens = ids.slice(sequence.length, sequence.length + Math.min(EVALUATED_ROWS, plan.passRows));
        const embedded = await embeddedRowsOf(inputs, sequence.length, sequence.length + tokens.length);
        yield* await parts.engine.pass([{ sequence, tokens, logitRows: tokens.length, embedded }], { signal });
        releaseBefore(inputs, sequence.length);
      }
    },
    cursor: () => createCursor(parts.engine, info, closed.signal),
    roomFor: (tokens) => parts.batcher.roomFor(tokens),
    activity: () => parts.batcher.activity,
    readStats: () => parts.engine.readStats(),
    [Symbol.asyncDispose]: () => (closing ??= close()),
  };
}

async function openSource(source: string | ModelInfo, options: LoadOptions): Promise<ModelFiles> {
  const { context, signal, onDownload, onWarning } = options;
  if (typeof source === "string") {
    return ModelFiles.open(await findModel(source, { signal, onProgress: onDownload, onWarning }), options);
  }
  const info = ModelFiles.of(source);
  if (context === undefined || context === info.contextLimit) return info;
  throw new RequestError(
    `The model was inspected with a context of ${info.contextLimit}. Give \`context\` to inspectModel.`,
  );
}
