// Measures a run's pace, and estimates how much of the batch is done and how long the rest will take.
import { sum } from "@k3-engine/moe-runtime/internal";
import type { BatchPlan, PendingJob } from "./plan.ts";
import {
  JobGroups,
  likelyWork,
  type Pace,
  promptSecondsAt,
  type Range,
  tokenCost,
  USUAL_REPLY,
  workAt,
} from "./time-left.ts";

/** A prompt's tokens share one sweep, so each costs far less than a generated one. A rough weight is enough here. */
const PROMPT_TOKEN_COST = 0.1;
const REFRESH_MS = 1000;
/** Each of the first answers changes the estimate much, so it is renewed at once. */
const FIRST_ANSWERS = 20;
/** Fewer say too little for later runs. */
const LEAST_TIMED_TOKENS = 16;

type Work = Pick<BatchPlan, "jobs" | "pending" | "saved" | "lengths">;

export interface JobProgress {
  onPromptProgress(share: number): void;
  onToken(): void;
  /** `ending` is absent for a job without an answer. */
  finish(ending?: "whole" | "cut"): void;
}

/** What has not started of a batch. */
export class Backlog {
  readonly groups: JobGroups = new JobGroups();
  /** An answer that goes on reads its earlier tokens too. */
  promptTokens = 0;

  constructor(private readonly plan: Work) {
    for (const job of plan.pending.values()) this.count(job, 1);
  }

  count({ id, promptTokens, limits }: PendingJob, change: 1 | -1): { tokens: number; limit: number; prompt: number } {
    const [tokens, limit] = [this.plan.saved.get(id)?.tokens.length ?? 0, sum(limits)];
    this.groups.add(tokens, limit, change);
    this.promptTokens += change * (promptTokens + tokens);
    return { tokens, limit, prompt: promptTokens + tokens };
  }
}

export class ProgressEstimate {
  /** Generated in this run. */
  tokens = 0;
  /** Of the whole batch. It never goes back. */
  share: number;
  /** Both ends are equal once an answer has ended and a prompt has begun. Undefined while the pace is unknown. */
  secondsLeft?: Range;
  readonly #earlierShare: number;
  readonly #backlog: Backlog;
  readonly #running = new Set<{ tokens: number; limit: number }>();
  readonly #prompts = { tokens: 0, seconds: 0, tokensLeft: 0 };
  readonly #replies = { tokens: 0, seconds: 0, cost: 0, tokensLeft: Number.POSITIVE_INFINITY, width: 0, mostWidth: 0 };
  #eventMs: number;
  #refreshedMs = 0;

  constructor(
    private readonly plan: Work,
    private readonly concurrency: number,
    private readonly earlierPace?: Pace,
    private readonly nowMs: () => number = () => performance.now(),
  ) {
    this.#backlog = new Backlog(plan);
    this.#prompts.tokensLeft = this.#backlog.promptTokens;
    this.#earlierShare = 1 - plan.pending.size / plan.jobs;
    this.share = this.#earlierShare;
    this.#eventMs = nowMs();
    this.#refresh();
  }

  get pace(): Omit<Pace, "loadSeconds"> | undefined {
    const [prompts, { tokens, seconds, cost }] = [this.#prompts, this.#replies];
    if (tokens < LEAST_TIMED_TOKENS) return undefined;
    return { tokenSeconds: seconds / cost, promptTokens: prompts.tokens, promptSeconds: prompts.seconds };
  }

  track(job: PendingJob): JobProgress {
    const [prompts, replies] = [this.#prompts, this.#replies];
    const state = this.#backlog.count(job, -1);
    this.#running.add(state);
    let [read, isDecoding] = [0, false];
    const readTo = (share: number): void => {
      const tokens = Math.max(0, share * state.prompt - read);
      read += tokens;
      prompts.tokens += tokens;
      prompts.tokensLeft -= tokens;
    };
    return {
      onPromptProgress: (share) => {
        this.#charge(prompts);
        readTo(share);
        this.#advance();
      },
      onToken: () => {
        // The first token comes from the prompt's pass.
        this.#charge(isDecoding ? replies : prompts);
        if (isDecoding) {
          replies.tokens++;
          replies.cost += tokenCost(replies.width);
        } else replies.mostWidth = Math.max(replies.mostWidth, ++replies.width);
        isDecoding = true;
        readTo(1);
        state.tokens++;
        this.tokens++;
        this.#advance();
      },
      finish: (ending) => {
        prompts.tokensLeft -= state.prompt - read;
        if (isDecoding) replies.width--;
        this.#running.delete(state);
        if (ending) this.plan.lengths.add(state.tokens, ending === "cut");
        if (this.plan.lengths.count <= FIRST_ANSWERS || this.plan.pending.size === 0) this.#refresh();
        this.#advance();
      },
    };
  }

  /** The time since the last event goes to the kind of work that this one reports. */
  #charge(account: { seconds: number }): void {
    const nowMs = this.nowMs();
    // A pass's events come together, after its time. Only before the first of them do time and work match.
    if (nowMs - this.#refreshedMs >= REFRESH_MS) this.#refresh();
    account.seconds += (nowMs - this.#eventMs) / 1000;
    this.#eventMs = nowMs;
  }

  #advance(): void {
    const { jobs, pending } = this.plan;
    const done = PROMPT_TOKEN_COST * this.#prompts.tokens + this.tokens;
    const left = PROMPT_TOKEN_COST * Math.max(0, this.#prompts.tokensLeft) + this.#replies.tokensLeft;
    const ofRun = done > 0 ? done / (done + left) : 0;
    this.share = Math.max(this.share, 1 - pending.size / jobs, this.#earlierShare + (1 - this.#earlierShare) * ofRun);
  }

  #refresh(): void {
    this.#refreshedMs = this.nowMs();
    const [replies, { lengths, pending }] = [this.#replies, this.plan];
    if (pending.size === 0) {
      this.secondsLeft = { low: 0, high: 0 };
      return;
    }
    const open = [...this.#backlog.groups.all, ...Array.from(this.#running, (job) => ({ ...job, count: 1 }))];
    // A queue takes more jobs than its workers run.
    const width = replies.tokens > 0 ? replies.mostWidth : this.concurrency;
    const likely = lengths.count > 0 ? likelyWork(open, width, lengths) : undefined;
    const least = likely ?? workAt(open, width, USUAL_REPLY.low);
    const most = likely ?? workAt(open, width, USUAL_REPLY.high, 2);
    replies.tokensLeft = most.tokens;

    const tokenSeconds = replies.cost > 0 ? replies.seconds / replies.cost : this.earlierPace?.tokenSeconds;
    if (tokenSeconds === undefined) return;
    const prompt = this.#promptSecondsLeft();
    const [low, high] = [prompt.low + least.cost * tokenSeconds, prompt.high + most.cost * tokenSeconds];
    this.secondsLeft = { low, high };
  }

  #promptSecondsLeft(): Range {
    const { tokens, seconds, tokensLeft } = this.#prompts;
    if (tokens === 0 && this.earlierPace) return promptSecondsAt(this.earlierPace, tokensLeft);
    const left = tokens > 0 ? (Math.max(0, tokensLeft) * seconds) / tokens : 0;
    return { low: left, high: left };
  }
}
