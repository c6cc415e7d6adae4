// What the server tells the page at its root. The page's code shares these types, so this file imports nothing.

export interface SecondsLeft {
  readonly low: number;
  readonly high: number;
}

/** How far a request is. It holds no text. */
export interface RequestState {
  readonly route: string;
  readonly step: "waiting" | "prompt" | "decode";
  readonly seconds: number;
  readonly promptTokens: number;
  readonly promptShare: number;
  readonly replyTokens: number;
  readonly tokensPerSecond?: number;
  /** Of the step. */
  readonly secondsLeft?: SecondsLeft;
}

/** Totals at one moment. */
export interface Sample {
  readonly ms: number;
  readonly tokens: number;
  readonly cacheHits: number;
  readonly expertReads: number;
  /** By the drive's path. */
  readonly driveBytes: Readonly<Record<string, number>>;
}

/** Other long work on the machine, or this server's own download or loading. */
export interface TaskState {
  readonly kind: string;
  readonly name: string;
  readonly step: string;
  readonly isOwn: boolean;
  readonly jobs?: { readonly done: number; readonly total: number };
  readonly bytes?: { readonly done: number; readonly total: number };
  readonly secondsLeft?: SecondsLeft;
}

export interface PageStatus {
  readonly model: string;
  readonly isLoading: boolean;
  /** The values of `reasoning_effort` that the model knows. */
  readonly efforts: readonly string[];
  readonly maxBodyBytes: number;
  readonly requests: readonly RequestState[];
  readonly tasks: readonly TaskState[];
  readonly samples: readonly Sample[];
}

export interface AnswerEnd {
  readonly reason: "stop" | "length" | "stopped" | "error";
  readonly message?: string;
}

/** The texts are those past the lengths that the page has already. */
export interface AnswerUpdate {
  readonly reasoning: string;
  readonly content: string;
  readonly state: RequestState;
  readonly end?: AnswerEnd;
}
