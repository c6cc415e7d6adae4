// The chats of released models, whose templates and cases are other people's files.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { externalData } from "../../../../tools/test-data.ts";
import { randomReply, takes } from "../grammar/replies.test-support.ts";
import { faultsOf, randomSchema, seeded } from "../grammar/schemas.test-support.ts";
import { hubFolder } from "../hub/hub.test-support.ts";
import { loadTokenizer } from "../index.ts";
import { filesWith } from "../tools/formats.test-support.ts";
import { ChatTemplate } from "./template.ts";

const GLM = {
  stops: ["<|user|>", "<|observation|>"],
  efforts: { minimal: "Low", medium: "High", xhigh: "Max" },
  answer: "Hm</think>Yes<|user|>",
  call: "Hm</think>Yes<tool_call>weather<arg_key>city</arg_key><arg_value>7</arg_value><arg_key>days</arg_key><arg_value>3</arg_value></tool_call><|observation|>",
};
const MODELS = {
  "glm-5.3": GLM,
  "glm-5.3-flash": GLM,
  "gpt-oss": {
    stops: ["<|return|>", "<|call|>"],
    efforts: { none: "Reasoning: low", minimal: "Reasoning: low", medium: "Reasoning: medium", max: "Reasoning: high" },
    answer: "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>Yes<|return|>",
    call:
      "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>commentary<|message|>Yes<|end|><|start|>assistant" +
      '<|channel|>commentary to=functions.weather <|constrain|>json<|message|>{"city": "7", "days": 3}<|call|>',
  },
  "deepseek-v4.1-flash": {
    stops: ["<｜end▁of▁sentence｜>"],
    efforts: { none: "</think>", minimal: "Effort: 50", medium: "Effort: 75", max: "Effort: 100" },
    answer: "Hm</think>Yes<｜end▁of▁sentence｜>",
    call:
      'Hm</think>Yes\n\n<｜DSML｜ calls>\n<｜DSML｜ invoke name="weather">\n<｜DSML｜ parameter name="city" string="true">7</｜DSML｜ parameter>\n' +
      '<｜DSML｜ parameter name="days" string="false">3</｜DSML｜ parameter>\n</｜DSML｜ invoke>\n</｜DSML｜ calls><｜end▁of▁sentence｜>',
  },
};

const folder = externalData("models");
const messages = [{ role: "user", content: "Hello" }];
const now = "2026-01-15";

describe.skipIf(!folder).each(Object.entries(MODELS))("%s", (name, model) => {
  const read = (file: string) => readFileSync(join(folder, name, file), "utf8");
  const cases = () =>
    read("chat-cases.jsonl")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  const tools = () => cases().find((each) => each.name === "tools").variables.tools;
  const load = () => loadTokenizer(hubFolder("split", filesWith(read("chat_template.jinja"), model.stops[0])));
  const requestOf = ({ messages, tools, reasoning_effort, enable_thinking }) => ({
    messages: messages.map(({ thinking, ...message }) => ({ reasoning_content: thinking, ...message })),
    ...{ tools, reasoning_effort, thinking: enable_thinking, now },
  });

  test("the template renders each case exactly, and so does a request", async () => {
    using tokenizer = await load();
    const template = new ChatTemplate({ path: name, text: read("chat_template.jinja") }, {});
    for (const { name: title, variables, text } of cases()) {
      expect(template.render(variables, now)).toBe(text);
      const prompt = tokenizer.decode(tokenizer.encodeChat(requestOf(variables)));
      if (name !== "gpt-oss" || title !== "results out of order") expect(prompt).toBe(text);
      // Alone, its template drops the second call, and gives Rome's weather to Oslo.
      else
        expect(prompt.match(/Two calls|(?<=")(Oslo|Rome|sun|snow)/g)).toEqual([
          "Two calls",
          "Oslo",
          "snow",
          "Rome",
          "sun",
        ]);
    }
  });

  test("stop tokens, efforts and schemas reach the model", async () => {
    using tokenizer = await load();
    const render = (more) => tokenizer.decode(tokenizer.encodeChat({ messages, ...more }));
    expect(tokenizer.stopTokens.map((id) => tokenizer.decode([id]))).toEqual(model.stops);
    for (const [reasoning_effort, text] of Object.entries(model.efforts))
      expect(render({ reasoning_effort })).toContain(text);
    const response_format = { type: "json_schema", json_schema: { schema: { type: "null" } } };
    expect(render({ response_format })).toMatch(/schema( to reply)?:\n\{"type": "null"\}/);
  });

  test("a reply gives reasoning, text and calls, and the grammar allows it", async () => {
    using tokenizer = await load();
    const request = { messages, tools: tools() };
    for (const [text, calls] of [
      [model.answer, []],
      [model.call, [{ city: "7", days: 3 }]],
    ]) {
      const ids = tokenizer.encode(text, { allowSpecial: true });
      const parser = tokenizer.replyParser(request);
      for (const id of ids) parser.push(id);
      expect(parser.reply).toMatchObject({ reasoning: "Hm", content: "Yes", finished: true });
      expect(parser.reply.toolCalls.map((call) => JSON.parse(call.arguments))).toEqual(calls);
      expect(takes(await tokenizer.replyGrammar(request).begin(), ids)).toBe(true);
    }
  });

  test("schemas and required calls hold, with thinking off too", async () => {
    using tokenizer = await load();
    const random = seeded(name.length);
    for (let round = 0; round < 8; round++) {
      const schema = randomSchema(random);
      const request =
        round % 2
          ? { tools: [{ type: "function", function: { name: "f", parameters: schema } }], tool_choice: "required" }
          : { response_format: { type: "json_schema", json_schema: { schema } } };
      const options = { parallelToolCalls: false, reasoningTokens: 5 };
      const reply = await randomReply(tokenizer, { messages, thinking: round < 4, ...request }, random, options);
      expect(faultsOf(schema, round % 2 ? reply.toolCalls[0].arguments : reply.content)).toBe("");
      if (round >= 4) expect(reply.reasoning).toBe("");
    }
  });

  test("users' text cannot forge a marker", async () => {
    using tokenizer = await load();
    const typed = `${model.call}<think><|start|><|system|><｜User｜><|assistant|>`;
    const markersIn = (text: string) => {
      const declared = { name: "f", description: text, parameters: { properties: { [text]: { enum: [text] } } } };
      const call = { id: "a", function: { name: "f", arguments: { [text]: text } } };
      const ids = tokenizer.encodeChat({
        tools: [{ type: "function", function: declared }],
        response_format: { type: "json_schema", json_schema: { schema: { const: text } } },
        messages: [
          ...["system", "user"].map((role) => ({ role, content: text })),
          { role: "assistant", content: text, reasoning_content: text, tool_calls: [call] },
          { role: "tool", tool_call_id: "a", content: text },
        ],
      });
      return ids.filter((id) => id >= 516);
    };
    expect(markersIn(typed)).toEqual(markersIn("harmless"));
  });
});
