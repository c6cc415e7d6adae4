// Keeps what was generated for a client that went away, so that its retry goes on from there.

import { createHash, randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { PreparedRequest } from "../answers/request.ts";
import type { SavedToken } from "../answers/saved-token.ts";

const MOST_KEPT = 256;
/** Tokens and their listed alternatives, over all kept answers. Each takes under 100 bytes. */
const MOST_KEPT_TOKENS = 500_000;
/** Clients retry within a minute, and a person who set a seed may take longer. */
export const KEPT_MS = 3_600_000;
/** A retry can overtake the news that its first connection has closed. */
const GRACE_MS = 250;

export interface PartialAnswer {
  readonly key: string;
  readonly seed: number;
  /** The time that the chat template saw. */
  readonly now?: string;
  readonly tokens: SavedToken[];
}

export class InterruptedAnswers implements Disposable {
  readonly #running = new Set<PartialAnswer>();
  readonly #kept = new LRUCache<string, PartialAnswer>({
    max: MOST_KEPT,
    maxSize: MOST_KEPT_TOKENS,
    sizeCalculation: ({ tokens }) => tokens.reduce((sum, { odds }) => sum + 1 + (odds ? 1 + odds.top.length : 0), 0),
    ttl: KEPT_MS,
    ttlAutopurge: true,
    perf: Date,
  });

  /**
   * Only a client's own retry goes on, or a request whose seed would give the same tokens anyway. Any other is a person
   * who has stopped an answer and wants a different one.
   */
  async begin(request: PreparedRequest, isRetry: boolean): Promise<PartialAnswer> {
    // A chat's tokens may hold the time of day.
    const prompt = request.chat && { chat: { ...request.chat, now: undefined }, prompts: undefined };
    const asked = JSON.stringify({ ...request, ...prompt });
    const key = createHash("sha256").update(asked).digest("hex");
    const isRunning = [...this.#running].some((other) => other.key === key && other.tokens.length > 0);
    if (isRunning && !this.#kept.has(key)) await sleep(GRACE_MS);
    const kept = this.#kept.get(key);
    this.#kept.delete(key);
    const fresh = { key, seed: randomInt(2 ** 47), now: request.chat?.now ?? undefined, tokens: [] };
    const partial = kept && (isRetry || request.seed !== undefined) ? kept : fresh;
    this.#running.add(partial);
    return partial;
  }

  end(partial: PartialAnswer, wasDelivered: boolean): void {
    this.#running.delete(partial);
    const { key, tokens } = partial;
    if (!wasDelivered && tokens.length > (this.#kept.peek(key)?.tokens.length ?? 0)) this.#kept.set(key, partial);
  }

  [Symbol.dispose](): void {
    this.#kept.clear();
  }
}
