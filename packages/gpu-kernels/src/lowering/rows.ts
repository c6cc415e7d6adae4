// Operations that take each row by itself and read no weight matrix.
import type { Op, Tensor } from "@k3-engine/kernels";
import { activationWords, floatBits, input, output, type Recorder } from "./dispatch.ts";
import { PIECE_ELEMENTS } from "./row-limits.ts";
import { columnsOf, rowsOf, written } from "./views.ts";

type Elementwise = "copy" | "zero" | "add" | "addBias" | "gelu" | "sigmoidGate" | "glu" | "rotate";
type Reducing = "rmsNorm" | "layerNorm" | "poolRows" | "mix" | "route" | "combine";
type RowOp = Op<Elementwise | Reducing | "weighStreams" | "mixStreams" | "gateStreams">;

/** The widest vector that one SIMD-group sums by itself. */
const NARROW_COLUMNS = 512;

export function lowerRows(op: RowOp, r: Recorder): void {
  if (("out" in op ? op.out : op.kind === "route" ? op.ids : op.x).rows === 0) return;
  switch (op.kind) {
    case "copy":
      inBlocks([op.x, op.out], ([x, out]) => copy(x, out, r));
      break;
    case "zero":
      inBlocks([op.out], ([out]) => zero(out, r));
      break;
    case "add":
      pairwise("add_scaled", [op.x, op.y, op.out], [floatBits(op.scale), 0, 0], r);
      break;
    case "addBias":
      inRows([op.x, op.out, ...(op.ids ? [op.ids] : [])], (piece) => addBias(op, piece, r));
      break;
    case "gelu":
      inBlocks([op.x, op.out], (piece) => gelu(op, piece, r));
      break;
    case "sigmoidGate":
      pairwise("sigmoid_gate", [op.x, op.gate, op.out], [0, 0, 0], r);
      break;
    case "glu":
      pairwise("glu", [op.gate, op.up, op.out], activationWords(op.activation), r);
      break;
    case "rmsNorm":
      inRows([op.x, op.out], (piece) => rmsNorm(op, piece, r));
      break;
    case "layerNorm":
      inRows([op.x, op.out], (piece) => layerNorm(op, piece, r));
      break;
    case "weighStreams":
      inRows([op.x, op.logits, op.out], (piece) => weighStreams(op, piece, r));
      break;
    case "mixStreams":
      inRows([op.x, op.y, op.weights], (piece) => mixStreams(op, piece, r));
      break;
    case "gateStreams":
      inRows([op.x, op.keys, op.value], (piece) => gateStreams(op, piece, r));
      break;
    case "poolRows":
      inRows([op.out], (piece, first) => poolRows(op, piece, first, r));
      break;
    case "rotate":
      inRows([op.x, op.table, op.out], (piece) => rotate(op, piece, r));
      break;
    case "mix":
      inRows([op.x, op.out], (piece) => mix(op, piece, r));
      break;
    case "route":
      inRows([op.logits, op.ids, op.weights], (piece) => route(op, piece, r));
      break;
    case "combine":
      inRows([op.out, op.weights], (piece, first) => combine(op, piece, first, r));
      break;
  }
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
  const { memory, byteOffset, byteLength } = input(out);
  r.dispatch({
    kernel,
    args: [count, x.columns / itemWords, Math.floor(x.stride / itemWords), Math.floor(out.stride / itemWords)],
    buffers: [
      input(x),
      { memory, byteOffset, byteLength, written: true, replaced: byteLength === 4 * count * itemWords },
    ],
    groups: [Math.ceil(count / 1024)],
  });
}

function zero(out: Tensor, r: Recorder): void {
  const count = out.rows * out.columns;
  r.dispatch({
    kernel: "zero_words",
    args: [count, out.columns, out.stride],
    buffers: [output(out)],
    groups: [Math.ceil(count / 1024)],
  });
}

function addBias({ bias }: Op<"addBias">, [x, out, ids]: Piece, r: Recorder): void {
  const count = x.rows * x.columns;
  r.dispatch({
    kernel: "add_bias",
    args: [count, x.columns, x.stride, bias.rows, bias.stride, ids ? 1 : 0, ids?.stride ?? 0, out.stride],
    buffers: [input(x), input(bias.rows > 0 ? bias : x), input(ids ?? x), output(out)],
    groups: [Math.ceil(count / 256)],
  });
}

function gelu({ curve }: Op<"gelu">, [x, out]: Piece, r: Recorder): void {
  const count = x.rows * x.columns;
  r.dispatch({
    kernel: "gelu",
    args: [count, x.columns, x.stride, out.stride, Number(curve === "tanh")],
    buffers: [input(x), output(out)],
    groups: [Math.ceil(count / 256)],
  });
}

function pairwise(kernel: string, tensors: Piece, factors: readonly number[], r: Recorder): void {
  inBlocks(tensors, ([x, y, out]) => {
    const count = x.rows * x.columns;
    r.dispatch({
      kernel,
      args: [count, x.columns, x.stride, y.stride, out.stride, ...factors],
      buffers: [input(x), input(y), output(out)],
      groups: [Math.ceil(count / 256)],
    });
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
  const count = y.rows * y.columns;
  r.dispatch({
    kernel: "mix_streams",
    args: [count, y.columns, streams, y.stride, weights.stride, x.stride],
    buffers: [input(y), input(weights), output(x)],
    groups: [Math.ceil(count / 256)],
  });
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
  const count = out.rows * out.columns;
  r.dispatch({
    kernel: "pool_rows",
    args: [count, out.columns, members, x.stride, gates.stride, bias?.stride ?? 0, out.stride],
    buffers: [input(x), input(gates), input(bias ?? gates), output(out)],
    groups: [Math.ceil(count / 256)],
  });
}

function rotate({ adjacent, before = 0, after = 0 }: Op<"rotate">, [x, table, out]: Piece, r: Recorder): void {
  if (x.memory !== out.memory || x.byteOffset !== out.byteOffset) copy(x, out, r);
  const [headPairs, headWidth] = [table.columns / 2, before + table.columns + after];
  const rowPairs = (x.columns / headWidth) * headPairs;
  r.dispatch({
    kernel: "rotate_pairs",
    args: [x.rows * rowPairs, rowPairs, headPairs, headWidth, before, adjacent ? 1 : 0, out.stride, table.stride],
    buffers: [input(table), output(out)],
    groups: [Math.ceil((x.rows * rowPairs) / 256)],
  });
}

function mix({ norm, projection, eps }: Op<"mix">, [x, out]: Piece, r: Recorder): void {
  const vectors = x.columns / out.columns;
  const count = out.rows * out.columns;
  const scores = r.temporary(x.rows * vectors * 4);
  r.dispatch({
    kernel: out.columns <= NARROW_COLUMNS ? "mix_scores_narrow" : "mix_scores_wide",
    args: [out.columns, vectors, x.stride, floatBits(eps)],
    buffers: [input(x), input(norm), input(projection), written(scores)],
    groups: [x.rows * vectors],
  });
  r.dispatch({
    kernel: "mix_vectors",
    args: [count, out.columns, vectors, x.stride, out.stride],
    buffers: [input(x), scores, output(out)],
    groups: [Math.ceil(count / 256)],
  });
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
  const count = out.rows * out.columns;
  const k = weights.columns;
  r.dispatch({
    kernel: "combine_slots",
    args: [count, out.columns, k, slots.stride, weights.stride, out.stride],
    buffers: [input(rowsOf(slots, firstRow * k, out.rows * k)), input(weights), output(out)],
    groups: [Math.ceil(count / 256)],
  });
}
