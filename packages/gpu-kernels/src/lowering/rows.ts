// Operations that take each row by itself and read no weight matrix.
import type { Op, Tensor } from "@k3-engine/kernels";
import { activationWords, floatBits, input, output, perElement, type Recorder } from "./dispatch.ts";
import { PIECE_ELEMENTS } from "./row-limits.ts";
import { columnsOf, rowsOf, written } from "./views.ts";

type Elementwise = "copy" | "zero" | "add" | "addBias" | "gelu" | "sigmoidGate" | "glu" | "rotate";
type Reducing = "rmsNorm" | "layerNorm" | "poolRows" | "mix" | "route" | "combine";
type RowKind = Elementwise | Reducing | "weighStreams" | "mixStreams" | "gateStreams";

/** The widest vector that one SIMD-group sums by itself. */
const NARROW_COLUMNS = 512;

const LOWERINGS: { [K in RowKind]: (op: Op<K>, r: Recorder) => void } = {
  copy: (op, r) => inBlocks([op.x, op.out], ([x, out]) => copy(x, out, r)),
  zero: (op, r) => inBlocks([op.out], ([out]) => zero(out, r)),
  add: (op, r) => pairwise("add_scaled", [op.x, op.y, op.out], [floatBits(op.scale), 0, 0], r),
  addBias: (op, r) => inRows([op.x, op.out, ...(op.ids ? [op.ids] : [])], (piece) => addBias(op, piece, r)),
  gelu: (op, r) => inBlocks([op.x, op.out], (piece) => gelu(op, piece, r)),
  sigmoidGate: (op, r) => pairwise("sigmoid_gate", [op.x, op.gate, op.out], [0, 0, 0], r),
  glu: (op, r) => pairwise("glu", [op.gate, op.up, op.out], activationWords(op.activation), r),
  rmsNorm: (op, r) => inRows([op.x, op.out], (piece) => rmsNorm(op, piece, r)),
  layerNorm: (op, r) => inRows([op.x, op.out], (piece) => layerNorm(op, piece, r)),
  weighStreams: (op, r) => inRows([op.x, op.logits, op.out], (piece) => weighStreams(op, piece, r)),
  mixStreams: (op, r) => inRows([op.x, op.y, op.weights], (piece) => mixStreams(op, piece, r)),
  gateStreams: (op, r) => inRows([op.x, op.keys, op.value], (piece) => gateStreams(op, piece, r)),
  poolRows: (op, r) => inRows([op.out], (piece, first) => poolRows(op, piece, first, r)),
  rotate: (op, r) => inRows([op.x, op.table, op.out], (piece) => rotate(op, piece, r)),
  mix: (op, r) => inRows([op.x, op.out], (piece) => mix(op, piece, r)),
  route: (op, r) => inRows([op.logits, op.ids, op.weights], (piece) => route(op, piece, r)),
  combine: (op, r) => inRows([op.out, op.weights], (piece, first) => combine(op, piece, first, r)),
};

export function lowerRows(op: Op<RowKind>, r: Recorder): void {
  if (("out" in op ? op.out : op.kind === "route" ? op.ids : op.x).rows === 0) return;
  (LOWERINGS[op.kind] as (op: Op<RowKind>, r: Recorder) => void)(op, r);
}

type Piece = readonly Tensor[];

/** Cuts tensors into the same runs of rows, going by the size of the first. */
function inRows(tensors: Piece, lower: (piece: Piece, firstRow: number) => void): void {
  const { rows, columns } = tensors[0];
  const most = Math.max(1, Math.floor(PIECE_ELEMENTS / columns));
  for (let first = 0; first < rows; first += most) {
    lower(rows <= most ? tensors : tensors.map((x) => rowsOf(x, first, Math.min(most, rows - first))), first);
  }
}

/** For tensors of one shape, whose rows may be cut too. */
function inBlocks(tensors: Piece, lower: (piece: Piece) => void): void {
  const { columns } = tensors[0];
  for (let first = 0; first < columns; first += PIECE_ELEMENTS) {
    const part = tensors.map((x) => columnsOf(x, first, Math.min(PIECE_ELEMENTS, columns - first)));
    inRows(part, lower);
  }
}

function startsRowsOnQuads({ byteOffset, rows, stride }: Tensor): boolean {
  return byteOffset % 16 === 0 && (rows === 1 || stride % 4 === 0);
}

function copy(x: Tensor, out: Tensor, r: Recorder): void {
  const bulk = startsRowsOnQuads(x) && startsRowsOnQuads(out) ? x.columns - (x.columns % 4) : 0;
  const rest = x.columns - bulk;
  if (bulk > 0) copyItems("copy_quads", 4, columnsOf(x, 0, bulk), columnsOf(out, 0, bulk), r);
  if (rest > 0) copyItems("copy_words", 1, columnsOf(x, bulk, rest), columnsOf(out, bulk, rest), r);
}

function copyItems(kernel: string, itemWords: number, x: Tensor, out: Tensor, r: Recorder): void {
  const count = (x.rows * x.columns) / itemWords;
  r.dispatch({
    kernel,
    args: [count, x.columns / itemWords, Math.floor(x.stride / itemWords), Math.floor(out.stride / itemWords)],
    buffers: [input(x), output(out)],
    groups: [Math.ceil(count / 1024)],
  });
}

function zero(out: Tensor, r: Recorder): void {
  const count = out.rows * out.columns;
  const args = [count, out.columns, out.stride];
  r.dispatch({ kernel: "zero_words", args, buffers: [output(out)], groups: [Math.ceil(count / 1024)] });
}

function addBias({ bias }: Op<"addBias">, [x, out, ids]: Piece, r: Recorder): void {
  const args = [x.columns, x.stride, bias.rows, bias.stride, ids ? 1 : 0, ids?.stride ?? 0, out.stride];
  const buffers = [input(x), input(bias.rows > 0 ? bias : x), input(ids ?? x), output(out)];
  perElement("add_bias", x.rows * x.columns, args, buffers, r);
}

function gelu({ curve }: Op<"gelu">, [x, out]: Piece, r: Recorder): void {
  const args = [x.columns, x.stride, out.stride, Number(curve === "tanh")];
  perElement("gelu", x.rows * x.columns, args, [input(x), output(out)], r);
}

function pairwise(kernel: string, tensors: Piece, factors: readonly number[], r: Recorder): void {
  inBlocks(tensors, ([x, y, out]) => {
    const args = [x.columns, x.stride, y.stride, out.stride, ...factors];
    perElement(kernel, x.rows * x.columns, args, [input(x), input(y), output(out)], r);
  });
}

function rmsNorm({ weight, eps }: Op<"rmsNorm">, [x, out]: Piece, r: Recorder): void {
  const runs = x.columns / weight.columns;
  r.dispatch({
    kernel: weight.columns <= NARROW_COLUMNS ? "rms_norm_narrow" : "rms_norm_wide",
    args: [weight.columns, runs, x.stride, out.stride, floatBits(eps)],
    buffers: [input(x), input(weight), output(out)],
    groups: [x.rows * runs],
  });
}

function layerNorm({ weight, bias, eps }: Op<"layerNorm">, [x, out]: Piece, r: Recorder): void {
  const runs = x.columns / weight.columns;
  r.dispatch({
    kernel: "layer_norm",
    args: [weight.columns, runs, x.stride, out.stride, bias ? 1 : 0, floatBits(eps)],
    buffers: [input(x), input(weight), input(bias ?? weight), output(out)],
    groups: [x.rows * runs],
  });
}

function weighStreams(op: Op<"weighStreams">, [x, logits, out]: Piece, r: Recorder): void {
  const strides = [x.stride, logits.stride, out.stride];
  r.dispatch({
    kernel: "weigh_streams",
    args: [op.streams, x.columns, op.iterations, ...strides, floatBits(op.normEps), floatBits(op.eps)],
    buffers: [input(x), input(logits), input(op.scale), input(op.base), output(out)],
    groups: [x.rows],
  });
}

function mixStreams({ streams }: Op<"mixStreams">, [x, y, weights]: Piece, r: Recorder): void {
  const args = [y.columns, streams, y.stride, weights.stride, x.stride];
  perElement("mix_streams", y.rows * y.columns, args, [input(y), input(weights), output(x)], r);
}

function gateStreams({ qWeight, kWeight, eps }: Op<"gateStreams">, [x, keys, value]: Piece, r: Recorder): void {
  const strides = [qWeight, kWeight, value, keys, x].map(({ stride }) => stride);
  r.dispatch({
    kernel: "gate_streams",
    args: [qWeight.rows, value.columns, ...strides, floatBits(eps)],
    buffers: [input(qWeight), input(kWeight), input(value), input(keys), output(x)],
    groups: [x.rows * qWeight.rows],
  });
}

function poolRows({ members, bias, ...op }: Op<"poolRows">, [out]: Piece, firstRow: number, r: Recorder): void {
  const [x, gates] = [op.x, op.gates].map((all) => rowsOf(all, firstRow * members, out.rows * members));
  const args = [out.columns, members, x.stride, gates.stride, bias?.stride ?? 0, out.stride];
  perElement("pool_rows", out.rows * out.columns, args, [input(x), input(gates), input(bias ?? gates), output(out)], r);
}

function rotate({ adjacent, before = 0, after = 0 }: Op<"rotate">, [x, table, out]: Piece, r: Recorder): void {
  if (x.memory !== out.memory || x.byteOffset !== out.byteOffset) copy(x, out, r);
  const [headPairs, headWidth] = [table.columns / 2, before + table.columns + after];
  const rowPairs = (x.columns / headWidth) * headPairs;
  const args = [rowPairs, headPairs, headWidth, before, adjacent ? 1 : 0, out.stride, table.stride];
  perElement("rotate_pairs", x.rows * rowPairs, args, [input(table), output(out)], r);
}

function mix({ norm, projection, eps }: Op<"mix">, [x, out]: Piece, r: Recorder): void {
  const vectors = x.columns / out.columns;
  const scores = r.temporary(x.rows * vectors * 4);
  r.dispatch({
    kernel: out.columns <= NARROW_COLUMNS ? "mix_scores_narrow" : "mix_scores_wide",
    args: [out.columns, vectors, x.stride, floatBits(eps)],
    buffers: [input(x), input(norm), input(projection), written(scores)],
    groups: [x.rows * vectors],
  });
  const args = [out.columns, vectors, x.stride, out.stride];
  perElement("mix_vectors", out.rows * out.columns, args, [input(x), scores, output(out)], r);
}

function route({ bias, scoring, renormalize, scale }: Op<"route">, [logits, ids, weights]: Piece, r: Recorder): void {
  const ranks = written(r.temporary(logits.rows * logits.columns * 4));
  const switches = [scoring === "softmax", scoring === "sqrtsoftplus", bias !== undefined, renormalize].map(Number);
  r.dispatch({
    kernel: "route_rows",
    args: [logits.columns, ids.columns, logits.stride, ids.stride, weights.stride, ...switches, floatBits(scale)],
    buffers: [input(logits), input(bias ?? logits), ranks, output(ids), output(weights)],
    groups: [logits.rows],
  });
}

function combine({ slots }: Op<"combine">, [out, weights]: Piece, firstRow: number, r: Recorder): void {
  const k = weights.columns;
  const args = [out.columns, k, slots.stride, weights.stride, out.stride];
  const buffers = [input(rowsOf(slots, firstRow * k, out.rows * k)), input(weights), output(out)];
  perElement("combine_slots", out.rows * out.columns, args, buffers, r);
}
