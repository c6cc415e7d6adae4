import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { readParts } from "@k3-engine/media";
import { loadModel } from "@k3-engine/moe-runtime";
import { expect, test } from "vitest";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { k3 } from "../cli.test-support.ts";

const [model, png, jpeg] = ["model", "images/plain.png", "images/photo.jpg"].map((path) => fixture(`vision/${path}`));

test("--image and --file go before the prompt in their order, and their cost is said first", async () => {
  const note = join(scratchFolder(), "note.txt");
  writeFileSync(note, "Paid.");
  const flags = ["--max-tokens", "6", "--temperature", "0", "--json", "--max-side", "56"];
  const { stdout, stderr } = await k3([
    "run",
    model,
    "--file",
    png,
    "--image",
    jpeg,
    "Total?",
    "--file",
    note,
    ...flags,
  ]);
  expect(stderr).toMatch(
    /^.*plain.png: 4 tokens, with 1 image.\n.*photo.jpg: 2 tokens, with 1 image.\n.*note.txt: \d+ tokens/,
  );

  const parts = await Promise.all([png, jpeg, note].map((path) => readParts(path, { maxSide: 56 })));
  await using loaded = await loadModel(model);
  const content = [...parts.flat(), { type: "text", text: "Total?" }];
  const chat = loaded.chat([{ role: "user", content }], { maxTokens: 6, temperature: 0 });
  for await (const _ of chat);
  expect(JSON.parse(stdout).tokens).toEqual(chat.tokens);
});

test("a model without a tower refuses an image before it loads", async () => {
  const { status, stderr } = await k3(["run", "demo", "--image", png]);
  expect([status, stderr]).toEqual([1, expect.stringMatching(/^k3: .*plain.png: This model cannot take images.*\n$/)]);
});
