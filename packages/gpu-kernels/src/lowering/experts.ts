// Lowers a run of expert operations. One expert on one row is over in microseconds, so several share each dispatch.
import type { Expert, Tensor, Weights } from "@k3-engine/kernels";
import { type Binding, floatBits, input, output, type Recorder } from "./dispatch.ts";
import { bindMatrix, bindTogether, chooseVariant, isAligned, MATRIX_WORDS } from "./matrices.ts";

// The limits and the layout of ExpertArgs in kernels/expert.metal.
const MOST_EXPERTS = 16;
const WEIGHT_BUFFERS = 16;
const FEW_SLOTS = 64;
const STARTS_AT = 11;
const MATRICES_AT = STARTS_AT + MOST_EXPERTS + 1;
const FEW_SLOTS_AT = MATRICES_AT + 2 * MOST_EXPERTS * MATRIX_WORDS;
const NO_ARGS: readonly number[] = Array.from({ length: FEW_SLOTS_AT + FEW_SLOTS }, () => 0);

/** Bounds the hidden rows' memory and the time that a dispatch takes. */
const MOST_SLOTS = 2048;

const EXPERT_KERNELS = { one: "expert_one", two: "expert_two", tile: "expert_tile" };

/** Experts that differ only in their weights and share no slot, with all their slots in order. */
interface Batch {
  readonly experts: Expert[];
  readonly slots: Set<number>;
}

export function lowerExperts(ops: readonly Expert[], recorder: Recorder): void {
  const batches = batchesOf(ops);
  if (batches.length === 0) return;
  let hiddenBytes = 0;
  for (const { experts, slots } of batches) hiddenBytes = Math.max(hiddenBytes, slots.size * experts[0].gate.rows * 4);
  const { memory, byteOffset } = recorder.temporary(hiddenBytes);
  for (const { experts, slots } of batches) {
    const { x, out, gate } = experts[0];
    const hidden = { memory, byteOffset, rows: slots.size, columns: gate.rows, stride: gate.rows };
    const list = slots.size > FEW_SLOTS ? recorder.upload(Uint32Array.from(slots)) : slots;
    lowerHalf(experts, list, x, hidden, true, recorder);
    lowerHalf(experts, list, hidden, out, false, recorder);
  }
}

function batchesOf(ops: readonly Expert[]): Batch[] {
  const batches: Batch[] = [];
  for (const op of ops) {
    for (let first = 0; first < op.slots.length; first += MOST_SLOTS) {
      const piece = op.slots.length > MOST_SLOTS ? { ...op, slots: op.slots.subarray(first, first + MOST_SLOTS) } : op;
      let batch = batches.at(-1);
      if (!batch || !canJoin(batch, piece)) {
        batch = { experts: [], slots: new Set() };
        batches.push(batch);
      }
      batch.experts.push(piece);
      for (const slot of piece.slots) batch.slots.add(slot);
    }
  }
  return batches;
}

function canJoin({ experts, slots }: Batch, op: Expert): boolean {
  const { x, out, gate, activation } = experts[0];
  if (experts.length === MOST_EXPERTS || slots.size + op.slots.length > MOST_SLOTS) return false;
  if (!isSame(x, op.x) || !isSame(out, op.out) || gate.rows !== op.gate.rows) return false;
  if (activation.gateCap !== op.activation.gateCap || activation.upCap !== op.activation.upCap) return false;
  for (const slot of op.slots) if (slots.has(slot)) return false;
  return true;
}

function isSame(a: Tensor, b: Tensor): boolean {
  if (a.memory !== b.memory || a.byteOffset !== b.byteOffset) return false;
  return a.rows === b.rows && a.columns === b.columns && a.stride === b.stride;
}

function lowerHalf(
  experts: readonly Expert[],
  slots: Binding | Set<number>,
  x: Tensor,
  out: Tensor,
  gated: boolean,
  recorder: Recorder,
): void {
  const { activation } = experts[0];
  const few = slots instanceof Set;
  for (let next = 0, place = 0; next < experts.length; ) {
    const args = NO_ARGS.slice();
    const weights: Binding[] = [];
    let count = 0;
    let rows = 0;
    args[STARTS_AT] = place;
    for (; next < experts.length && weights.length < WEIGHT_BUFFERS; next++) {
      const op = experts[next];
      if (!tryToBind(op, gated, count, weights, args)) break;
      rows = Math.max(rows, op.slots.length);
      place += op.slots.length;
      args[STARTS_AT + ++count] = place;
    }
    const { name, groupRows, groupOutputs } = chooseVariant(rows, out.columns, x.columns, count, gated);
    const head = [Number(gated), x.columns, out.columns, x.stride, out.stride, Number(isAligned(x)), groupOutputs];
    head.push(experts[0].out.rows / experts[0].x.rows);
    head.push(floatBits(activation.gateCap), floatBits(activation.upCap), Number(few));
    for (let i = 0; i < STARTS_AT; i++) args[i] = head[i];
    let at = FEW_SLOTS_AT;
    if (few) for (const slot of slots) args[at++] = slot;

    // Pointers that the kernel leaves alone get x, which is at hand anyway.
    const unused = input(x);
    const buffers = [unused, output(out), few ? unused : slots];
    for (let i = 0; i < WEIGHT_BUFFERS; i++) buffers.push(i < weights.length ? weights[i] : unused);
    const groups = [Math.ceil(rows / groupRows), Math.ceil(out.columns / groupOutputs), count] as const;
    recorder.dispatch({ kernel: EXPERT_KERNELS[name], args, buffers, groups });
  }
}

/** Binds the matrices of a dispatch's expert number `index`, unless that takes too many buffers. */
function tryToBind(op: Expert, gated: boolean, index: number, buffers: Binding[], args: number[]): boolean {
  const before = buffers.length;
  const matrices: Weights[] = gated ? [op.gate, op.up] : [op.down];
  // An expert that lies in one piece takes one buffer, the same in both halves, which a card uploads once.
  const whole = bindTogether([op.gate, op.up, op.down]);
  if (whole) buffers.push(whole);
  for (let i = 0; i < matrices.length; i++) {
    bindMatrix(matrices[i], buffers, args, MATRICES_AT + (index * matrices.length + i) * MATRIX_WORDS, whole);
  }
  if (buffers.length <= WEIGHT_BUFFERS) return true;
  buffers.length = before;
  return false;
}
