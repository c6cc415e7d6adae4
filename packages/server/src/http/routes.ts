import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { Hono } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { ApiError, toApiError } from "../answers/errors.ts";
import { ENDPOINTS } from "../openai/prepare.ts";
import { type Env, hostGuard, keyGuard, originGuard } from "./guards.ts";
import type { RequestHandler } from "./handler.ts";

const RETRY_AFTER_SECONDS = "10";
const METHODS = new Map<string, string>([
  ...ENDPOINTS.map((endpoint) => [endpoint, "POST"] as const),
  ...["/v1/models", "/health", "/metrics"].map((path) => [path, "GET"] as const),
]);

interface RouteOptions {
  readonly modelName: string;
  readonly apiKey?: string;
  readonly allowedHosts: readonly string[];
  readonly allowedOrigins: readonly string[];
}

export function routes(
  handler: RequestHandler,
  { modelName, apiKey, allowedHosts, allowedOrigins }: RouteOptions,
): Hono<Env> {
  const app = new Hono<Env>({ strict: false });
  const created = Math.floor(Date.now() / 1000);
  function describeModel(): object {
    const limit = handler.model?.info.contextLimit;
    // OpenAI has no field for the limit. Clients look for vLLM's or OpenRouter's.
    return { id: modelName, object: "model", created, owned_by: "k3", max_model_len: limit, context_length: limit };
  }

  app.use(hostGuard(allowedHosts), originGuard(allowedOrigins));
  // A supervisor that asks for the health has no key.
  app.get("/health", (c) =>
    c.json({ status: handler.model ? "ok" : "loading", ...handler.status }, handler.model ? 200 : 503),
  );
  if (apiKey !== undefined) app.use(keyGuard(apiKey));

  const { metrics } = handler;
  app.get("/metrics", async (c) => c.body(await metrics.text(), 200, { "Content-Type": metrics.registry.contentType }));
  app.get("/v1/models", (c) => c.json({ object: "list", data: [describeModel()] }));
  app.get("/v1/models/:id{.+}", (c) => c.json(describeModel()));
  for (const endpoint of ENDPOINTS) {
    app.post(endpoint, async (c) => {
      await handler.respond(endpoint, c.env);
      return RESPONSE_ALREADY_SENT;
    });
  }
  app.all("*", (c) => {
    const method = METHODS.get(c.req.path);
    if (method === undefined) {
      const known = [...METHODS.keys()].join(", ");
      throw new ApiError(404, `There is no route ${c.req.path}. Use one of ${known}.`, { code: "unknown_url" });
    }
    c.header("Allow", method);
    throw new ApiError(405, `Expected ${method}, found ${c.req.method}.`, { code: "method_not_allowed" });
  });

  app.onError((cause, c) => {
    const error = toApiError(cause);
    // An unknown path is the client's own text, which stays out of the log.
    handler.recordFailure(METHODS.has(c.req.path) ? c.req.path : "other", error);
    if (error.status === 429) c.header("Retry-After", RETRY_AFTER_SECONDS);
    return c.json(error.body, error.status as ContentfulStatusCode);
  });
  return app;
}
