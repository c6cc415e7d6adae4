// The workers that are alive, whatever their terms. The clock is the server's, since the machines' own may differ.
import type { Redis } from "ioredis";
import { parsed } from "../openai/json.ts";
import { mismatch, type Terms, termsSchema } from "./terms.ts";

const KEY = "k3:workers";

async function nowMs(redis: Redis): Promise<number> {
  const [seconds, microseconds] = await redis.time();
  return Number(seconds) * 1000 + Math.floor(Number(microseconds) / 1000);
}

export async function announce(redis: Redis, id: string, terms: Terms, forMs: number): Promise<void> {
  const now = await nowMs(redis);
  await Promise.all([
    redis.zadd(KEY, now + forMs, JSON.stringify({ id, ...terms })),
    redis.zremrangebyscore(KEY, 0, now),
  ]);
}

export async function withdraw(redis: Redis, id: string, terms: Terms): Promise<void> {
  await redis.zrem(KEY, JSON.stringify({ id, ...terms }));
}

export interface Roster {
  /** The terms of each worker that can serve the batch. */
  readonly able: Partial<Terms>[];
  /** What to tell the user if there is none. */
  readonly absence: string;
}

export async function rosterFor(redis: Redis, terms: Terms): Promise<Roster> {
  const workers = (await redis.zrangebyscore(KEY, await nowMs(redis), "+inf")).map(parseEntry);
  const reasons = new Set(workers.flatMap((worker) => mismatch(terms, worker) ?? []));
  const others = [...reasons].sort().map((reason) => ` A worker there ${reason}.`);
  return {
    able: workers.filter((worker) => !mismatch(terms, worker)),
    absence: `No worker can answer this batch.${others.join("")} Waiting for \`k3 work\` with the same model, --exact and --context.`,
  };
}

function parseEntry(entry: string): Partial<Terms> {
  return termsSchema.safeParse(parsed(entry)).data ?? {};
}
