// The whole runtime over the stand-in, which counts what changes after a model has loaded.
import { openGpuBackend, readProgram } from "@k3-engine/gpu-kernels";
import { loadModel } from "@k3-engine/moe-runtime";
import { expect, test } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { loadStandIn } from "./stand-in.test-support.ts";

const addon = await loadStandIn();
const allocations = ({ sent }) =>
  sent["newBufferWithLength:options:"] + (sent["newBufferWithBytesNoCopy:length:options:deallocator:"] ?? 0);

async function withModel(options, body) {
  // Counting needs no arithmetic, so no kernel runs, and every route and logit reads as 0.
  addon.play({ runsKernels: false });
  {
    await using backend = await openGpuBackend({ kind: "metal", addon, code: readProgram().source });
    const run = backend.run.bind(backend);
    backend.run = async (ops, runOptions) => {
      await run(ops, runOptions);
      for (const op of ops) if (op.kind === "read") op.into.fill(0);
    };
    await using model = await loadModel(fixture("tiny"), { backend, reuseState: false, ...options });
    await body(model, addon.report());
  }
  expect(addon.report()).toMatchObject({ violations: [], alive: [] });
}

/** A prompt of 254 tokens outgrows its attention cache while it is answered. One client in five leaves early. */
async function client(model, index) {
  const prompt = Array.from({ length: index % 10 === 0 ? 254 : 3 + (index % 7) }, (_, i) => 1 + ((index + i) % 50));
  const [leaving, leaves] = [new AbortController(), index % 5 === 4];
  let count = 0;
  const onToken = () => ++count === 2 && leaves && leaving.abort("left");
  try {
    for await (const _ of model.generate(prompt, { maxTokens: 4, ignoreEos: true, onToken, signal: leaving.signal }));
  } catch (error) {
    if (error !== "left") throw error;
  }
  expect(count).toBe(leaves ? 2 : 4);
}

const clients = (model, count) => Promise.all(Array.from({ length: count }, (_, index) => client(model, index)));

test("100 jobs change no residency set", () =>
  withModel({}, async (model, loaded) => {
    const wiredBytes = loaded.setBytes.reduce((a, b) => a + b);
    expect(wiredBytes).toBeGreaterThan(model.plan.bytes.trunk + model.plan.bytes.cache);
    await clients(model, 100);
    expect(addon.report().residencyChanges).toBe(loaded.residencyChanges);
  }));

test("ten rounds of clients change no residency set, and only the first allocates", () =>
  withModel({}, async (model, loaded) => {
    const counts = [];
    for (let round = 0; round < 10; round++) {
      await clients(model, 10);
      counts.push(allocations(addon.report()));
    }
    expect(counts).toEqual(Array(10).fill(counts[0]));
    expect(addon.report().residencyChanges).toBe(loaded.residencyChanges);
  }));

test("`wire: false` wires nothing", () =>
  withModel({ wire: false }, async (model) => {
    await clients(model, 2);
    expect(addon.report().residencyChanges).toBe(0);
  }));
