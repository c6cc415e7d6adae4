// The models that this package's tests answer with.
import assert from "node:assert/strict";
import { join } from "node:path";
import { inspectModel, type Model, type ModelInfo } from "@k3-engine/moe-runtime";
import { repository } from "../../../tools/fixtures.ts";
import { chat, generate } from "../../moe-runtime/src/generation/generation.ts";

export const demo: string = join(repository, "packages/cli/demo");

/** A K3 reply's text, which begins inside the reasoning. */
export function replyText(reasoning: string, content: string, calls: Record<string, string> = {}): string {
  const open = (tag: string): string => `<|open|>${tag}<|sep|>`;
  const close = (tag: string): string => `<|close|>${tag}<|sep|>`;
  const argument = ([key, value]: [string, unknown]): string =>
    `${open(`argument key="${key}" type="${typeof value}"`)}${value}${close("argument")}`;
  const call = ([name, json]: string[], at: number): string =>
    open(`call tool="${name}" index="${at + 1}"`) +
    Object.entries(JSON.parse(json)).map(argument).join("") +
    close("call");
  const tools =
    Object.keys(calls).length > 0 ? open("tools") + Object.entries(calls).map(call).join("") + close("tools") : "";
  return `${reasoning}${close("think")}${open("response")}${content}${close("response")}${tools}${close("message")}<|end_of_msg|>`;
}

interface Turn {
  readonly prompt: readonly number[];
  /** In the reply. */
  readonly position: number;
  readonly seed?: number;
  readonly signal: AbortSignal;
}

/** The runtime's own `generate` and `chat`, over logits that favour whichever token `next` gives. */
export function standIn(
  info: ModelInfo,
  next: (turn: Turn) => number | Promise<number>,
): Pick<Model, "generate" | "chat"> {
  const partsFor = (prompt: readonly number[], seed?: number) => {
    const join = ({ signal }: { signal: AbortSignal }) => ({
      cachedTokens: 0,
      async advance(tokens: readonly number[]) {
        const token = await next({ prompt, position: tokens.length - prompt.length, seed, signal });
        const logits = new Float32Array(Math.max(token + 1, info.vocabularySize));
        logits[token] = 10;
        return { logits: [logits], drafts: [], pass: { sequences: 1, seconds: 0, expertReads: 0 } };
      },
      [Symbol.dispose]() {},
    });
    const refuse = (): never => assert.fail("The stand-in has no vision tower.");
    const engine = { towerIdentity: refuse, embedImage: refuse };
    return { info, engine, batcher: { join }, closed: new AbortController().signal, warn() {} };
  };
  return {
    generate: (prompt, options) =>
      generate(partsFor(info.encodePrompt(prompt), options?.seed), prompt, { ...options, temperature: 0 }),
    chat: (request, options) =>
      chat(partsFor(options?.promptIds ?? [], options?.seed), request, { ...options, temperature: 0 }),
  };
}

/** Has the demo's tokenizer, and says whatever `script` returns for the prompt's text, then stops. It computes nothing. */
export async function scriptedModel(script: (prompt: string) => string | number[]): Promise<Model> {
  const info = await inspectModel(demo);
  const { tokenizer } = info;
  const replies = new WeakMap<readonly number[], number[]>();
  function next({ prompt, position }: Turn): number {
    const said = replies.get(prompt) ?? script(tokenizer.decode(prompt));
    replies.set(prompt, typeof said === "string" ? tokenizer.encode(said, { allowSpecial: true }) : said);
    return replies.get(prompt)?.[position] ?? tokenizer.stopTokens[0];
  }
  return {
    info,
    identity: "scripted",
    fingerprint: "fp_scripted",
    ...standIn(info, next),
    roomFor: () => 256,
    activity: () => ({ phase: "idle", running: 0, waiting: 0 }),
    readStats: () => ({
      expertReads: 0,
      expertBytesRead: 0,
      cacheHits: 0,
      lookAhead: { guessed: 0, right: 0 },
      drives: [],
    }),
    [Symbol.asyncDispose]: async () => info[Symbol.dispose](),
  } satisfies Partial<Model> as unknown as Model;
}

/** Calls the tool `balance` if it has one, and then reports its result. `prompts` are those that it has seen. */
export async function accountant(): Promise<{ model: Model; prompts: string[] }> {
  const prompts: string[] = [];
  const model = await scriptedModel((prompt) => {
    prompts.push(prompt);
    if (prompt.includes("Break")) throw new Error("The drive is gone.");
    if (prompt.includes("1234")) return replyText("Now I know.", "It is 1234 €.");
    return prompt.includes("balance") ? replyText("Look it up.", "", { balance: '{"account":"cash"}' }) : "Voilà 🙂";
  });
  return { model, prompts };
}
