// Answers that the page asked for. They go on while it is reloaded or closed, and it collects their text in pieces.

import { EventEmitter } from "node:events";
import { LRUCache } from "lru-cache";
import { ApiError } from "../answers/errors.ts";
import type { AnswerEnd, AnswerUpdate } from "./page-data.ts";
import type { RequestProgress } from "./request-progress.ts";

const MOST_ENDED = 256;
/** An answer that ends in the night is still there in the morning. */
export const ENDED_MS = 24 * 3_600_000;
/** Without new text the page still hears of the progress this often. */
const POLL_MS = 1000;

interface ChatChunk {
  readonly choices: readonly {
    readonly delta?: { readonly content?: string; readonly reasoning_content?: string };
    readonly finish_reason: string | null;
  }[];
}

/** Stands for both the connection and the `ResponseWriter` of a streamed chat. It emits `close` when it ends. */
export class KeptAnswer extends EventEmitter {
  progress!: RequestProgress;
  readonly writableFinished = true;
  #reasoning = "";
  #content = "";
  #isCut = false;
  #ended?: Pick<AnswerUpdate, "state" | "end">;
  readonly #waiting = new Set<() => void>();

  accept(): void {}

  chunk(chunk: object): void {
    if (this.#ended) return;
    const [choice] = (chunk as ChatChunk).choices;
    this.#reasoning += choice?.delta?.reasoning_content ?? "";
    this.#content += choice?.delta?.content ?? "";
    this.#isCut ||= choice?.finish_reason === "length";
    for (const wake of this.#waiting) wake();
  }

  finish(): void {
    this.end({ reason: this.#isCut ? "length" : "stop" });
  }

  fail({ message }: ApiError): void {
    this.end({ reason: "error", message });
  }

  end(end: AnswerEnd): void {
    if (this.#ended) return;
    this.#ended = { end, state: this.progress.state };
    this.emit("close");
    for (const wake of this.#waiting) wake();
  }

  /** Waits a moment if there is no text past these lengths. */
  async after(reasoning: number, content: number): Promise<AnswerUpdate> {
    if (!this.#ended && this.#reasoning.length <= reasoning && this.#content.length <= content) {
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          clearTimeout(timer);
          this.#waiting.delete(wake);
          resolve();
        };
        const timer = setTimeout(wake, POLL_MS);
        this.#waiting.add(wake);
      });
    }
    const texts = { reasoning: this.#reasoning.slice(reasoning), content: this.#content.slice(content) };
    return { ...texts, ...(this.#ended ?? { state: this.progress.state }) };
  }
}

/** By ids that the page draws at random, so that only it can read or stop an answer. */
export class KeptAnswers implements Disposable {
  readonly #running = new Map<string, KeptAnswer>();
  readonly #ended = new LRUCache<string, KeptAnswer>({
    max: MOST_ENDED,
    ttl: ENDED_MS,
    ttlAutopurge: true,
    perf: Date,
  });

  has(id: string): boolean {
    return this.#running.has(id) || this.#ended.has(id);
  }

  add(id: string, answer: KeptAnswer): void {
    this.#running.set(id, answer);
    answer.once("close", () => this.#running.delete(id) && this.#ended.set(id, answer));
  }

  get(id: string): KeptAnswer {
    const answer = this.#running.get(id) ?? this.#ended.peek(id);
    if (answer) return answer;
    throw new ApiError(404, "The server does not have this answer. It was restarted, or has kept it for a day.", {
      code: "unknown_answer",
    });
  }

  /** Stops it too. */
  delete(id: string): void {
    this.#running.get(id)?.end({ reason: "stopped" });
    this.#ended.delete(id);
  }

  [Symbol.dispose](): void {
    for (const id of this.#running.keys()) this.delete(id);
    this.#ended.clear();
  }
}
