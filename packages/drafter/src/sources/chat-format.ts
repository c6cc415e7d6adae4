// The tokens that a chat format fixes, such as those that close the reasoning and open the response.
import type { Drafts, ModelInfo } from "@k3-engine/moe-runtime";
import type { DraftSource } from "../source.ts";
import { commonPrefix, type Tokenizer } from "./tokens.ts";

/** Tokens that stand between two free texts of a reply. */
interface Run {
  /** The end of the run before. It tells the reasoning's closing marker from the response's, which is the same id. */
  readonly opener: readonly number[];
  readonly tokens: readonly number[];
  /** How many of them must have come: up to the first marker, since the others are also ordinary text. */
  readonly cue: number;
}

const OPENER_TOKENS = 3;
/** A prompt opens the reply in its last tokens. */
const PROMPT_TOKENS_READ = 64;

/** Learns the format by rendering chats. A model without a chat format gets no drafts. */
export function chatFormatDrafter(target: ModelInfo): DraftSource {
  const runs = target.hasTokenizer ? fixedRuns(target.tokenizer) : [];
  return { expectedAcceptance: 0.97, begin: () => follow(runs) };
}

function follow(runs: readonly Run[]): Drafts {
  let read: number | undefined;
  let expected: readonly Run[] = [];
  return {
    propose({ tokens, limit }) {
      const endsWith = (part: readonly number[], length: number, end: number): boolean => {
        for (let i = 0; i < length; i++) if (tokens[end - length + i] !== part[i]) return false;
        return true;
      };
      for (read ??= Math.max(0, tokens.length - PROMPT_TOKENS_READ); read < tokens.length; read++) {
        const end = read + 1;
        const opened = runs.filter(({ opener }) => endsWith(opener, opener.length, end));
        if (opened.length > 0) expected = opened;
      }
      const rests = expected.flatMap((run) => {
        let length = run.tokens.length;
        while (length >= run.cue && !endsWith(run.tokens, length, tokens.length)) length--;
        return length >= run.cue ? [run.tokens.slice(length, length + limit)] : [];
      });
      return rests.length > 0 ? rests.reduce(commonPrefix) : [];
    },
  };
}

/** What two chats of one shape and different texts have in common is fixed. */
function fixedRuns(tokenizer: Tokenizer): Run[] {
  const isMarker = (id: number): boolean => !tokenizer.encode(tokenizer.decode([id])).includes(id);
  const runs: Run[] = [];
  for (const thinking of [true, false]) {
    for (const calls of [0, 1, 2]) {
      const [one, other] = ["x", "z"].map((text) => render(tokenizer, text, thinking, calls));
      if (one.length !== other.length) continue;
      const parts: number[][] = [[]];
      for (const [i, token] of one.entries()) {
        if (token === other[i]) parts[parts.length - 1].push(token);
        else parts.push([]);
      }
      // The first part comes before the user's text, and the second opens the reply.
      for (let i = 2; i < parts.length; i++) {
        const stop = parts[i].findIndex((id) => tokenizer.stopTokens.includes(id));
        const tokens = stop < 0 ? parts[i] : parts[i].slice(0, stop);
        const [opener, cue] = [parts[i - 1].slice(-OPENER_TOKENS), tokens.findIndex(isMarker) + 1];
        if (cue > 0 && opener.length > 0) runs.push({ opener, tokens, cue });
      }
    }
  }
  return runs;
}

function render(tokenizer: Tokenizer, text: string, thinking: boolean, calls: number): number[] {
  const call = (_: unknown, i: number): { function: { name: string; arguments: object } } => ({
    function: { name: text, arguments: i === 0 ? { [text]: text } : { [text]: text, [`${text}1`]: text } },
  });
  const tool_calls = calls > 0 ? Array.from({ length: calls }, call) : undefined;
  try {
    return tokenizer.encodeChat({
      messages: [
        { role: "user", content: text },
        { role: "assistant", reasoning_content: thinking ? text : undefined, content: text, tool_calls },
      ],
      thinking,
      add_generation_prompt: false,
    });
  } catch {
    // A base model has no template, and a template may refuse tools.
    return [];
  }
}
