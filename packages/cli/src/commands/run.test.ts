import { once } from "node:events";
import { readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectedRows, goldenCases, relativeError, splitRows } from "../../../../tools/golden.ts";
import { copyOfTiny, fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { k3, start } from "../cli.test-support.ts";

const absentGpu = process.platform === "darwin" ? "cuda" : "metal";
const tiny = fixture("tiny");
const greedy = ["--exact", "--temperature", "0", "--max-tokens", "24"];
const [, p7] = goldenCases;
const eos = goldenCases.find(({ stopsAtEos }) => stopsAtEos);
const textOf = (golden) => Buffer.from(golden.greedyBytesHex, "hex").toString();

test("--json and --logits hold the oracle's answer", async () => {
  const logits = join(scratchFolder(), "logits.f32");
  writeFileSync(logits, "an earlier run");
  const { status, stdout } = await k3(["run", tiny, eos.text, ...greedy, "--json", "--logits", logits]);
  expect(status).toBe(0);
  const result = JSON.parse(stdout);
  expect(result).toMatchObject({ text: textOf(eos), tokens: eos.greedyIds, finishReason: "stop" });
  expect(result.stats.promptTokens).toBe(eos.promptIds.length);
  expect(result.stats.drives[0].bytesRead).toBeGreaterThanOrEqual(result.stats.expertBytesRead);
  expect(result.stats.expertBytesRead).toBeGreaterThan(0);

  const want = expectedRows("eos.greedy_logits");
  const got = splitRows(new Float32Array(new Uint8Array(readFileSync(logits)).buffer), want.length);
  for (const [i, row] of got.entries()) expect(relativeError(row, want[i])).toBeLessThan(1e-4);
});

test("--schema gives JSON that fits, and fails if a limit cuts it or a keyword cannot be enforced", async () => {
  const file = join(scratchFolder(), "schema.json");
  const run = (schema, ...flags) => {
    writeFileSync(file, `\uFEFF${JSON.stringify(schema)}\r\n`);
    return k3(["run", tiny, "Hi", "--schema", file, "--reasoning-tokens", "2", ...flags]);
  };
  const schema = { properties: { größe: { enum: [7] } }, required: ["größe"] };
  const { status, stdout } = await run(schema);
  expect([status, JSON.parse(stdout)]).toEqual([0, { größe: 7 }]);
  expect((await run(schema, "--max-tokens", "5")).status).toBe(1);
  expect(await run({ not: {} })).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^k3: Cannot enforce `not`/),
  });
});

test("every way to give the prompt prints the same text, with progress on standard error", async () => {
  const file = join(scratchFolder(), "a prompt's $file.txt");
  writeFileSync(file, `\uFEFF${p7.text}`);
  for (const [args, input] of [
    [[p7.text]],
    [[], p7.text],
    [["--prompt-file", file]],
    [["--prompt-ids", p7.promptIds.join()]],
  ]) {
    const { stdout, stderr } = await k3(["run", tiny, ...args, ...greedy], { input });
    expect(stdout).toBe(textOf(p7));
    expect(stderr).toMatch(/Loading the exact trunk.*Reading the prompt's 7 tokens/s);
  }
});

test("--ignore-eos goes past the stop token", async () => {
  const { tokens } = JSON.parse((await k3(["run", tiny, eos.text, ...greedy, "--json", "--ignore-eos"])).stdout);
  expect(tokens).toHaveLength(24);
  expect(tokens.slice(0, 20)).toEqual(eos.greedyIds);
});

test("--chat sends what k3 tokenize renders", async () => {
  const messages = [
    { role: "system", content: "Be brief" },
    { role: "user", content: "Hi <|sep|>" },
  ];
  const ids = (
    await k3(["tokenize", tiny, "--jsonl"], { input: JSON.stringify({ messages, reasoning_effort: "low" }) })
  ).stdout;
  const chat = await k3([
    "run",
    tiny,
    "Hi <|sep|>",
    "--chat",
    "--system",
    "Be brief",
    "--effort",
    "low",
    ...greedy,
    "--json",
  ]);
  const raw = await k3(["run", tiny, "--prompt-ids", ids, ...greedy, "--json"]);
  expect(JSON.parse(chat.stdout).tokens).toEqual(JSON.parse(raw.stdout).tokens);
  expect(JSON.parse(chat.stdout).reasoning).not.toBe("");
});

const shard = "model-00003-of-000011.safetensors";
const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${"0".repeat(64)}\nsize 600480\n`;

test.each([
  ["a missing shard", (path) => rmSync(path), [], /model-00003-of-000011.*[Dd]ownload/s],
  [
    "a cut shard",
    (path) => truncateSync(path, 500_000),
    [],
    /(?=.*model-00003)(?=.*500,?000)(?=.*600,?480).*[Dd]ownload/s,
  ],
  ["an empty shard", (path) => truncateSync(path, 0), [], /model-00003-of-000011.*[Dd]ownload/s],
  ["a renamed shard", (path) => renameSync(path, `${path}.1`), [], /model-00003-of-000011/],
  ["a Git LFS pointer", (path) => writeFileSync(path, pointer), [], /model-00003-of-000011.*git lfs pull/s],
  [
    "an unknown model",
    (path) => writeFileSync(join(path, "../config.json"), '{"model_type":"gpt2"}'),
    [],
    /config.json.*"gpt2".*kimi_k3/,
  ],
  ["an id past the vocabulary", () => {}, ["--prompt-ids", "1,640"], /640.*0 to 639/],
  ["a negative id", () => {}, ["--prompt-ids", "1,-2"], /-2.*0 to 639/],
  [
    "a prompt past the context",
    () => {},
    ["--prompt-ids", "1,2,3,4,5", "--context", "4"],
    /5 tokens.*limit is 4.*Shorten/,
  ],
  ["a backend that this machine lacks", () => {}, ["--backend", absentGpu], new RegExp(`the ${absentGpu} backend`)],
  ["a draft model that is absent", () => {}, ["--drafter", "ngrams"], /^[^\n]*draft with ngrams.*auto, none, ngram/],
  ["an unwritable --logits", () => {}, ["pi", "--logits", join(tiny, "no/such")], /Cannot write .*no\/such/],
])("%s is exit status 1 with a remedy, and no output", async (_, damage, args, message) => {
  const folder = copyOfTiny();
  damage(join(folder, shard));
  const { status, stdout, stderr } = await k3(["run", folder, ...args], { input: "pi" });
  expect({ status, stdout }).toEqual({ status: 1, stdout: "" });
  expect(stderr).toMatch(message);
  expect(stderr).not.toMatch(/^\s+at /m);
});

test.each([
  [["run"]],
  [["walk"]],
  [["run", tiny, "pi", "--max-tokens", "many"]],
  [["run", tiny, "pi", "--top-p", "2"]],
  [["run", tiny, "pi", "--prompt-ids", "1"]],
  [["run", tiny, "--prompt-ids", "1,,2"]],
  [["run", tiny, "pi", "--effort", "huge"]],
  [["bench", "checkpoint", "unused", "depth=3"]],
])("%j is wrong usage", async (args) => {
  expect(await k3(args)).toMatchObject({ status: 2, stdout: "" });
});

test("Ctrl-C ends a run cleanly", async () => {
  const { child, outcome } = start(["run", tiny, "pi", "--ignore-eos", "--max-tokens", "1000000"]);
  await once(child.stdout, "data");
  child.kill("SIGINT");
  const { status, stderr } = await outcome;
  expect(status).toBe(130);
  expect(stderr).toMatch(/k3: Interrupted.\n$/);
});

test("a reader that closes the pipe ends the run quietly", async () => {
  const { child, outcome } = start(["run", tiny, "pi", "--ignore-eos", "--max-tokens", "1000000"]);
  await once(child.stdout, "data");
  child.stdout.destroy();
  expect((await outcome).status).toBe(0);
});

test("runs a checkpoint that k3 bench wrote", async () => {
  const folder = join(scratchFolder(), "synthetic");
  expect((await k3(["bench", "checkpoint", folder, "layers=3", "experts=40", "kdaHeads=3"])).status).toBe(0);
  const { stdout } = await k3(["run", folder, "Hello", "--chat", "--max-tokens", "5", "--ignore-eos", "--json"]);
  expect(JSON.parse(stdout).tokens).toHaveLength(5);
});
