// Keeps what was generated for a client that went away, so that its retry goes on from there.
import { createHash, randomInt } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import type { Draw } from "../openai/draw.ts";
import type { Task } from "../openai/task.ts";

const MOST_KEPT = 256;
/** Tokens and their listed alternatives, over all kept attempts. Each takes under 100 bytes. */
const MOST_KEPT_TOKENS = 500_000;
/** A retry can overtake the news that its first connection has closed. */
const GRACE_MS = 250;

export interface Attempt {
  readonly key: string;
  readonly seed: number;
  readonly draws: Draw[];
}

export class Attempts {
  readonly #running = new Set<Attempt>();
  /** The oldest first. */
  readonly #kept = new Map<string, Attempt>();
  #keptTokens = 0;

  /** A kept attempt is handed out once: equal requests without a seed are otherwise separate samples. */
  async begin(task: Task): Promise<Attempt> {
    const asked = JSON.stringify({ ...task, chat: undefined, stream: undefined, streamUsage: undefined });
    const key = createHash("sha256").update(asked).digest("hex");
    const hasTwin = [...this.#running].some((other) => other.key === key && other.draws.length > 0);
    if (hasTwin && !this.#kept.has(key)) await setTimeout(GRACE_MS);
    const attempt = this.#take(key) ?? { key, seed: randomInt(2 ** 47), draws: [] };
    this.#running.add(attempt);
    return attempt;
  }

  end(attempt: Attempt, wasDelivered: boolean): void {
    this.#running.delete(attempt);
    const { key, draws } = attempt;
    if (wasDelivered || draws.length <= (this.#kept.get(key)?.draws.length ?? 0)) return;
    this.#take(key);
    this.#kept.set(key, attempt);
    this.#keptTokens += tokensIn(attempt);
    for (const oldest of this.#kept.keys()) {
      if (this.#kept.size <= MOST_KEPT && this.#keptTokens <= MOST_KEPT_TOKENS) break;
      this.#take(oldest);
    }
  }

  #take(key: string): Attempt | undefined {
    const attempt = this.#kept.get(key);
    if (attempt) this.#keptTokens -= tokensIn(attempt);
    this.#kept.delete(key);
    return attempt;
  }
}

function tokensIn({ draws }: Attempt): number {
  return draws.reduce((sum, { odds }) => sum + 1 + (odds ? 1 + odds.top.length : 0), 0);
}
