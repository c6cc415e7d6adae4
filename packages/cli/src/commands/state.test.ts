import { once } from "node:events";
import { readdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { k3, start } from "../cli.test-support.ts";

const tiny = fixture("tiny");
const prompt = ["--prompt-ids", Array.from({ length: 40 }, (_, i) => 3 + i).join(), "--seed", "1", "--ignore-eos"];

async function run(model, flags, env) {
  const file = join(scratchFolder(), "logits");
  const args = ["run", model, ...prompt, "--max-tokens", "4", "--json", "--logits", file, ...flags];
  const { status, stdout, stderr } = await k3(args, { env });
  expect(status, stderr).toBe(0);
  const warned = stderr.includes("saved state");
  return { cached: JSON.parse(stdout).stats.cachedTokens, bits: readFileSync(file, "base64"), warned };
}

test.each(["tiny", "architectures/qwen3-moe"])("%s resumes from two processes' files, unless cut", async (name) => {
  const [model, folder] = [fixture(name), scratchFolder()];
  const [first, second] = await Promise.all([run(model, ["--state", folder]), run(model, ["--state", folder])]);
  const { bits } = first;
  expect([first.warned, second.warned, second.bits]).toEqual([false, false, bits]);
  expect(await run(model, [], { K3_STATE: folder })).toEqual({ bits, cached: 39, warned: false });
  for (const file of readdirSync(folder)) truncateSync(join(folder, file), 500);
  expect(await run(model, ["--state", folder])).toEqual({ bits, cached: 0, warned: true });
});

test("Ctrl-C leaves whole files, which k3 state counts and clears", async () => {
  const env = { K3_STATE: scratchFolder() };
  const { child, outcome } = start(["run", tiny, ...prompt, "--max-tokens", "1000000"], { env });
  await once(child.stdout, "data");
  child.kill("SIGINT");
  expect((await outcome).status).toBe(130);
  const files = readdirSync(env.K3_STATE);
  expect(files.filter((file) => !file.endsWith(".k3state"))).toEqual([]);
  writeFileSync(join(env.K3_STATE, "notes.txt"), "");
  expect(JSON.parse((await k3(["state", "--json"], { env })).stdout)).toMatchObject({ files: files.length });
  expect((await run(tiny, [], env)).cached).toBe(39);
  expect((await run(tiny, ["--state", "none"], env)).cached).toBe(0);

  expect((await k3(["state", "--clear"], { env })).stdout).toMatch(/^Removed \d saved states/);
  await run(tiny, ["--state-size", "1kB"], env);
  expect(readdirSync(env.K3_STATE)).toEqual(["notes.txt"]);
});

test("k3 state finds and clears the folder that was once the default", async () => {
  const env = { XDG_CACHE_HOME: scratchFolder() };
  const old = join(env.XDG_CACHE_HOME, "k3", "states");
  await run(tiny, ["--state", old], env);
  expect((await k3(["state", "--state", scratchFolder()], { env })).stderr).toContain(old);
  expect((await k3(["state", "--clear"], { env })).stdout).toMatch(/^Removed \d saved states/);
  expect(readdirSync(old)).toEqual([]);
});
