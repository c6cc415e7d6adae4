// What Redis holds of a job. BullMQ has the request and its state. The draws and the outcome lie in a hash beside it:
// BullMQ would copy a returned value to its event log, where the answer would outlive the job.
import type { Draw, Job, Outcome } from "@k3-engine/server";
import { drawSchema, ENDPOINTS, parsed } from "@k3-engine/server/internal";
import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { z } from "zod";
import type { Connection } from "./connection.ts";
import { type QueueSpec, queueNameOf, VERSION } from "./spec.ts";

export const PREFIX = "k3";
/** Failures of workers that were alive to report them. More than one broken worker has before it gives up. */
export const MOST_FAILURES = 10;
/** How long an answer waits for its batch. */
const KEEP_SECONDS = 7 * 24 * 3600;

/** Work on a job that Redis does not know is kept for ten minutes, in which its batch may add it again. */
const SAVE = `
  for at = 1, #ARGV, 2 do redis.call("HSET", KEYS[2], ARGV[at], ARGV[at + 1]) end
  if redis.call("EXISTS", KEYS[1]) == 1 then redis.call("PERSIST", KEYS[2]) else redis.call("EXPIRE", KEYS[2], 600) end`;

const jobSchema = z.object({
  id: z.string().regex(/^[0-9a-f]{24}$/),
  customId: z.string(),
  url: z.enum(ENDPOINTS),
  body: z.unknown(),
  maxTokens: z.int().nonnegative().optional(),
});
const outcomeSchema = z.union([
  z.object({ status_code: z.literal(200), body: z.looseObject({}) }),
  z.object({ status_code: z.int(), body: z.looseObject({ error: z.looseObject({ message: z.string() }) }) }),
]);

export class JobStore {
  readonly queue: Queue;
  readonly #redis: Redis;

  constructor(connection: Connection, spec: QueueSpec) {
    this.#redis = connection.redis;
    this.queue = new Queue(queueNameOf(spec), { connection: connection.redis, prefix: PREFIX });
    this.queue.on("error", connection.reportError);
  }

  async addMissing(jobs: readonly Job[]): Promise<void> {
    const exists = await Promise.all(jobs.map(({ id }) => this.#redis.exists(this.#keysOf(id).job)));
    const missing = jobs.filter((_, at) => !exists[at]);
    if (missing.length === 0) return;
    await this.queue.addBulk(
      missing.map((job) => ({
        name: "job",
        data: { version: VERSION, value: job },
        opts: { jobId: ticketOf(job.id), attempts: MOST_FAILURES, removeOnComplete: { age: KEEP_SECONDS } },
      })),
    );
    await Promise.all(missing.map(({ id }) => this.#redis.persist(this.#keysOf(id).work)));
  }

  /** The jobs of all batches that have been answered, or have failed too often. */
  async ended(): Promise<string[]> {
    return (await this.queue.getRanges(["completed", "failed"], 0, -1)).map(idOf);
  }

  /** Undefined if the job has vanished or begun again since it ended. */
  async resultOf(id: string): Promise<Outcome | Error | undefined> {
    const text = await this.#redis.hget(this.#keysOf(id).work, "outcome");
    if (text !== null) return read(outcomeSchema, parsed(text), "an answer");
    const ticket = await this.queue.getJob(ticketOf(id));
    if (await ticket?.isFailed()) return new Error(ticket?.failedReason);
    // Marked as answered, but the answer has expired or been evicted.
    if (await ticket?.isCompleted()) await this.queue.remove(ticketOf(id));
    return undefined;
  }

  /** False while a worker holds the job. */
  async remove(id: string): Promise<boolean> {
    const { job, work } = this.#keysOf(id);
    await this.queue.remove(ticketOf(id));
    if (await this.#redis.exists(job)) return false;
    await this.#redis.del(work);
    return true;
  }

  /** A draw has a field of its own, so a write that is repeated, late or from a second worker does no harm. */
  async saveDraws(id: string, identity: string, choice: number, from: number, draws: readonly Draw[]): Promise<void> {
    await this.#save(
      id,
      draws.map((draw, at) => [`${identity} ${choice} ${from + at}`, draw]),
    );
  }

  async saveOutcome(id: string, outcome: Outcome): Promise<void> {
    await this.#save(id, [["outcome", outcome]]);
    await this.#redis.expire(this.#keysOf(id).work, KEEP_SECONDS);
  }

  /** Each choice's draws, up to the first that is missing or damaged. The rest are simply drawn again. */
  async drawsOf(id: string, identity: string, choices: number): Promise<Draw[][]> {
    const fields = await this.#redis.hgetall(this.#keysOf(id).work);
    return Array.from({ length: choices }, (_, choice) => {
      const draws: Draw[] = [];
      for (;;) {
        const draw = read(drawSchema, parsed(fields[`${identity} ${choice} ${draws.length}`]), "a draw");
        if (draw instanceof Error || draw.choice !== choice) return draws;
        draws.push(draw);
      }
    });
  }

  async #save(id: string, fields: [string, object][]): Promise<void> {
    const { job, work } = this.#keysOf(id);
    const words = fields.flatMap(([name, value]) => [name, JSON.stringify({ version: VERSION, value })]);
    await this.#redis.call("EVAL", [SAVE, 2, job, work, ...words]);
  }

  #keysOf(id: string): { job: string; work: string } {
    const job = this.queue.toKey(ticketOf(id));
    return { job, work: `${job}:work` };
  }
}

/** BullMQ refuses an id of digits alone. */
function ticketOf(id: string): string {
  return `job-${id}`;
}

function idOf(ticket: string): string {
  return ticket.slice("job-".length);
}

export function jobOf(data: unknown): Job | Error {
  return read(jobSchema, data, "a job");
}

function read<T>(schema: z.ZodType<T>, stored: unknown, what: string): T | Error {
  const { version, value } = (stored ?? {}) as { version?: unknown; value?: unknown };
  if (typeof version === "number" && version !== VERSION) {
    return new Error(
      `Expected ${what} of version ${VERSION}, found ${version}. Use one version of k3 on all machines.`,
    );
  }
  const found = version === VERSION ? schema.safeParse(value).data : undefined;
  return found ?? new Error(`Expected ${what} in the queue, found other data. Let only k3 write to keys under k3:.`);
}
