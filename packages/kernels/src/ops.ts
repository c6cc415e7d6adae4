// The operations of a backend. Below, `*` is elementwise, σ is the sigmoid, and "per row" means per token.
// An output overlaps no input, except where an operation says "in place": there `out` may be exactly an input.
import type { Tensor, Weights } from "./backend.ts";

/** Host to backend. `values` has no gaps between rows, and stays unchanged until the operation ends. */
export interface Write {
  readonly kind: "write";
  readonly values: Float32Array;
  readonly out: Tensor;
}

/** Backend to host. `into` has no gaps between rows. */
export interface Read {
  readonly kind: "read";
  readonly x: Tensor;
  readonly into: Float32Array;
}

/** out = x, bit for bit, so it also moves data that is not float32. */
export interface Copy {
  readonly kind: "copy";
  readonly x: Tensor;
  readonly out: Tensor;
}

/** out = 0. */
export interface Zero {
  readonly kind: "zero";
  readonly out: Tensor;
}

/** out = x + scale * y, in place. */
export interface Add {
  readonly kind: "add";
  readonly x: Tensor;
  readonly y: Tensor;
  readonly scale: number;
  readonly out: Tensor;
}

/** out = x * σ(gate), in place. */
export interface SigmoidGate {
  readonly kind: "sigmoidGate";
  readonly x: Tensor;
  readonly gate: Tensor;
  readonly out: Tensor;
}

/**
 * cap(gate, gateCap) * σ(gate) * cap(up, upCap), where cap(x, c) = c * tanh(x / c) and a cap of 0 leaves x alone.
 * With both caps this is K3's SiTU; with neither it is SwiGLU.
 */
export interface Activation {
  readonly gateCap: number;
  readonly upCap: number;
}

/** out = activation(gate, up), in place. */
export interface Glu {
  readonly kind: "glu";
  readonly gate: Tensor;
  readonly up: Tensor;
  readonly activation: Activation;
  readonly out: Tensor;
}

/** out = weight * x / sqrt(mean(x²) + eps), in place, over each run of `weight.columns` columns: a row, or a head. */
export interface RmsNorm {
  readonly kind: "rmsNorm";
  readonly x: Tensor;
  readonly weight: Tensor;
  readonly eps: number;
  readonly out: Tensor;
}

/**
 * RoPE, in place, over each run of d = `turns.columns` columns: a head. A row of `turns` has d / 2 cosines and then
 * d / 2 sines, and pair i is (a, b) = (x[i], x[d / 2 + i]). It becomes (a cos - b sin, b cos + a sin).
 */
export interface Rotate {
  readonly kind: "rotate";
  readonly x: Tensor;
  readonly turns: Tensor;
  readonly out: Tensor;
}

/**
 * Attention residuals. A row of `x` holds vectors v_i of `out.columns` each, and
 * out = Σ softmax(s)_i * v_i, with s_i = projection · rmsNorm(v_i, norm, eps).
 */
export interface Mix {
  readonly kind: "mix";
  readonly x: Tensor;
  readonly norm: Tensor;
  readonly projection: Tensor;
  readonly eps: number;
  readonly out: Tensor;
}

/**
 * From `f32` or `bf16` to `int8`. Per row, in float32: scale = max|w| / 127, and value = w / scale rounded to the
 * nearest integer, ties to even. A row of zeros gets scale 0. Every backend writes the same bytes.
 */
export interface Quantize {
  readonly kind: "quantize";
  readonly weights: Weights;
  readonly out: Weights;
}

/**
 * out = weights · x, per row. With `exact`, or with `f32` or `bf16` weights, the arithmetic is float32. Otherwise a
 * backend may first round `x`: to 15 bits and a sign for `int8` weights, to int8 per 32 columns for `mxfp4`.
 */
export interface Linear {
  readonly kind: "linear";
  readonly x: Tensor;
  readonly weights: Weights;
  readonly exact: boolean;
  readonly out: Tensor;
}

/**
 * Chooses `ids.columns` experts per row: those with the largest score + bias, best first, the lower id on a tie.
 * Ids are whole numbers stored as floats, distinct and in range even if the logits are NaN.
 * weight = scale * score, divided by (the sum of the chosen scores + 1e-20) if `renormalize`.
 */
export interface Route {
  readonly kind: "route";
  readonly logits: Tensor;
  readonly scoring: "sigmoid" | "softmax";
  readonly bias?: Tensor;
  readonly renormalize: boolean;
  readonly scale: number;
  readonly ids: Tensor;
  readonly weights: Tensor;
}

/**
 * One expert on all its rows. `out` has k = out.rows / x.rows slots for each row of `x`, and for each listed slot
 * out[slot] = down · activation(gate · z, up · z), with z = x[floor(slot / k)]. Other slots are left alone.
 * Slots are distinct, and `exact` is as for `Linear`.
 */
export interface Expert {
  readonly kind: "expert";
  readonly x: Tensor;
  readonly slots: Uint32Array;
  readonly gate: Weights;
  readonly up: Weights;
  readonly down: Weights;
  readonly activation: Activation;
  readonly exact: boolean;
  readonly out: Tensor;
}

/** out[r] = Σ_j weights[r][j] * slots[r * k + j], summed in the order of j, with k = weights.columns. */
export interface Combine {
  readonly kind: "combine";
  readonly slots: Tensor;
  readonly weights: Tensor;
  readonly out: Tensor;
}

/**
 * A causal depthwise convolution and SiLU over consecutive rows of one sequence:
 * out[t][c] = silu(Σ_j taps[c][j] * x[t - (n - 1) + j][c]), with n = taps.columns.
 * `history` holds the n - 1 rows before `x`, oldest first, and advances by `commitRows` rows.
 */
export interface Convolve {
  readonly kind: "convolve";
  readonly x: Tensor;
  readonly taps: Tensor;
  readonly history: Tensor;
  /** Rows past this count are drafts: they get an output and leave no mark. To accept them, run them again. */
  readonly commitRows: number;
  readonly out: Tensor;
}

/**
 * Kimi Delta Attention over consecutive rows of one sequence. There are `beta.columns` heads of width d, and `state`
 * is `[heads * d keys, d values]`. Per row and head, with S that head's state:
 *
 *     q = q / sqrt(Σq² + 1e-6) / sqrt(d);   k = k / sqrt(Σk² + 1e-6);   f = forget + forgetBias
 *     a = exp(lowerBound * σ(exp(aLog[head]) * f)),  or exp(-exp(aLog[head]) * softplus(f)) if lowerBound is 0
 *     S[i][j] *= a[i];   u = σ(beta) * (v - Sᵀk);   S[i][j] += k[i] * u[j];   out = Sᵀq
 */
export interface DeltaRule {
  readonly kind: "deltaRule";
  readonly q: Tensor;
  readonly k: Tensor;
  readonly v: Tensor;
  readonly forget: Tensor;
  readonly forgetBias: Tensor;
  readonly beta: Tensor;
  readonly aLog: Tensor;
  readonly lowerBound: number;
  readonly state: Tensor;
  /** `state` is left as it is after this many rows; see `Convolve`. */
  readonly commitRows: number;
  readonly out: Tensor;
}

/**
 * Moves MLA's queries into the latent space, in float32. `weights` has equally many rows per head, and the first
 * `keyRows` of them are that head's Wk. Per head, x = [qn ; qr] with `keyRows` values in qn, and out = [Wkᵀ qn ; qr].
 * The weights are not `mxfp4`.
 */
export interface AbsorbKeys {
  readonly kind: "absorbKeys";
  readonly x: Tensor;
  readonly weights: Weights;
  readonly heads: number;
  readonly keyRows: number;
  readonly out: Tensor;
}

/** The way back from the latent space: per head, out = Wv · x, where Wv is the head's rows after the first `keyRows`. */
export interface ExpandValues extends Omit<AbsorbKeys, "kind"> {
  readonly kind: "expandValues";
}

/**
 * Causal attention for the last `q.rows` positions of one sequence; `keys` and `values` hold all its positions.
 * Query head h uses key-value head floor(h * kvHeads / heads). Per row and head,
 * out = Σ_t softmax(scale * q · keys[t])_t * values[t], over all t up to the row's own position.
 * Absorbed MLA is the case of one key-value head whose values are the first columns of its keys.
 */
export interface Attend {
  readonly kind: "attend";
  readonly q: Tensor;
  readonly keys: Tensor;
  readonly values: Tensor;
  readonly heads: number;
  readonly kvHeads: number;
  readonly scale: number;
  readonly out: Tensor;
}

/** One step of a backend's work. */
export type Op =
  | Write
  | Read
  | Copy
  | Zero
  | Add
  | SigmoidGate
  | Glu
  | RmsNorm
  | Rotate
  | Mix
  | Quantize
  | Linear
  | Route
  | Expert
  | Combine
  | Convolve
  | DeltaRule
  | AbsorbKeys
  | ExpandValues
  | Attend;
