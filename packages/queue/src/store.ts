// What Redis holds of a job. BullMQ has a ticket with its id and state. The request, the tokens and the outcome lie in a
// hash of k3's own, which can expire, and which BullMQ does not copy to its event log.
import { createHash } from "node:crypto";
import type { Job, Outcome, SavedToken } from "@k3-engine/server";
import { ENDPOINTS, savedTokenSchema } from "@k3-engine/server/internal";
import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { z } from "zod";
import type { Connection } from "./connection.ts";
import { type QueueSpec, queueNameOf } from "./spec.ts";
import { decode, encode, KEEP_SECONDS, PREFIX } from "./stored.ts";
import { TokenFields } from "./token-fields.ts";

/** Failures of workers that were alive to report them. More than one broken worker has before it gives up. */
export const MOST_FAILURES = 10;

/** Sets fields of a job that a batch wants. With a number of seconds, also of one that a batch may yet add. */
const SAVE = `
  local isWanted = redis.call("HEXISTS", KEYS[1], "stamp") == 1
  if not isWanted and ARGV[1] == "0" then return end
  for at = 2, #ARGV, 2 do redis.call("HSET", KEYS[1], ARGV[at], ARGV[at + 1]) end
  if not isWanted then redis.call("EXPIRE", KEYS[1], ARGV[1]) end`;
const RESTORED_SECONDS = 600;

/** The prompt goes as the answer comes. An answer to a request that has since been replaced or cancelled is dropped. */
const SAVE_OUTCOME = `
  if redis.call("HGET", KEYS[1], "stamp") ~= ARGV[1] then return end
  redis.call("HSET", KEYS[1], "outcome", ARGV[2])
  redis.call("HDEL", KEYS[1], "request")
  redis.call("EXPIRE", KEYS[1], ARGV[3])`;

export interface JobRequest {
  readonly job: Job;
  /** The tokens that the batch has already. */
  readonly earlier: readonly SavedToken[];
}

/** A request as it is stored. */
export interface Submission extends JobRequest {
  readonly ticket: string;
  /** The queue's name and a digest of the request, which a rerun may replace. */
  readonly stamp: string;
}

/** How many workers went silent while they held a job: in all, and since its last new token. */
const lossesSchema = z.object({ total: z.int(), inARow: z.int() });
export type Losses = { readonly total: number; readonly inARow: number };

export interface StoredJob extends Submission {
  /** The tokens of earlier workers. */
  readonly generated: readonly SavedToken[];
  readonly losses: Losses;
  isDeclinedBy(worker: string): boolean;
}

const requestSchema = z.object({
  job: z.object({
    id: z.string().regex(/^[0-9a-f]{24}$/),
    customId: z.string(),
    url: z.enum(ENDPOINTS),
    body: z.unknown(),
    maxTokens: z.int().nonnegative().optional(),
    now: z.string().optional(),
  }),
  earlier: z.array(savedTokenSchema),
});
const outcomeSchema = z.union([
  z.object({ status_code: z.literal(200), body: z.looseObject({}) }),
  z.object({ status_code: z.int(), body: z.looseObject({ error: z.looseObject({ message: z.string() }) }) }),
]);

export class JobStore {
  readonly queue: Queue;
  readonly #redis: Redis;

  constructor(
    connection: Connection,
    private readonly spec: QueueSpec,
  ) {
    this.#redis = connection.redis;
    this.queue = queueNamed(connection, queueNameOf(spec));
  }

  submissionOf(batchId: string, request: JobRequest): Submission {
    const digest = createHash("sha256").update(encode(request)).digest("hex").slice(0, 16);
    return { ...request, ticket: ticketOf(batchId, request.job.id), stamp: `${this.queue.name} ${digest}` };
  }

  /** Adds whatever Redis lacks of these, and keeps them from expiring. */
  async submit(submissions: readonly Submission[]): Promise<void> {
    const isQueued = await Promise.all(
      submissions.map(async ({ ticket, stamp, job, earlier }) => {
        const key = keyOf(ticket);
        if ((await this.stampOf(ticket)) === stamp) await this.#redis.expire(key, KEEP_SECONDS);
        else {
          const fields = { stamp, request: encode({ job, earlier }) };
          await this.#redis.multi().hset(key, fields).hdel(key, "outcome").expire(key, KEEP_SECONDS).exec();
        }
        return this.#redis.exists(this.queue.toKey(ticket));
      }),
    );
    const keep = { age: KEEP_SECONDS };
    const opts = { attempts: MOST_FAILURES, removeOnComplete: keep, removeOnFail: keep };
    const missing = submissions.filter((_, at) => !isQueued[at]);
    await this.queue.addBulk(
      missing.map(({ ticket }) => ({ name: "job", data: {}, opts: { ...opts, jobId: ticket } })),
    );
  }

  stampOf(ticket: string): Promise<string | null> {
    return this.#redis.hget(keyOf(ticket), "stamp");
  }

  /** The tickets of all batches that have been answered, or have failed too often. */
  ended(): Promise<string[]> {
    return this.queue.getRanges(["completed", "failed"], 0, -1);
  }

  /** Undefined if the job has vanished or begun again since it ended. */
  async resultOf({ ticket, stamp }: Submission): Promise<Outcome | Error | undefined> {
    const [storedStamp, outcome] = await this.#redis.hmget(keyOf(ticket), "stamp", "outcome");
    if (storedStamp === stamp && outcome !== null) return decode(outcomeSchema, outcome, "an answer");
    const ended = await this.queue.getJob(ticket);
    if (await ended?.isFailed()) return new Error(ended?.failedReason);
    // Marked as answered, but the answer has expired, been evicted, or is to another request.
    if (await ended?.isCompleted()) await this.queue.remove(ticket);
    return undefined;
  }

  /** Why the first of these workers has no room for the job, if none of them has. */
  async declineOf({ ticket, stamp }: Submission, workers: readonly string[]): Promise<Error | undefined> {
    const reasons = await this.#redis.hmget(keyOf(ticket), ...workers.map((worker) => declineField(stamp, worker)));
    if (reasons.includes(null)) return undefined;
    const reason = decode(z.string(), reasons[0] as string, "a reason");
    return reason instanceof Error ? reason : new Error(reason);
  }

  /** A worker that holds the job stops when it next looks at the stamp, and removes the ticket. */
  async remove(ticket: string): Promise<void> {
    await this.#redis.del(keyOf(ticket));
    await this.queue.remove(ticket);
  }

  /** Undefined if the job was cancelled, has expired, is answered, or now belongs to another queue. */
  async read(ticket: string): Promise<StoredJob | Error | undefined> {
    const fields = await this.#redis.hgetall(keyOf(ticket));
    const { stamp } = fields;
    if (!fields.request || !stamp?.startsWith(`${this.queue.name} `)) return undefined;
    const request = decode(requestSchema, fields.request, "a job");
    if (request instanceof Error) return request;
    const losses = decode(lossesSchema, fields.losses, "a count");
    return {
      ...{ ...request, ticket, stamp },
      generated: this.tokenFieldsOf(request.job, request.earlier).read(fields),
      losses: losses instanceof Error ? { total: 0, inARow: 0 } : losses,
      isDeclinedBy: (worker) => declineField(stamp, worker) in fields,
    };
  }

  /** The tokens that workers have added to those of the request. */
  async tokensOf({ ticket, job, earlier }: Submission): Promise<SavedToken[]> {
    return this.tokenFieldsOf(job, earlier).read(await this.#redis.hgetall(keyOf(ticket)));
  }

  tokenFieldsOf(job: Job, earlier: readonly SavedToken[]): TokenFields {
    return new TokenFields(`${this.spec.files} ${this.spec.fingerprint} ${job.now}`, earlier);
  }

  async save(ticket: string, fields: [string, unknown][], unwantedSeconds = 0): Promise<void> {
    const words = fields.flatMap(([name, value]) => [name, encode(value)]);
    await this.#redis.call("EVAL", [SAVE, 1, keyOf(ticket), unwantedSeconds, ...words]);
  }

  /** Saves tokens even if Redis does not know their job, as after a restart. */
  restore({ ticket, job, earlier }: Submission, tokens: readonly SavedToken[]): Promise<void> {
    const names = this.tokenFieldsOf(job, earlier);
    return this.save(
      ticket,
      tokens.map((token) => [names.add(token), token]),
      RESTORED_SECONDS,
    );
  }

  decline({ ticket, stamp }: Submission, worker: string, reason: string): Promise<void> {
    return this.save(ticket, [[declineField(stamp, worker), reason]]);
  }

  async saveOutcome({ ticket, stamp }: Submission, outcome: Outcome): Promise<void> {
    await this.#redis.call("EVAL", [SAVE_OUTCOME, 1, keyOf(ticket), stamp, encode(outcome), KEEP_SECONDS]);
  }
}

/** Removes a batch's jobs from whichever queues they are in, but for those of `keptIds`. Returns how many. */
export async function removeBatch(
  connection: Connection,
  batchId: string,
  keptIds?: ReadonlySet<string>,
): Promise<number> {
  const queues = new Map<string, Queue>();
  let removed = 0;
  for await (const key of connection.keys(keyOf(ticketOf(batchId, "*")))) {
    if (keptIds?.has(key.slice(keyOf(ticketOf(batchId, "")).length))) continue;
    const name = (await connection.redis.hget(key, "stamp"))?.split(" ")[0];
    removed += await connection.redis.del(key);
    if (!name) continue;
    if (!queues.has(name)) queues.set(name, queueNamed(connection, name));
    await queues.get(name)?.remove(key.slice(keyOf("").length));
  }
  for (const queue of queues.values()) await queue.close();
  return removed;
}

export function queueNamed(connection: Connection, name: string): Queue {
  return new Queue(name, { connection: connection.redis, prefix: PREFIX }).on("error", connection.reportError);
}

export function ticketOf(batchId: string, jobId: string): string {
  return `job-${batchId}-${jobId}`;
}

function keyOf(ticket: string): string {
  return `${PREFIX}:work:${ticket}`;
}

function declineField(stamp: string, worker: string): string {
  return `declined ${stamp} ${worker}`;
}
