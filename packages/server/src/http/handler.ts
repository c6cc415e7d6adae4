// Takes a request from its place in the queue to its last byte.

import { randomBytes } from "node:crypto";
import { type EventEmitter, once } from "node:events";
import type { HttpBindings } from "@hono/node-server";
import type { Model } from "@k3-engine/moe-runtime";
import { answer } from "../answers/answer.ts";
import { ApiError, toApiError } from "../answers/errors.ts";
import { isRecord } from "../answers/json.ts";
import type { SavedToken } from "../answers/saved-token.ts";
import { checkParameters, type Endpoint, prepare } from "../endpoints.ts";
import { StoredResponses } from "../responses/stored.ts";
import { BodyReader } from "./body.ts";
import { InterruptedAnswers } from "./interrupted.ts";
import { KeptAnswer, KeptAnswers } from "./kept-answers.ts";
import { Metrics, type Status } from "./metrics.ts";
import type { RequestState } from "./page-data.ts";
import { RequestProgress } from "./request-progress.ts";
import { ResponseWriter } from "./response-writer.ts";
import type { ServeOptions } from "./serve.ts";
import { wireOf } from "./wire.ts";

/** The status that nginx made customary in logs. No client sees it. */
const CLIENT_LEFT = 499;
/** The lengths of so many replies tell how long the next will be. */
const RECENT_REPLIES = 100;

/** Each takes the body of another route, and gives the length of its prompt with these fields. */
export const COUNTING = {
  "/v1/messages/count_tokens": { endpoint: "/v1/messages", lacks: { max_tokens: 0 }, fields: {} },
  "/v1/responses/input_tokens": { endpoint: "/v1/responses", lacks: {}, fields: { object: "response.input_tokens" } },
} as const;

type HandlerOptions = ServeOptions & { readonly modelName: string; readonly maxRequests: number };

interface OpenRequest {
  readonly signal: AbortSignal;
  readonly progress: RequestProgress;
  /** Its `close` ends the request. */
  readonly outgoing: EventEmitter & { readonly writableFinished: boolean };
}

interface Exchange extends OpenRequest {
  readonly writer: Pick<ResponseWriter, "accept" | "chunk" | "finish" | "fail">;
}

export class RequestHandler implements AsyncDisposable {
  model: Model | undefined;
  readonly metrics: Metrics;
  readonly responses: StoredResponses = new StoredResponses();
  readonly kept: KeptAnswers = new KeptAnswers();
  readonly #replyLengths: number[] = [];
  readonly #loading: Promise<Model>;
  readonly #bodies: BodyReader;
  readonly #interrupted = new InterruptedAnswers();
  /** The open requests, each with the promise of its connection's end. */
  readonly #open = new Map<AbortController, { ended: Promise<void>; progress: RequestProgress }>();
  #closed?: ApiError;

  constructor(
    model: Model | Promise<Model>,
    private readonly options: HandlerOptions,
  ) {
    this.metrics = new Metrics(this);
    this.#bodies = new BodyReader(options.maxRequests);
    this.#loading = Promise.resolve(model);
    // A failure to load is its owner's to report, and each request's.
    this.#loading.then((loaded) => (this.model = loaded)).catch(() => {});
  }

  get status(): Status {
    return { phase: "loading", running: 0, waiting: 0, ...this.model?.activity(), requests: this.#open.size };
  }

  /** The oldest first. */
  get requests(): RequestState[] {
    return Array.from(this.#open.values(), ({ progress }) => progress.state);
  }

  /** Writes the answer, or its failure. Throws only while nothing has been written. */
  respond(endpoint: Endpoint, http: HttpBindings): Promise<void> {
    // OpenAI's and Anthropic's clients number their retries in this header.
    const isRetry = Number(http.incoming.headers["x-stainless-retry-count"]) > 0;
    return this.#handle(endpoint, http, (body, exchange) => this.#answer(endpoint, body, exchange, isRetry));
  }

  /** Starts a chat's answer that outlives the connection, unless `kept` has that id. Resolves once the body is read. */
  async keep(id: string, http: HttpBindings): Promise<void> {
    const [route, kept] = ["/page", new KeptAnswer()];
    const open = this.#admit(route, kept);
    kept.progress = open.progress;
    const body = await this.#bodies.read(http, kept).catch((error) => {
      kept.end({ reason: "stopped" });
      throw error;
    });
    if (this.kept.has(id)) return kept.end({ reason: "stopped" });
    this.kept.add(id, kept);
    const exchange = { ...open, writer: kept };
    void this.#settle(route, exchange, () => this.#answer("/v1/chat/completions", body, exchange, false));
  }

  count(route: keyof typeof COUNTING, http: HttpBindings): Promise<void> {
    const { endpoint, lacks, fields } = COUNTING[route];
    return this.#handle(route, http, async (given, { writer, signal }) => {
      const body = isRecord(given) ? { ...lacks, ...given } : given;
      const model = await this.#modelFor(endpoint, body, signal);
      const [{ length }] = (await prepare(model.info, endpoint, body, { maxSide: this.options.maxSide, signal }))
        .prompts;
      writer.finish({ ...fields, input_tokens: length });
      return `prompt ${length}`;
    });
  }

  async #handle(
    route: string,
    http: HttpBindings,
    work: (body: unknown, exchange: Exchange) => Promise<string>,
  ): Promise<void> {
    const open = this.#admit(route, http.outgoing);
    const { signal } = open;
    const body = await this.#bodies.read(http).catch((error) => Promise.reject(signal.reason ?? error));
    signal.throwIfAborted();
    const isStream = isRecord(body) && body.stream === true && !(route in COUNTING);
    const exchange = { ...open, writer: new ResponseWriter(http.outgoing, wireOf(route), isStream) };
    await this.#settle(route, exchange, () =>
      work(route.startsWith("/v1/responses") ? this.responses.resolve(body) : body, exchange),
    );
  }

  /** `work` resolves to the counts for the log. */
  async #settle(route: string, { writer, progress }: Exchange, work: () => Promise<string>): Promise<void> {
    try {
      this.#record(route, 200, `${await work()}, ${progress.state.seconds.toFixed(1)} s`);
    } catch (cause) {
      const error = toApiError(cause);
      if (error.status !== CLIENT_LEFT) writer.fail(error);
      this.recordFailure(route, error);
    }
  }

  async #modelFor(endpoint: Endpoint, body: unknown, signal: AbortSignal): Promise<Model> {
    if (this.model) return this.model;
    // Once a keep-alive has gone out, a refusal can no longer have its status.
    checkParameters(endpoint, body);
    return await Promise.race([this.#loading, once(signal, "abort").then(() => Promise.reject(signal.reason))]);
  }

  async #answer(
    endpoint: Endpoint,
    body: unknown,
    { outgoing, writer, signal, progress }: Exchange,
    isRetry: boolean,
  ): Promise<string> {
    const { modelName, maxTokens, maxSide } = this.options;
    const model = await this.#modelFor(endpoint, body, signal);
    let request = await prepare(model.info, endpoint, body, { maxTokens, maxSide, signal });
    const partial = await this.#interrupted.begin(request, isRetry);
    const { seed, now } = partial;
    const earlier = [...partial.tokens];
    let isAnswered = false;
    if (signal.aborted) this.#interrupted.end(partial, false);
    signal.throwIfAborted();
    outgoing.once("close", () => this.#interrupted.end(partial, isAnswered && outgoing.writableFinished));
    if (now !== request.chat?.now)
      request = await prepare(model.info, endpoint, body, { maxTokens, maxSide, signal, now });

    writer.accept();
    progress.begin(request, model.info.contextLimit, earlier.length);
    const onChunk = (chunk: object): void => writer.chunk(chunk);
    const onToken = (token: SavedToken): void => {
      // By now the tokens may be a retry's.
      signal.throwIfAborted();
      partial.tokens.push(token);
      progress.onToken();
      this.metrics.generatedTokens++;
    };
    const id = randomBytes(12).toString("hex");
    const { body: response, usage } = await answer(model, request, {
      id,
      modelName,
      seed,
      signal,
      earlier,
      onToken,
      onChunk,
      onPromptProgress: progress.onPromptProgress,
    });
    isAnswered = true;
    if (this.#replyLengths.push(progress.replyLength) > RECENT_REPLIES) this.#replyLengths.shift();
    if (endpoint === "/v1/responses") this.responses.add(body, response);
    writer.finish(response);
    this.metrics.promptTokens.inc(usage.prompt);
    this.metrics.cachedTokens.inc(usage.cached);
    const resumed = earlier.length > 0 ? ` (${earlier.length} resumed)` : "";
    return `prompt ${usage.prompt} (${usage.cached} cached), reply ${usage.reply}${resumed}`;
  }

  /** A refusal's message can quote the request, so only a failure of the machine is spelt out. */
  recordFailure(route: string, { status, body: { error } }: ApiError): void {
    this.#record(route, status, status >= 500 ? error.message : (error.code ?? error.type));
  }

  #record(route: string, status: number, detail: string): void {
    this.metrics.requests.labels(String(status)).inc();
    this.options.onLog?.(`${route} ${status} ${detail}`);
  }

  /** A request has its place before its body is read. */
  #admit(route: string, outgoing: OpenRequest["outgoing"]): OpenRequest {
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
    const progress = new RequestProgress(route, this.#replyLengths);
    this.#open.set(controller, { ended, progress });
    return { signal: controller.signal, progress, outgoing };
  }

  /** Resolves when every open request has been told, or its connection has closed. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#closed = new ApiError(503, "The server is shutting down. Send the request again when it is back.");
    this.metrics[Symbol.dispose]();
    for (const controller of this.#open.keys()) controller.abort(this.#closed);
    await Promise.all(Array.from(this.#open.values(), ({ ended }) => ended));
    this.kept[Symbol.dispose]();
    this.#interrupted[Symbol.dispose]();
    this.responses.clear();
  }
}
