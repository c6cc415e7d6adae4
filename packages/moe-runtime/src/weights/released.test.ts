import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { EngineStore } from "@k3-engine/expert-store/internal";
import { FORMATS } from "@k3-engine/kernels";
import { expect, test } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { tinyTensors } from "../../../../tools/test-layouts.ts";
import { linear } from "../compute/functions.ts";
import { HostMemory } from "../compute/host-memory.ts";
import { Queue } from "../compute/queue.ts";
import { Scratch } from "../compute/scratch.ts";
import { Names } from "../models/names.ts";
import { partsOf } from "./part.ts";
import { loadPieces } from "./pieces.ts";
import { releasedPieces } from "./released.ts";
import { PACKED_MXFP4 } from "./storage.ts";

test.each([true, false])("a trunk matrix with scales is loaded as it was released (exact: %s)", async (exact) => {
  // One of an expert's matrices stands for such a trunk.
  const matrix = new Names("language_model.model.layers.1.block_sparse_moe.experts.3").matrix(
    "w1",
    64,
    96,
    PACKED_MXFP4,
  );
  const experts = { layers: [], count: 0, parts: () => [] };
  await using store = await EngineStore.open(fixture("tiny"), { tensors: matrix.needs, experts });
  await using backend = createCpuBackend();
  const queue = new Queue(backend, new Scratch(backend), true);
  const part = partsOf({ layers: [], output: matrix }, exact, (name) => store.tensor(name).dtype).output;
  const at = { memory: backend.allocate(part.byteLength), byteOffset: 0 };
  await loadPieces(releasedPieces(part, at, { store, host: new HostMemory(backend), queue }), queue);

  const identity = queue.write(
    new Float32Array(96 * 96).map((_, i) => Number(i % 97 === 0)),
    96,
  );
  const transposed = await queue.read(linear(identity, part.bind(at)));
  const tensors = tinyTensors();
  const want = new Float32Array(64 * 96);
  FORMATS.mxfp4.decode(...matrix.needs.map(({ name }) => tensors.get(name)), want);
  // Adding 0 drops the sign of a zero, as a sum does.
  expect(want.map((_, i) => transposed[(i % 96) * 64 + Math.floor(i / 96)])).toEqual(want.map((value) => value + 0));
});
