import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { k3 } from "../cli.test-support.ts";

const BYTES = { MB: 1e6, GB: 1e9 };

test("an impossible --memory exits 1 with the numbers, before anything loads", async () => {
  const model = join(scratchFolder(), "model");
  const env = { XDG_STATE_HOME: scratchFolder() };
  expect((await k3(["bench", "checkpoint", model, "--seed", "1"])).status).toBe(0);
  const run = (memory) => k3(["run", model, "Hi", "--max-tokens", "2", "--seed", "1", "--memory", memory], { env });

  const { status, stdout, stderr } = await run("20MB");
  expect({ status, stdout }).toEqual({ status: 1, stdout: "" });
  expect(stderr).toContain("there is 20 MB (the limit that was asked for)");
  expect(stderr).not.toContain("Memory: up to");
  const [, amount, unit] = /needs at least ([\d.]+) (MB|GB)/.exec(stderr);
  const neededBytes = amount * BYTES[unit];
  const parts = [...stderr.matchAll(/^ {2}([\d.]+) (MB|GB) for /gm)].map(([, amount, unit]) => amount * BYTES[unit]);
  expect(parts).toHaveLength(4);
  // Each is rounded up to a megabyte.
  expect(Math.abs(parts.reduce((a, b) => a + b) - neededBytes)).toBeLessThan(4e6);

  // The process's own size differs a little from start to start.
  expect((await run(`${Math.ceil(neededBytes / 1e6) + 30}MB`)).status).toBe(0);
}, 30_000);
