// The workers that are alive, whatever their model. The clock is the server's, since the machines' own may differ.
import { parsed } from "@k3-engine/server/internal";
import type { Redis } from "ioredis";
import { z } from "zod";
import { mismatch, type QueueSpec, specSchema } from "./spec.ts";

const KEY = "k3:workers";
const entrySchema = specSchema.extend({ id: z.string() });
type Entry = z.infer<typeof entrySchema>;

async function nowMs(redis: Redis): Promise<number> {
  const [seconds, microseconds] = await redis.time();
  return Number(seconds) * 1000 + Math.floor(Number(microseconds) / 1000);
}

export async function register(redis: Redis, id: string, spec: QueueSpec, forMs: number): Promise<void> {
  const now = await nowMs(redis);
  await Promise.all([
    redis.zadd(KEY, now + forMs, JSON.stringify({ id, ...spec })),
    redis.zremrangebyscore(KEY, 0, now),
  ]);
}

export async function unregister(redis: Redis, id: string, spec: QueueSpec): Promise<void> {
  await redis.zrem(KEY, JSON.stringify({ id, ...spec }));
}

export interface Workers {
  /** Those that can serve the batch. */
  readonly matching: (QueueSpec & { readonly id: string })[];
  /** What to tell the user if there is none. */
  readonly absence: string;
}

export async function workersFor(redis: Redis, spec: QueueSpec): Promise<Workers> {
  const workers = (await redis.zrangebyscore(KEY, await nowMs(redis), "+inf")).map(parseEntry);
  const reasons = new Set(workers.flatMap((worker) => mismatch(spec, worker) ?? []));
  const others = [...reasons].sort().map((reason) => ` A worker there ${reason}.`);
  return {
    matching: workers.filter((worker): worker is Entry => !mismatch(spec, worker)),
    absence: `No worker can answer this batch.${others.join("")} Waiting for one with the same model, \`exact\` and \`context\`.`,
  };
}

function parseEntry(entry: string): Partial<Entry> {
  return entrySchema.safeParse(parsed(entry)).data ?? {};
}
