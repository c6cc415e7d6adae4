// K3's plan on mocked Macs.
import { expect, test, vi } from "vitest";
import { MemoryError } from "../errors.ts";
import { previewModel } from "../preview.ts";
import { announceEngine, runningEngines } from "./engines.ts";
import { readMemory } from "./machine.ts";

const GIB = 2 ** 30;
const mac = vi.hoisted(() => ({ pages: undefined, footprint: 3e8 }));
vi.mock("@k3-engine/io-scheduler/internal", () => ({ macMemory: () => mac.pages, macFootprint: () => mac.footprint }));
// The cgroups of the machine that runs the test are not the Mac's.
vi.mock("node:fs", async (original) => {
  const fs = await original();
  return {
    ...fs,
    readFileSync: (path, ...rest) => (path === "/proc/self/cgroup" ? "" : fs.readFileSync(path, ...rest)),
  };
});
const k3 = await previewModel();

/** The system wires 2 GiB and other programs hold 2. `cachedShare` of the rest is file cache, as after a download. */
function boot(gibibytes, cachedShare) {
  const rest = (gibibytes - 4) * GIB;
  mac.pages = {
    free: rest * (1 - cachedShare),
    fileBacked: rest * cachedShare,
    purgeable: 0,
    pageable: rest + 2 * GIB,
  };
  return { workingSetBytes: Math.floor(gibibytes * GIB * (gibibytes <= 32 ? 2 / 3 : 3 / 4)) };
}

async function planAtLongestContext(backend) {
  let [plan, fits, fails] = [undefined, 0, 2 ** 20 + 1];
  while (fails - fits > 1) {
    const total = Math.floor((fits + fails) / 2);
    try {
      plan = await k3.plan({ backend, expectedTokens: { prompt: total, total } });
      fits = total;
    } catch (error) {
      if (!(error instanceof MemoryError)) throw error;
      fails = total;
    }
  }
  return { plan, tokens: fits };
}

test.each([16, 36, 64, 128, 512])("a Mac of %i GB keeps to 80%% of its working set", async (gibibytes) => {
  const backend = boot(gibibytes, 0.5);
  const { plan, tokens } = await planAtLongestContext(backend);
  expect(tokens).toBeGreaterThan(32_768);
  for (const { totalBytes, budgetBytes, wired } of [plan, await k3.plan({ backend })]) {
    expect(totalBytes).toBeLessThanOrEqual(budgetBytes);
    expect([budgetBytes, wired]).toEqual([Math.floor(0.8 * backend.workingSetBytes), "experts"]);
  }
});

test("the plan has room for the GPU's temporaries", async () => {
  const options = { memory: 80e9, expectedTokens: { prompt: 1, total: 1 } };
  const [metal, cpu] = [await k3.plan({ ...options, backend: boot(128, 0) }), await k3.plan(options)];
  expect(metal.bytes.pass - cpu.bytes.pass).toBeGreaterThan(1.5 * 160 * 2 ** 20);
});

test("`memory` may pass 80%, but not the working set", async () => {
  const [backend, onWarning] = [boot(128, 0.5), vi.fn()];
  expect((await k3.plan({ backend, memory: 100e9, onWarning })).budgetBytes).toBe(100e9);
  expect(onWarning).not.toHaveBeenCalled();
  expect((await k3.plan({ backend, memory: 120e9, onWarning })).budgetBytes).toBe(96 * GIB + mac.footprint);
  expect(onWarning).toHaveBeenCalledWith(expect.stringMatching(/iogpu.wired_limit_mb/));
});

test("the file cache's floor is not counted as free, and a locked trunk lowers it", async () => {
  boot(128, 1);
  const budget = async (options) => (await k3.plan(options)).budgetBytes / 0.92 - mac.footprint;
  const unlocked = 124 * GIB - (10 / 27) * 126 * GIB;
  const backend = { lockableBytes: 100e9 };
  expect(await budget({ backend: { lockableBytes: 50e9 } })).toBeCloseTo(unlocked, -3);
  expect(await budget({ backend })).toBeCloseTo(unlocked + (10 / 27) * k3.trunkBytes, -3);
  expect(await budget({ backend, wire: false })).toBeCloseTo(unlocked, -3);
  expect(readMemory().freeBytes).toBeCloseTo(unlocked, -3);
});

test("a busy Mac, whose file cache lies at the floor, still has room for a small model", async () => {
  mac.pages = { free: 1e8, fileBacked: 5e9, purgeable: 0, pageable: 13.5e9 };
  await expect(k3.plan()).rejects.toThrow(/there is 4\.0 GB/);
});

test("another engine is counted by its footprint", async () => {
  vi.spyOn(process, "platform", "get").mockReturnValue("darwin");
  using _note = await announceEngine(5e9);
  expect(await runningEngines()).toMatchObject([{ heldBytes: mac.footprint }]);
});
