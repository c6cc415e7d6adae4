import {
  checkDivides,
  checkFinite,
  checkHostArray,
  checkTensor,
  checkWeights,
  checkWhole,
  fail,
} from "./check-operands.ts";
import type { AbsorbKeys, Activation, Attend, DeltaRule, ExpandValues, Expert, Op, Route } from "./ops.ts";

/**
 * Throws a RangeError unless every operand has the right shape, is aligned and lies inside its memory, so that a
 * native kernel may trust them. Overlap, and whose memory it is, are not checked.
 */
export function checkOp(op: Op): void {
  try {
    checkOperands(op);
  } catch (error) {
    if (error instanceof RangeError) throw new RangeError(`Bad "${op.kind}" operation. ${error.message}`);
    throw error;
  }
}

function checkOperands(op: Op): void {
  switch (op.kind) {
    case "write":
      checkTensor("out", op.out);
      checkHostArray("values", op.values, op.out);
      break;
    case "read":
      checkTensor("x", op.x);
      checkHostArray("into", op.into, op.x);
      break;
    case "copy":
      checkTensor("x", op.x);
      checkTensor("out", op.out, op.x.rows, op.x.columns);
      break;
    case "zero":
      checkTensor("out", op.out);
      break;
    case "add":
      checkTensor("x", op.x);
      checkTensor("y", op.y, op.x.rows, op.x.columns);
      checkTensor("out", op.out, op.x.rows, op.x.columns);
      checkFinite("scale", op.scale);
      break;
    case "sigmoidGate":
      checkTensor("x", op.x);
      checkTensor("gate", op.gate, op.x.rows, op.x.columns);
      checkTensor("out", op.out, op.x.rows, op.x.columns);
      break;
    case "glu":
      checkTensor("gate", op.gate);
      checkTensor("up", op.up, op.gate.rows, op.gate.columns);
      checkTensor("out", op.out, op.gate.rows, op.gate.columns);
      checkActivation(op.activation);
      break;
    case "rmsNorm":
      checkTensor("x", op.x);
      checkTensor("weight", op.weight, 1);
      checkDivides("x.columns", op.x.columns, op.weight.columns);
      checkTensor("out", op.out, op.x.rows, op.x.columns);
      checkFinite("eps", op.eps, 0);
      break;
    case "rotate":
      checkTensor("x", op.x);
      checkTensor("turns", op.turns, op.x.rows);
      checkDivides("turns.columns", op.turns.columns, 2);
      checkDivides("x.columns", op.x.columns, op.turns.columns);
      checkTensor("out", op.out, op.x.rows, op.x.columns);
      break;
    case "mix":
      checkTensor("x", op.x);
      checkTensor("out", op.out, op.x.rows);
      checkDivides("x.columns", op.x.columns, op.out.columns);
      checkTensor("norm", op.norm, 1, op.out.columns);
      checkTensor("projection", op.projection, 1, op.out.columns);
      checkFinite("eps", op.eps, 0);
      break;
    case "quantize":
      checkWeights("weights", op.weights);
      checkWeights("out", op.out, op.weights.rows, op.weights.columns);
      if (op.weights.format !== "f32" && op.weights.format !== "bf16")
        fail("weights", "f32 or bf16", op.weights.format);
      if (op.out.format !== "int8") fail("out", "int8", op.out.format);
      break;
    case "linear":
      checkWeights("weights", op.weights);
      checkTensor("x", op.x, undefined, op.weights.columns);
      checkTensor("out", op.out, op.x.rows, op.weights.rows);
      break;
    case "route":
      checkRoute(op);
      break;
    case "expert":
      checkExpert(op);
      break;
    case "combine":
      checkTensor("out", op.out);
      checkTensor("weights", op.weights, op.out.rows);
      checkTensor("slots", op.slots, op.out.rows * op.weights.columns, op.out.columns);
      break;
    case "convolve":
      checkTensor("x", op.x);
      checkTensor("taps", op.taps, op.x.columns);
      checkTensor("history", op.history, op.taps.columns - 1, op.x.columns);
      checkTensor("out", op.out, op.x.rows, op.x.columns);
      checkWhole("commitRows", op.commitRows, 0, op.x.rows);
      break;
    case "deltaRule":
      checkDeltaRule(op);
      break;
    case "absorbKeys":
    case "expandValues":
      checkHeadProjection(op);
      break;
    case "attend":
      checkAttend(op);
      break;
    default:
      fail("kind", "one of the contract's operations", (op satisfies never as Op).kind);
  }
}

function checkActivation(activation: Activation): void {
  checkFinite("activation.gateCap", activation?.gateCap, 0);
  checkFinite("activation.upCap", activation.upCap, 0);
}

function checkRoute(op: Route): void {
  checkTensor("logits", op.logits);
  checkTensor("ids", op.ids, op.logits.rows);
  checkWhole("ids.columns", op.ids.columns, 1, op.logits.columns);
  checkTensor("weights", op.weights, op.logits.rows, op.ids.columns);
  if (op.bias) checkTensor("bias", op.bias, 1, op.logits.columns);
  if (op.scoring !== "sigmoid" && op.scoring !== "softmax") fail("scoring", "sigmoid or softmax", op.scoring);
  checkFinite("scale", op.scale);
}

function checkExpert(op: Expert): void {
  checkWeights("gate", op.gate);
  checkWeights("up", op.up, op.gate.rows, op.gate.columns);
  checkWeights("down", op.down, undefined, op.gate.rows);
  checkTensor("x", op.x, undefined, op.gate.columns);
  checkTensor("out", op.out, undefined, op.down.rows);
  checkDivides("out.rows", op.out.rows, op.x.rows);
  checkActivation(op.activation);
  if (!(op.slots instanceof Uint32Array)) fail("slots", "a Uint32Array", Object.prototype.toString.call(op.slots));
  // Slots usually ascend, which shows that they are distinct without building a set.
  let ascending = true;
  let previous = -1;
  for (const slot of op.slots) {
    if (slot >= op.out.rows) fail("slots", `below out.rows (${op.out.rows})`, slot);
    ascending &&= slot > previous;
    previous = slot;
  }
  if (!ascending && new Set(op.slots).size !== op.slots.length) {
    fail("slots", "distinct", `${op.slots.find((slot, i) => op.slots.indexOf(slot) !== i)} twice`);
  }
}

function checkDeltaRule(op: DeltaRule): void {
  checkTensor("q", op.q);
  const { rows, columns } = op.q;
  checkTensor("k", op.k, rows, columns);
  checkTensor("v", op.v, rows, columns);
  checkTensor("forget", op.forget, rows, columns);
  checkTensor("forgetBias", op.forgetBias, 1, columns);
  checkTensor("beta", op.beta, rows);
  checkTensor("aLog", op.aLog, 1, op.beta.columns);
  checkTensor("state", op.state, columns, checkDivides("q.columns", columns, op.beta.columns));
  checkTensor("out", op.out, rows, columns);
  checkFinite("lowerBound", op.lowerBound);
  checkWhole("commitRows", op.commitRows, 0, rows);
}

function checkHeadProjection(op: AbsorbKeys | ExpandValues): void {
  const { x, weights, heads, keyRows } = op;
  checkWeights("weights", weights);
  if (weights.format === "mxfp4") fail("weights", "f32, bf16 or int8", weights.format);
  checkWhole("heads", heads, 1);
  const headRows = checkDivides("weights.rows", weights.rows, heads);
  if (op.kind === "expandValues") {
    checkWhole("keyRows", keyRows, 0, headRows - 1);
    checkTensor("x", x, undefined, heads * weights.columns);
    checkTensor("out", op.out, x.rows, heads * (headRows - keyRows));
    return;
  }
  checkTensor("x", x);
  const headColumns = checkDivides("x.columns", x.columns, heads);
  checkWhole("keyRows", keyRows, 1, Math.min(headRows, headColumns));
  checkTensor("out", op.out, x.rows, heads * (weights.columns + headColumns - keyRows));
}

function checkAttend(op: Attend): void {
  checkWhole("heads", op.heads, 1);
  checkWhole("kvHeads", op.kvHeads, 1, op.heads);
  checkTensor("q", op.q);
  checkTensor("keys", op.keys, undefined, op.kvHeads * checkDivides("q.columns", op.q.columns, op.heads));
  checkWhole("keys.rows", op.keys.rows, op.q.rows);
  checkTensor("values", op.values, op.keys.rows);
  checkTensor("out", op.out, op.q.rows, op.heads * checkDivides("values.columns", op.values.columns, op.kvHeads));
  checkFinite("scale", op.scale);
}
