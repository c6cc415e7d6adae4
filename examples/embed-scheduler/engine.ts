// The forward pass: all that an engine does with the scheduler.
import type { Drive, Prefetch, ReadRequest, Scheduler } from "@k3-engine/io-scheduler";
import { applyExpert, EXPERT_BYTES, embed, LAYERS, nextToken, offsetOf, route } from "./toy-model.ts";

export interface Weights {
  readonly mirrors: readonly { drive: Drive; path: string }[];
  readonly checksums: readonly number[][];
}

function request({ mirrors, checksums }: Weights, layer: number, expert: number): ReadRequest {
  const replicas = mirrors.map((mirror) => ({ ...mirror, offset: offsetOf(layer, expert) }));
  return { byteLength: EXPERT_BYTES, replicas, checksum: checksums[layer][expert], tag: { layer, expert } };
}

export async function forward(scheduler: Scheduler, weights: Weights, token: number): Promise<number> {
  let x = embed(token);
  const guesses = new Map<number, Prefetch>();
  for (let layer = 0; layer < LAYERS; layer++) {
    // Asked for in one tick, a layer's reads are planned together. Each expert is applied as it lands.
    const outputs = route(layer, x).map(async (expert) => {
      const lease = await (guesses.get(expert)?.demand() ?? scheduler.read(request(weights, layer, expert)));
      const output = applyExpert(lease.bytes, x);
      lease.release();
      return output;
    });
    // Cancelling does nothing to a guess that was just demanded.
    for (const guess of guesses.values()) guess.cancel();
    guesses.clear();
    // The next layer's router, run on this layer's input, guesses what it will need.
    for (const expert of layer + 1 < LAYERS ? route(layer + 1, x) : []) {
      guesses.set(expert, scheduler.prefetch(request(weights, layer + 1, expert)));
    }
    // Summed in the router's order, so that the drives' timing cannot change the answer.
    for (const output of await Promise.all(outputs)) x = x.map((value, i) => value + output[i]);
  }
  return nextToken(x);
}
