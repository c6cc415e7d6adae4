// Checks a whole job file, and compares it with the output, before anything is loaded or written.
import { createHash } from "node:crypto";
import { setImmediate as breathe } from "node:timers/promises";
import type { ModelInfo } from "@k3-engine/moe-runtime";
import { type ApiError, toApiError } from "../openai/errors.ts";
import { quote } from "../openai/json.ts";
import { prepare } from "../openai/task.ts";
import type { Job } from "./job.ts";
import { fault, type JobFile } from "./job-file.ts";
import type { Line } from "./lines.ts";
import type { Output, Result } from "./output.ts";

/** Few replies come near a generous limit. One that goes further takes its memory from the cache. */
const PLANNED_REPLY_TOKENS = 4096;
const BREATH_MS = 50;

export interface Pending {
  readonly id: string;
  /** Over all of its prompts, and all of its choices. */
  readonly promptTokens: number;
  readonly mostDraws: number;
  /** Its longest prompt and a reply. */
  readonly sequenceTokens: number;
}

export interface Survey {
  /** The lines that are not blank. */
  readonly jobs: number;
  /** By line number. */
  readonly pending: Map<number, Pending>;
  /** The bad lines, whether or not the output has them yet. */
  readonly faults: Result[];
  /** The jobs that the model refused in earlier runs. */
  readonly refused: number;
  /** Lines of the output: errors about lines of the input that have since been mended, moved or removed. */
  readonly stale: Set<number>;
}

/** Throws if the output belongs to other input. `hasJournal` is a sign that an output with no whole line is a batch's. */
export async function survey(
  input: JobFile,
  output: Output,
  { info, hasJournal, signal }: { info: ModelInfo; hasJournal: boolean; signal?: AbortSignal },
): Promise<Survey> {
  const found = { jobs: 0, pending: new Map<number, Pending>(), faults: [] as Result[], refused: 0 };
  const lineOfCustomId = new Map<string, number>();
  const ids = new Set<string>();

  function reject({ number, text }: Line, customId: string | null, { status, body, message }: ApiError): void {
    const id = createHash("sha256").update(`${number} ${message} ${text}`).digest("hex").slice(0, 24);
    found.faults.push({ id, customId, line: number, outcome: { status_code: status, body } });
    ids.add(id);
  }

  function check(line: Line): void {
    const entry = input.entryOf(line);
    const customId = "job" in entry ? entry.job.customId : entry.customId;
    const first = customId === null ? undefined : lineOfCustomId.get(customId);
    if (customId !== null && first === undefined) lineOfCustomId.set(customId, line.number);
    if (first !== undefined) {
      const twice = `${quote(customId)} on lines ${first} and ${line.number}`;
      // Under its own id, this error would hide the first line's answer from whoever looks results up by id.
      reject(line, null, fault("duplicate_custom_id", "each `custom_id` once", twice, "Give each job its own."));
    } else if ("fault" in entry) {
      reject(line, customId, entry.fault);
    } else {
      const written = output.written.get(entry.job.id);
      try {
        if (!written) found.pending.set(line.number, measure(entry.job, info));
        else if (!written.succeeded) found.refused++;
        ids.add(entry.job.id);
      } catch (error) {
        if (toApiError(error).status >= 500) throw error;
        reject(line, customId, toApiError(error));
      }
    }
  }

  let breathedMs = performance.now();
  for (const line of input.lines()) {
    found.jobs++;
    check(line);
    if (performance.now() - breathedMs < BREATH_MS) continue;
    await breathe();
    signal?.throwIfAborted();
    breathedMs = performance.now();
  }
  return { ...found, stale: staleLines(output, ids, lineOfCustomId, hasJournal) };
}

function measure(job: Job, info: ModelInfo): Pending {
  const { prompts, choicesPerPrompt, maxTokens } = prepare(info, job.url, job.body, job);
  const lengths = prompts.map(({ length }) => length);
  const longest = Math.max(...lengths);
  const replyTokens = Math.min(maxTokens, info.contextLimit - longest);
  return {
    id: job.id,
    promptTokens: lengths.reduce((sum, length) => sum + length),
    mostDraws: replyTokens * prompts.length * choicesPerPrompt,
    sequenceTokens: longest + Math.min(replyTokens, PLANNED_REPLY_TOKENS),
  };
}

/** An answer is never dropped. An error is, but only from a file that is plainly this input's. */
function staleLines(
  output: Output,
  ids: ReadonlySet<string>,
  lineOfCustomId: ReadonlyMap<string, number>,
  hasJournal: boolean,
): Set<number> {
  const stale = new Set<number>();
  let isRelated = false;
  for (const [id, { customId, line, succeeded }] of output.written) {
    const inputLine = customId === null ? undefined : lineOfCustomId.get(customId);
    isRelated ||= ids.has(id) || inputLine !== undefined;
    if (ids.has(id)) continue;
    if (!succeeded) stale.add(line);
    else if (inputLine === undefined) throw output.foreign(`an answer to ${quote(customId)}, which the input lacks`);
    else {
      throw output.foreign(
        `an answer to ${quote(customId)} for another request than that of line ${inputLine}, or another --max-tokens`,
        `Name another output, or delete its line ${line} to have that job answered again.`,
      );
    }
  }
  if (stale.size > 0 && !isRelated) throw output.foreign("only errors about other jobs");
  const { torn } = output;
  if (torn && !isRelated) {
    const fits = [...ids].some((id) => id.startsWith(torn.id));
    if (!fits || !(hasJournal || ids.has(torn.id))) throw output.foreign("something else on its last line");
  }
  return stale;
}
