// Checks a whole job file, and compares it with the output and the journal. It loads nothing and writes nothing.
import { createHash } from "node:crypto";
import { setImmediate as yieldToEvents } from "node:timers/promises";
import { quote } from "@k3-engine/expert-store/internal";
import { isMachineLimit, type ModelInfo } from "@k3-engine/moe-runtime";
import { localTime } from "@k3-engine/tokenizer";
import { type ApiError, toApiError } from "../answers/errors.ts";
import type { SavedToken } from "../answers/saved-token.ts";
import type { Cut } from "./cut.ts";
import { formerIdOf, hasOwnLimit, type Job } from "./job.ts";
import { fault, type JobFile } from "./job-file.ts";
import type { Journal, SavedJob } from "./journal.ts";
import type { Line } from "./lines.ts";
import { type JobSize, measure, prepareJob } from "./measure.ts";
import type { Output, Result } from "./output.ts";
import { ReplyLengths } from "./reply-lengths.ts";

const YIELD_MS = 50;
/** An output from before fingerprints has one limit, or a few if jobs were added under another. */
const MOST_FORMER_LIMITS = 4;

export interface PendingJob extends JobSize {
  readonly id: string;
}

/** What a summary counts of the jobs. */
export type Tally = Record<"failed" | "cut" | "cutByDefault" | "unfinished", number>;

export class BatchPlan {
  /** The lines that are not blank. */
  jobs = 0;
  /** By line number. */
  readonly pending: Map<number, PendingJob> = new Map();
  /** The bad lines, whether or not the output has them yet. */
  readonly faults: Result[] = [];
  /** Of the jobs that are not pending. */
  readonly tally: Tally = { failed: 0, cut: 0, cutByDefault: 0, unfinished: 0 };
  readonly warnings: string[] = [];
  /** Of the answers that have ended. */
  readonly lengths: ReplyLengths = new ReplyLengths();
  /** What the journal is to hold, by id. */
  readonly saved: Map<string, SavedJob> = new Map();
  /** Lines of the output that are to go: cut answers that go on, and errors that no longer hold. */
  readonly stale: Set<number> = new Set();
  /** Today's ids for the lines of the output that have a former one. */
  readonly newIds: Map<number, string> = new Map();
  readonly #now = localTime();
  readonly #lineOfCustomId = new Map<string, number>();
  /** The lines that name files. */
  readonly #withFiles = new Set<number>();
  readonly #ids = new Set<string>();
  readonly #formerLimits: (number | undefined)[];

  private constructor(
    private readonly input: JobFile,
    private readonly output: Output,
    private readonly journal: Journal,
    private readonly info: ModelInfo,
    private readonly signal?: AbortSignal,
  ) {
    const oldAnswers = [...output.written.values()].filter((line) => line.succeeded && !line.fingerprint);
    const limits = new Set([
      input.maxTokens,
      ...oldAnswers.flatMap(({ cut }) => (cut ? cut.totalTokens / cut.choices.length : [])),
    ]);
    const isOld = oldAnswers.length > 0 || journal.formerIdentity !== undefined;
    this.#formerLimits = isOld ? [...limits].slice(0, 1 + MOST_FORMER_LIMITS) : [];
  }

  /** Throws if the output belongs to other input. */
  static async make(
    input: JobFile,
    output: Output,
    journal: Journal,
    { info, signal }: { info: ModelInfo; signal?: AbortSignal },
  ): Promise<BatchPlan> {
    const plan = new BatchPlan(input, output, journal, info, signal);
    let yieldedMs = performance.now();
    for (const line of input.lines()) {
      plan.jobs++;
      await plan.#checkLine(line);
      if (performance.now() - yieldedMs < YIELD_MS) continue;
      await yieldToEvents();
      signal?.throwIfAborted();
      yieldedMs = performance.now();
    }
    plan.#checkOutput();
    return plan;
  }

  async #checkLine(line: Line): Promise<void> {
    const entry = this.input.entryOf(line);
    if ("job" in entry ? entry.fileBytes > 0 : entry.fault.cause) this.#withFiles.add(line.number);
    const customId = "job" in entry ? entry.job.customId : entry.customId;
    const first = customId === null ? undefined : this.#lineOfCustomId.get(customId);
    if (customId !== null && first === undefined) this.#lineOfCustomId.set(customId, line.number);
    if (first !== undefined) {
      const twice = `${quote(customId)} on lines ${first} and ${line.number}`;
      // Under its own id, this error would hide the first line's answer from whoever looks results up by id.
      this.#reject(line, null, fault("duplicate_custom_id", "each `custom_id` once", twice, "Give each job its own."));
    } else if ("fault" in entry) this.#reject(line, customId, entry.fault);
    else await this.#checkJob(line, entry.job);
  }

  #reject({ number, text }: Line, customId: string | null, { status, body, message }: ApiError): void {
    const id = createHash("sha256").update(`${number} ${message} ${text}`).digest("hex").slice(0, 24);
    this.faults.push({ id, customId, line: number, outcome: { status_code: status, body } });
    this.#ids.add(id);
    this.tally.failed++;
  }

  async #checkJob(line: Line, job: Job): Promise<void> {
    const ids = [job.id, ...this.#formerLimits.map((limit) => formerIdOf(job, limit))];
    const writtenId = ids.find((id) => this.output.written.has(id)) ?? job.id;
    const written = this.output.written.get(writtenId);
    this.#ids.add(writtenId);
    if (written && writtenId !== job.id) this.newIds.set(written.line, job.id);
    if (written?.isMachineLimit) this.stale.add(written.line);
    else if (written && !written.cut) {
      if (!written.succeeded) this.tally.failed++;
      else if (written.replyTokens !== undefined) this.lengths.add(written.replyTokens, false);
      return;
    }

    const saved = ids.map((id) => this.journal.jobs.get(id)).find(Boolean) ?? { now: this.#now, tokens: [] };
    const size = await this.#measure({ ...job, now: saved.now });
    if (written?.cut && (size instanceof Error || !canGoOn(written.cut, saved.tokens, size))) {
      this.#keepCut(job, written.cut, saved);
    } else if (
      saved.tokens.length > 0 &&
      (size instanceof Error ? isMachineLimit(size) : overflows(saved.tokens, size))
    ) {
      const reason = `Its prompt and its answer so far need more than ${this.info.contextLimit} tokens. Raise \`context\`.`;
      this.warnings.push(leftForLater(line.number, reason));
      this.saved.set(job.id, saved);
      this.tally.unfinished++;
    } else if (size instanceof Error) {
      this.#reject(line, job.customId, size);
    } else {
      if (written) this.stale.add(written.line);
      this.#addPending(line, { ...size, id: job.id }, saved);
    }
  }

  async #measure(job: Job): Promise<JobSize | ApiError> {
    try {
      return measure(await prepareJob(job, this.info, this.signal), this.info);
    } catch (error) {
      if (toApiError(error).status >= 500) throw error;
      return toApiError(error);
    }
  }

  #keepCut(job: Job, cut: Cut, saved: SavedJob): void {
    if (saved.tokens.length > 0 && !isFinal(job, cut)) this.saved.set(job.id, saved);
    countCut(this.tally, job, cut);
    this.lengths.add(cut.totalTokens, true);
  }

  #addPending({ number }: Line, job: PendingJob, saved: SavedJob): void {
    const { promptChecksum } = job;
    const isSamePrompt = (saved.promptChecksum ?? promptChecksum) === promptChecksum;
    if (!isSamePrompt && saved.tokens.length > 0) {
      this.warnings.push(`Line ${number} starts again: the tokenizer or the chat template now gives another prompt.`);
    }
    this.saved.set(job.id, { now: saved.now, promptChecksum, tokens: isSamePrompt ? saved.tokens : [] });
    this.pending.set(number, job);
  }

  /** An answer is never dropped. An error is, since the line that it names has been mended, moved or removed. */
  #checkOutput(): void {
    const { output } = this;
    for (const [id, { customId, line, succeeded }] of output.written) {
      if (this.#ids.has(id)) continue;
      const inputLine = customId === null ? undefined : this.#lineOfCustomId.get(customId);
      if (!succeeded) this.stale.add(line);
      else if (inputLine === undefined) throw output.foreign(`an answer to ${quote(customId)}, which the input lacks`);
      else {
        const other = `another request than that of line ${inputLine}${this.#withFiles.has(inputLine) ? " with its files as they are now" : ""}`;
        throw output.foreign(
          `an answer to ${quote(customId)} for ${other}${this.#formerLimits.length > 0 ? ", or another `maxTokens`" : ""}`,
          `Name another output, or delete its line ${line} to have that job answered again.`,
        );
      }
    }
    // A file without one whole result needs another sign of being a batch's.
    if (output.tornId !== undefined && output.written.size === 0) {
      if (!this.journal.existed && !this.#ids.has(output.tornId))
        throw output.foreign("something else on its last line");
    }
  }
}

export function leftForLater(line: number, reason: string): string {
  return `Line ${line} is left for the next run, with its tokens. ${reason}`;
}

/** A job's own limit is a part of its id, so no later run raises it. */
export function isFinal(job: Job, cut: Cut): boolean {
  return hasOwnLimit(job.body) && cut.by !== "context";
}

export function countCut(tally: Tally, job: Job, { by }: Cut): void {
  const hasLimit = hasOwnLimit(job.body) || job.maxTokens !== undefined;
  tally.cut++;
  if (by === "context" || (by !== "max_tokens" && !hasLimit)) tally.cutByDefault++;
}

function countOf(tokens: readonly SavedToken[], choice: number): number {
  return tokens.filter((token) => token.choice === choice).length;
}

/** Without the journal only the sum of the choices' tokens is known. They are then generated again. */
function canGoOn({ choices, totalTokens }: Cut, tokens: readonly SavedToken[], { limits }: JobSize): boolean {
  if (totalTokens < choices.reduce((sum, choice) => sum + limits[choice], 0)) return true;
  const isSaved = (choice: number): boolean => tokens.findLast((token) => token.choice === choice)?.end === "length";
  return choices.some((choice) => isSaved(choice) && countOf(tokens, choice) < limits[choice]);
}

function overflows(tokens: readonly SavedToken[], { limits, maxTokens }: JobSize): boolean {
  return limits.some((limit, choice) => Math.min(countOf(tokens, choice), maxTokens) > limit);
}
