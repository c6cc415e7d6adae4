// `k3 place` and `k3 verify` on models whose experts lie otherwise than K3's, or that have none.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { k3 } from "../cli.test-support.ts";

test.each([
  ["architectures/granite-moe", "model.layers.1.block_sparse_moe.input_linear.weight"],
  ["giants/gpt-oss", "model.layers.1.mlp.experts.down_proj_blocks"],
  ["giants/deepseek-v4.1-flash", "layers.5.engram.embed.scale"],
])("%s is copied, and damage inside %s is found and read around", async (name, tensor) => {
  const [model, root] = [scratchFolder(), scratchFolder()];
  cpSync(fixture(name), model, { recursive: true });
  const logits = async () => {
    const args = [
      "--prompt-ids",
      "5,6,7,8,9,10,11,12",
      "--max-tokens",
      "3",
      "--seed",
      "1",
      "--logits",
      join(root, "logits"),
    ];
    expect((await k3(["run", model, ...args])).status).toBe(0);
    return readFileSync(join(root, "logits"));
  };
  const expected = await logits();
  expect(await k3(["place", model, "--drive", join(root, "ssd")])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("a full mirror"),
  });
  expect((await k3(["verify", model])).status).toBe(0);

  const shard = join(model, "model.safetensors");
  const bytes = readFileSync(shard);
  const dataOffset = 8 + Number(bytes.readBigUInt64LE());
  const header = JSON.parse(bytes.toString("utf8", 8, dataOffset));
  const [start, end] = header[tensor].data_offsets;
  writeFileSync(shard, bytes.fill(0, dataOffset + start, dataOffset + end));
  expect(await logits()).toEqual(expected);
  expect((await k3(["verify", model])).status).toBe(1);
});

test("a dense model has nothing to place, and says so", async () => {
  const outcome = await k3(["place", fixture("architectures/qwen3"), "--drive", scratchFolder()]);
  expect(outcome).toMatchObject({ status: 1, stderr: expect.stringContaining("no experts to place") });
});

test("a dense model can be verified", async () => {
  const model = scratchFolder();
  cpSync(fixture("architectures/qwen3"), model, { recursive: true });
  expect(await k3(["verify", model])).toMatchObject({ status: 0, stdout: expect.stringContaining("Recorded") });
  expect((await k3(["verify", model])).status).toBe(0);
  const shard = join(model, "model.safetensors");
  const bytes = readFileSync(shard);
  bytes[bytes.length - 1000] ^= 1;
  writeFileSync(shard, bytes);
  expect((await k3(["verify", model])).status).toBe(1);
});
