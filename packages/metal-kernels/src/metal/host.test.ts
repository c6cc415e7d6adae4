import { openGpuBackend, readProgram } from "@k3-engine/gpu-kernels";
import { conformanceCases } from "@k3-engine/kernels/conformance";
import { describe, expect, test, vi } from "vitest";
import { expectBadArgumentsRefused } from "../../../gpu-kernels/src/gpu/addon.test-support.ts";
import { queueCases } from "../../../kernels/src/conformance/queue-cases.ts";
import { loadStandIn } from "./stand-in.test-support.ts";

const MiB = 2 ** 20;
const RESIDENT = { resident: true };
const addon = await loadStandIn();
const { source } = readProgram();

function open(scene, options = {}) {
  addon.play(scene);
  return openGpuBackend({ kind: "metal", addon, code: source, ...options });
}

/** Gives the report from after the backend's disposal. */
async function play(scene, body) {
  const backend = await open(scene);
  await body(backend).finally(() => backend[Symbol.asyncDispose]());
  return addon.report();
}

async function playCleanly(scene, body) {
  const report = await play(scene, body);
  expect(report.violations).toEqual([]);
  expect(report.alive).toEqual([]);
  return report;
}

const vector = (memory) => {
  const columns = memory.byteLength / 4;
  return { memory, byteOffset: 0, rows: 1, columns, stride: columns };
};
const doublings = (x, count) => Array(count).fill({ kind: "add", x, y: x, scale: 1, out: x });

async function addToWrapped(backend) {
  const x = vector(backend.allocate(8, RESIDENT));
  const y = vector(backend.wrap(Float32Array.of(10, 20).buffer, RESIDENT));
  const into = new Float32Array(2);
  await backend.run([
    { kind: "write", values: Float32Array.of(1, 2), out: x },
    { kind: "add", x, y, scale: 1, out: x },
    { kind: "read", x, into },
  ]);
  expect([...into]).toEqual([11, 22]);
}

// The kernels have the whole suite elsewhere. These cases use each kind of command, memory and grid.
const someKernels = /^(route: ties|linear: mxfp4 is sharp|quantize|convolve: whole|attend: extreme)/;
const hostCases = conformanceCases.filter(({ name }) => name in queueCases || someKernels.test(name));

test.each(hostCases)("conformance: $name", async ({ run }) => {
  const { residencyChanges } = await playCleanly({}, run);
  expect(residencyChanges).toBe(0);
});

describe("opening", () => {
  test("describes the device", () =>
    playCleanly({ workingSetBytes: 48 * 2 ** 30 }, async (backend) => {
      expect(backend).toMatchObject({ name: "metal (Stand-in GPU)", workingSetBytes: 48 * 2 ** 30, card: undefined });
      expect(backend.details.join("\n")).toMatch(/Version 15\.0.*49152 MiB.*1024 MiB.*residency sets: yes/s);
    }));

  test.each([
    [{ devices: 0 }, /^Metal lists no GPU/],
    [{ macOs: 13 }, /Expected macOS 14 or later for Metal, found Version 13/],
    [{ unifiedMemory: false }, /Expected Metal on Apple silicon, found Stand-in GPU/],
    [{ compileError: "rows.metal:3:1: error: no such type" }, /Metal cannot compile .*rows\.metal:3:1: error: no such/],
    [{ refused: "newCommandQueue" }, /Metal cannot make a command queue/],
    [{ refused: "newFunctionWithName:" }, /Expected the kernel \w+ in Metal's library/],
    [{ refused: "newComputePipelineStateWithFunction:error:" }, /Metal cannot build the kernel \w+/],
    [{ simdWidth: 64 }, /SIMD-groups of 32 threads, found 64/],
    [{ maxThreads: 32 }, /threadgroups of \d+ threads, found 32/],
  ])("%j rejects and leaves nothing behind", async (scene, message) => {
    await expect(open(scene)).rejects.toThrow(message);
    expect(addon.report()).toMatchObject({ violations: [], alive: [] });
  });

  test.each([{ macOs: 14 }, { metal3: false }, { refused: "newResidencySetWithDescriptor:error:" }])(
    "%j works without residency sets",
    (scene) =>
      playCleanly(scene, async (backend) => {
        expect(backend.details.join()).toContain("residency sets: no");
        await addToWrapped(backend);
      }),
  );
});

describe("memory", () => {
  test("errors give the size, and empty buffers are fine", () =>
    playCleanly({ maxBufferBytes: MiB }, async (backend) => {
      const message = /at most 1048576 bytes in one Metal buffer, found \d+/;
      expect(() => backend.allocate(MiB + 1)).toThrow(message);
      expect(() => backend.wrap(new ArrayBuffer(MiB + 1))).toThrow(message);
      expect([backend.allocate(0).byteLength, backend.wrap(new ArrayBuffer(0)).byteLength]).toEqual([0, 0]);
    }));

  test.each([
    ["newBufferWithLength:options:", /Metal cannot allocate 8 bytes/],
    ["newBufferWithBytesNoCopy:length:options:deallocator:", /Metal cannot map 8 bytes/],
    ["commandBuffer", /Metal cannot begin a command buffer/],
    ["computeCommandEncoder", /Metal cannot begin a command buffer/],
  ])("nil from %s is an error", (refused, message) =>
    playCleanly({ refused }, (backend) => expect(addToWrapped(backend)).rejects.toThrow(message)),
  );

  test("Metal lets go of wrapped pages as they are freed", () =>
    playCleanly({}, async (backend) => {
      const x = vector(backend.wrap(new ArrayBuffer(64), RESIDENT));
      await backend.run(doublings(x, 1));
      expect(addon.report().alive).toContain("no-copy MTLBuffer");
      x.memory.free();
      expect(addon.report().alive).not.toContain("no-copy MTLBuffer");
    }));

  test.each([
    [MiB, 20],
    // No two of these fit in one set, and a queue takes only 32 sets.
    [2.75 * MiB, 32],
  ])("buffers of %i bytes are wired in %i sets, up to the working set", (bytes, sets) =>
    playCleanly({ workingSetBytes: 100 * MiB }, async (backend) => {
      for (let count = 0; count < 110; count++) backend.allocate(bytes, RESIDENT);
      await backend.run([]);
      const { setBytes } = addon.report();
      expect(setBytes).toHaveLength(sets);
      expect(setBytes.reduce((sum, one) => sum + one)).toBe(Math.floor((100 * MiB) / bytes) * bytes);
    }),
  );

  test("residency is requested again while the GPU idles", () =>
    playCleanly({}, async (backend) => {
      await addToWrapped(backend);
      const before = addon.report().sent.requestResidency;
      await vi.waitUntil(() => addon.report().sent.requestResidency > before + 3, { timeout: 60_000 });
    }));

  test("resident memory is wired before its first use", async () => {
    expect((await playCleanly({}, addToWrapped)).unwiredBindings).toBe(0);
  });

  test("wiring and unwiring wait until the GPU is idle", () =>
    playCleanly({}, async (backend) => {
      const busy = doublings(vector(backend.allocate(4)), 400);
      for (let turn = 0; turn < 5; turn++) {
        const batches = [backend.run(busy), backend.run(busy)];
        await vi.waitUntil(() => addon.report().dispatches.length > 27 * turn, { interval: 1, timeout: 60_000 });
        const memory = backend.allocate(4, RESIDENT);
        batches.push(backend.run([]), backend.run(busy));
        await batches[2];
        memory.free();
        await Promise.all(batches);
      }
      expect(addon.report().residencyChanges).toBe(20);
    }));

  test("a freed buffer gives its pages back, and returns as zeros", async () => {
    const { sent } = await playCleanly({}, async (backend) => {
      for (const byteLength of [100_000, 99_000, 101_000]) {
        const [x, into] = [vector(backend.allocate(byteLength)), new Float32Array(byteLength / 4)];
        await backend.run([{ kind: "read", x, into }]);
        expect(into.some((value) => value !== 0)).toBe(false);
        x.memory.free();
        expect(addon.report().alive).toContain("purged MTLBuffer");
      }
    });
    expect(sent["newBufferWithLength:options:"]).toBe(2);
  });

  test("spare buffers do not pile up past the working set", () =>
    playCleanly({ workingSetBytes: 10 * MiB }, async (backend) => {
      for (let size = 1; size <= 60; size++) backend.allocate(MiB + size * 2 ** 16).free();
      expect(addon.report().alive.filter((kind) => kind === "purged MTLBuffer").length).toBeLessThan(4);
    }));

  test.each([4, 3 * MiB])("batches that read %i bytes share their staging", async (byteLength) => {
    const { sent } = await playCleanly({}, async (backend) => {
      const [x, into] = [vector(backend.allocate(byteLength)), new Float32Array(byteLength / 4)];
      for (let turn = 0; turn < 20; turn++) await backend.run([{ kind: "read", x, into }]);
    });
    expect(sent["newBufferWithLength:options:"]).toBe(2);
  });
});

describe("command buffers", () => {
  test("writes and reads keep their places, with one commit and one wait", async () => {
    const { sent } = await playCleanly({}, async (backend) => {
      const x = vector(backend.allocate(4));
      const results = new Float32Array(3);
      await backend.run(
        [1, 2, 3].flatMap((value, index) => [
          { kind: "write", values: Float32Array.of(value), out: x },
          ...doublings(x, 2),
          { kind: "read", x, into: results.subarray(index, index + 1) },
        ]),
      );
      expect([...results]).toEqual([4, 8, 12]);
    });
    expect(sent).toMatchObject({ commandBuffer: 1, waitUntilCompleted: 1, computeCommandEncoder: 3 });
  });

  test("are cut by dispatch count, and few are in flight", async () => {
    const report = await playCleanly({}, (backend) => backend.run(doublings(vector(backend.allocate(4)), 1000)));
    expect(report.dispatches).toEqual([...Array(20).fill(48), 40]);
    expect(report.mostInFlight).toBe(9);
  });

  test("are cut by size", async () => {
    const { dispatches } = await playCleanly({ runsKernels: false }, (backend) =>
      backend.run(doublings(vector(backend.allocate(48 * MiB)), 5)),
    );
    expect(dispatches).toEqual([2, 2, 1]);
  });

  test.each([0, 1, 2])("a failure of number %i rejects in Apple's words, and the next batch runs", (failing) =>
    playCleanly({ failingCommandBuffer: failing }, async (backend) => {
      const [x, into] = [vector(backend.allocate(4)), Float32Array.of(7)];
      const batch = backend.run([...doublings(x, 100), { kind: "read", x, into }]);
      await expect(batch).rejects.toThrow("Metal failed to run a command buffer: Impacting Interactivity");
      expect(into[0]).toBe(7);
      await addToWrapped(backend);
    }),
  );

  test("a failure ends a long batch early", async () => {
    const { dispatches } = await playCleanly({ failingCommandBuffer: 0 }, (backend) =>
      expect(backend.run(doublings(vector(backend.allocate(4)), 1000))).rejects.toThrow("Metal failed"),
    );
    expect(dispatches).toHaveLength(9);
  });
});

describe("the stand-in catches planted faults", () => {
  const playBadly = (scene) => play(scene, addToWrapped).catch(() => addon.report());

  test.each([
    [{ lost: "objc_autoreleasePoolPush" }, /without an autorelease pool/],
    [{ lost: "endEncoding" }, /released without endEncoding/],
    [{ lost: "retain" }, /used after its last release/],
    [{ lost: "commit" }, /nothing was committed/],
    [{ lost: "waitUntilCompleted" }, /status read before a wait/],
    [{ lost: "status" }, /status was never read/],
    [{ lost: "setMathMode:" }, /with fast math/],
    [{ lost: "setMathFloatingPointFunctions:" }, /with fast math/],
    [{ lost: "setFastMathEnabled:", macOs: 14 }, /with fast math/],
    [{ lost: "setLanguageVersion:" }, /without a language version/],
    [{ lost: "setBuffer:offset:atIndex:" }, /with a buffer missing/],
    [{ pageBytes: 65536 }, /is not whole pages/],
  ])("%j", async (scene, violation) => {
    expect((await playBadly(scene)).violations.join("\n")).toMatch(violation);
  });

  test("a leak", async () => {
    expect((await playBadly({ lost: "release" })).alive).toContain("MTLCommandBuffer");
  });

  test.each(["addAllocation:", "requestResidency", "addResidencySet:"])("memory unwired without %s", async (lost) => {
    expect((await playBadly({ lost })).unwiredBindings).toBeGreaterThan(0);
  });

  test("a signed and a 32-bit argument", () => {
    addon.play({});
    expect(() => addon.sendWrongTypes()).toThrow(/no method has the types/);
    expect(addon.report().violations).toEqual(["setLanguageVersion: wrong argument or result types"]);
  });
});

test("the raw addon refuses bad arguments, and leaves nothing behind", async () => {
  addon.play({});
  await expectBadArgumentsRefused(addon);
  expect(addon.report()).toMatchObject({ violations: [], alive: [] });
});
