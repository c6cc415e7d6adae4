// Lowers a run of expert operations. One expert on one row is over in microseconds, so several share each dispatch.
import type { Op, Tensor, Weights } from "@k3-engine/kernels";
import { realigned, valueBytes } from "./alignment.ts";
import { activationWords, type Binding, floatBits, input, output, perElement, type Recorder } from "./dispatch.ts";
import { bindMatrix, bindTogether, chooseVariant, isAligned, MATRIX_WORDS, type Variant } from "./matrices.ts";
import { isSame, rowsOf, written } from "./views.ts";

// The limits and the layout of ExpertArgs in kernels/expert.h.
const MOST_EXPERTS = 16;
const WEIGHT_BUFFERS = 16;
const FEW_SLOTS = 64;
const STARTS_AT = 12;
const FEW_SLOTS_AT = STARTS_AT + MOST_EXPERTS + 1;
const MATRICES_AT = FEW_SLOTS_AT + FEW_SLOTS;
const NO_ARGS: readonly number[] = Array.from({ length: MATRICES_AT }, () => 0);

/** Bounds the hidden rows' memory and the time that a dispatch takes. */
const MOST_SLOTS = 2048;

const ROLES = ["gate", "up", "down"] as const;

/** In a biased one, `gate` and `up` are the same matrix. Its sums are activated by a kernel of their own. */
type Expert = Op<"expert"> & { readonly biased?: Op<"biasedExpert"> };

/** Experts that differ only in their weights and share no slot. Each slot has a place, in their order. */
interface Batch {
  readonly experts: Expert[];
  places: number;
  /** Made once another expert asks to join. A batch that has refused one is not asked again. */
  taken?: Set<number>;
}

/** Where a half takes its rows from and puts them. `rounded` is room for `x` as integers, if the kernels take it so. */
interface Half {
  readonly roles: readonly (typeof ROLES)[number][];
  readonly x: Tensor;
  readonly out: Tensor;
  readonly rounded?: Binding;
}

export function lowerExperts(ops: readonly (Expert | Op<"biasedExpert">)[], recorder: Recorder): void {
  const batches = batchesOf(ops.map((op) => (op.kind === "expert" ? op : asExpert(op))));
  if (batches.length === 0) return;
  /** One temporary serves all batches. */
  const temporary = (bytesOf: (first: Expert, places: number) => number): Binding =>
    recorder.temporary(Math.max(...batches.map(({ experts, places }) => bytesOf(experts[0], places))));
  const { memory, byteOffset } = temporary(({ down }, places) => places * down.columns * 4);
  const forPairs = temporary(({ biased, gate }, places) => (biased ? places * gate.rows * 4 : 0));
  const forRounded = temporary(({ gate }, places) => (places * Math.max(gate.rows, gate.columns) * 9) / 8);
  const forAligned = ROLES.map(() => temporary((op) => (needsAligning(op) ? valueBytes(op.gate) : 0)));

  for (const { experts, places } of batches) {
    const [first] = experts;
    const { x, out, gate, down } = first;
    if (needsAligning(first)) {
      const [gate, up, down] = ROLES.map((role, i) => realigned(first[role], forAligned[i], recorder));
      experts[0] = { ...first, gate, up, down };
    }
    const hidden = { memory, byteOffset, rows: places, columns: down.columns, stride: down.columns };
    const slots = slotsOf(experts, places);
    const list = places > FEW_SLOTS ? recorder.upload(slots) : slots;
    const rounded = takesIntegers(first) ? forRounded : undefined;
    if (first.biased) {
      const pairs = { ...forPairs, rows: places, columns: gate.rows, stride: gate.rows };
      lowerHalf(experts, list, { roles: ["gate"], x, out: pairs, rounded }, recorder);
      activatePairs(experts, pairs, hidden, recorder);
    } else {
      lowerHalf(experts, list, { roles: ["gate", "up"], x, out: hidden, rounded }, recorder);
    }
    lowerHalf(experts, list, { roles: ["down"], x: hidden, out, rounded }, recorder);
  }
}

function slotsOf(experts: readonly Expert[], places: number): Uint32Array {
  const all = new Uint32Array(places);
  let place = 0;
  for (const { slots } of experts) {
    all.set(slots, place);
    place += slots.length;
  }
  return all;
}

function asExpert(op: Op<"biasedExpert">): Expert {
  return { ...op, kind: "expert", gate: op.gateUp, up: op.gateUp, activation: { gateCap: 0, upCap: 0 }, biased: op };
}

function activatePairs(experts: readonly Expert[], pairs: Tensor, hidden: Tensor, recorder: Recorder): void {
  let place = 0;
  for (const { slots, biased } of experts) {
    const { bias, limit, alpha } = biased as Op<"biasedExpert">;
    const [x, out] = [rowsOf(pairs, place, slots.length), rowsOf(hidden, place, slots.length)];
    const args = [out.columns, floatBits(limit), floatBits(alpha)];
    perElement("activate_pairs", out.rows * out.columns, args, [input(x), input(bias), output(out)], recorder);
    place += slots.length;
  }
}

/** The answer depends on nothing that differs between a row alone and among others. */
function takesIntegers({ exact, gate, up, down }: Expert): boolean {
  return !exact && gate.format === "mxfp4" && up.format === "mxfp4" && down.format === "mxfp4";
}

function needsAligning(op: Expert): boolean {
  return takesIntegers(op) && ROLES.some((role) => op[role].values.byteOffset % 8 !== 0);
}

function batchesOf(ops: readonly Expert[]): Batch[] {
  const batches: Batch[] = [];
  for (const op of ops) {
    for (let first = 0; first < op.slots.length; first += MOST_SLOTS) {
      const piece = op.slots.length > MOST_SLOTS ? { ...op, slots: op.slots.subarray(first, first + MOST_SLOTS) } : op;
      const batch = batches.at(-1);
      if (!batch || !tryToJoin(batch, piece)) batches.push({ experts: [piece], places: piece.slots.length });
    }
  }
  return batches;
}

function tryToJoin(batch: Batch, op: Expert): boolean {
  const { experts, places } = batch;
  const { x, out, gate, activation } = experts[0];
  if (experts.length === MOST_EXPERTS || places + op.slots.length > MOST_SLOTS) return false;
  if (!isSame(x, op.x) || !isSame(out, op.out) || gate.rows !== op.gate.rows) return false;
  if (takesIntegers(experts[0]) !== takesIntegers(op) || needsAligning(experts[0]) || needsAligning(op)) return false;
  const own = activationWords(op.activation);
  if (activationWords(activation).some((word, i) => word !== own[i])) return false;
  batch.taken ??= new Set(experts[0].slots);
  for (const slot of op.slots) batch.taken.add(slot);
  if (batch.taken.size < places + op.slots.length) return false;
  experts.push(op);
  batch.places += op.slots.length;
  return true;
}

function lowerHalf(
  experts: readonly Expert[],
  slots: Binding | Uint32Array,
  { roles, x, out, rounded }: Half,
  recorder: Recorder,
): void {
  const { activation } = experts[0];
  const few = slots instanceof Uint32Array;
  const [gated, isFirst] = [roles.length > 1, roles[0] === "gate"];
  const places = (isFirst ? out : x).rows;
  const common = NO_ARGS.slice();
  const head = [Number(gated), x.columns, out.columns, x.stride, out.stride, Number(isAligned(x))];
  head.push(isFirst ? experts[0].out.rows / experts[0].x.rows : 0);
  head.push(...activationWords(activation), places, Number(few));
  for (let i = 0; i < STARTS_AT; i++) common[i] = head[i];
  let at = FEW_SLOTS_AT;
  if (few) for (const slot of slots) common[at++] = slot;

  // Pointers that a kernel leaves alone get its rows, which are at hand anyway.
  const source = rounded ?? input(x);
  const list = few ? source : slots;
  if (rounded) {
    const groups = [Math.ceil(x.columns / 512), places] as const;
    recorder.dispatch({ kernel: "round_chunks", args: common, buffers: [input(x), written(rounded), list], groups });
  }
  for (let next = 0, place = 0; next < experts.length; ) {
    const args = common.slice();
    const weights: Binding[] = [];
    let count = 0;
    let rows = 0;
    args[STARTS_AT] = place;
    for (; next < experts.length && weights.length < WEIGHT_BUFFERS; next++) {
      const op = experts[next];
      if (!tryToBind(op, roles, count, weights, args)) break;
      rows = Math.max(rows, op.slots.length);
      place += op.slots.length;
      args[STARTS_AT + ++count] = place;
    }
    const { name, groupRows, groupOutputs } = rounded
      ? integerVariant(rows, gated)
      : chooseVariant(rows, out.columns, x.columns, count, gated);
    const buffers = [source, output(out), list];
    for (let i = 0; i < WEIGHT_BUFFERS; i++) buffers.push(i < weights.length ? weights[i] : source);
    const groups = [Math.ceil(rows / groupRows), Math.ceil(out.columns / groupOutputs), count] as const;
    recorder.dispatch({ kernel: `${rounded ? "mxfp4" : "expert"}_${name}`, args, buffers, groups });
  }
}

/** The shapes of kernels/mxfp4.metal. */
function integerVariant(rows: number, gated: boolean): Variant {
  const sumsPerOutput = gated ? 2 : 1;
  if (rows <= 2) return { name: "one", groupRows: 1, groupOutputs: 8 / sumsPerOutput };
  return { name: "tile", groupRows: 48, groupOutputs: 128 / sumsPerOutput };
}

/** Binds the matrices of a dispatch's expert number `index`, unless that takes too many buffers. */
function tryToBind(op: Expert, roles: Half["roles"], index: number, buffers: Binding[], args: number[]): boolean {
  const before = buffers.length;
  const matrices: Weights[] = roles.map((role) => op[role]);
  // An expert that lies in one piece takes one buffer, the same in both halves, which is uploaded once.
  const whole = bindTogether(op.biased ? [op.gate, op.down] : [op.gate, op.up, op.down]);
  if (whole) buffers.push(whole);
  for (let i = 0; i < matrices.length; i++) {
    bindMatrix(matrices[i], buffers, args, MATRICES_AT + (index * matrices.length + i) * MATRIX_WORDS, whole);
  }
  if (buffers.length <= WEIGHT_BUFFERS) return true;
  buffers.length = before;
  return false;
}
