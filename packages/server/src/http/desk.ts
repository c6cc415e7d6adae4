// Takes a request from its place in the queue to its last byte.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { HttpBindings } from "@hono/node-server";
import type { Model } from "@k3-engine/moe-runtime";
import { answer } from "../openai/answer.ts";
import type { Draw } from "../openai/draw.ts";
import { ApiError, toApiError } from "../openai/errors.ts";
import { isRecord } from "../openai/json.ts";
import { checkParameters, type Endpoint, prepare } from "../openai/task.ts";
import { Attempts } from "./attempts.ts";
import { readJson } from "./body.ts";
import { Metrics, type Status } from "./metrics.ts";
import { Reply } from "./reply.ts";

/** The status that nginx made customary in logs. No client sees it. */
const CLIENT_LEFT = 499;

interface DeskOptions {
  readonly modelName: string;
  readonly maxTokens?: number;
  readonly maxRequests: number;
  onLog?(line: string): void;
}

interface Usage {
  readonly prompt_tokens: number;
  readonly completion_tokens: number;
  readonly prompt_tokens_details: { readonly cached_tokens: number };
}

export class Desk implements AsyncDisposable {
  model: Model | undefined;
  readonly metrics: Metrics;
  readonly #loading: Promise<Model>;
  readonly #attempts = new Attempts();
  /** The open requests, each with the promise of its connection's end. */
  readonly #open = new Map<AbortController, Promise<void>>();
  #closed?: ApiError;

  constructor(
    model: Model | Promise<Model>,
    private readonly options: DeskOptions,
  ) {
    this.metrics = new Metrics(this);
    this.#loading = Promise.resolve(model);
    // A failure to load is its owner's to report, and each request's.
    this.#loading.then((loaded) => (this.model = loaded)).catch(() => {});
  }

  get status(): Status {
    return { phase: "loading", running: 0, waiting: 0, ...this.model?.activity(), requests: this.#open.size };
  }

  /** Writes the answer, or its failure. Throws only while nothing has been written. */
  async respond(endpoint: Endpoint, http: HttpBindings): Promise<void> {
    const startMs = performance.now();
    const signal = this.#admit(http);
    const body = await readJson(http).catch((error) => Promise.reject(signal.reason ?? error));
    signal.throwIfAborted();
    const reply = new Reply(http.outgoing, isRecord(body) && body.stream === true);
    try {
      const counts = await this.#answer(endpoint, body, http, reply, signal);
      this.#record(endpoint, 200, `${counts}, ${((performance.now() - startMs) / 1000).toFixed(1)} s`);
    } catch (cause) {
      const error = toApiError(cause);
      if (error.status !== CLIENT_LEFT) reply.fail(error);
      this.recordFailure(endpoint, error);
    }
  }

  /** Resolves to the counts for the log. */
  async #answer(
    endpoint: Endpoint,
    body: unknown,
    { incoming, outgoing }: HttpBindings,
    reply: Reply,
    signal: AbortSignal,
  ): Promise<string> {
    const { modelName, maxTokens } = this.options;
    // Once a keep-alive has gone out, a refusal can no longer have its status.
    if (!this.model) checkParameters(endpoint, body);
    const model =
      this.model ??
      (await Promise.race([this.#loading, once(signal, "abort").then(() => Promise.reject(signal.reason))]));
    let task = prepare(model.info, endpoint, body, { maxTokens });
    // OpenAI's and Anthropic's clients number their retries in this header.
    const attempt = await this.#attempts.begin(task, Number(incoming.headers["x-stainless-retry-count"]) > 0);
    const { seed, now } = attempt;
    const earlier = [...attempt.draws];
    let isAnswered = false;
    if (signal.aborted) this.#attempts.end(attempt, false);
    signal.throwIfAborted();
    outgoing.once("close", () => this.#attempts.end(attempt, isAnswered && outgoing.writableFinished));
    if (now !== task.chat?.now) task = prepare(model.info, endpoint, body, { maxTokens, now });

    reply.accept();
    const onChunk = (chunk: object): void => reply.chunk(chunk);
    const onDraw = (draw: Draw): void => {
      // By now the draws may be a retry's.
      signal.throwIfAborted();
      attempt.draws.push(draw);
      this.metrics.generatedTokens.inc();
    };
    const id = randomBytes(12).toString("hex");
    const response = await answer(model, task, { id, modelName, seed, signal, earlier, onDraw, onChunk });
    isAnswered = true;
    reply.finish(response);
    return this.#count((response as { usage: Usage }).usage, earlier.length);
  }

  /** A refusal's message can quote the request, so only a failure of the machine is spelt out. */
  recordFailure(route: string, { status, body: { error } }: ApiError): void {
    this.#record(route, status, status >= 500 ? error.message : (error.code ?? error.type));
  }

  #record(route: string, status: number, detail: string): void {
    this.metrics.requests.labels(String(status)).inc();
    this.options.onLog?.(`${route} ${status} ${detail}`);
  }

  #count(
    { prompt_tokens, completion_tokens, prompt_tokens_details: { cached_tokens } }: Usage,
    resumed: number,
  ): string {
    this.metrics.promptTokens.inc(prompt_tokens);
    this.metrics.cachedTokens.inc(cached_tokens);
    return `prompt ${prompt_tokens} (${cached_tokens} cached), reply ${completion_tokens}${resumed ? ` (${resumed} resumed)` : ""}`;
  }

  /** A request has its place before its body is read, so the limit bounds the bodies in memory too. */
  #admit({ outgoing }: HttpBindings): AbortSignal {
    if (this.#closed) throw this.#closed;
    const { maxRequests } = this.options;
    if (this.#open.size >= maxRequests) {
      const message = `The queue is full, with ${maxRequests} requests. Try again later, or raise the server's \`maxRequests\` (--max-requests).`;
      throw new ApiError(429, message, { code: "queue_full" });
    }
    const controller = new AbortController();
    const ended = new Promise<void>((resolve) => {
      outgoing.once("close", () => {
        this.#open.delete(controller);
        controller.abort(new ApiError(CLIENT_LEFT, "The client left.", { code: "client_left" }));
        resolve();
      });
    });
    this.#open.set(controller, ended);
    return controller.signal;
  }

  /** Resolves when every open request has been told, or its connection has closed. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#closed = new ApiError(503, "The server is shutting down. Send the request again when it is back.");
    this.metrics[Symbol.dispose]();
    for (const controller of this.#open.keys()) controller.abort(this.#closed);
    await Promise.all(this.#open.values());
    this.#attempts[Symbol.dispose]();
  }
}
