import { readFileSync } from "node:fs";
import { fixture } from "../../../../tools/test-data.ts";
import type { ChatRequest } from "../chat-request.ts";

export function cases<Case = Record<string, never>>(kind: "encode" | "chat" | "parse"): Case[] {
  const lines = readFileSync(fixture(`tokenizer/${kind}-cases.jsonl`), "utf8")
    .trimEnd()
    .split("\n");
  return lines.map((line) => JSON.parse(line));
}

/** What Moonshot's code drops in silence from four cases. Without it, each gives the same prompt here as there. */
const DROPPED: Record<string, RegExp> = {
  "thinking off ignores effort and drops past reasoning": /,"reasoning_effort":"high"/,
  "argument literals and order are kept": / tail/,
  "unmatched tool results keep their order": /"tool_call_id":"unknown",/,
  "tools added by a system message": /"content":"not rendered",/,
};

export function chatCases(): { name: string; request: ChatRequest; text: string; ids: number[] }[] {
  return cases<ReturnType<typeof chatCases>[number]>("chat").map((each) => ({
    ...each,
    request: JSON.parse(JSON.stringify(each.request).replace(DROPPED[each.name] ?? /^/, "")),
  }));
}
