// Requests to the hub: who gets the token, how long silence lasts, what is tried again and what a refusal means.
import { setTimeout as sleep } from "node:timers/promises";
import { CheckpointError, quote } from "../checkpoint-error.ts";
import { codeOf, messageOf } from "../system/errors.ts";
import { Connections, proxyFor } from "./connections.ts";
import { expectUsable, type HubSettings } from "./settings.ts";

/** Failures in a row that end a download before its first byte. The waits double up to here, and add up to 30 s. */
const MAX_FAILURES = 7;
/** A hub that has never answered is more likely a wrong address, or no network, than a passing fault. */
const MAX_FIRST_FAILURES = 2;
const MAX_REDIRECTS = 10;
/** Before the first byte. The hub counts requests in windows of five minutes. */
const MAX_PAUSE_MS = 15 * 60_000;

/** Another try may succeed. */
export class TransientError extends Error {
  constructor(
    message: string,
    /** How long the server asked us to stay away. */
    readonly pauseMs?: number,
  ) {
    super(message);
  }
}

export interface HubResponse extends Disposable {
  readonly url: URL;
  readonly status: number;
  header(name: string): string | undefined;
  readonly body: AsyncIterable<Uint8Array>;
}

export class HubClient implements Disposable {
  readonly #connections: Connections;
  #hasAnswered = false;
  #hasBegun = false;
  /** A rate limit is the account's, so it holds back every request. */
  #pausedUntilMs = 0;

  constructor(
    readonly settings: HubSettings,
    readonly repo: string,
    private readonly signal: AbortSignal,
    readonly warn: (message: string) => void,
  ) {
    this.#connections = new Connections(settings.silenceMs, signal);
  }

  /** Repeats `attempt` while it throws a `TransientError`. It calls `onAdvance` when new bytes of a file arrive. */
  async retrying<T>(what: string, attempt: (onAdvance: () => void) => Promise<T>): Promise<T> {
    const { endpoint, retryMs, patienceMs } = this.settings;
    let [failures, waitedMs] = [0, 0];
    const onAdvance = (): void => {
      [failures, waitedMs] = [0, 0];
      this.#hasBegun = true;
    };
    for (;;) {
      try {
        return await attempt(onAdvance);
      } catch (error) {
        this.signal.throwIfAborted();
        if (!(error instanceof TransientError)) throw error;
        const waitMs = Math.max(error.pauseMs ?? 0, retryMs * 2 ** Math.min(failures++, MAX_FAILURES));
        waitedMs += waitMs;
        const isHopeless = this.#hasBegun
          ? waitedMs > patienceMs
          : failures >= (this.#hasAnswered ? MAX_FAILURES : MAX_FIRST_FAILURES) || waitMs > MAX_PAUSE_MS;
        if (isHopeless) {
          const remedy =
            error.pauseMs === undefined
              ? "Check the network and HF_ENDPOINT, and run the same command again: it resumes."
              : `Run the same command again in ${Math.ceil(waitMs / 1000)} s or later: it resumes. ` +
                "A token in HF_TOKEN raises the limit.";
          throw new CheckpointError(`Cannot get ${what} from ${endpoint}: ${error.message}. ${remedy}`);
        }
        const untilMs = performance.now() + waitMs;
        if (error.pauseMs !== undefined) this.#pausedUntilMs = Math.max(this.#pausedUntilMs, untilMs);
        if (this.#hasAnswered) this.warn(`${what}: ${error.message}. Trying again in ${Math.ceil(waitMs / 1000)} s.`);
        await this.#sleepUntil(() => untilMs);
      }
    }
  }

  /** One try. `path` is below the endpoint. */
  async get(path: string, headers: Record<string, string> = {}): Promise<HubResponse> {
    const { endpoint, token, isOffline } = this.settings;
    if (isOffline) {
      throw new CheckpointError(
        `Not all of ${this.repo} is on this computer, and HF_HUB_OFFLINE forbids a download. Unset it.`,
      );
    }
    expectUsable(this.settings);
    await this.#sleepUntil(() => this.#pausedUntilMs);
    let url = new URL(`${endpoint}/${path}`);
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const isHub = url.origin === new URL(endpoint).origin;
      const response = await this.#open(url, {
        ...headers,
        ...(isHub && token && isPrivate(url) ? { authorization: `Bearer ${token}` } : {}),
        // Ranges count the bytes of the file itself.
        "accept-encoding": "identity",
        "user-agent": "k3",
      });
      if (response.status < 300 || (response.status === 416 && headers.range)) return response;
      response[Symbol.dispose]();
      const location = response.header("location");
      if (response.status >= 400 || location === undefined) throw this.#refusal(response, isHub);
      url = linkedUrl(location, url);
    }
    throw new CheckpointError(`${endpoint} redirected more than ${MAX_REDIRECTS} times. Check HF_ENDPOINT.`);
  }

  gatedError(): CheckpointError {
    const page = `${this.settings.endpoint}/${this.repo}`;
    return new CheckpointError(`${this.repo} is gated. Accept its terms at ${page}, and ${this.#tokenAdvice()}.`);
  }

  [Symbol.dispose](): void {
    this.#connections[Symbol.dispose]();
  }

  #tokenAdvice(): string {
    const { endpoint, token } = this.settings;
    if (!token) return "set HF_TOKEN, without HF_HUB_DISABLE_IMPLICIT_TOKEN";
    if (!isPrivate(new URL(endpoint))) return "use an https:// HF_ENDPOINT: the token is not sent in the clear";
    return "check that your token (HF_TOKEN or the token file) is valid and may read it";
  }

  async #sleepUntil(untilMs: () => number): Promise<void> {
    const { signal } = this;
    while (!signal.aborted && performance.now() < untilMs()) {
      await sleep(untilMs() - performance.now(), undefined, { signal }).catch(() => {});
    }
    signal.throwIfAborted();
  }

  async #open(url: URL, headers: Record<string, string>): Promise<HubResponse> {
    const { signal, settings } = this;
    const proxy = proxyFor(url);
    const peer = proxy ? `${url.host} through the proxy ${proxy.host}` : url.host;
    const fail = (error: unknown): never => {
      signal.throwIfAborted();
      throw new TransientError(
        /^UND_ERR_.*TIMEOUT$/.test(codeOf(error))
          ? `${peer} was silent for ${settings.silenceMs / 1000} s`
          : `the connection to ${peer} failed (${messageOf(error).trim() || codeOf(error)})`,
      );
    };
    const response = await this.#connections.get(url, headers).catch(fail);
    this.#hasAnswered = true;
    // A body that is left unread reports that as an error.
    const body = response.body.on("error", () => {});
    async function* chunks(): AsyncGenerator<Uint8Array> {
      try {
        for await (const chunk of body) {
          yield chunk;
          signal.throwIfAborted();
        }
      } catch (error) {
        fail(error);
      }
    }
    const header = (name: string): string | undefined => response.headers[name]?.toString();
    return { url, status: response.statusCode, header, body: chunks(), [Symbol.dispose]: () => void body.destroy() };
  }

  #refusal(response: HubResponse, isHub: boolean): Error {
    const { url, status, header } = response;
    const answer = `${url.host} answered ${status}`;
    if (status === 429) return new TransientError(`${answer} (too many requests)`, pauseOf(response) ?? 0);
    // A signed link to the hub's storage expires, and the next try gets a new one.
    if (status >= 500 || status === 408 || (status === 403 && !isHub)) {
      return new TransientError(answer, header("retry-after") ? pauseOf(response) : undefined);
    }
    const code = header("x-error-code");
    if (code === "GatedRepo") return this.gatedError();
    if (code === "RevisionNotFound") {
      return new CheckpointError(`${this.repo} has no such revision. Choose a branch, tag or commit that it has.`);
    }
    const reason = header("x-error-message");
    const said = `${answer}${reason ? ` (${quote(reason)})` : ""}`;
    if (code === "EntryNotFound" || ![401, 403, 404].includes(status)) {
      return new CheckpointError(`${said} for ${url.pathname}. Check HF_ENDPOINT, or try again later.`);
    }
    // The hub gives one answer for a repository that is absent and one that is private.
    return new CheckpointError(
      `Cannot find ${this.repo} at ${this.settings.endpoint}: ${said}. Check the name. ` +
        `If it is private or gated, ${this.#tokenAdvice()}.`,
    );
  }
}

/** Whether a request is encrypted, or never leaves this machine. */
export function isPrivate(url: URL): boolean {
  return url.protocol === "https:" || (/^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname) && !proxyFor(url));
}

/** The target of a redirect. */
export function linkedUrl(link: string, from: URL): URL {
  const url = URL.canParse(link, from.href) ? new URL(link, from) : undefined;
  // Hashes come with the listing, so they would not catch a listing that was changed on the way.
  if (url && (url.protocol === "https:" || url.protocol === from.protocol)) return url;
  throw new CheckpointError(`Expected a secure link from ${from.host}, found ${quote(link)}. Check HF_ENDPOINT.`);
}

/** From `Retry-After`, in seconds or as a date, or else from the hub's `RateLimit: "api";r=0;t=55`. */
function pauseOf({ header }: HubResponse): number | undefined {
  const after = header("retry-after") ?? "";
  const reset = /;\s*t=(\d+)/.exec(header("ratelimit") ?? "")?.[1];
  const asked = /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
  return [asked, Number(reset) * 1000].find((ms) => ms >= 0);
}
