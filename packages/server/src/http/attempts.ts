// Keeps what was generated for a client that went away, so that its retry goes on from there.
import { createHash, randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Draw } from "../openai/draw.ts";
import type { Task } from "../openai/task.ts";

const MOST_KEPT = 256;
/** Tokens and their listed alternatives, over all kept attempts. Each takes under 100 bytes. */
const MOST_KEPT_TOKENS = 500_000;
/** Clients retry within a minute, and a person who set a seed may take longer. */
export const KEPT_MS = 3_600_000;
/** A retry can overtake the news that its first connection has closed. */
const GRACE_MS = 250;

export interface Attempt {
  readonly key: string;
  readonly seed: number;
  /** The time that the chat template saw. */
  readonly now?: string;
  readonly draws: Draw[];
}

export class Attempts implements Disposable {
  readonly #running = new Set<Attempt>();
  /** The oldest first. */
  readonly #kept = new Map<string, { attempt: Attempt; expiry: NodeJS.Timeout }>();
  #keptTokens = 0;

  /**
   * Only a client's own retry goes on, or a request whose seed would give the same tokens anyway. Any other is a person
   * who has stopped an answer and wants a different one.
   */
  async begin(task: Task, isRetry: boolean): Promise<Attempt> {
    // A chat's tokens may hold the time of day.
    const prompt = task.chat && { chat: { ...task.chat, now: undefined }, prompts: undefined };
    const asked = JSON.stringify({ ...task, ...prompt, stream: undefined, streamUsage: undefined });
    const key = createHash("sha256").update(asked).digest("hex");
    const hasTwin = [...this.#running].some((other) => other.key === key && other.draws.length > 0);
    if (hasTwin && !this.#kept.has(key)) await sleep(GRACE_MS);
    const kept = this.#take(key);
    const fresh = { key, seed: randomInt(2 ** 47), now: task.chat?.now ?? undefined, draws: [] };
    const attempt = kept && (isRetry || task.seed !== undefined) ? kept : fresh;
    this.#running.add(attempt);
    return attempt;
  }

  end(attempt: Attempt, wasDelivered: boolean): void {
    this.#running.delete(attempt);
    const { key, draws } = attempt;
    if (wasDelivered || draws.length <= (this.#kept.get(key)?.attempt.draws.length ?? 0)) return;
    this.#take(key);
    this.#kept.set(key, { attempt, expiry: setTimeout(() => this.#take(key), KEPT_MS).unref() });
    this.#keptTokens += tokensIn(attempt);
    for (const oldest of this.#kept.keys()) {
      if (this.#kept.size <= MOST_KEPT && this.#keptTokens <= MOST_KEPT_TOKENS) break;
      this.#take(oldest);
    }
  }

  #take(key: string): Attempt | undefined {
    const { attempt, expiry } = this.#kept.get(key) ?? {};
    clearTimeout(expiry);
    if (attempt) this.#keptTokens -= tokensIn(attempt);
    this.#kept.delete(key);
    return attempt;
  }

  [Symbol.dispose](): void {
    for (const key of this.#kept.keys()) this.#take(key);
  }
}

function tokensIn({ draws }: Attempt): number {
  return draws.reduce((sum, { odds }) => sum + 1 + (odds ? 1 + odds.top.length : 0), 0);
}
