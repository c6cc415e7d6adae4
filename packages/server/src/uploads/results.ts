// Turns what `runBatch` wrote into OpenAI's two files, one of answers and one of errors.
import { closeSync, existsSync, openSync, statSync } from "node:fs";
import { parsed } from "../answers/json.ts";
import { chunksOf, linesOf } from "../jobs/lines.ts";
import { responsesUsage } from "../responses/format.ts";
import type { BatchRecord } from "./batch-record.ts";
import type { Files } from "./files.ts";

type Counts = Partial<Record<string, number>>;
type AnyUsage = Counts & Partial<Record<`${string}_details`, Counts>>;
type Result = { error: unknown; response: { body: { usage?: AnyUsage } } };

/** Gives the fields that the batch gains. */
export async function publishResults(path: string, batch: BatchRecord, files: Files): Promise<object> {
  if (!existsSync(path)) return {};
  const { outputId, errorId, expirySeconds } = batch.results;
  const usage = { prompt: 0, cached: 0, reply: 0, reasoning: 0 };
  const counts = { output: 0, error: 0 };

  function* linesFor(kind: keyof typeof counts): Generator<Buffer> {
    const file = openSync(path, "r");
    try {
      for (const { text } of linesOf(chunksOf(file), Infinity)) {
        // A kill may have torn the last line.
        const result = parsed(text) as Result | undefined;
        if (!result || (result.error ? "error" : "output") !== kind) continue;
        counts[kind]++;
        const used = result.response.body.usage ?? {};
        const apart = used.cache_read_input_tokens ?? 0;
        usage.prompt += (used.prompt_tokens ?? used.input_tokens ?? 0) + apart;
        usage.cached += (used.prompt_tokens_details ?? used.input_tokens_details)?.cached_tokens ?? apart;
        usage.reply += used.completion_tokens ?? used.output_tokens ?? 0;
        const details = used.completion_tokens_details ?? used.output_tokens_details;
        usage.reasoning += details?.reasoning_tokens ?? details?.thinking_tokens ?? 0;
        yield Buffer.from(`${text}\n`);
      }
    } finally {
      closeSync(file);
    }
  }

  async function publish(kind: keyof typeof counts, id: string): Promise<string | null> {
    await files.makeFolder(id);
    await files.write(id, linesFor(kind));
    const file = { id, filename: `${batch.id}_${kind}.jsonl`, purpose: "batch_output" };
    if (counts[kind] > 0) await files.add({ ...file, bytes: statSync(files.contentOf(id)).size }, expirySeconds);
    else await files.remove(id);
    return counts[kind] > 0 ? id : null;
  }

  const ids = { output_file_id: await publish("output", outputId), error_file_id: await publish("error", errorId) };
  const total = Math.max(Object(batch.request_counts).total, counts.output + counts.error);
  return {
    ...ids,
    request_counts: { total, completed: counts.output, failed: counts.error },
    usage: responsesUsage(usage),
  };
}
