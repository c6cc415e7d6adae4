// Shares out a GPU's own memory. What does not fit there is then planned on the host, as if it were a smaller model.
import { MemoryError } from "../errors.ts";
import { gigabytes, sum } from "../numbers.ts";
import { STREAM_SLOTS } from "../weights/trunk.ts";
import type { Footprint } from "./footprint.ts";
import {
  BUFFERED_EXPERTS,
  expertBufferBytes,
  imageReserveBytes,
  MAX_PASS_ROWS,
  type MemoryPlan,
  type MemoryRequest,
  makePlan,
  PASS_SHARE,
  sequenceBytes,
  spread,
  temporaryBytes,
} from "./plan.ts";

const BUDGET_SOURCE = "free on the GPU";

export function planFor(model: Footprint, request: MemoryRequest): MemoryPlan {
  if (request.gpuBytes === undefined) return makePlan(model, request);
  const plan = planWithGpu(model, request, request.gpuBytes, 0);
  if (plan.streamedLayers.length === 0) return plan;
  // Layers that come from the drives go straight to slots on the GPU.
  return planWithGpu(model, request, request.gpuBytes, STREAM_SLOTS * Math.max(...model.layerBytes));
}

function planWithGpu(model: Footprint, request: MemoryRequest, budgetBytes: number, slotsBytes: number): MemoryPlan {
  const { layerBytes, rowBytes } = model;
  const bytes = {
    trunk: model.outputBytes + slotsBytes,
    sequences: sequenceBytes(model, request.totalTokens),
    pass: rowBytes + 4 * model.logitBytes + temporaryBytes(budgetBytes),
    cache: 0,
  };
  const free = (): number => budgetBytes - sum(Object.values(bytes));
  if (free() < 0) {
    throw new MemoryError(
      `This needs at least ${gigabytes(budgetBytes - free())} on the GPU, ${gigabytes(bytes.sequences)} of it for ` +
        `${request.totalTokens} tokens of context, and ${gigabytes(budgetBytes)} is free there. ` +
        'Close other programs that use the GPU, use fewer tokens, or compute with `backend: "cpu"`.',
    );
  }

  const roomForRows = Math.max(free() - sum(layerBytes), free() * PASS_SHARE);
  const rows = Math.max(1, Math.min(request.promptTokens, MAX_PASS_ROWS, 1 + Math.floor(roomForRows / rowBytes)));
  bytes.pass += (rows - 1) * rowBytes;

  const bytesOf = (layers: readonly number[]): number => sum(layers.map((layer) => layerBytes[layer]));
  let offGpu: number[] = [];
  const roomForLayers = free() - imageReserveBytes(model, request, rows, free());
  while (sum(layerBytes) - bytesOf(offGpu) > roomForLayers) offGpu = spread(layerBytes.length, offGpu.length + 1);
  bytes.trunk += sum(layerBytes) - bytesOf(offGpu);

  const bufferBytes = expertBufferBytes(model);
  const spareBytes = Math.min(BUFFERED_EXPERTS, model.expertCount) * bufferBytes;
  const cacheBytes = Math.min(request.cacheBytes ?? Number.POSITIVE_INFINITY, free() - spareBytes);
  const cachedExperts = bufferBytes && Math.max(0, Math.min(model.expertCount, Math.floor(cacheBytes / bufferBytes)));
  bytes.cache = cachedExperts * bufferBytes;
  if (cachedExperts > 0) bytes.pass += spareBytes;

  const host = makePlan(
    {
      ...model,
      layerBytes: offGpu.map((layer) => layerBytes[layer]),
      outputBytes: 0,
      sequenceBytes: 0,
      tokenBytes: 0,
      rowBytes: 0,
      packedRowBytes: 0,
      imageBytes: undefined,
    },
    { ...request, promptTokens: rows, cacheBytes: request.cacheBytes && request.cacheBytes - bytes.cache },
    cachedExperts,
  );
  const streamedLayers = host.streamedLayers.map((index) => offGpu[index]);
  return {
    ...host,
    streamedLayers,
    cachedExperts: host.cachedExperts + cachedExperts,
    card: {
      budgetBytes,
      budgetSource: BUDGET_SOURCE,
      totalBytes: sum(Object.values(bytes)),
      bytes,
      hostLayers: offGpu.filter((layer) => !streamedLayers.includes(layer)),
      cachedExperts,
    },
  };
}
