// Sparse attention: an indexer chooses some entries of a cache for each row, and attention reads only those.
import type { Op, Tensor } from "@k3-engine/kernels";
import type { Value } from "../compute/queue.ts";
import { columnsOf, rowsOf } from "../compute/views.ts";
import type { Cache, Window } from "../state/state.ts";
import type { Pass } from "./pass.ts";

/**
 * The rows that complete a group of `window.positions` tokens get that group's Σ softmax(gates + bias) * values, by
 * channel. The others get zeros. The window is as wide as values and gates together.
 */
export function pool(pass: Pass, values: Value, gates: Value, window: Window, bias?: Tensor): Value {
  const { queue } = pass;
  const [width, members] = [values.columns, window.positions];
  const out = queue.value(values.rows, width);
  const entry = queue.value(values.rows, 2 * width);
  queue.record({ kind: "zero", out });
  queue.record({ kind: "copy", x: values, out: columnsOf(entry, 0, width) });
  queue.record({ kind: "copy", x: gates, out: columnsOf(entry, width, width) });
  pass.slide(window, entry, (entries, own, start) => {
    const pending = start % members;
    const rows = pending + own(out).rows;
    const groups = Math.floor(rows / members);
    if (groups === 0) return;
    const complete = rowsOf(entries, entries.rows - rows, groups * members);
    const [x, gates] = [columnsOf(complete, 0, width), columnsOf(complete, width, width)];
    const lasts = { ...rowsOf(own(out), members - 1 - pending, groups), stride: members * width };
    queue.record({ kind: "poolRows", members, x, gates, bias, out: lasts });
  });
  return out;
}

/** The pass has already appended to `keys`. The kernels' `choose` says what `out` gets. */
export function choose(
  pass: Pass,
  { q, weights, keys: cache }: { q: Value; weights: Value; keys: Cache },
  out: Value,
  { unit = "keys", blockKeys = 1, within }: Partial<Pick<Op<"choose">, "unit" | "blockKeys" | "within">> = {},
): Value {
  for (const [keys, own, start] of pass.entriesOf(cache)) {
    const rows = { q: own(q), weights: own(weights), within: within && own(within), out: own(out) };
    pass.queue.record({ kind: "choose", ...rows, keys, start, tokensPerKey: cache.tokensPerEntry, blockKeys, unit });
  }
  return out;
}

export interface SparseShape {
  readonly heads: number;
  readonly scale: number;
  /** An entry is a key, and so many of its first columns are the value. */
  readonly valueWidth: number;
  readonly sinks?: Tensor;
  /** A window that the same softmax covers, and each row's entry for it. */
  readonly recent?: { readonly window: Window; readonly entry: Value };
}

/** The pass has already appended to `cache`. */
export function attendChosen(pass: Pass, q: Value, cache: Cache, chosen: Value, shape: SparseShape): Value {
  const { heads, scale, valueWidth, sinks, recent } = shape;
  const common = { kind: "attendChosen", heads, scale, sinks, window: recent?.window.positions } as const;
  const out = pass.queue.value(q.rows, heads * valueWidth);
  const sequences = pass.entriesOf(cache);
  let next = 0;
  function attendNext(recent?: Tensor): void {
    const [entries, own] = sequences[next++];
    // The rest is padding.
    const listed = columnsOf(own(chosen), 0, Math.min(chosen.columns, Math.max(1, entries.rows)));
    pass.queue.record({ ...common, q: own(q), entries, chosen: listed, recent, out: own(out) });
  }
  if (recent) pass.slide(recent.window, recent.entry, attendNext);
  else while (next < sequences.length) attendNext();
  return out;
}
