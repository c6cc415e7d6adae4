// The models that this package's tests answer with.
import { join } from "node:path";
import { type Generation, inspectModel, type Model, type Step } from "@k3-engine/moe-runtime";
import { repository } from "../../../tools/fixtures.ts";

export const demo: string = join(repository, "packages/cli/demo");

/** A K3 reply's text, which begins inside the reasoning. */
export function replyText(reasoning: string, content: string, calls: Record<string, string> = {}): string {
  const open = (tag: string): string => `<|open|>${tag}<|sep|>`;
  const close = (tag: string): string => `<|close|>${tag}<|sep|>`;
  const call = ([name, json]: string[]): string =>
    `${open(`call tool="${name}"`)}${open('json type="object"')}${json}${close("json")}${close("call")}`;
  const tools =
    Object.keys(calls).length > 0 ? open("tools") + Object.entries(calls).map(call).join("") + close("tools") : "";
  return `${reasoning}${close("think")}${open("response")}${content}${close("response")}${tools}${close("message")}<|end_of_msg|>`;
}

/** Has the demo's tokenizer, and says whatever `script` returns for the prompt's text. It computes nothing. */
export async function scriptedModel(script: (prompt: string) => string | number[]): Promise<Model> {
  const info = await inspectModel(demo);
  const { tokenizer } = info;
  const generate: Model["generate"] = (prompt, { maxTokens = Number.POSITIVE_INFINITY, signal } = {}) => {
    const said = script(tokenizer.decode(info.encodePrompt(prompt)));
    const ids = typeof said === "string" ? tokenizer.encode(said, { allowSpecial: true }) : said;
    const generation = { finishReason: undefined as Generation["finishReason"], stats: { cachedTokens: 0 }, steps };
    async function* steps(): AsyncGenerator<Step> {
      for (const [at, token] of ids.slice(0, maxTokens).entries()) {
        signal?.throwIfAborted();
        if (tokenizer.stopTokens.includes(token)) generation.finishReason = "stop";
        else if (at + 1 === Math.min(maxTokens, ids.length)) generation.finishReason = "length";
        const logits = new Float32Array(Math.max(token + 1, info.vocabularySize));
        logits[token] = 10;
        yield { token, text: "", logits };
      }
    }
    return generation as unknown as Generation;
  };
  return {
    info,
    identity: "scripted",
    generate,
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
