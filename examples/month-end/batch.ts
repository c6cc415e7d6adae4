// Asks for a review of each account, through k3 batch.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { writePrivately } from "./private-file.ts";
import { questionOf, type Review } from "./question.ts";
import type { Account } from "./reconcile.ts";

export interface Settings {
  readonly model: string;
  readonly workFolder: string;
  readonly effort?: string;
  readonly maxTokens?: number;
  readonly engineFlags: readonly string[];
  /** Stops k3 too. Its reason is the name of a signal. */
  readonly signal: AbortSignal;
}

/** A line of OpenAI's batch output, as far as the report reads it. */
export interface Answer {
  readonly custom_id: string;
  readonly error?: { message: string } | null;
  readonly response?: { body: { choices?: { finish_reason: string; message: { content: string | null } }[] } } | null;
}

/** A review, or why there is none. */
export interface Outcome {
  readonly review?: Review;
  readonly flaw?: string;
}

const K3 = createRequire(import.meta.url).resolve("@k3-engine/cli/bin/k3.js");
const hashOf = (value: unknown): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 16);

/** The id comes from the request, so a changed ledger is a new job, and an unchanged one keeps its answer. */
function jobOf(account: Account, { effort, maxTokens }: Settings): { custom_id: string } {
  const body = { ...questionOf(account), reasoning_effort: effort, max_completion_tokens: maxTokens };
  const request = { method: "POST", url: "/v1/chat/completions", body };
  return { custom_id: hashOf(body), ...request };
}

/** A crash can leave half a line at the end, which k3 batch mends. */
function readLines<T>(path: string): T[] {
  return (existsSync(path) ? readFileSync(path, "utf8") : "").split("\n").flatMap((line) => {
    try {
      return [JSON.parse(line)];
    } catch {
      return [];
    }
  });
}

export function outcomeOf(answer: Answer | undefined): Outcome {
  if (!answer) return { flaw: "No review yet: k3 stopped early. See its messages, and run the same command to go on." };
  const choice = answer.response?.body.choices?.[0];
  if (!choice) return { flaw: `The review failed: ${answer.error?.message}` };
  if (choice.finish_reason === "length")
    return { flaw: "The review was cut short. Raise --max-tokens or lower --effort." };
  // k3 holds an answer that ends to its schema.
  return { review: JSON.parse(choice.message.content ?? "") };
}

/** One outcome for each account. */
export async function review(accounts: readonly Account[], settings: Settings): Promise<Outcome[]> {
  const folder = join(settings.workFolder, hashOf(settings.model));
  const [jobsFile, answersFile] = [join(folder, "jobs.jsonl"), join(folder, "answers.jsonl")];
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const readAnswers = (): Map<string, Answer> =>
    new Map(readLines<Answer>(answersFile).map((answer) => [answer.custom_id, answer]));

  // k3 batch refuses an output that answers jobs which are not in its input, so the answered ones stay.
  const answered = readAnswers();
  const kept = readLines<{ custom_id: string }>(jobsFile).filter((job) => answered.has(job.custom_id));
  const jobs = accounts.map((account) => jobOf(account, settings));
  const lines = new Set([...kept, ...jobs].map((job) => `${JSON.stringify(job)}\n`));
  writePrivately(jobsFile, [...lines].join(""));

  const command = [K3, "batch", settings.model, jobsFile, "--out", answersFile, ...settings.engineFlags];
  const { signal } = settings;
  signal.throwIfAborted();
  const child = spawn(process.execPath, command, { stdio: ["ignore", "inherit", "inherit"] });
  // The signal may have gone to the whole process group, and the same one twice would end k3 before it has cleaned up.
  signal.addEventListener("abort", () => child.kill(signal.reason === "SIGINT" ? "SIGTERM" : "SIGINT"));
  const [status] = await once(child, "exit");
  signal.throwIfAborted();
  const answers = readAnswers();
  const reviews = jobs.map((job) => answers.get(job.custom_id));
  // A failure that no answer explains is a refusal, such as of answers that other weights gave.
  const isWhole = (answer?: Answer): boolean => answer?.response?.body.choices?.[0].finish_reason === "stop";
  if (status !== 0 && [...reviews, ...answers.values()].every(isWhole)) {
    throw new Error(`k3 batch failed, as it says above. To review afresh, remove ${settings.workFolder}.`);
  }
  return reviews.map(outcomeOf);
}
