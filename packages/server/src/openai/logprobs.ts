// Log-probabilities in the two shapes that OpenAI's endpoints give them.
import { isUtf8 } from "node:buffer";
import type { Tokenizer } from "@k3-engine/tokenizer";
import type { ScoredToken } from "../answers/choice.ts";
import type { Echo } from "../answers/echo.ts";

export function chatLogprobs(scored: readonly ScoredToken[], tokenizer: Tokenizer): object[] {
  const entry = (id: number, logprob: number): object => {
    const bytes = bytesOf(id, tokenizer);
    return { token: spell(bytes), logprob, bytes: [...bytes] };
  };
  return scored.map(({ token, logprob, top }) => ({
    ...entry(token, logprob),
    top_logprobs: top.map(([id, likelihood]) => entry(id, likelihood)),
  }));
}

export function completionLogprobs(scored: Echo["tokens"], tokenizer: Tokenizer): object {
  const name = (id: number): string => spell(bytesOf(id, tokenizer));
  return {
    tokens: scored.map(({ token }) => name(token)),
    token_logprobs: scored.map(({ odds }) => odds?.logprob ?? null),
    // The chosen token is always among them.
    top_logprobs: scored.map(({ token, odds }) =>
      odds
        ? Object.fromEntries([...odds.top, [token, odds.logprob]].map(([id, likelihood]) => [name(id), likelihood]))
        : null,
    ),
    text_offset: scored.map(({ offset }) => offset),
  };
}

function bytesOf(id: number, tokenizer: Tokenizer): Buffer {
  return Buffer.from(id < tokenizer.vocabularySize ? tokenizer.bytes(id) : []);
}

/** A part of a character is written as OpenAI writes it. */
function spell(bytes: Buffer): string {
  return isUtf8(bytes) ? bytes.toString() : `bytes:${bytes.toString("hex").replace(/../g, "\\x$&")}`;
}
