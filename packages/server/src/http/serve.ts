import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { setTimeout } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { announceTask } from "@k3-engine/expert-store/internal";
import type { Model } from "@k3-engine/moe-runtime";
import { CALLBACK, COUNT, checkOptions, type Rules, TEXT, TEXTS } from "@k3-engine/moe-runtime/internal";
import { DEFAULT_MODEL_NAME } from "../answers/answer.ts";
import { Uploads } from "../uploads/uploads.ts";
import { RequestHandler } from "./handler.ts";
import { routes } from "./routes.ts";

/** Longer than clients and proxies keep an idle connection, so that it is not closed under their next request. */
const IDLE_CONNECTION_MS = 75_000;
/** How long a closing server waits for clients to take their error. */
const SHUTDOWN_GRACE_MS = 1000;

export interface ServeOptions {
  /** What responses call the model. Any name in a request selects it. Default: "k3". */
  readonly modelName?: string;
  /** Default: 127.0.0.1, which only this machine can reach. */
  readonly host?: string;
  /** 0 picks a free one. Default: 8000. */
  readonly port?: number;
  /** The bearer token that every route but /health asks for. Default: none. */
  readonly apiKey?: string;
  /** For requests that set no limit. Default: 32,768 for a chat, 256 for a completion. */
  readonly maxTokens?: number;
  /** Images are shrunk to this many pixels on their longer side. Default: the model's own limit. */
  readonly maxSide?: number;
  /** How many may run or wait. One more gets 429. Default: 128. */
  readonly maxRequests?: number;
  /** Names under which the server is reached, besides addresses, localhost and the machine's own name. */
  readonly allowedHosts?: readonly string[];
  /** The web pages that may call the server, such as "http://localhost:3000". Default: none. */
  readonly allowedOrigins?: readonly string[];
  /** Holds what /v1/files and /v1/batches keep. Default: one for this `modelName` and `apiKey`, in the state folder. */
  readonly uploadFolder?: string;
  /** Gets one line for each answer or failure. It holds nothing of a prompt or a reply. */
  onLog?(line: string): void;
  onWarning?(message: string): void;
}

const RULES: Rules<ServeOptions> = {
  modelName: TEXT,
  host: TEXT,
  port: COUNT,
  apiKey: TEXT,
  maxTokens: COUNT,
  maxSide: COUNT,
  maxRequests: COUNT,
  allowedHosts: TEXTS,
  allowedOrigins: TEXTS,
  uploadFolder: TEXT,
  onLog: CALLBACK,
  onWarning: CALLBACK,
};

/** Disposing of a server fails its open requests and frees the port. The model stays the caller's. */
export interface Server extends AsyncDisposable {
  /** Such as http://127.0.0.1:8000. OpenAI's clients take it with /v1 added. */
  readonly url: string;
}

/** Resolves once the port is open. Given a promise of a model, it lets requests wait for it. */
export async function serve(model: Model | Promise<Model>, options: ServeOptions = {}): Promise<Server> {
  checkOptions("serve", options, RULES);
  const { modelName = DEFAULT_MODEL_NAME, host = "127.0.0.1", port = 8000, maxRequests = 128, apiKey } = options;
  const { allowedHosts = [], allowedOrigins = [] } = options;
  // Node takes an empty host for every address.
  if (host === "") throw new Error("Expected a host to listen on, found an empty one. Give one such as 127.0.0.1.");
  if (apiKey !== undefined && !/^[!-~]+$/.test(apiKey)) {
    throw new Error("Expected an API key of visible ASCII characters, found an empty one or others. Choose another.");
  }
  const handler = new RequestHandler(model, { ...options, modelName, maxRequests });
  const onToken = (): void => void handler.metrics.generatedTokens++;
  const uploads = new Uploads({ ...options, modelName, model: Promise.resolve(model), onToken });
  const app = routes(handler, uploads, { modelName, apiKey, allowedHosts: [host, ...allowedHosts], allowedOrigins });
  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  // Node's own time limits are on receiving a request, and none is on the answer.
  const server = createServer({ keepAliveTimeout: IDLE_CONNECTION_MS }, listener).on("checkContinue", listener);
  try {
    await once(server.listen(port, host), "listening");
  } catch (cause) {
    await handler[Symbol.asyncDispose]();
    throw new Error(`Cannot listen on port ${port} of ${host}: ${listenRemedy(cause as Error)}`, { cause });
  }

  await uploads.resume();
  const { address, port: bound } = server.address() as AddressInfo;
  if (apiKey === undefined && !/^(127\.|::1$)/.test(address)) {
    options.onWarning?.(`Whoever can reach ${host} can use the model. Set an API key with \`apiKey\`.`);
  }
  const url = `http://${isIPv6(host) ? `[${host}]` : host}:${bound}`;
  const note = await announceTask({ kind: "server", subject: url }, () => {
    const { phase, requests } = handler.status;
    return { step: phase, requests, tokens: handler.metrics.generatedTokens };
  });
  return {
    url,
    async [Symbol.asyncDispose](): Promise<void> {
      note[Symbol.dispose]();
      const closed = new Promise((resolve) => server.close(resolve));
      await Promise.race([handler[Symbol.asyncDispose](), setTimeout(SHUTDOWN_GRACE_MS, undefined, { ref: false })]);
      await uploads[Symbol.asyncDispose]();
      server.closeAllConnections();
      await closed;
    },
  };
}

function listenRemedy({ code, message }: NodeJS.ErrnoException): string {
  if (code === "EADDRINUSE") return "another program has it. Stop that one, or choose another with `port`.";
  if (code === "EACCES") return "it is not permitted. Choose one above 1023 with `port`.";
  return `${message}. Give one of this machine's addresses with \`host\`.`;
}
