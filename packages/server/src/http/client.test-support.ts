import { type IncomingHttpHeaders, type OutgoingHttpHeaders, request } from "node:http";
import { text } from "node:stream/consumers";
import type { GenerateOptions, Model } from "@k3-engine/moe-runtime";
import { onTestFinished } from "vitest";
import { type ServeOptions, serve } from "./serve.ts";

/** A server on a free port, for the length of one test. */
export async function started(model: Model | Promise<Model>, options: ServeOptions = {}) {
  const log: string[] = [];
  const server = await serve(model, { port: 0, onLog: (line) => log.push(line), ...options });
  onTestFinished(async () => server[Symbol.asyncDispose]());
  const { url } = server;
  return {
    server,
    url,
    log,
    post: (body: object, signal?: AbortSignal, headers?: Record<string, string>): Promise<Response> =>
      fetch(`${url}/v1/completions`, { method: "POST", body: JSON.stringify(body), signal, headers }),
    health: async () => (await fetch(`${url}/health`)).json(),
  };
}

/** Unlike fetch, this sends any header. */
export function send(
  url: string,
  options: { method?: string; headers?: OutgoingHttpHeaders; body?: string | Buffer } = {},
): Promise<{ status?: number; headers: IncomingHttpHeaders; body: string }> {
  const { body, method = body === undefined ? "GET" : "POST", headers } = options;
  return new Promise((resolve, reject) => {
    request(url, { method, headers }, async (response) =>
      resolve({ status: response.statusCode, headers: response.headers, body: await text(response) }),
    )
      .on("error", reject)
      .end(body);
  });
}

/** Wraps a model so that each token waits for `before`, which gets the token's position in the whole text. */
export function paced(model: Model, before: (position: number, signal: AbortSignal) => unknown): Model {
  function pace(promptLength: number, options: GenerateOptions = {}): GenerateOptions {
    let position = promptLength + (options.continueFrom?.length ?? 0);
    return {
      ...options,
      async onToken(sampled) {
        await before(position++, options.signal as AbortSignal);
        await options.onToken?.(sampled);
      },
    };
  }
  return {
    ...model,
    generate: (prompt, options) => model.generate(prompt, pace((prompt as number[]).length, options)),
    chat: (request, options) => model.chat(request, pace(options?.promptIds?.length ?? 0, options)),
  };
}

export const untilAborted = (signal: AbortSignal): Promise<never> =>
  new Promise((_, reject) => {
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason));
  });
