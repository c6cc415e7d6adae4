import type { ChatRequest, ReplyGrammar, ReplyMatcher, Tokenizer } from "../index.ts";
import type { Random } from "./schemas.test-support.ts";

export const isAllowed = (mask: Int32Array | undefined, id: number): boolean =>
  !mask || ((mask[id >> 5] >>> id) & 1) === 1;

/** Whether the matcher lets all of `ids` through. */
export function takes(matcher: ReplyMatcher, ids: readonly number[]): boolean {
  return ids.every((id) => {
    const mask = matcher.mask();
    matcher.accept(id);
    return isAllowed(mask, id);
  });
}

/** The reply of a model that takes any token that it may, and leans to those that make or break markup. */
export async function randomReply(tokenizer: Tokenizer, request: ChatRequest, random: Random, options = {}) {
  const matcher = await (tokenizer.replyGrammar(request, options) as ReplyGrammar).begin();
  const parser = tokenizer.replyParser(request);
  const all = [...Array(tokenizer.vocabularySize).keys()];
  const tokens: number[] = [];
  const traps = ["</parameter>\n", "</arg_value>", "</think>", "<tool_call>", "<｜DSML｜ calls>", '{"name": "g"}'];
  let trap: number[] = [];
  while (tokens.length < 600 && !parser.reply.finished) {
    const mask = matcher.mask();
    const allowed = all.filter((id) => isAllowed(mask, id));
    if (allowed.length === 0) throw new Error(`A dead end after ${tokenizer.decode(tokens)}`);
    const pick = <T>(list: readonly T[]) => list[Math.floor(random() * list.length)];
    const isOpen = allowed.length > 200;
    if (isOpen && trap.length === 0 && random() < 0.15)
      trap = tokenizer.encode(pick(traps), { allowSpecial: random() < 0.5 });
    const token = allowed.includes(trap[0])
      ? (trap.shift() as number)
      : pick(isOpen && random() < 0.4 ? allowed.slice(-30) : allowed);
    if (!allowed.includes(trap[0]) && !isOpen) trap = [];
    tokens.push(token);
    matcher.accept(token);
    parser.push(token);
  }
  parser.flush();
  return { ...parser.reply, tokens, fault: parser.reply.finished ? await matcher.check(parser.reply) : undefined };
}
