// The indexer, for as many rows at a time as its ranks fit.
import type { Op } from "@k3-engine/kernels";
import { input, output, type Recorder } from "./dispatch.ts";
import { isAligned } from "./matrices.ts";
import { CHOOSE_SCRATCH_BYTES, MOST_GRID_ROWS } from "./row-limits.ts";
import { rowsOf, written } from "./views.ts";

const TILE_CANDIDATES = 128;

export function lowerChoose(op: Op<"choose">, r: Recorder): void {
  const { keys, start, tokensPerKey, blockKeys, unit } = op;
  const blocks = op.within?.columns ?? 0;
  const seen = Math.min(keys.rows, Math.floor((start + op.q.rows) / tokensPerKey));
  const candidates = Math.max(1, blocks * blockKeys || seen);
  const most = Math.min(op.q.rows, MOST_GRID_ROWS, Math.ceil(CHOOSE_SCRATCH_BYTES / 4 / candidates));
  const ranks = r.temporary(most * candidates * 4);

  for (let first = 0; first < op.q.rows; first += most) {
    const rows = Math.min(most, op.q.rows - first);
    // A GPU may refuse to bind nothing, so `q` stands in for what is absent or empty.
    const [weights, q, within, out] = [op.weights, op.q, op.within ?? op.q, op.out].map((x) => rowsOf(x, first, rows));
    const aligned = isAligned(q) && isAligned(keys) && keys.columns % 4 === 0;
    const args = [
      ...[start + first, tokensPerKey, keys.rows, blockKeys, blocks, within.stride, candidates],
      ...[
        weights.columns,
        keys.columns,
        weights.stride,
        q.stride,
        keys.stride,
        Number(aligned),
        Number(unit === "blocks"),
      ],
      ...[unit === "blocks" ? blockKeys : 1, unit === "tokens" ? tokensPerKey : 1, out.columns, out.stride],
    ];
    r.dispatch({
      kernel: "choose_ranks",
      args,
      buffers: [input(weights), input(q), input(keys.rows > 0 ? keys : q), input(within), written(ranks)],
      groups: [Math.ceil(candidates / TILE_CANDIDATES), rows],
    });
    r.dispatch({ kernel: "choose_best", args, buffers: [ranks, input(within), output(out)], groups: [rows] });
  }
}
