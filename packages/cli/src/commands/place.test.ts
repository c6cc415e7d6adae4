import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { copyOfTiny, scratchFolder } from "../../../../tools/test-data.ts";
import { k3 } from "../cli.test-support.ts";
import { folderAndSize, size } from "../flags/values.ts";

test("sizes, and folders with an equals sign", () => {
  expect(["0", "40GB", "512MiB", "1.5tb", "7B"].map(size)).toEqual([0, 40e9, 2 ** 29, 1.5e12, 7]);
  for (const text of ["40", "-1GB", "GB", "4iB", "", "1e99GB"]) expect(() => size(text)).toThrow("such as 40GB");
  const folder = join(scratchFolder(), "id=1GB");
  mkdirSync(folder);
  expect(folderAndSize(folder)).toEqual({ path: folder });
  expect(folderAndSize(`${folder}=2kB`)).toEqual({ path: folder, maxBytes: 2000 });
  expect(folderAndSize("/disk=a/k3")).toEqual({ path: "/disk=a/k3" });
  expect(() => folderAndSize("/disk=lots")).toThrow("such as 40GB");
});

test("place, damage, run, verify and repair", async () => {
  const [model, root] = [copyOfTiny(), scratchFolder()];
  const drive = join(root, "ssd");
  const logits = async (name) => {
    const args = ["--prompt-ids", "1,2,3", "--max-tokens", "3", "--temperature", "0", "--logits", join(root, name)];
    expect((await k3(["run", model, ...args])).status).toBe(0);
    return readFileSync(join(root, name));
  };
  const expected = await logits("before");

  const dry = await k3(["place", model, "--drive", `${drive}=1MB`, "--dry-run"]);
  expect(dry.stdout).toMatch(/of 196 experts[\s\S]*gains no speed[\s\S]*recorded reads/);
  expect(readdirSync(root)).toEqual(["before"]);
  const log = join(scratchFolder(), "stand-ins.log");
  expect(await k3(["place", model, "--drive", drive], { env: { STAND_IN_LOG: log } })).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("a full mirror"),
  });
  expect(readFileSync(log, "utf8")).toMatch(/^start (caffeinate|systemd-inhibit)/);
  expect((await k3(["place", model])).stderr).toContain("Nothing to copy");

  const copies = join(
    drive,
    readdirSync(drive, { recursive: true }).find((name) => name.endsWith("copies-0.bin")),
  );
  writeFileSync(copies, Buffer.alloc(statSync(copies).size));
  expect(await k3(["verify", model])).toMatchObject({ status: 1, stdout: expect.stringContaining("--repair") });
  expect(await k3(["verify", model, "--repair"])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("Repaired"),
  });

  const shard = join(model, "model-00003-of-000011.safetensors");
  const bytes = readFileSync(shard);
  for (let offset = bytes.length - 28 * 9792; offset < bytes.length; offset += 9792) bytes[offset + 5000] ^= 1;
  writeFileSync(shard, bytes);
  const verified = await k3(["verify", model, "--repair"]);
  expect(verified).toMatchObject({ status: 1, stdout: expect.stringContaining(`${shard} is damaged: expert`) });
  expect((await logits("after")).equals(expected)).toBe(true);

  expect((await k3(["place", model, "--forget", drive])).status).toBe(0);
  const deleted = await k3(["place", model, "--drive", `${drive}=0`]);
  expect([deleted.stderr.includes("Copying"), deleted.stderr]).toEqual([false, expect.stringMatching(/Deleted .* MB/)]);
  expect((await k3(["place", model, "--drive", `${drive}=lots`])).status).toBe(2);
});
