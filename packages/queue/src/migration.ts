// Version 1 kept a job in BullMQ's own hash, for ever, and its tokens beside it under each backend's identity.
import type { SavedToken } from "@k3-engine/server";
import { formerIdOf, savedTokenSchema } from "@k3-engine/server/internal";
import type { Connection } from "./connection.ts";
import { type JobStore, queueNamed, type Submission } from "./store.ts";
import { decode, KEEP_SECONDS, PREFIX } from "./stored.ts";

/** Lets all jobs of version 1 expire. Returns their keys. */
export async function expireFormerJobs(connection: Connection): Promise<Set<string>> {
  const keys = new Set<string>();
  for await (const key of connection.keys(`${PREFIX}:v1-*:job-*`)) {
    if ((await connection.redis.ttl(key)) === -1) await connection.redis.expire(key, KEEP_SECONDS);
    keys.add(key);
  }
  return keys;
}

/** Moves the tokens of these jobs out of the former queue, and removes the jobs there. An answer follows from its tokens. */
export async function adoptFormerJobs(
  connection: Connection,
  store: JobStore,
  { queueName, keys }: { queueName: string; keys: Set<string> },
  submissions: readonly Submission[],
): Promise<void> {
  for (const submission of keys.size > 0 ? submissions : []) {
    const ticket = `job-${formerIdOf(submission.job, submission.job.maxTokens)}`;
    const key = `${PREFIX}:${queueName}:${ticket}`;
    if (!keys.has(key)) continue;
    const tokens = longestRunOf(await connection.redis.hgetall(`${key}:work`));
    await store.restore({ ...submission, earlier: [] }, tokens);
    const queue = queueNamed(connection, queueName);
    await queue.remove(ticket);
    await queue.close();
    await connection.redis.del(`${key}:work`);
    keys.delete(key);
  }
}

/** The fields are named "IDENTITY CHOICE POSITION". */
function longestRunOf(fields: Record<string, string>): SavedToken[] {
  const runs = new Map<number, SavedToken[]>();
  for (const first of Object.keys(fields).filter((name) => name.endsWith(" 0"))) {
    const [identity, choice] = first.split(" ");
    const run: SavedToken[] = [];
    for (;;) {
      const token = decode(savedTokenSchema, fields[`${identity} ${choice} ${run.length}`], "a token", 1);
      if (token instanceof Error || token.choice !== Number(choice)) break;
      run.push(token);
    }
    if (run.length > (runs.get(Number(choice))?.length ?? 0)) runs.set(Number(choice), run);
  }
  return [...runs.values()].flat();
}
