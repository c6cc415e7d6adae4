// The released tokenizer against ids from Moonshot's Python code.
import { beforeAll, describe, expect, test } from "vitest";
import { externalData } from "../../../../tools/test-data.ts";
import { loadTokenizer, type Tokenizer } from "../index.ts";
import { cases, chatCases } from "./cases.test-support.ts";

const folder = externalData("k3/tokenizer");

describe.skipIf(!folder)("the released tokenizer", () => {
  let tokenizer: Tokenizer;
  beforeAll(async () => {
    tokenizer = await loadTokenizer(folder);
  });

  test("has the release's size and stop token", () => {
    expect(tokenizer.vocabularySize).toBe(163_840);
    expect(tokenizer.stopTokens).toEqual([163_586]);
  });

  test.each(cases("encode"))("encode case %#", ({ text, ids, ids_allow_special }) => {
    expect(tokenizer.encode(text)).toEqual(ids);
    expect(tokenizer.encode(text, { allowSpecial: true })).toEqual(ids_allow_special ?? ids);
    expect(tokenizer.decode(ids_allow_special ?? ids)).toBe(text);
    const decoder = tokenizer.decoder();
    expect(ids.map((id) => decoder.push(id)).join("") + decoder.flush()).toBe(text);
  });

  test.each(chatCases())("chat: $name", ({ request, text, ids }) => {
    const encoded = tokenizer.encodeChat(request);
    expect(tokenizer.decode(encoded)).toBe(text);
    expect(encoded).toEqual(ids);
  });

  test.each(cases("parse"))("parse: $name", ({ thinking, ids, reasoning, content, tool_calls, finished }) => {
    const parser = tokenizer.replyParser({ messages: [{ role: "user", content: "Hi" }], thinking });
    const events = [...ids.flatMap((id) => parser.push(id)), ...parser.flush()];
    const ofType = (type) => events.filter((event) => event.type === type);
    expect(parser.reply).toEqual({ reasoning, content, toolCalls: tool_calls, finished });
    expect(ofType("reasoning").reduce((sum, { text }) => sum + text, "")).toBe(reasoning);
    expect(ofType("content").reduce((sum, { text }) => sum + text, "")).toBe(content);
    expect(ofType("toolCall")).toEqual(tool_calls.map((call) => ({ type: "toolCall", ...call })));
  });
});
