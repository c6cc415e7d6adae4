import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { type Context, Hono } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { ApiError, toApiError } from "../answers/errors.ts";
import { ENDPOINTS } from "../endpoints.ts";
import type { Uploads } from "../uploads/uploads.ts";
import { type Env, hostGuard, keyGuard, originGuard } from "./guards.ts";
import { COUNTING, type RequestHandler } from "./handler.ts";
import { addPageFiles, addPageRoutes } from "./page-routes.ts";
import type { ServeOptions } from "./serve.ts";
import { addUploadRoutes } from "./upload-routes.ts";
import { wireOf } from "./wire.ts";

const RETRY_AFTER_SECONDS = "10";

type RouteOptions = Pick<ServeOptions, "apiKey"> &
  Required<Pick<ServeOptions, "modelName" | "allowedHosts" | "allowedOrigins">>;

export function routes(
  handler: RequestHandler,
  uploads: Uploads,
  { modelName, apiKey, allowedHosts, allowedOrigins }: RouteOptions,
): Hono<Env> {
  const app = new Hono<Env>({ strict: false });
  const created = Math.floor(Date.now() / 1000);
  function describeModel(c: Context): object {
    const limit = handler.model?.info.contextLimit;
    if (isAnthropic(c)) {
      const created_at = new Date(1000 * created).toISOString();
      return { id: modelName, type: "model", display_name: modelName, created_at, max_input_tokens: limit };
    }
    // OpenAI has no field for the limit. Clients look for vLLM's or OpenRouter's.
    return { id: modelName, object: "model", created, owned_by: "k3", max_model_len: limit, context_length: limit };
  }

  app.use(hostGuard(allowedHosts), originGuard(allowedOrigins));
  // A supervisor that asks for the health has no key.
  app.get("/health", (c) =>
    c.json({ status: handler.model ? "ok" : "loading", ...handler.status }, handler.model ? 200 : 503),
  );
  addPageFiles(app);
  if (apiKey !== undefined) app.use(keyGuard(apiKey));
  addPageRoutes(app, handler, uploads, modelName);

  const { metrics } = handler;
  app.get("/metrics", async (c) => c.body(await metrics.text(), 200, { "Content-Type": metrics.registry.contentType }));
  app.get("/v1/models", (c) => c.json({ object: "list", data: [describeModel(c)], has_more: false }));
  app.get("/v1/models/:id{.+}", (c) => c.json(describeModel(c)));
  for (const endpoint of ENDPOINTS) {
    app.post(endpoint, (c) => handler.respond(endpoint, c.env).then(() => RESPONSE_ALREADY_SENT));
  }
  for (const route of Object.keys(COUNTING) as (keyof typeof COUNTING)[]) {
    app.post(route, (c) => handler.count(route, c.env).then(() => RESPONSE_ALREADY_SENT));
  }
  app.get("/v1/responses/:id", (c) => c.json(handler.responses.get(c.req.param("id"))));
  app.delete("/v1/responses/:id", (c) => {
    handler.responses.delete(c.req.param("id"));
    return c.json({ id: c.req.param("id"), object: "response.deleted", deleted: true });
  });
  addUploadRoutes(app, uploads);

  const known = app.routes.filter(({ method }) => method !== "ALL");
  const paths = new Set(known.map(({ path }) => path));
  for (const path of paths) {
    const allowed = known.flatMap((route) => (route.path === path ? route.method : []));
    app.all(path, (c) => {
      c.header("Allow", allowed.join(", "));
      const message = `Expected ${allowed.join(" or ")}, found ${c.req.method}.`;
      throw new ApiError(405, message, { code: "method_not_allowed" });
    });
  }
  app.all("*", (c) => {
    const plain = [...paths].filter((path) => !/:|^\/page/.test(path)).join(", ");
    throw new ApiError(404, `There is no route ${c.req.path}. Use one of ${plain}.`, { code: "unknown_url" });
  });

  app.onError((cause, c) => {
    const error = toApiError(cause);
    // An unknown path is the client's own text, which stays out of the log.
    handler.recordFailure(paths.has(c.req.path) ? c.req.path : "other", error);
    if (error.status === 429) c.header("Retry-After", RETRY_AFTER_SECONDS);
    const wire = wireOf(isAnthropic(c) ? "/v1/messages" : c.req.path);
    return c.json(wire.errorBody(error), error.status as ContentfulStatusCode);
  });
  return app;
}

/** Anthropic's clients send this header with every request. */
const isAnthropic = (c: Context): boolean => c.req.header("anthropic-version") !== undefined;
