import type { RequestState, SecondsLeft, TaskState } from "../src/http/page-data.ts";

export const count = (value: number, noun: string): string =>
  `${value.toLocaleString("en")} ${noun}${value === 1 ? "" : "s"}`;
export const rounded = (value: number): string => String(Number(value.toPrecision(value < 100 ? 2 : 3)));
export const joined = (...facts: unknown[]): string => facts.filter(Boolean).join(" · ");

export function bytes(value: number): string {
  const power = Math.min(4, Math.max(0, Math.floor(Math.log10(value) / 3)));
  return `${rounded(value / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds: number): string {
  if (seconds < 90) return `${Math.max(1, Math.round(seconds))} s`;
  return seconds < 90 * 60 ? `${Math.round(seconds / 60)} min` : `${rounded(seconds / 3600)} h`;
}

function timeLeft(range?: SecondsLeft): string | undefined {
  if (!range) return undefined;
  const [low, high] = [duration(range.low), duration(range.high)];
  return range.high > 1.2 * range.low && low !== high ? `${low} to ${high} left` : `about ${high} left`;
}

/** What to show of work under way. Without a share, its end is not known. */
export interface Work {
  readonly title: string;
  readonly detail: string;
  readonly share?: number;
}

export function describeRequest(state: RequestState, writing = "Writing"): Work {
  const { step, seconds, promptTokens, promptShare, replyTokens, tokensPerSecond, secondsLeft } = state;
  const prompt = promptTokens > 0 && `${count(promptTokens, "token")}`;
  if (step === "waiting") return { title: "Waiting", detail: joined(prompt, `${duration(seconds)} so far`) };
  const left = timeLeft(secondsLeft) ?? `${duration(seconds)} so far`;
  if (step === "prompt") return { title: "Reading the prompt", detail: joined(prompt, left), share: promptShare };
  const rate = tokensPerSecond && `${rounded(tokensPerSecond)} a second`;
  return { title: writing, detail: joined(count(replyTokens, "token"), rate, left) };
}

const TASKS: Record<string, string> = {
  batch: "Batch",
  download: "Downloading",
  copy: "Copying",
  verify: "Verifying",
};

export function describeTask({ kind, name, step, jobs, bytes: size, secondsLeft }: TaskState): Work {
  const part = jobs ?? size;
  const amount = jobs
    ? `${jobs.done} of ${count(jobs.total, "job")}`
    : size && `${bytes(size.done)} of ${bytes(size.total)}`;
  return {
    title: kind === "model" ? "Loading the model" : `${TASKS[kind]} ${name}`,
    detail: joined(amount ?? (kind !== "model" && step), timeLeft(secondsLeft)),
    share: part?.total ? part.done / part.total : undefined,
  };
}
