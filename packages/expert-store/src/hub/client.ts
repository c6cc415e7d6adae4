// Requests to the hub: who gets the token, how long silence lasts, what is tried again and what a refusal means.
import { setTimeout as sleep } from "node:timers/promises";
import { CheckpointError, quote } from "../checkpoint-error.ts";
import { codeOf, messageOf } from "../system/errors.ts";
import { expectUsable, type HubSettings } from "./settings.ts";

/** Failures in a row, with no progress between them. The waits add up to half a minute. */
const MAX_FAILURES = 7;
/** A hub that has never answered is more likely a wrong address, or no network, than a passing fault. */
const MAX_FIRST_FAILURES = 2;
const MAX_REDIRECTS = 10;
/** The hub counts requests in windows of five minutes. */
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

export interface Reply extends Disposable {
  readonly url: URL;
  readonly status: number;
  readonly headers: Headers;
  readonly body: AsyncIterable<Uint8Array>;
}

export class HubClient {
  #hasAnswered = false;
  /** A rate limit is the account's, so it holds back every request. */
  #pausedUntilMs = 0;

  constructor(
    readonly settings: HubSettings,
    readonly repo: string,
    private readonly signal: AbortSignal,
    readonly warn: (message: string) => void,
  ) {}

  /** Repeats `attempt` while it throws a `TransientError`. It calls `onAdvance` to have its failures forgotten. */
  async retrying<T>(what: string, attempt: (onAdvance: () => void) => Promise<T>): Promise<T> {
    let failures = 0;
    const onAdvance = (): void => {
      failures = 0;
    };
    for (;;) {
      try {
        return await attempt(onAdvance);
      } catch (error) {
        this.signal.throwIfAborted();
        if (!(error instanceof TransientError)) throw error;
        const waitMs = Math.max(error.pauseMs ?? 0, this.settings.retryMs * 2 ** failures++);
        if (failures >= (this.#hasAnswered ? MAX_FAILURES : MAX_FIRST_FAILURES) || waitMs > MAX_PAUSE_MS) {
          const remedy =
            error.pauseMs === undefined
              ? "Check the network and HF_ENDPOINT, and run the same command again: it resumes."
              : `Run the same command again in ${Math.ceil(waitMs / 1000)} s or later: it resumes. ` +
                "A token in HF_TOKEN raises the limit.";
          throw new CheckpointError(`Cannot get ${what} from ${this.settings.endpoint}: ${error.message}. ${remedy}`);
        }
        const untilMs = performance.now() + waitMs;
        if (error.pauseMs !== undefined) this.#pausedUntilMs = Math.max(this.#pausedUntilMs, untilMs);
        if (this.#hasAnswered) this.warn(`${what}: ${error.message}. Trying again in ${Math.ceil(waitMs / 1000)} s.`);
        await this.#sleepUntil(() => untilMs);
      }
    }
  }

  /** One try. `path` is below the endpoint; a URL is one that the hub gave. */
  async get(path: string | URL, headers: Record<string, string> = {}): Promise<Reply> {
    const { endpoint, token, isOffline } = this.settings;
    if (isOffline) {
      throw new CheckpointError(
        `Not all of ${this.repo} is on this computer, and HF_HUB_OFFLINE forbids a download. Unset it.`,
      );
    }
    expectUsable(this.settings);
    await this.#sleepUntil(() => this.#pausedUntilMs);
    let url = path instanceof URL ? path : new URL(`${endpoint}/${path}`);
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const isHub = url.origin === new URL(endpoint).origin;
      const reply = await this.#open(url, {
        ...headers,
        ...(isHub && token ? { authorization: `Bearer ${token}` } : {}),
        // Ranges count the bytes of the file itself.
        "accept-encoding": "identity",
        "user-agent": "k3",
      });
      if (reply.status < 300 || (reply.status === 416 && headers.range)) return reply;
      reply[Symbol.dispose]();
      const location = reply.headers.get("location");
      if (reply.status >= 400 || location === null) throw this.#refusal(reply, isHub);
      url = linkedUrl(location, url);
    }
    throw new CheckpointError(`${endpoint} redirected more than ${MAX_REDIRECTS} times. Check HF_ENDPOINT.`);
  }

  gatedError(): CheckpointError {
    const { endpoint, token } = this.settings;
    return new CheckpointError(
      `${this.repo} is gated, and ${token ? "your token has no access to it" : "no token is set"}. ` +
        `Accept its terms at ${endpoint}/${this.repo}, and set HF_TOKEN to a token of that account.`,
    );
  }

  async #sleepUntil(untilMs: () => number): Promise<void> {
    const { signal } = this;
    while (!signal.aborted && performance.now() < untilMs()) {
      await sleep(untilMs() - performance.now(), undefined, { signal }).catch(() => {});
    }
    signal.throwIfAborted();
  }

  async #open(url: URL, headers: Record<string, string>): Promise<Reply> {
    const { signal, settings } = this;
    signal.throwIfAborted();
    const connection = new AbortController();
    let stopWaiting = (): void => {};
    const abort = (): void => {
      connection.abort();
      stopWaiting();
    };
    const close = (): void => {
      signal.removeEventListener("abort", abort);
      abort();
    };
    signal.addEventListener("abort", abort);
    // The clock runs only while we wait for the network, so a slow disk is not taken for silence.
    const patiently = async <T>(arrival: Promise<T>): Promise<T> => {
      const timer = setTimeout(abort, settings.silenceMs);
      try {
        // Node 20 never settles a read of a body that had fully arrived when it was aborted.
        return await new Promise((resolve, reject) => {
          stopWaiting = reject;
          arrival.then(resolve, reject);
          if (connection.signal.aborted) reject();
        });
      } catch (error) {
        const wasSilent = connection.signal.aborted;
        close();
        signal.throwIfAborted();
        const cause = (error as Error | undefined)?.cause ?? error;
        throw new TransientError(
          wasSilent
            ? `${url.host} was silent for ${settings.silenceMs / 1000} s`
            : `the connection to ${url.host} failed (${messageOf(cause).trim() || codeOf(cause)})`,
        );
      } finally {
        clearTimeout(timer);
      }
    };
    const response = await patiently(fetch(url, { headers, redirect: "manual", signal: connection.signal }));
    this.#hasAnswered = true;
    async function* chunks(): AsyncGenerator<Uint8Array> {
      const reader = response.body?.getReader();
      while (reader) {
        const { done, value } = await patiently(reader.read());
        if (done) return;
        yield value;
      }
    }
    return { url, status: response.status, headers: response.headers, body: chunks(), [Symbol.dispose]: close };
  }

  #refusal({ url, status, headers }: Reply, isHub: boolean): Error {
    const { endpoint, token } = this.settings;
    const answer = `${url.host} answered ${status}`;
    if (status === 429) return new TransientError(`${answer} (too many requests)`, pauseOf(headers) ?? 0);
    // A signed link to the hub's storage expires, and the next try gets a new one.
    if (status >= 500 || status === 408 || (status === 403 && !isHub)) {
      return new TransientError(answer, headers.has("retry-after") ? pauseOf(headers) : undefined);
    }
    const code = headers.get("x-error-code");
    if (code === "GatedRepo") return this.gatedError();
    if (code === "RevisionNotFound") {
      return new CheckpointError(`${this.repo} has no such revision. Choose a branch, tag or commit that it has.`);
    }
    const reason = headers.get("x-error-message");
    const said = `${answer}${reason ? ` (${quote(reason)})` : ""}`;
    if (code === "EntryNotFound" || ![401, 403, 404].includes(status)) {
      return new CheckpointError(`${said} for ${url.pathname}. Check HF_ENDPOINT, or try again later.`);
    }
    // The hub gives one answer for a repository that is absent and one that is private.
    return new CheckpointError(
      `Cannot find ${this.repo} at ${endpoint}: ${said}. Check the name. If it is private or gated, ` +
        (token ? "check that your token (HF_TOKEN or the token file) is valid and may read it." : "set HF_TOKEN."),
    );
  }
}

/** The target of a redirect or of a paging link. */
export function linkedUrl(link: string, from: URL): URL {
  const url = URL.canParse(link, from.href) ? new URL(link, from) : undefined;
  // Hashes come with the listing, so they would not catch a listing that was changed on the way.
  if (url && (url.protocol === "https:" || url.protocol === from.protocol)) return url;
  throw new CheckpointError(`Expected a secure link from ${from.host}, found ${quote(link)}. Check HF_ENDPOINT.`);
}

/** From `Retry-After`, in seconds or as a date, or else from the hub's `RateLimit: "api";r=0;t=55`. */
function pauseOf(headers: Headers): number | undefined {
  const after = headers.get("retry-after") ?? "";
  const reset = /;\s*t=(\d+)/.exec(headers.get("ratelimit") ?? "")?.[1];
  const asked = /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
  return [asked, Number(reset) * 1000].find((ms) => ms >= 0);
}
