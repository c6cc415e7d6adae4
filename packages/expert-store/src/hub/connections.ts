// HTTP for one download: through the user's proxy if there is one, and with a limit on silence.
import { getProxyForUrl } from "proxy-from-env";
import type { Dispatcher } from "undici";
import { CheckpointError } from "../checkpoint-error.ts";

/** From `HTTPS_PROXY` and its kin, unless `NO_PROXY` names the host. */
export function proxyFor(url: URL): URL | undefined {
  const named = getProxyForUrl(url.href);
  if (!named) return undefined;
  // A bare host:port means http, as for curl. The library gives it the scheme of `url`.
  const bare = named.replace(/^https:\/\//, "");
  const proxy = Object.values(process.env).includes(bare) && bare !== named ? `http://${bare}` : named;
  if (/^https?:/i.test(proxy) && URL.canParse(proxy)) return new URL(proxy);
  // Not quoted, since it may hold a password.
  throw new CheckpointError(
    "Expected HTTPS_PROXY, HTTP_PROXY or ALL_PROXY to look like http://host:port. Correct it, or unset it.",
  );
}

export class Connections implements Disposable {
  /** By proxy. */
  readonly #agents = new Map<string | undefined, Dispatcher>();

  constructor(
    private readonly silenceMs: number,
    private readonly signal: AbortSignal,
  ) {
    signal.addEventListener("abort", () => this[Symbol.dispose]());
  }

  /** Follows no redirect. The clock stops while the body is not being read, so a slow disk is not taken for silence. */
  async get(url: URL, headers: Record<string, string>): Promise<Dispatcher.ResponseData> {
    // Most runs never use the network.
    const { Agent, Pool, ProxyAgent, request } = await import("undici");
    this.signal.throwIfAborted();
    const limits = { connectTimeout: this.silenceMs, headersTimeout: this.silenceMs, bodyTimeout: this.silenceMs };
    const clientFactory = (origin: URL, options: object): Dispatcher => new Pool(origin, { ...options, ...limits });
    const uri = proxyFor(url)?.href;
    const dispatcher =
      this.#agents.get(uri) ?? (uri ? new ProxyAgent({ uri, proxyTunnel: false, clientFactory }) : new Agent(limits));
    this.#agents.set(uri, dispatcher);
    return request(url, { ...limits, headers, dispatcher });
  }

  [Symbol.dispose](): void {
    for (const agent of this.#agents.values()) void agent.destroy();
    this.#agents.clear();
  }
}
