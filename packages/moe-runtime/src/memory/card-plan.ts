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
  makePlan,
  PASS_SHARE,
  sequenceBytes,
  spread,
  temporaryBytes,
  type Wishes,
} from "./plan.ts";

const BUDGET_SOURCE = "free on the GPU";

export function planFor(model: Footprint, wishes: Wishes): MemoryPlan {
  if (wishes.cardBytes === undefined) return makePlan(model, wishes);
  const plan = planWithCard(model, wishes, wishes.cardBytes, 0);
  if (plan.streamedLayers.length === 0) return plan;
  // Layers that come from the drives go straight to slots on the card.
  return planWithCard(model, wishes, wishes.cardBytes, STREAM_SLOTS * Math.max(...model.layerBytes));
}

function planWithCard(model: Footprint, wishes: Wishes, budgetBytes: number, slotsBytes: number): MemoryPlan {
  const { layerBytes, rowBytes } = model;
  const bytes = {
    trunk: model.outputBytes + slotsBytes,
    sequences: sequenceBytes(model, wishes.totalTokens),
    pass: rowBytes + 4 * model.logitBytes + temporaryBytes(budgetBytes),
    cache: 0,
  };
  const free = (): number => budgetBytes - sum(Object.values(bytes));
  if (free() < 0) {
    throw new MemoryError(
      `This needs at least ${gigabytes(budgetBytes - free())} on the GPU, ${gigabytes(bytes.sequences)} of it for ` +
        `${wishes.totalTokens} tokens of context, and ${gigabytes(budgetBytes)} is free there. ` +
        "Close other programs that use the GPU, use fewer tokens, or compute on the CPU (--backend cpu).",
    );
  }

  const roomForRows = Math.max(free() - sum(layerBytes), free() * PASS_SHARE);
  const rows = Math.max(1, Math.min(wishes.promptTokens, MAX_PASS_ROWS, 1 + Math.floor(roomForRows / rowBytes)));
  bytes.pass += (rows - 1) * rowBytes;

  const bytesOf = (layers: readonly number[]): number => sum(layers.map((layer) => layerBytes[layer]));
  let offCard: number[] = [];
  const roomForLayers = free() - imageReserveBytes(model, wishes, rows, free());
  while (sum(layerBytes) - bytesOf(offCard) > roomForLayers) offCard = spread(layerBytes.length, offCard.length + 1);
  bytes.trunk += sum(layerBytes) - bytesOf(offCard);

  const bufferBytes = expertBufferBytes(model);
  const spareBytes = Math.min(BUFFERED_EXPERTS, model.expertCount) * bufferBytes;
  const cacheBytes = Math.min(wishes.cacheBytes ?? Number.POSITIVE_INFINITY, free() - spareBytes);
  const cachedExperts = bufferBytes && Math.max(0, Math.min(model.expertCount, Math.floor(cacheBytes / bufferBytes)));
  bytes.cache = cachedExperts * bufferBytes;
  if (cachedExperts > 0) bytes.pass += spareBytes;

  const host = makePlan(
    {
      ...model,
      layerBytes: offCard.map((layer) => layerBytes[layer]),
      outputBytes: 0,
      sequenceBytes: 0,
      tokenBytes: 0,
      rowBytes: 0,
      packedRowBytes: 0,
      imageBytes: undefined,
    },
    { ...wishes, promptTokens: rows, cacheBytes: wishes.cacheBytes && wishes.cacheBytes - bytes.cache },
    cachedExperts,
  );
  const streamedLayers = host.streamedLayers.map((index) => offCard[index]);
  return {
    ...host,
    streamedLayers,
    cachedExperts: host.cachedExperts + cachedExperts,
    card: {
      budgetBytes,
      budgetSource: BUDGET_SOURCE,
      totalBytes: sum(Object.values(bytes)),
      bytes,
      hostLayers: offCard.filter((layer) => !streamedLayers.includes(layer)),
      cachedExperts,
    },
  };
}
