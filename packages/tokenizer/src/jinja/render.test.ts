// Against Python's Jinja, set up by transformers. fixtures/tokenizer/make_templates.py makes the cases.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { externalData, fixture } from "../../../../tools/test-data.ts";
import { readMembers } from "../python/json.ts";
import { ChatTemplate } from "../template/template.ts";

const linesOf = (path) => readFileSync(path, "utf8").trimEnd().split("\n");
const read = (json) => Object.fromEntries(readMembers(json).map(({ key, value }) => [key, value]));

/** Null for an error, as in the cases. */
function render(text, variables) {
  try {
    return new ChatTemplate({ path: "a test", text }, {}).render(variables, "2026-01-15T09:05:00");
  } catch {
    return null;
  }
}

const [variables, ...cases] = linesOf(fixture("tokenizer/jinja-cases.jsonl"));

test.each(cases.map((line) => JSON.parse(line)))("$template", ({ template, text }) => {
  expect(render(template, read(variables))).toBe(text);
});

const folder = externalData("chat-templates");

test.skipIf(!folder)("real templates", () => {
  for (const { name, variables, text } of linesOf(join(folder, "cases.jsonl")).map(read)) {
    expect.soft(render(readFileSync(join(folder, name), "utf8"), Object.fromEntries(variables)), name).toBe(text);
  }
});

test.for(["gpt-oss", "deepseek-v4.1-flash", "glm-5.3", "glm-5.3-flash"])("the template of %s", (model, { skip }) => {
  const path = externalData(`models/${model}`);
  skip(!path);
  const template = readFileSync(join(path, "chat_template.jinja"), "utf8");
  for (const { name, variables, text } of linesOf(join(path, "chat-cases.jsonl")).map(read)) {
    expect(render(template, Object.fromEntries(variables)), name).toBe(text ?? null);
  }
});
