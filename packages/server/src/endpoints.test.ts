import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { damagedBytes, damagedJson, fuzzing } from "../../../tools/fuzz.ts";
import { answer } from "./answers/answer.ts";
import { toApiError } from "./answers/errors.ts";
import { parseJson } from "./answers/json.ts";
import type { PreparedRequest } from "./answers/request.ts";
import { prepare } from "./endpoints.ts";
import { scriptedModel } from "./models.test-support.ts";

const model = await scriptedModel(() => "So it is.");
const common = { model: "k3", max_tokens: 3, temperature: 1, top_p: 1, seed: 1, n: 2, stop: ["."], top_k: 0 };
const tool = { type: "function", function: { name: "f" } };
const chat = {
  ...common,
  messages: [
    { role: "developer", content: [{ type: "text", text: "Be brief." }] },
    { role: "assistant", tool_calls: [{ id: "1", function: { name: "f", arguments: '{"a": 1}' } }] },
    { role: "tool", tool_call_id: "1", content: "ok" },
  ],
  tools: [tool],
  tool_choice: tool,
  response_format: { type: "json_schema", json_schema: { schema: {}, strict: false } },
  reasoning_effort: "low",
  logprobs: true,
  top_logprobs: 2,
};
const completion = { ...common, prompt: [[5, 6], [7]], logprobs: 1, stream_options: { include_usage: true } };
const message = {
  model: "k3",
  metadata: { user_id: "a" },
  max_tokens: 3,
  system: [{ type: "text", text: "Be brief." }],
  messages: [
    { role: "user", content: [{ type: "document", title: "A", source: { type: "content", content: "a" } }] },
    {
      role: "assistant",
      content: [
        { type: "thinking", thinking: "", signature: "k3:YQ==" },
        { type: "tool_use", id: "1", name: "f", input: {} },
      ],
    },
    { role: "user", content: [{ type: "tool_result", tool_use_id: "1", content: "ok" }] },
  ],
  tools: [{ name: "f", input_schema: {} }],
  tool_choice: { type: "auto" },
  thinking: { type: "adaptive" },
  output_config: { effort: "low" },
};
const response = {
  max_output_tokens: 3,
  input: [
    { role: "user", content: [{ type: "input_text", text: "a" }] },
    { type: "reasoning", summary: [{ type: "summary_text", text: "b" }] },
    { type: "function_call", call_id: "1", name: "f", arguments: "{}" },
    { type: "function_call_output", call_id: "1", output: "ok" },
  ],
  tools: [{ type: "function", name: "f" }],
  tool_choice: "auto",
  text: { format: { type: "text" } },
  reasoning: { effort: "low", summary: "auto" },
  include: ["message.output_text.logprobs"],
};

test.each([
  ["/v1/chat/completions", chat],
  ["/v1/completions", completion],
  ["/v1/messages", message],
  ["/v1/responses", response],
])("a damaged body for %s is answered, or gets a 400 in our own words", async (endpoint, sample) => {
  const texts = fc.oneof(
    damagedJson(sample).map(JSON.stringify),
    damagedBytes(Buffer.from(JSON.stringify(sample))).map(String),
  );
  const seen = { answered: 0, refused: 0 };
  await fc.assert(
    fc.asyncProperty(texts, async (text) => {
      let request: PreparedRequest;
      try {
        request = await prepare(model.info, endpoint, parseJson(text));
      } catch (error) {
        expect(toApiError(error)).toMatchObject({
          status: 400,
          message: expect.stringMatching(/^(Expected |The |Token |`)/),
        });
        seen.refused++;
        return;
      }
      const { body } = await answer(model, request, { id: "a", modelName: "k3", seed: 1 });
      expect(body.choices ?? [body.usage]).toHaveLength(request.prompts.length * request.choicesPerPrompt);
      seen.answered++;
    }),
    fuzzing(400),
  );
  expect(Math.min(seen.answered, seen.refused)).toBeGreaterThan(10);
});

test("other work goes on while a request's schema compiles, and is refused", async () => {
  const response_format = { type: "json_schema", json_schema: { schema: { pattern: "(a|b)*a(a|b){30}$" } } };
  const refusal = prepare(model.info, "/v1/chat/completions", { messages: chat.messages, response_format }).catch(
    toApiError,
  );
  expect(await Promise.race([refusal, setImmediate("other work")])).toBe("other work");
  expect(await refusal).toMatchObject({ status: 400, message: expect.stringContaining("steps") });
});
