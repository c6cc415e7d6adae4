// One connection to Redis. It must work at the start. After that it reconnects for ever, and commands wait for it.
import { isIP } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import type { Address } from "./address.ts";
import type { QueueOptions } from "./options.ts";

export const RECONNECT_MS = 500;
const CONNECT_MS = 5000;
/** A server that lost power closes no socket. Only its silence tells. */
const SOCKET_TIMEOUT_MS = 30_000;
const SHUTDOWN_WAIT_MS = 3000;
const REPEAT_WARNING_MS = 10 * 60_000;

type Logger = Pick<QueueOptions, "onLog" | "onWarning">;

export class Connection implements Disposable {
  readonly redis: Redis;
  #state: "opening" | "up" | "down" | "closed" = "opening";
  #reportedMs = Number.NEGATIVE_INFINITY;

  private constructor(
    readonly address: Address,
    private readonly logger: Logger,
  ) {
    const { host, port, db, username, password, isTls, label } = address;
    this.redis = new Redis({
      ...{ host, port, db, username, password },
      tls: isTls ? { servername: isIP(host) ? undefined : host } : undefined,
      protocol: 2,
      connectTimeout: CONNECT_MS,
      socketTimeout: SOCKET_TIMEOUT_MS,
      maxRetriesPerRequest: null,
      retryStrategy: () => RECONNECT_MS,
    });
    this.redis.on("error", this.reportError);
    this.redis.on("close", () => {
      if (this.#state !== "up") return;
      this.#state = "down";
      logger.onWarning?.(`Lost the connection to ${label}. Trying again until it is back.`);
    });
    this.redis.on("ready", () => {
      if (this.#state !== "down") return;
      this.#state = "up";
      logger.onLog?.(`Connected to ${label} again.`);
    });
  }

  static async open(address: Address, logger: Logger, signal?: AbortSignal): Promise<Connection> {
    const connection = new Connection(address, logger);
    const { redis } = connection;
    try {
      const ready = new Promise((resolve, reject) => redis.once("ready", resolve).once("error", reject));
      const late = sleep(CONNECT_MS, undefined, { signal, ref: false }).then(() => {
        throw new Error(`no answer in ${CONNECT_MS / 1000} s`);
      });
      await Promise.race([ready, late]);
    } catch (error) {
      connection[Symbol.dispose]();
      signal?.throwIfAborted();
      const reason = connection.#describe(error);
      // No `cause`: a failed command carries its arguments, which may be the password.
      throw new Error(`Cannot use the queue at ${address.label} (${reason}). ${remedyFor(reason)}`);
    }
    connection.#state = "up";
    return connection;
  }

  /** For a command that will be tried again. A server that is full or read-only fails every one, and is reported once. */
  readonly reportError = (error: unknown): void => {
    const reason = this.#describe(error);
    const isNews = this.#state === "up" ? !isSocketError(error) : this.#state === "down" && isRefusal(reason);
    if (!isNews || performance.now() < this.#reportedMs + REPEAT_WARNING_MS) return;
    this.#reportedMs = performance.now();
    this.logger.onWarning?.(`The queue at ${this.address.label} failed (${reason}). Trying again.`);
  };

  /** It may give a key twice. */
  async *keys(match: string): AsyncGenerator<string> {
    for await (const keys of this.redis.scanStream({ match, count: 1000 })) yield* keys;
  }

  /** Waits for the last commands of a run, but not for a server that is away. */
  async finish(commands: Promise<unknown>): Promise<void> {
    const settled = commands.catch(this.reportError);
    if (this.#state === "up") await Promise.race([settled, sleep(SHUTDOWN_WAIT_MS, undefined, { ref: false })]);
  }

  #describe(error: unknown): string {
    const { message, code } = error as NodeJS.ErrnoException;
    const text = (message || code || String(error)).replace(/\.$/, "");
    return this.address.password ? text.replaceAll(this.address.password, "***") : text;
  }

  [Symbol.dispose](): void {
    this.#state = "closed";
    this.redis.disconnect();
  }
}

function isSocketError(error: unknown): boolean {
  return error instanceof Error && "syscall" in error;
}

function isRefusal(reason: string): boolean {
  return /NOAUTH|WRONGPASS/.test(reason);
}

function remedyFor(reason: string): string {
  if (isRefusal(reason)) return "Give the right password, as in redis://:PASSWORD@HOST.";
  if (/DB index/.test(reason)) return "Use a lower database number.";
  if (/certificate/i.test(reason)) return "To trust your own authority, name its file in NODE_EXTRA_CA_CERTS.";
  return "Check the host and port, that Redis runs there, and whether it wants redis:// or rediss://.";
}
