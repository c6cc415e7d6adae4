// Chooses, before each pass, whose drafts to check and how many. All costs here are in tokens' time without drafts.
import type { Drafter, DraftOutcome, DraftRequest, Drafts, ModelInfo } from "@k3-engine/moe-runtime";
import type { DraftSource } from "../source.ts";
import { Acceptance, Rates } from "./acceptance.ts";
import { PassCost } from "./pass-cost.ts";
import { Recent } from "./recent.ts";

/** What a reply may lose to wrong drafts, beyond what right ones have saved: one draft at first, later a share. */
const FIRST_BUDGET = 0.85;
const LOSS_A_TOKEN = 0.018;
/** Old savings must not pay for a long run of losses. This covers one pass of the most drafts. */
const MOST_SAVINGS = 40;
/** After a streak this long, one draft is worth its risk even to a reply that has spent its draft budget. */
const SURE_STREAK = 16;
/** Estimates err, so drafting must promise to be this much faster. */
const LEAST_GAIN = 1.03;
/** Drafts are tried most when their cost happens to be underrated, so the account charges a little more. */
const CAUTION = 1.06;
const PLAIN_PASS_EVERY = 16;
/** What a reply may spend on asking slow sources that do not seem to pay: at first, and for each token. */
const FIRST_TRIALS = 0.1;
const TRIALS_A_TOKEN = 0.008;
const TRIAL_DRAFTS = 2;
/** A source this quick is asked before every pass. */
const FREE_SECONDS = 2e-4;
const FREE_SHARE = 0.001;
/** A forced draft this likely is a row that has to be computed anyway, whatever rows cost. */
const FORCED_CHANCE = 0.9;
/** For a draft whose purpose is to measure the pass. */
const LEAST_PROBE_CHANCE = 0.3;

/** What is known of a source for one target, from all its generations. */
interface Known {
  readonly source: DraftSource;
  readonly rates: Rates;
  readonly secondsADraft: Recent;
}

interface Candidate extends Known {
  readonly drafts: Drafts;
  readonly acceptance: Acceptance;
  readonly isForced: boolean;
  hasRead: boolean;
}

export interface AutoDrafterOptions {
  /** The clock that times the sources. Default: `performance.now`. */
  nowMs?(): number;
}

/** Drafts from the best of `sources`, as many as measurements say will pay, and often none. */
export function autoDrafter(sources: readonly DraftSource[], options: AutoDrafterOptions = {}): Drafter {
  const { nowMs = (): number => performance.now() } = options;
  const targets = new WeakMap<ModelInfo, { cost: PassCost; known: Known[] }>();
  return {
    begin(target) {
      const { cost, known } = targets.get(target) ?? {
        cost: new PassCost(),
        known: sources.map((source) => ({
          source,
          rates: new Rates(source.expectedAcceptance),
          secondsADraft: new Recent(),
        })),
      };
      targets.set(target, { cost, known });
      const candidates = known.map((one) => ({
        ...one,
        drafts: one.source.begin(target),
        acceptance: new Acceptance(one.rates),
        isForced: one.source.expectedAcceptance === 1,
        hasRead: false,
      }));
      return new Controller(candidates, cost, nowMs);
    },
  };
}

class Controller implements Drafts {
  #read: number | undefined;
  #generated = 0;
  /** Tokens gained by drafts, less what they cost. */
  #savings = 0;
  #trialsSpent = 0;
  #chosen: Candidate | undefined;

  constructor(
    private readonly candidates: readonly Candidate[],
    private readonly cost: PassCost,
    private readonly nowMs: () => number,
  ) {}

  async propose(request: DraftRequest): Promise<readonly number[]> {
    const { tokens, limit, sequences } = request;
    for (const token of tokens.slice(this.#read ?? tokens.length)) {
      for (const { acceptance } of this.candidates) acceptance.score(token);
    }
    this.#read = tokens.length;

    const isPlain = sequences === 1 && this.cost.draftedInARow >= PLAIN_PASS_EVERY;
    let best = { width: 0, speed: LEAST_GAIN };
    this.#chosen = undefined;
    for (const candidate of this.candidates) {
      await this.#ask(candidate, request, isPlain ? Number.POSITIVE_INFINITY : best.speed);
      const plan = this.#plan(candidate, Math.min(limit, candidate.acceptance.pending.length), sequences, 0);
      if (!isPlain && plan.speed > best.speed) [best, this.#chosen] = [plan, candidate];
    }
    if (this.#chosen) return this.#chosen.acceptance.pending.slice(0, best.width);

    // Rows may be cheaper than they are thought to be. Some of the draft budget is kept for drafts that are expected to pay.
    if (sequences > 1 || this.cost.isKnown || this.#budget < 2 * this.cost.extra(1, 1)) return [];
    this.#chosen = this.candidates.find(
      ({ acceptance }) => acceptance.pending.length > 0 && acceptance.chance(0) >= LEAST_PROBE_CHANCE,
    );
    return this.#chosen?.acceptance.pending.slice(0, 1) ?? [];
  }

  observe(outcome: DraftOutcome): void {
    const { proposed, accepted, sequences } = outcome;
    this.cost.observe(outcome);
    this.#generated += accepted + 1;
    if (proposed > 0) {
      // A pass that was shared after all may have no estimate.
      const extra = Math.min(this.cost.extra(proposed, sequences), proposed * (this.#chosen?.isForced ? 1 : sequences));
      this.#savings = Math.min(MOST_SAVINGS, this.#savings + accepted - CAUTION * extra);
    }
    for (const candidate of this.candidates) {
      candidate.drafts.observe?.(candidate === this.#chosen ? outcome : { ...outcome, proposed: 0, accepted: 0 });
    }
    this.#chosen = undefined;
  }

  [Symbol.dispose](): void {
    for (const { drafts } of this.candidates) drafts[Symbol.dispose]?.();
  }

  /** The draft budget: the most that the next pass may lose. */
  get #budget(): number {
    return Math.max(FIRST_BUDGET, LOSS_A_TOKEN * this.#generated) + this.#savings;
  }

  /** The width with the most tokens for its time, of those that the draft budget covers even if every draft is wrong. */
  #plan(candidate: Candidate, most: number, sequences: number, costADraft: number): { width: number; speed: number } {
    const { acceptance, isForced } = candidate;
    let best = { width: 0, speed: 1 };
    for (let width = 1, chance = 1, tokens = 1; width <= most; width++) {
      const extra = this.cost.extra(width, sequences) + width * costADraft;
      chance *= acceptance.chance(width - 1);
      tokens += chance;
      const speed = tokens / (1 + extra);
      if (isForced && chance >= FORCED_CHANCE) best = { width, speed: Math.max(speed, CAUTION * LEAST_GAIN) };
      else if (CAUTION * extra > this.#budget && (width > 1 || acceptance.streak < SURE_STREAK)) break;
      else if (speed > best.speed) best = { width, speed };
    }
    return best;
  }

  /** Asks a source if its drafts are forced, or that is free, or promises more than `speedToBeat`, or if a trial is due. */
  async #ask(candidate: Candidate, request: DraftRequest, speedToBeat: number): Promise<void> {
    const { acceptance, secondsADraft } = candidate;
    if (candidate.isForced) return acceptance.expect(await candidate.drafts.propose(request));
    const { sequences } = request;
    const tokenSeconds = this.cost.tokenSeconds(sequences) ?? Number.POSITIVE_INFINITY;
    const seconds = secondsADraft.median;
    let { limit } = request;
    let account: "none" | "savings" | "trials" = "none";
    if (seconds === undefined) {
      if (sequences > 1) return;
      limit = 1;
    } else if (seconds > Math.max(FREE_SECONDS, FREE_SHARE * (Number.isFinite(tokenSeconds) ? tokenSeconds : 0))) {
      const plan = this.#plan(candidate, limit, sequences, seconds / tokenSeconds);
      account = plan.speed > speedToBeat ? "savings" : "trials";
      limit = account === "savings" ? plan.width : Math.min(limit, TRIAL_DRAFTS);
      const spare = FIRST_TRIALS + TRIALS_A_TOKEN * this.#generated - this.#trialsSpent;
      const isTrialDue =
        sequences === 1 && acceptance.pending.length === 0 && (limit * seconds) / tokenSeconds <= spare;
      if (account === "trials" ? !isTrialDue : acceptance.pending.length >= limit) return;
    }

    const startMs = this.nowMs();
    acceptance.expect(await candidate.drafts.propose({ ...request, limit }));
    const spent = (this.nowMs() - startMs) / 1000;
    // The first call reads the prompt, which says nothing of later ones. Nor does a quick refusal.
    const isTypical = candidate.hasRead && (acceptance.pending.length > 0 || spent > FREE_SECONDS);
    candidate.hasRead = true;
    if (!isTypical) return;
    secondsADraft.add(spent / Math.max(1, acceptance.pending.length));
    if (account === "savings") this.#savings -= spent / tokenSeconds;
    if (account === "trials") this.#trialsSpent += spent / tokenSeconds;
  }
}
