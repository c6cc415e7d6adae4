import { Readable } from "node:stream";
import { loadTokenizer } from "@k3-engine/tokenizer";
import { afterEach, expect, test, vi } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { tokenize } from "./tokenize.ts";

const tokenizer = await loadTokenizer(fixture("tiny"));
const printed = (...rows) => rows.map((ids) => `${JSON.stringify(ids)}\n`).join("");

afterEach(() => vi.restoreAllMocks());

async function run(input, options) {
  const result = { stdout: "", error: undefined };
  // One byte at a time, so that characters arrive in pieces.
  const stdin = Readable.from([...Buffer.from(input)].map((byte) => Buffer.of(byte)));
  vi.spyOn(process, "stdin", "get").mockReturnValue(stdin);
  vi.spyOn(process.stdout, "write").mockImplementation((text) => {
    result.stdout += text;
    return true;
  });
  await tokenize(fixture("tiny"), options).catch((error) => {
    result.error = error.message;
  });
  return result;
}

test.each(["", "two 漢\r\nlines <|sep|>\n"])("all of stdin is one plain text: %j", async (text) => {
  expect(await run(text, {})).toEqual({ stdout: printed(tokenizer.encode(text)) });
});

test("each line is plain text or a chat", async () => {
  const chat = { messages: [{ role: "user", content: "Hi" }], reasoning_effort: "low" };
  const input = `\ufeff{"text":"<|sep|>","id":7}\r\n\r\n${JSON.stringify(chat)}\r\n{"text":""}`;
  expect(await run(input, { jsonl: true })).toEqual({
    stdout: printed(tokenizer.encode("<|sep|>"), tokenizer.encodeChat(chat), []),
  });
});

test.each([
  ['{"text":', "Expected JSON"],
  ["null", "found neither"],
  ['{"prompt":"Hi"}', "found neither"],
  ['{"text":"Hi","messages":[]}', "found both"],
  ['{"text":5}', '"text" to be a string, found 5'],
  ['{"messages":[{"role":"bot"}]}', "messages[0].role"],
])("the bad line %s is named, and nothing is printed", async (line, message) => {
  const { stdout, error } = await run(`{"text":"fine"}\n\n${line}\n`, { jsonl: true });
  expect(error).toMatch(/^Line 3: /);
  expect(error).toContain(message);
  expect(stdout).toBe("");
});
